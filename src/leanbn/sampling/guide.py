"""Choose the hints that importance sampling, and Gibbs sampling's block moves, draw by."""

from __future__ import annotations

import math

import numpy as np

from leanbn.sampling.loopy import Schedule, propagated, with_hints
from leanbn.sampling.query import Query
from leanbn.sampling.worlds import draw_worlds

# Hints help even if propagation has not settled. Loops can drive a message towards zero, and a
# guide must never rule out a possible state.
PLAIN = Schedule(tolerance=1e-2, most_passes=16, undamped_passes=4, least_message=1e-12)
# Loops count evidence twice. Where that spoils the hints, weaker messages miss less.
TEMPERED = PLAIN._replace(power=0.9)
# The share of effective samples above which draws count as close to the posterior.
CLOSE_SHARE = 0.3
PILOTS = range(2**51, 2**51 + 512)  # the numbers of the worlds that try out a guide


def guided(query: Query) -> Query:
    """The same query, with hints from loopy propagation."""
    plain = _guided_by(query, PLAIN)
    if (share := _effective_share(plain)) >= CLOSE_SHARE:
        return plain
    tempered = _guided_by(query, TEMPERED)
    return tempered if _effective_share(tempered) > share / 4 else plain


def _guided_by(query: Query, schedule: Schedule) -> Query:
    board, _, change = propagated(query.without_barren(), schedule)
    return query if math.isnan(change) else with_hints(query, board)


def _effective_share(guide: Query) -> float:
    log_weights = draw_worlds(guide.without_barren(), PILOTS)[1]
    if log_weights.max() == -math.inf:
        return 0.0
    weights = np.exp(log_weights - log_weights.max())
    return float(weights.mean() ** 2 / (weights**2).mean())
