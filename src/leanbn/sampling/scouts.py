"""Look for a part of the posterior that weighted samples never met.

Weights can look healthy while the true explanation, say a rare cause, was never drawn. Scouts are
posterior worlds found another way. Those that would outweigh every sample show what was missed.
"""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np

from leanbn.arrays import Codes, Floats
from leanbn.errors import LeanbnError
from leanbn.sampling.gibbs import start_chains
from leanbn.sampling.guide import guided
from leanbn.sampling.query import Query
from leanbn.sampling.sweeps import sweep_chains
from leanbn.sampling.worlds import draw_worlds

GUIDED_SCOUTS = range(2**50, 2**50 + 1024)
CHAINS, WARM_UP_SWEEPS, SIGHTINGS, SWEEPS_APART = 32, 16, 32, 2


class Scouts:
    """Guided worlds check a query without hints. Gibbs chains check one with them."""

    def __init__(self, query: Query) -> None:
        self._query = query.without_barren()

    def missed_share(self, log_heaviest: float) -> float:
        """The posterior's share in worlds that weigh more than this."""
        log_weights, shares = self._sightings
        return float(shares[log_weights > log_heaviest + 1e-6].sum())

    @cached_property
    def _sightings(self) -> tuple[Floats, Floats]:
        try:
            worlds, logs = self._by_chains() if self._query.task.floor else self._by_guide()
        except LeanbnError:  # too few possible worlds to start chains from
            return np.zeros(0), np.zeros(0)
        if logs.max() == -math.inf:
            return np.zeros(0), np.zeros(0)
        shares = np.exp(logs - logs.max())
        return draw_worlds(self._query, range(len(logs)), worlds)[1], shares / shares.sum()

    def _by_guide(self) -> tuple[Codes, Floats]:
        return draw_worlds(guided(self._query), GUIDED_SCOUTS)[:2]

    def _by_chains(self) -> tuple[Codes, Floats]:
        (lanes,), seen = start_chains(self._query, CHAINS, 1), []
        sweep_chains(self._query, lanes, CHAINS, WARM_UP_SWEEPS)
        for _ in range(SIGHTINGS):
            sweep_chains(self._query, lanes, CHAINS, SWEEPS_APART)
            seen.append(lanes.states[: len(self._query.net), :CHAINS].copy())
        return np.concatenate(seen, axis=1), np.zeros(CHAINS * SIGHTINGS)
