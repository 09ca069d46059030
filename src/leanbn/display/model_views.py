"""What to say and show of a local model, for the terminal, a page or a figure to lay out.

Variables appear by position (the parents in order, then the node), so that one view serves all
the nodes that share a model.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

from leanbn.display import wording
from leanbn.display.looks import look_of
from leanbn.models.logistic import Logistic
from leanbn.models.nat import NAT
from leanbn.models.nat_tree import LEAK, Leaf, Tree
from leanbn.models.protocol import LocalModel
from leanbn.models.signature import Signature

Phrase: TypeAlias = list[str | int]  # words, and variables by position
States: TypeAlias = Sequence[Sequence[str]]

MOST_NAMED, MOST_PARENT_COLUMNS = 8, 24
_GATES = {
    "dual": ("reinforce", "the strongest effect counts", "at least as much as any"),
    "direct": ("undermine", "the weakest effect counts", "no more than any"),
}


class Line(NamedTuple):
    """A line of an outline. Its stem has one of "│├└ " for each level of the tree."""

    stem: str
    label: Phrase
    note: str = ""
    numbers: Sequence[float] = ()
    gate: str = ""


class Outline(NamedTuple):
    """A model's own parameters, with a column for each of the node's states."""

    caption: Phrase
    columns: Sequence[str]
    lines: list[Line]
    is_weights: bool = False

    def spell(self, number: float) -> str:
        return wording.weight(number) if self.is_weights else wording.probability(number, 3)


def outline(model: LocalModel, states: States) -> Outline | None:
    """The tree of a NAT or the weights of a logistic model."""
    node = len(states) - 1
    if isinstance(model, NAT):
        caption: Phrase = ["What each cause does alone: the chance of each state of ", node]
        columns = [states[node][state] for state in model.effect_order]
        return Outline(caption, columns, list(_nat_lines(model, model.tree, states, "", "")))
    if isinstance(model, Logistic):
        caption = ["Weights for each state of ", node, f", in log odds against “{states[node][0]}”"]
        return Outline(caption, states[node][1:], list(_weights(model, states)), is_weights=True)
    return None


def first_rows(model: LocalModel, states: States, most: int) -> list[tuple[list[str], list[float]]]:
    """The parents' states and the probabilities of the table's first rows, without building it."""
    if len(states) > MOST_PARENT_COLUMNS:
        return []
    places = list(itertools.islice(itertools.product(*map(range, model.shape[:-1])), most))
    labels = [[names[i] for names, i in zip(states, place, strict=False)] for place in places]
    return list(zip(labels, model.rows(places).tolist(), strict=True))


def sentence(model: LocalModel, states: States) -> Phrase:
    """One sentence that reads a model out."""
    node, rows = len(states) - 1, math.prod(model.shape[:-1])
    parents = _listed([[parent] for parent in range(node)])
    if not node:
        return [node, " has no parents, so its model is one row of probabilities."]
    if isinstance(model, NAT):
        return _nat_sentence(model, states)
    if isinstance(model, Logistic):
        return [
            "The states of ", *parents, " each add a weight for or against each state of ", node,
            ", and the higher a state's total, the likelier it is.",
        ]  # fmt: skip
    if model.family == "table":
        return [
            node, f" has {wording.counted(rows, 'row')} of probabilities, one for each ",
            "state of " if node == 1 else "combination of states of ", *parents, ".",
        ]  # fmt: skip
    return [
        f"A {look_of(model.family).name.lower()} with ",
        f"{wording.counted(model.parameter_count, 'parameter')} gives the probabilities of ", node,
        f" for all {wording.count(rows)} combinations of states of ", *parents, ".",
    ]  # fmt: skip


def spoken(phrase: Phrase, variables: Sequence[str]) -> str:
    return "".join(part if isinstance(part, str) else variables[part] for part in phrase)


def names_of(model: LocalModel) -> Signature:
    """A model's names: its node's, else those that it was written with, else numbers."""
    if model.signature:
        return model.signature
    written, parents = model.written, range(len(model.shape) - 1)
    causes = (written and written.causes) or tuple(f"cause {i}" for i in parents)
    labels = written.states if written else [(None,) * size for size in model.shape]
    states = (tuple(label or f"state {i}" for i, label in enumerate(axis)) for axis in labels)
    return Signature((*causes, "the effect"), tuple(states))


def _nat_sentence(model: NAT, states: States) -> Phrase:
    node, inputs = len(states) - 1, _nat_inputs(model.tree)
    change: Phrase = [node, f" away from “{states[node][model.effect_order[0]]}”"]
    if len(model.tree.inputs) == 1:
        return ["Only ", *inputs, " can move ", *change, "."]
    verb, _, bound = _GATES[model.tree.kind]
    return [
        "In moving ", *change, ", ", *inputs,
        f" {verb} each other: together they do {bound} of them would alone.",
    ]  # fmt: skip


def _nat_inputs(tree: Tree) -> Phrase:
    phrases: list[Phrase] = [[int(e)] for e in tree.inputs if not isinstance(e, Tree) and e != LEAK]
    others: list[Phrase] = [["causes outside the model"]] if LEAK in tree.inputs else []
    for each in tree.inputs:
        if isinstance(each, Tree):
            verb = _GATES[each.kind][0]
            others.append(["a group (", *_nat_inputs(each), f", which {verb} each other)"])
    return _listed(_first_few(phrases) + _first_few(others), most=None)


def _first_few(phrases: list[Phrase], most: int = MOST_NAMED) -> list[Phrase]:
    extra = len(phrases) - most
    return [*phrases[:most], [f"{extra:,} more"]] if extra > 1 else phrases


def _listed(phrases: list[Phrase], most: int | None = MOST_NAMED) -> Phrase:
    shown = phrases if most is None else _first_few(phrases, most)
    joined: Phrase = []
    for i, phrase in enumerate(shown):
        joined += [" and " if i == len(shown) - 1 else ", ", *phrase] if i else phrase
    return joined


def _nat_lines(
    model: NAT, part: Tree | Leaf, states: States, stem: str, below: str
) -> Iterator[Line]:
    if isinstance(part, Tree):
        verb, rule, _ = _GATES[part.kind]
        yield Line(stem, [verb], rule, gate=part.kind)
        for i, each in enumerate(part.inputs, 1):
            branch, trunk = "└ " if i == len(part.inputs) else "├│"
            yield from _nat_lines(model, each, states, below + branch, below + trunk)
    elif part == LEAK and model.leak is not None:
        yield Line(stem, ["leak"], "causes outside the model", model.leak.tolist())
    else:
        cause = int(part)
        idle, rows = model.inactive[cause], model.draws[cause].tolist()
        active = [(label, rows[i]) for i, label in enumerate(states[cause]) if i != idle]
        note = f"no effect at “{states[cause][idle]}”"
        yield from _cause_lines(cause, active, note, stem, below)


def _weights(model: Logistic, states: States) -> Iterator[Line]:
    """Only differences of weights matter, so each is shown against the first states."""
    baseline = model.bias + sum(weights[0] for weights in model.weights)
    yield Line("", ["baseline"], "where every total starts", (baseline[1:] - baseline[0]).tolist())
    for cause, weights in enumerate(model.weights):
        added = weights[1:] - weights[0]
        active = list(zip(states[cause][1:], (added[:, 1:] - added[:, :1]).tolist(), strict=True))
        yield from _cause_lines(cause, active, f"adds nothing at “{states[cause][0]}”", "", "")


def _cause_lines(
    cause: int, active: list[tuple[str, list[float]]], note: str, stem: str, below: str
) -> Iterator[Line]:
    if len(active) == 1:
        yield Line(stem, [cause, f" = {active[0][0]}"], numbers=active[0][1])
    else:
        yield Line(stem, [cause], note)
        yield from (Line(below + " ", [f"= {label}"], numbers=row) for label, row in active)
