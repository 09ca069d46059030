"""One variable of a network."""

from __future__ import annotations

import dataclasses
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass

from leanbn.errors import ModelError
from leanbn.labels import is_ordered
from leanbn.models.protocol import LocalModel


@dataclass(frozen=True)
class Node:
    """A variable with its states, its parents and its local model.

    `title`, `description` and `position` are for people, and never change an answer.
    """

    name: str
    states: Sequence[str]
    parents: Sequence[str] = ()
    _: KW_ONLY
    model: LocalModel
    title: str = ""
    description: str = ""
    position: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name:
            raise ModelError(f"a node's name must be text that is not empty, not {self.name!r}")
        object.__setattr__(self, "name", str(self.name))  # not a NumPy string
        object.__setattr__(self, "states", self._distinct("state", self.states))
        object.__setattr__(self, "parents", self._distinct("parent", self.parents))
        if not self.states:
            raise ModelError(f"node {self.name}: it has no states. Give it at least one.")
        if not isinstance(self.model, LocalModel):
            raise ModelError(
                f"node {self.name}: its model is a {type(self.model).__name__}. "
                "Wrap probabilities in leanbn.Table, or pass another local model."
            )
        if self.position is not None:
            position = tuple(map(float, self.position))
            if len(position) != 2 or not all(map(math.isfinite, position)):
                raise ModelError(f"node {self.name}: its position must be two finite numbers")
            object.__setattr__(self, "position", position)

    def with_model(self, model: LocalModel) -> Node:
        """The same node with another model."""
        if not isinstance(model, LocalModel):
            return dataclasses.replace(self, model=model)  # which refuses it
        twin = object.__new__(Node)  # the rest is checked already
        vars(twin).update(vars(self), model=model)
        return twin

    def _distinct(self, what: str, given: Iterable[object]) -> tuple[str, ...]:
        if type(given) not in (list, tuple) and not is_ordered(given):
            raise ModelError(f"node {self.name}: give its {what}s as a list, not as {given!r}")
        names = tuple(map(str, given))
        if len(set(names)) < len(names):
            repeated = Counter(names).most_common(1)[0][0]
            raise ModelError(f"node {self.name}: the {what} {repeated!r} is listed twice")
        return names
