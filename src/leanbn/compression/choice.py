"""Pick one rung of each ladder: the fewest parameters within a budget of risk."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from leanbn.arrays import Floats, Ints

PRICES = (-30.0, 10.0)  # the powers of ten between which the price of a parameter is sought
BISECTIONS = 40
TOP_UPS = 100


def padded(figures: Iterable[Iterable[float]]) -> Floats:
    """[ladder, rung], with short ladders filled by copies of their first rung."""
    lists = [list(each) for each in figures]
    longest = max(map(len, lists), default=1)
    filled = [each + each[:1] * (longest - len(each)) for each in lists]
    return np.array(filled, dtype=np.float64).reshape(len(lists), longest)


def total(figures: Floats, picks: Ints) -> float:
    return float(figures[np.arange(len(picks)), picks].sum())


def cheapest(sizes: Floats, risks: Floats, budget: float) -> Ints:
    """Each ladder's rung. First rungs must have no risk."""
    picks: Ints = np.zeros(len(sizes), dtype=np.int64)
    low, high = PRICES
    for _ in range(BISECTIONS):
        power = (low + high) / 2
        tried = (sizes + risks / 10**power).argmin(axis=1)
        if total(risks, tried) <= budget:
            picks, low = tried, power
        else:
            high = power
    # One price passes over the rungs between two better bargains, which may still fit.
    ladders = np.arange(len(picks))
    for _ in range(TOP_UPS):
        savings = sizes[ladders, picks, None] - sizes
        savings[risks - risks[ladders, picks, None] > budget - total(risks, picks)] = 0
        if savings.max(initial=0) <= 0:
            break
        ladder, rung = np.unravel_index(savings.argmax(), savings.shape)
        picks[ladder] = rung
    return picks
