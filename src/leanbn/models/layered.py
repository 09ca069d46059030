"""A logistic model with one hidden layer, for tables that come from smooth formulas."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from leanbn.arrays import Floats, Ints, frozen_floats
from leanbn.errors import ModelError
from leanbn.models.logistic import LARGEST_WEIGHT, softmax
from leanbn.models.protocol import LocalModel


class Layered(LocalModel):
    """The parents add up to a few scores, which are squashed and then weighed into a softmax.

    A score s is squashed to s / √(1 + s²). The first state of each parent and of the node has
    weights of zero, which are not stored.

    Attributes:
        weights: for each parent, [its states after the first, score].
        offset: the scores when every parent is in its first state.
        output: [score, the node's states after the first].
        bias: one for each of the node's states after the first.
    """

    family = "layered"

    def __init__(
        self, weights: Sequence[ArrayLike], offset: ArrayLike, output: ArrayLike, bias: ArrayLike
    ) -> None:
        self.offset, self.output, self.bias = map(frozen_floats, (offset, output, bias))
        width = self.offset.size
        self.weights = tuple(
            rows if rows.size else rows.reshape(0, width) for rows in map(frozen_floats, weights)
        )
        if (
            not width
            or self.output.shape != (*self.offset.shape, *self.bias.shape)
            or (self.offset.ndim, self.bias.ndim) != (1, 1)
            or any(rows.shape[1:] != (width,) for rows in self.weights)
        ):
            raise ModelError("the weights, the offset and the output must agree on the scores")
        if not all((np.abs(part) < LARGEST_WEIGHT).all() for part in self._parts()):
            raise ModelError("the weights must be finite numbers")
        self.shape = (*(len(rows) + 1 for rows in self.weights), len(self.bias) + 1)

    def _parts(self) -> tuple[Floats, ...]:
        return (*self.weights, self.offset, self.output, self.bias)

    @property
    def parameter_count(self) -> int:
        return sum(part.size for part in self._parts())

    def rows_at(self, parent_states: Sequence[Ints]) -> Floats:
        scores = self.offset
        for weights, states in zip(self.weights, parent_states, strict=True):
            scores = scores + np.vstack([np.zeros_like(self.offset), weights])[states]
        odds = np.zeros((*scores.shape[:-1], self.shape[-1]))
        squashed = scores / np.sqrt(1 + scores * scores)
        odds[..., 1:] = self.bias + np.einsum("...s,sk->...k", squashed, self.output)
        return softmax(odds)

    def to_record(self) -> dict[str, Any]:
        parts = {"offset": self.offset, "output": self.output, "bias": self.bias}
        return {"weights": list(self.weights), **parts}

    @classmethod
    def from_record(cls, record: Mapping[str, Any], shape: tuple[int, ...]) -> Self:
        return cls(record["weights"], record["offset"], record["output"], record["bias"])
