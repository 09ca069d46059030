"""Read the causes of a model as a person writes them: by name or in order."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from leanbn.errors import ModelError
from leanbn.labels import listing
from leanbn.models.signature import Written

# One entry per cause: a mapping from parent names, or a sequence in the parents' order.
Causes: TypeAlias = Mapping[str, Any] | Sequence[Any]
# One state name for every variable, or one per cause.
StateNames: TypeAlias = str | Mapping[str, str] | Sequence[str] | None
# The effect's states from the lowest up, or just the name of the one that is singled out.
EffectStates: TypeAlias = str | Sequence[str] | None


class Cause(NamedTuple):
    """One cause as written: its resting state, then an entry for each other state."""

    title: str
    states: tuple[str | None, ...]
    entries: list[Any]


def read_causes(causes: Causes, resting: StateNames, *, entries_are_rows: bool) -> list[Cause]:
    """Split each cause into one entry per state besides its resting (inactive) one.

    A mapping gives entries by state name. A flat list is one row if `entries_are_rows`, and
    otherwise a number for each state.
    """
    named = isinstance(causes, Mapping)
    titles = [str(name) for name in causes] if named else [f"cause {i}" for i in range(len(causes))]
    specs = causes.values() if isinstance(causes, Mapping) else causes
    found = []
    for title, spec, rest in zip(titles, specs, _per_cause(resting, titles), strict=True):
        if isinstance(spec, Mapping):
            found.append(Cause(title, (rest, *map(str, spec)), list(spec.values())))
            continue
        is_one = _is_number(spec) or (entries_are_rows and len(spec) and _is_number(spec[0]))
        entries = [spec] if is_one else list(spec)
        found.append(Cause(title, (rest, *[None] * len(entries)), entries))
    return found


def effect_labels(effect: EffectStates, resting: StateNames, size: int) -> tuple[str | None, ...]:
    """The effect's state names. A single resting name for all causes covers the effect too."""
    if effect is None and _is_one_name(resting):
        effect = str(resting)
    if effect is None:
        return (None,) * size
    if _is_one_name(effect):
        if size > 2:
            raise ModelError(
                f"the effect has {size} states, so one name does not give their order. "
                "Pass effect=[...] with all of them, from the lowest up."
            )
        return (str(effect), None)[:size]
    if len(effect) != size:
        raise ModelError(f"effect names {len(effect)} states, but the rows have {size} entries")
    return tuple(map(str, effect))


def written_names(
    causes: Causes, states: Sequence[tuple[str | None, ...]], effect: tuple[str | None, ...]
) -> Written | None:
    """The names to match to a node, or None when only positions were given."""
    names = tuple(map(str, causes)) if isinstance(causes, Mapping) else None
    if names is None and all(label is None for axis in (*states, effect) for label in axis):
        return None
    return Written(names, (*states, effect))


def _per_cause(names: StateNames, titles: Sequence[str]) -> list[str | None]:
    if names is None:
        return [None] * len(titles)
    if _is_one_name(names):
        return [str(names)] * len(titles)
    if isinstance(names, Mapping):
        if unknown := sorted(names.keys() - set(titles)):
            raise ModelError(
                f"a state is named for {listing(unknown)}, but the causes are {listing(titles)}. "
                "Give the causes as a mapping with the same names."
            )
        return [str(names[title]) if title in names else None for title in titles]
    if len(names) != len(titles):
        raise ModelError(f"{len(names)} states are named for {len(titles)} causes. Give one each.")
    return list(map(str, names))


def _is_one_name(value: object) -> bool:
    return isinstance(value, str) or _is_number(value)


def _is_number(value: object) -> bool:
    return isinstance(value, int | float | np.number)
