"""Draw the cases that an audit uses, and find how often each row of a table comes up in them."""

from __future__ import annotations

import math

import numpy as np

from leanbn.arrays import MISSING, Codes, Floats
from leanbn.network import Network

RARE_EVERY = 5  # one case in so many is rare
RARE_POWER = 0.7
MOST_FINDINGS = 30


def draw_worlds(net: Network, count: int, rng: np.random.Generator) -> Codes:
    """States of all variables. Every fifth world has each row raised to a power below one."""
    columns = np.zeros((len(net), count), dtype=np.int32)
    for node in net.topological_order:
        states = columns[list(net.parent_indices[node])].T
        weights = np.array(net.nodes[node].model.rows(states).T, order="C")
        weights[:, ::RARE_EVERY] **= RARE_POWER
        for state in range(1, len(weights)):
            weights[state] += weights[state - 1]
        # A draw in (0, total] never lands on a state of weight zero.
        columns[node] = (weights < (1 - rng.random(count)) * weights[-1]).sum(axis=0)
    return columns.T


def draw_cases(net: Network, count: int, rng: np.random.Generator) -> Codes:
    """Worlds of which from 1 to 30 variables are seen, always leaving one unseen."""
    worlds = draw_worlds(net, count, rng)
    most = min(MOST_FINDINGS, len(net) - 1)
    findings = rng.integers(min(1, most), most + 1, size=(count, 1))
    is_seen = rng.permuted(np.arange(len(net)) < findings, axis=1)
    return np.ascontiguousarray(np.where(is_seen, worlds, MISSING), dtype=np.int32)


def row_usage(net: Network, node: int, worlds: Codes) -> Floats:
    """The share of worlds that use each row of a node's table, and a little for those unseen.

    The rows seen once tell how much the unseen ones hold together. That is spread evenly and by
    the parents' own frequencies, half each.
    """
    flat, apart = np.zeros(len(worlds), dtype=np.int64), np.ones(1)
    for parent in net.parent_indices[node]:
        size, states = net.sizes[parent], worlds[:, parent]
        flat = flat * size + states
        apart = np.outer(apart, np.bincount(states, minlength=size) / len(worlds)).reshape(-1)
    rows = math.prod(net.sizes[parent] for parent in net.parent_indices[node])
    counts = np.bincount(flat, minlength=rows)
    unseen = np.count_nonzero(counts == 1) + 1
    usage: Floats = (counts + unseen * (apart + 1 / rows) / 2) / (len(worlds) + unseen)
    return usage


def evidence_of(net: Network, case: Codes) -> dict[str, str]:
    seen = np.flatnonzero(case != MISSING)
    return {net.variables[v]: net.nodes[v].states[case[v]] for v in seen}
