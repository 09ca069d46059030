"""The models on offer for one table, from the exact one down to the smallest."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from leanbn.arrays import Floats
from leanbn.compression import rules
from leanbn.fitting.harm import row_harms
from leanbn.fitting.target import Target
from leanbn.models.protocol import LocalModel
from leanbn.models.table import Table

# What saving one number may cost in harm, over the squared tolerance, from careless to careful.
PRICES = 10.0 ** np.arange(0.5, -7, -0.5)
USUAL_PRICE = 1e-3


class Job(NamedTuple):
    """One distinct table, and how often the nodes that have it use each of its rows."""

    table: Table
    usage: Floats
    tolerance: float
    method: str
    seed: int
    effort: float  # scales the length of descents


class Rung(NamedTuple):
    model: LocalModel
    size: int
    harm: float  # a guess, from `fitting.harm`
    span: float  # of log ratios, for the proof


def table_rung(table: Table) -> Rung:
    return Rung(table, table.parameter_count, 0.0, 0.0)


class Ladder:
    """Collects the models that keep every row's promise, and are smaller than any exact one."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.target = Target.from_table(job.table.to_table())
        self.rows = self.target.probabilities
        self.exact = table_rung(job.table)
        self.prices: Floats = PRICES * job.tolerance**2
        self.usual_price = USUAL_PRICE * job.tolerance**2
        self._lossy: list[Rung] = []

    def offer(self, model: LocalModel) -> Rung | None:
        """Check a model on every row, and keep it if it passes."""
        if model.parameter_count >= self.exact.size:
            return None
        rows = self.target.rows_of(model)
        if rules.broken_rows(self.rows, rows, self.job.tolerance).any():
            return None
        harm = float(np.einsum("r,r->", self.job.usage, row_harms(self.rows, rows)))
        rung = Rung(model, model.parameter_count, harm, rules.ratio_span(self.rows, rows))
        if np.array_equal(self.rows, rows):
            self.exact = rung
        else:
            self._lossy.append(rung)
        return rung

    def is_useful(self, size: int, harm: float) -> bool:
        """Whether no model so far is both as small and as harmless."""
        return not any(r.size <= size and r.harm <= harm for r in (self.exact, *self._lossy))

    def worth(self, size: float, harm: float, price: float | None = None) -> float:
        """A size and a harm as one figure, in numbers stored. Less is better."""
        return size + harm / (price or self.usual_price)

    def best_worth(self, price: float | None = None) -> float:
        return min(self.worth(each.size, each.harm, price) for each in (self.exact, *self._lossy))

    def rungs(self) -> list[Rung]:
        """The exact model, then by falling size those that no smaller one beats."""
        kept: list[Rung] = []
        least_harm = least_span = np.inf
        for rung in sorted(self._lossy, key=lambda each: (each.size, each.harm)):
            if rung.size < self.exact.size and (rung.harm < least_harm or rung.span < least_span):
                kept.append(rung)
                least_harm, least_span = min(least_harm, rung.harm), min(least_span, rung.span)
        return [self.exact, *reversed(kept)]
