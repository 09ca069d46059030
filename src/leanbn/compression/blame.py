"""Share out the worst posterior errors among the tables that changed."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from leanbn.arrays import Codes, Floats
from leanbn.inference.engine import Engine

LARGEST_RATIO = 20.0  # past it, a first-order account would charge one cell with more than all


def blame(
    engine: Engine, tables: Mapping[int, Floats], codes: Codes, old: Floats, new: Floats
) -> dict[int, float]:
    """For each node with a new table, how many of these cases' worst errors it accounts for.

    Scaling a cell by 1 + x moves P(a | e) by x P(a | e) (P(cell | a, e) − P(cell | e)), to first
    order. So expected counts with and without each case's worst state, from one call, price every
    cell at once.
    """
    offsets, cases = np.cumsum((0, *engine.net.sizes)), np.arange(len(codes))
    columns = np.abs(new - old).argmax(axis=1)
    variables = np.searchsorted(offsets, columns, side="right") - 1
    completed = codes.copy()
    completed[cases, variables] = columns - offsets[variables]
    weights = old[cases, columns] / (new - old)[cases, columns]
    counts, _ = engine.expected_counts(np.vstack([completed, codes]), np.append(weights, -weights))
    shares = {}
    for node, table in tables.items():
        before = engine.net.nodes[node].model.to_table()
        ratios = np.divide(table, before, out=np.ones(before.shape), where=before > 0)
        shares[node] = float(((np.minimum(ratios, LARGEST_RATIO) - 1) * counts[node][0]).sum())
    return shares
