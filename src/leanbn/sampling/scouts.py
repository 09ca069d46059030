"""Look for a part of the posterior that weighted samples never met.

Weights can look healthy while the true explanation, say a rare cause, was never drawn. Scouts are
posterior worlds found another way. Those that would outweigh every sample show what was missed.
"""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np

from leanbn.arrays import Floats
from leanbn.sampling.gibbs import start_chains
from leanbn.sampling.guide import Guide, make_guide
from leanbn.sampling.query import Query
from leanbn.sampling.result import Unreliable
from leanbn.sampling.sweeps import sweep_chains
from leanbn.sampling.worlds import draw_worlds

MARGIN = 0.1  # in log weight: a block's mixture of proposals is rounded to whole worlds
GUIDED_SCOUTS = range(2**50, 2**50 + 1024)
CHAINS, WARM_UP_SWEEPS, SIGHTINGS, SWEEPS_APART = 32, 16, 32, 2


class Scouts:
    """Gibbs chains check the draws of a guide. Guided worlds check draws without one."""

    def __init__(self, query: Query, guide: Guide | None) -> None:
        self._query, self._guide = query.without_barren(), guide

    def missed_share(self, log_heaviest: float) -> float:
        """The posterior's share in worlds that weigh more than this."""
        log_weights, shares = self._sightings
        return float(shares[log_weights > log_heaviest + MARGIN].sum())

    @cached_property
    def _sightings(self) -> tuple[Floats, Floats]:
        """The scouts' log weights as samples, and their shares of the posterior."""
        return _by_guide(self._query) if self._guide is None else _by_chains(self._guide)


def _by_guide(query: Query) -> tuple[Floats, Floats]:
    worlds, logs, _ = make_guide(query).draw(GUIDED_SCOUTS)
    if logs.max() == -math.inf:
        return np.zeros(0), np.zeros(0)
    shares = np.exp(logs - logs.max())
    return draw_worlds(query, GUIDED_SCOUTS, worlds)[1], shares / shares.sum()


def _by_chains(guide: Guide) -> tuple[Floats, Floats]:
    guide, seen = Guide(*(query.without_barren() for query in guide)), []
    try:
        (lanes,) = start_chains(guide, CHAINS, 1)
    except Unreliable:  # too few possible worlds to start from
        return np.zeros(0), np.zeros(0)
    sweep_chains(guide, lanes, CHAINS, WARM_UP_SWEEPS)
    for _ in range(SIGHTINGS):
        sweep_chains(guide, lanes, CHAINS, SWEEPS_APART)
        seen.append(lanes.states[: len(guide.sharp.net), :CHAINS].copy())
    count = CHAINS * SIGHTINGS
    return guide.weigh(np.concatenate(seen, axis=1)), np.full(count, 1 / count)
