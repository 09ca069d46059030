"""Make a fitted NAT rule out what its table rules out, and nothing else."""

from __future__ import annotations

import numpy as np

from leanbn.arrays import Bools, Floats
from leanbn.fitting.nat_starts import single_cause_rows
from leanbn.fitting.nat_structure import Structure
from leanbn.models.nat import NAT

RESIDUE = 1e-13  # what subtraction leaves where a draw should be zero
LIFT = 1e-9


def forced_zeros(table: Floats, structure: Structure) -> Bools:
    """The draws that must be zero, given the zeros in rows with at most one cause active."""
    is_zero = single_cause_rows(table, structure) == 0
    forced: Bools = is_zero.copy()
    undermines = np.repeat(np.array(structure.undermining(), dtype=bool), table.shape[:-1])
    # Such a row is the maximum of the leak and one draw, or with the order reversed, the minimum.
    for slots, step in ((np.flatnonzero(~undermines), 1), (np.flatnonzero(undermines), -1)):
        zeros, leaks = is_zero[slots, ::step], ~is_zero[-1, ::step]
        would_win = zeros & np.logical_or.accumulate(leaks)
        would_lose = np.logical_or.accumulate((zeros & leaks)[:, ::-1], axis=1)[:, ::-1]
        forced[slots] = (would_win | would_lose)[:, ::step]
    forced[forced.all(axis=1)] = False  # this structure cannot give those zeros
    return forced


def with_zeros(draws: Floats, zeros: Bools) -> Floats:
    """The draws with these zeros, and without the residue of subtraction."""
    kept = np.where(zeros | (draws < RESIDUE), 0.0, draws)
    emptied = ~kept.any(axis=1)
    kept[emptied] = ~zeros[emptied]
    rows: Floats = kept / kept.sum(axis=1, keepdims=True)
    return rows


def allowing(table: Floats, structure: Structure, draws: Floats, zeros: Bools) -> NAT:
    """The model, with zero draws lifted if it would rule out a cell that the table allows.

    The draws in `zeros` are lifted last.
    """
    model = structure.model(table.shape, draws)
    for spared in (zeros, np.zeros_like(zeros)):
        if draws.all() or model.to_table()[table > 0].all():
            break
        lift = min(LIFT, table[table > 0].min())
        draws = np.where((draws == 0) & ~spared, lift, draws)
        model = structure.model(table.shape, draws / draws.sum(axis=1, keepdims=True))
    return model
