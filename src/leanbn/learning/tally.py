"""One pass over the cases: count every table, and find which nodes need inference.

A missing cell matters only if something below it is observed. Otherwise it sums to one, whatever
the parameters, and says nothing of them.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from leanbn.arrays import Codes, Floats, Ints
from leanbn.compiled import kernel
from leanbn.learning.cases import Cases
from leanbn.network import Network
from leanbn.parallel import ordered_map

BLOCK_CASES = 2**17
COMPLETE, PARTIAL, OBSERVED, MISSING_CELLS = range(4)


class Tally(NamedTuple):
    """For each node: the weight of the cases of each kind."""

    tables: dict[int, Floats]  # counts from the complete cases
    complete: Floats  # it and its parents are observed
    partial: Floats  # they are not, but the case still bears on its model
    observed: Floats  # it is observed
    missing_cells: int


def tally(net: Network, cases: Cases, counted: Collection[int], threads: int | None) -> Tally:
    """Tally the cases, with a table of counts for each node in `counted`."""
    cells = [node.model.cells if i in counted else 0 for i, node in enumerate(net.nodes)]
    offsets = np.cumsum([0, *cells])
    firsts = np.cumsum([0, *map(len, net.parent_indices)])
    parents = np.array([parent for each in net.parent_indices for parent in each], dtype=np.int64)
    order, sizes = np.array(net.topological_order[::-1]), np.array(net.sizes)
    count = _count.sized(len(cases.codes) * (3 * len(net) + len(parents)))

    def count_block(start: int) -> tuple[Floats, Floats]:
        block = slice(start, start + BLOCK_CASES)
        codes = np.require(cases.codes[block], np.int32, ["C", "W"])
        counts, totals = np.zeros(offsets[-1]), np.zeros((4, len(net)))
        marks = np.full(len(net), -1)
        count(
            codes,
            cases.weights[block],
            order,
            sizes,
            firsts,
            parents,
            offsets,
            marks,
            counts,
            totals,
        )
        return counts, totals

    starts = range(0, len(cases.codes), BLOCK_CASES)
    blocks = ordered_map(count_block, starts, threads=threads if len(starts) > 1 else 1)
    counts, totals = next(blocks)
    for more_counts, more_totals in blocks:
        counts += more_counts
        totals += more_totals
    tables = {
        i: counts[offsets[i] : offsets[i + 1]].reshape(net.nodes[i].model.shape) for i in counted
    }
    missing = int(totals[MISSING_CELLS].sum())
    return Tally(tables, totals[COMPLETE], totals[PARTIAL], totals[OBSERVED], missing)


@kernel
def _count(
    codes: Codes,
    weights: Floats,
    children_first: Ints,
    sizes: Ints,
    firsts: Ints,
    parents: Ints,
    offsets: Ints,
    needed_in: Ints,
    counts: Floats,
    totals: Floats,
) -> None:
    """`needed_in` holds the last case in which a node had something observed below it."""
    for case in range(len(codes)):
        weight = weights[case]
        for each in children_first:
            node = np.uint64(each)  # unsigned indices spare the check for negative ones
            state = lowest = int(codes[case, node])
            if state < 0:
                totals[MISSING_CELLS, node] += 1
                if needed_in[node] != case:
                    continue
            else:
                totals[OBSERVED, node] += weight
            row, is_counted = 0, offsets[each + 1] > offsets[node]
            for entry in range(firsts[node], firsts[each + 1]):
                parent = np.uint64(parents[np.uint64(entry)])
                needed_in[parent] = case
                lowest = min(lowest, int(codes[case, parent]))
                row = row * sizes[parent] + codes[case, parent]
            totals[PARTIAL if lowest < 0 else COMPLETE, node] += weight
            if is_counted and lowest >= 0:
                counts[np.uint64(offsets[node] + row * sizes[node] + state)] += weight
