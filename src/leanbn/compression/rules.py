"""What a model must keep to in every row, and the bound that it proves for posteriors."""

from __future__ import annotations

import math

import numpy as np

from leanbn.arrays import Bools, Floats
from leanbn.fitting.measures import row_errors

# A zero is plainly rounding if the table has other entries this small, the model matches every
# cell this closely, and it gives the zero's cell less than this.
SMALL_ENTRY, CLOSE_MATCH, ROUNDED_ZERO = 1e-4, 1e-5, 1e-6
# Fitters aim this far inside a tolerance, so that no way of summing a row can put it outside.
SAFETY = 1 - 1e-9
ROUNDING = 1e-15  # of a sum of tolerances


def tolerance_left(tolerance: float, spent: float) -> float:
    """What a pass may still spend. No more than rounding is nothing."""
    return tolerance - spent if tolerance - spent > ROUNDING else 0.0


def broken_rows(old: Floats, new: Floats, tolerance: float) -> Bools:
    """The rows that move too far, or change what is possible. Tables are [row, state]."""
    if tolerance == 0:
        return np.asarray((old != new).any(axis=1))
    changed = (old == 0) != (new == 0)
    broken = ~(row_errors(old, new) <= tolerance)
    if changed.any():
        broken |= (changed & ~rounded_zeros(old, new)).any(axis=1)
    return broken


def rounded_zeros(old: Floats, new: Floats) -> Bools:
    """The zeros that became positive, and are plainly rounding."""
    is_plain = ((old > 0) & (old <= SMALL_ENTRY)).any() and np.abs(old - new).max() <= CLOSE_MATCH
    excused: Bools = (old == 0) & (new > 0) & (new < ROUNDED_ZERO) & is_plain
    return excused


def ratio_span(old: Floats, new: Floats) -> float:
    """The largest log ratio of new to old cells less the smallest; infinite if a zero changes."""
    possible = old > 0
    if (possible != (new > 0)).any():
        return math.inf
    return float(np.ptp(np.log(new[possible]) - np.log(old[possible])))


def proved_bound(total_span: float) -> float:
    """How far any posterior can move, under any evidence, when the tables' spans sum to this."""
    return math.tanh(total_span / 4)


def provable_span(tolerance: float) -> float:
    """The inverse of `proved_bound`."""
    return 4 * math.atanh(tolerance * SAFETY)
