"""Estimates from independent worlds: rejection, likelihood weighting and importance sampling."""

from __future__ import annotations

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from leanbn.arrays import Codes, Floats, Ints
from leanbn.compiled import kernel
from leanbn.parallel import ordered_map, thread_count
from leanbn.sampling.budget import Budget
from leanbn.sampling.loopy import guided
from leanbn.sampling.program import SLOT
from leanbn.sampling.query import Query
from leanbn.sampling.refusals import nothing_consistent
from leanbn.sampling.result import METHOD_NAMES, Estimate, Unreliable, standard_errors
from leanbn.sampling.worlds import block_size, draw_worlds, split

# Below this, standard errors are themselves too uncertain to report.
FEWEST_EFFECTIVE_SAMPLES = 50
SCOUTS = range(2**50, 2**50 + 1024)  # the numbers of the worlds that look for what was missed


class Tally(NamedTuple):
    """Sums of weights and of their squares, relative to the largest weight."""

    count: int
    log_peak: float
    sums: Floats  # [weights or squares, slot], with the totals last

    def plus(self, other: Tally) -> Tally:
        low, high = sorted((self, other), key=lambda tally: tally.log_peak)
        shrink = math.exp(low.log_peak - high.log_peak) if low.log_peak > -math.inf else 0.0
        sums = high.sums + low.sums * [[shrink], [shrink**2]]
        return Tally(self.count + other.count, high.log_peak, sums)

    @property
    def effective_samples(self) -> float:
        total, squares = self.sums[:, -1].tolist()
        return float(total**2 / squares) if squares else 0.0

    @property
    def is_usable(self) -> bool:
        return self.effective_samples >= min(FEWEST_EFFECTIVE_SAMPLES, 0.9 * self.count)


def weighted_marginals(query: Query, method: str, budget: Budget, threads: int | None) -> Estimate:
    drawn = guided(query) if method == "importance" and query.evidence else query
    tally = run_rounds(drawn, method == "rejection", budget, threads)
    better = None if method == "importance" else "importance"
    if tally.log_peak == -math.inf:
        what = f"no sample of {tally.count:,} is consistent with the evidence"
        raise nothing_consistent(query, what, better)
    if not tally.is_usable:
        what = "too few were accepted" if method == "rejection" else "the weights collapsed"
        raise Unreliable(
            f"{what}: {tally.count:,} samples by {METHOD_NAMES[method]} are worth only "
            f"{tally.effective_samples:.1f}, and {FEWEST_EFFECTIVE_SAMPLES} are needed. "
            f"Try more samples, the method {better or 'gibbs'!r} or the exact engine."
        )
    missed = _missed_share(query, tally) if method == "weighting" else 0.0
    if missed > tally.effective_samples**-0.5:
        raise Unreliable(
            f"likelihood weighting missed the worlds that best explain the evidence: about "
            f"{missed:.1%} of the posterior lies in worlds too rare for {tally.count:,} samples "
            "to meet. Try the method 'importance'."
        )
    probabilities, errors = summarise(query, tally, missed)
    mean_weight = tally.sums[0, -1] / tally.count
    return Estimate(
        method,
        query.posterior(probabilities),
        query.posterior(errors),
        samples=tally.count,
        effective_samples=tally.effective_samples,
        log_probability=math.log(mean_weight) + tally.log_peak + query.log_scale,
        seed=query.task.seed,
    )


def run_rounds(query: Query, rejects: bool, budget: Budget, threads: int | None) -> Tally:
    tally, error = Tally(0, -math.inf, np.zeros((2, len(query.task.likelihoods) + 1))), math.inf
    size = block_size(query)
    while (more := budget.next_round(tally.count, error, len(query.task.order))) > 0:
        blocks = split(range(tally.count, tally.count + more), size)
        useful = min(thread_count(threads), more // size + 1)
        for part in ordered_map(partial(_tally_block, query, rejects), blocks, threads=useful):
            tally = tally.plus(part)
        if budget.precision is not None:
            error = summarise(query, tally)[1].max(initial=0) if tally.is_usable else math.inf
    return tally


def summarise(query: Query, tally: Tally, missed: float = 0.0) -> tuple[Floats, Floats]:
    """The targets' probabilities, and their standard errors by the delta method."""
    sums, squares = tally.sums[:, query.target_slots]
    total, all_squares = tally.sums[:, -1]
    p = np.minimum(sums / total, 1.0)
    variances = (squares * (1 - p) ** 2 + np.maximum(all_squares - squares, 0) * p**2) / total**2
    return p, standard_errors(variances + missed**2 / 4, tally.effective_samples, query.is_open)


def _missed_share(query: Query, tally: Tally) -> float:
    """The posterior's share in worlds that weigh more than any that likelihood weighting drew.

    Equal weights look healthy even when a rare cause, never drawn, is the true explanation. No
    weight exceeds one, so only unlikely evidence needs guided worlds to look for such causes.
    """
    total = math.exp(tally.log_peak) * tally.sums[0, -1]
    if total**2 > 100 * tally.effective_samples:
        return 0.0
    worlds, log_weights, _ = draw_worlds(guided(query), SCOUTS)
    unseen = draw_worlds(query, SCOUTS, worlds)[1] > tally.log_peak + 1e-6
    if not (unseen & (log_weights > -math.inf)).any():
        return 0.0
    weights = np.exp(log_weights - log_weights.max())
    return float(weights[unseen].sum() / weights.sum())


def _tally_block(query: Query, rejects: bool, numbers: range) -> Tally:
    worlds, log_weights, coins = draw_worlds(query, numbers)
    if rejects:  # one coin stands for drawing every observed node and comparing it
        log_weights = np.where(coins < np.exp(log_weights), 0.0, -math.inf)
    peak = float(log_weights.max())
    sums = np.zeros((2, len(query.task.likelihoods) + 1))
    if peak > -math.inf:
        weights, targets = np.exp(log_weights - peak), np.array(query.targets, np.int64)
        variables = query.flat.program.variables
        _add_weights.sized(weights.size * len(targets))(variables, targets, worlds, weights, sums)
    return Tally(len(numbers), peak, sums)


@kernel
def _add_weights(
    variables: Ints, targets: Ints, worlds: Codes, weights: Floats, sums: Floats
) -> None:
    for first in range(0, len(targets), 8):  # several at once, so that no sum waits for itself
        for world in range(len(weights)):
            weight = weights[world]
            for i in range(first, min(first + 8, len(targets)) if weight > 0 else first):
                node = np.uint64(targets[i])
                slot = np.uint64(variables[node, SLOT] + worlds[node, world])
                sums[0, slot] += weight
                sums[1, slot] += weight * weight
    for weight in weights:
        sums[0, -1] += weight
        sums[1, -1] += weight * weight
