"""Find the smallest choice of models whose answers pass an audit.

Each rung comes with a guess at its harm. A round picks the fewest parameters within a budget of
harm and measures them. The worst cases' errors then correct two things: the budget, by how far
they are from the tolerance, and each table's weight, by its share of the blame. So a whole network
is tuned by few numbers, which carry over to cases that were never seen. Fresh cases have the last
word.
"""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from leanbn.arrays import Codes, Floats, Ints
from leanbn.compression.audit import Audit, compared, joined
from leanbn.compression.blame import blame
from leanbn.compression.cases import draw_cases
from leanbn.compression.choice import cheapest, total
from leanbn.compression.menu import Menu
from leanbn.compression.sample_size import allowed_failures, is_dear, is_worth_a_round
from leanbn.errors import TooLarge
from leanbn.inference.engine import Engine

AIM = 0.002  # the share of failing cases that tuning aims at, a fifth of what is promised
DEAR_MARGIN = 0.8  # of the tolerance, to aim at where few cases say little of the tail
FEWEST_ROUNDS, MOST_ROUNDS, MOST_RETRIES, MOST_BATCHES = 4, 9, 6, 2
FIRST_BUDGET = 2.0  # of harm, over the squared tolerance
BLAMED_CASES, PRIOR_CASES = 60, 1.0
PROGRESS_STEPS = 4  # in one pass over the cases


class Cases(NamedTuple):
    codes: Codes
    answers: Floats  # the original network's


class Backoff:
    """One search, on `count` cases at a time. `advance` is told of the cases answered."""

    def __init__(
        self,
        menu: Menu,
        engine: Engine,
        tolerance: float,
        count: int,
        rng: np.random.Generator,
        advance: Callable[[int], object],
    ) -> None:
        self.menu, self.engine, self.tolerance = menu, engine, tolerance
        self.count, self.rng, self.advance = count, rng, advance
        self.weights = np.ones((len(menu.ladders), 1))
        self.budget = FIRST_BUDGET * tolerance**2

    def run(self) -> tuple[Ints, Audit] | None:
        """The chosen rungs and their audit on fresh cases, or None if no lossy choice passes."""
        picks, cases = self._pick(), self._draw()
        answers, audit = self._measure(picks, cases)
        self._learn(picks, cases, answers, audit.errors)
        best = picks if self._strain(audit.errors) <= 1 else None
        if best is not None and self._passes(audit) and not self._gains(self._pick(), best):
            return picks, audit  # the first choice was made before any case was seen
        picks = self._tuned(cases, best)
        for retry in range(MOST_RETRIES):
            if not picks.any():
                break
            audits = []
            for batches in range(1, MOST_BATCHES + 1):  # a near miss is settled by more cases
                fresh = self._draw()
                answers, audit = self._measure(picks, fresh)
                audits.append(audit)
                if self._passes(pooled := joined(audits)):
                    return picks, pooled
                if self._failures(pooled) > allowed_failures((batches + 1) * self.count):
                    break
            self._learn(picks, fresh, answers, audit.errors)
            # A first failure may be chance, and so calls for a small step.
            spent = total(self._risks, picks)
            self.budget = min(max(self.budget, 0.4 * spent / 3**retry), 0.7 * spent)
            picks = self._pick()
        return None

    @property
    def _risks(self) -> Floats:
        return self.weights * self.menu.harms

    def _pick(self) -> Ints:
        return cheapest(self.menu.sizes, self._risks, self.budget)

    def _passes(self, audit: Audit) -> bool:
        return self._failures(audit) <= allowed_failures(audit.count)

    def _failures(self, audit: Audit) -> int:
        return int((audit.errors > self.tolerance).sum())

    def _gains(self, picks: Ints, best: Ints) -> bool:
        """Whether a choice is enough smaller than the best so far to be worth measuring."""
        sizes = self.menu.sizes
        return is_worth_a_round(total(sizes, picks), total(sizes, best), self.count)

    def _tuned(self, cases: Cases, best: Ints | None) -> Ints:
        """The smallest choice that passed on these cases, or else the next one to try."""
        tried = set()
        for _ in range(FEWEST_ROUNDS if is_dear(self.count) else MOST_ROUNDS):
            picks = self._pick()
            is_stale = best is not None and not self._gains(picks, best)
            if is_stale or not picks.any() or picks.tobytes() in tried:
                break
            tried.add(picks.tobytes())
            answers, audit = self._measure(picks, cases)
            if self._strain(audit.errors) <= 1:
                best = picks
            self._learn(picks, cases, answers, audit.errors)
        return self._pick() if best is None else best

    def _draw(self) -> Cases:
        codes = draw_cases(self.menu.net, self.count, self.rng)
        return Cases(codes, self._answers(self.engine, codes))

    def _measure(self, picks: Ints, cases: Cases) -> tuple[Floats, Audit]:
        engine = Engine(self.menu.network(picks), self.engine.threads, self.engine.memory_limit)
        answers = self._answers(engine, cases.codes)
        return answers, compared(self.menu.net, *cases, answers, self.tolerance)

    def _answers(self, engine: Engine, codes: Codes) -> Floats:
        parts = []
        for part in np.array_split(codes, PROGRESS_STEPS):
            parts.append(engine.case_marginals(part)[0])
            self.advance(len(part))
        return np.vstack(parts)

    def _strain(self, errors: Floats) -> float:
        """The error that only the aimed-for share of cases exceeds, over the tolerance.

        One rank is a noisy guide. Where a tail falls as a power, the geometric mean of e times as
        many errors estimates the same quantile, and more steadily.
        """
        goal = self.tolerance * (DEAR_MARGIN if is_dear(self.count) else 1.0)
        top = np.sort(errors)[-max(round(math.e * AIM * len(errors)), 3) :] / goal
        return float(np.exp(np.log(np.clip(top, 1e-9, 10)).mean()))

    def _learn(self, picks: Ints, cases: Cases, answers: Floats, errors: Floats) -> None:
        """Correct the tables' weights and the budget, from one measured choice."""
        risks = self._risks[np.arange(len(picks)), picks]
        worst = np.argsort(-errors, kind="stable")[: min(BLAMED_CASES, len(errors) // 25)]
        worst = worst[(errors[worst] > errors[worst[0]] / 1e3) & (errors[worst] > 1e-9)]
        worst = worst[errors[worst] < 1]
        if len(worst) and risks.sum() > 0:
            with contextlib.suppress(TooLarge):  # then only the budget is corrected
                shares = self._blame(picks, Cases(*(part[worst] for part in cases)), answers[worst])
                expected = shares.sum() * risks / risks.sum()
                self.weights[:, 0] *= (shares + PRIOR_CASES) / (expected + PRIOR_CASES)
        # Errors grow as the root of harm. Aim a little low, so that the next round may pass.
        factor = 0.9 / max(self._strain(errors), 1e-9) ** 2
        spent = total(self._risks, picks)
        if factor < 1:
            self.budget = spent * max(factor, 0.02)
        else:
            self.budget = max(spent * min(factor, 10), self.budget * min(factor, 4))

    def _blame(self, picks: Ints, cases: Cases, answers: Floats) -> Floats:
        groups, models = self.menu.groups, self.menu.models(picks)
        changed = {int(group): models[group].to_table() for group in np.flatnonzero(picks)}
        tables = {node: table for group, table in changed.items() for node in groups[group]}
        by_node = blame(self.engine, tables, *cases, answers)
        shares = np.maximum([sum(by_node.get(node, 0.0) for node in group) for group in groups], 0)
        return np.asarray(shares * len(answers) / max(shares.sum(), len(answers)))
