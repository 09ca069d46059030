"""Nodes whose state is a function of their parents' states, kept as decision diagrams."""

from __future__ import annotations

import numpy as np

from leanbn.arrays import Ints
from leanbn.models.diagram import Diagram
from leanbn.models.protocol import LocalModel
from leanbn.models.table import Table


def function_model(outcomes: Ints, size: int) -> LocalModel:
    """The model of a node with `size` states, from its state for each state of its parents."""
    if outcomes.ndim == 0:
        return Table(np.arange(size) == outcomes)
    places, unused, levels = outcomes.reshape(-1), size, []
    for axis in reversed(range(outcomes.ndim)):
        edges = places.reshape(-1, outcomes.shape[axis])
        is_test = (edges != edges[:, :1]).any(axis=1) | (axis == 0)  # the root is always one
        tests, numbers = np.unique(edges[is_test], axis=0, return_inverse=True)
        places = edges[:, 0].copy()
        places[is_test] = unused + numbers.reshape(-1)
        unused += len(tests)
        levels.append(tests)
    return Diagram(levels[::-1], np.zeros((0, size)))
