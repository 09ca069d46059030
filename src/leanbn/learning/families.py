"""Give a node a model of some family, or choose the family that its cases support."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from leanbn.arrays import Floats
from leanbn.errors import TooLarge
from leanbn.fitting.nat_search import fit_nat, fit_noisy_max
from leanbn.fitting.nat_structure import Structure, taken_apart
from leanbn.fitting.target import Target
from leanbn.learning.estimators import Prior, estimator_for, log_likelihood
from leanbn.models.logistic import Logistic
from leanbn.models.nat import NAT
from leanbn.models.nat_tree import LEAK, dual
from leanbn.models.protocol import MAX_TABLE_AXES, LocalModel
from leanbn.models.table import Table

FAMILIES = ("table", "noisy-max", "nat", "logistic")
CRITERIA = ("bic", "held-out")
LARGEST_TABLE = 2**24  # cells, of a table made for learning
FOLDS = 5


def suits_a_table(shape: tuple[int, ...]) -> bool:
    return len(shape) <= MAX_TABLE_AXES and math.prod(shape) <= LARGEST_TABLE


def blank_model(family: str, shape: tuple[int, ...]) -> LocalModel:
    """A model with even rows, to be fitted. A NAT starts as a noisy-MAX in the states' order."""
    size = shape[-1]
    if family == "table":
        if not suits_a_table(shape):
            raise TooLarge(
                f"a table over {len(shape) - 1} parents would have over {LARGEST_TABLE:,} cells. "
                "Choose noisy-max, nat or logistic for that node.",
                math.prod(shape),
                LARGEST_TABLE,
            )
        return Table(np.full(shape, 1 / size))
    if family == "logistic":
        return Logistic.from_arrays([np.zeros((each, size)) for each in shape[:-1]], np.zeros(size))
    gate = Structure.single_gate([0] * (len(shape) - 1), range(size))
    return gate.model(shape, np.full((sum(shape[:-1]) + 1, size), 1 / size))


def model_of_family(family: str, target: Target, seed: int) -> LocalModel:
    """A model whose structure, if it has one, suits the cases."""
    if family in ("nat", "noisy-max") and len(target):
        return (fit_nat if family == "nat" else fit_noisy_max)(target, seed=seed, enough=0)
    return blank_model(family, target.shape)


def chosen_model(
    present: LocalModel, target: Target, criterion: str, prior: Prior, seed: int
) -> LocalModel:
    """A model of the family that scores best. The present one competes too, and wins ties."""
    folds = _folds(target, np.random.default_rng(seed)) if criterion == "held-out" else []

    def score(model: LocalModel) -> float:
        if criterion == "bic":
            penalty = model.parameter_count * math.log(max(target.weights.sum(), math.e)) / 2
            return _log_likelihood(model, prior, target.counts, target.counts, target) - penalty
        rests = (sum(folds[:i] + folds[i + 1 :], np.zeros_like(f)) for i, f in enumerate(folds))
        return sum(
            _log_likelihood(model, prior, *pair, target) for pair in zip(rests, folds, strict=True)
        )

    rivals = list(_rivals(present, target, seed))
    return max(rivals, key=score) if len(rivals) > 1 else rivals[0]


def with_leak_if_needed(model: NAT, target: Target) -> NAT:
    """A NAT without a leak gets one if a case shows its effect with no active cause."""
    at_rest = (target.states == model.inactive).all(axis=1)
    if model.leak is not None or not target.probabilities[at_rest][:, model.effect_order[1:]].any():
        return model
    structure, draws = taken_apart(model)
    return structure._replace(tree=dual(LEAK, model.tree)).model(model.shape, draws)


def _rivals(present: LocalModel, target: Target, seed: int) -> Iterator[LocalModel]:
    if isinstance(present, Table | Logistic):
        yield present
    elif isinstance(present, NAT):
        yield with_leak_if_needed(present, target)
    if suits_a_table(target.shape) and not isinstance(present, Table):
        yield blank_model("table", target.shape)
    if sum(size > 1 for size in target.shape[:-1]) > 1:  # else no model is smaller than the table
        yield from (model_of_family(family, target, seed) for family in FAMILIES[1:])


def _log_likelihood(
    model: LocalModel, prior: Prior, taught: Floats, tested: Floats, rows: Target
) -> float:
    """Of some counts on the target's rows, under the model as fitted to others."""
    fitted = estimator_for(model, prior).from_target(
        Target.from_counts(rows.shape, rows.states, taught)
    )
    return log_likelihood(tested, rows.rows_of(fitted))


def _folds(target: Target, rng: np.random.Generator) -> list[Floats]:
    """The counts dealt into folds, so that a case of weight 10 is dealt as 10 cases would be."""
    whole = np.floor(np.minimum(target.counts, 2.0**53) + 1e-9)
    even = np.full(FOLDS, 1 / FOLDS)
    dealt = rng.multinomial(whole.astype(np.int64), even).astype(np.float64)
    dealt += rng.multinomial(1, even, whole.shape) * np.maximum(target.counts - whole, 0)[..., None]
    return list(np.moveaxis(dealt, -1, 0))
