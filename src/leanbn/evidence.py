"""Evidence as people give it, checked and turned into numbers."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from leanbn.arrays import Floats
from leanbn.errors import ImpossibleEvidence, UsageError
from leanbn.labels import state_index
from leanbn.network import Network
from leanbn.node import Node

# For each variable: a state, a set or list of allowed states, or a mapping from states to weights.
Evidence: TypeAlias = Mapping[str, Any]


class Findings(NamedTuple):
    """Evidence by variable number."""

    observed: dict[int, int]
    likelihoods: dict[int, Floats]  # non-negative, finite, and not all zero


def read_evidence(net: Network, evidence: Evidence | None) -> Findings:
    """Check evidence against a network. A single allowed state becomes an observation."""
    findings = Findings({}, {})
    if evidence is None:
        return findings
    if not hasattr(evidence, "items"):
        raise UsageError(
            f"evidence maps variables to states, as in {{'A': 'yes'}}: not {evidence!r}"
        )
    for variable, value in evidence.items():
        index = net.index(variable)
        node = net.nodes[index]
        if type(value) is str and value in node.states:
            findings.observed[index] = node.states.index(value)
        elif hasattr(value, "items"):
            findings.likelihoods[index] = _likelihood(node, value)
        elif isinstance(value, Iterable) and not isinstance(value, str | bytes):
            allowed = {state_index(variable, node.states, state) for state in value}
            if len(allowed) == 1:
                findings.observed[index] = allowed.pop()
            else:
                weights = {state: i in allowed for i, state in enumerate(node.states)}
                findings.likelihoods[index] = _likelihood(node, weights)
        else:
            findings.observed[index] = state_index(variable, node.states, value)
    return findings


def read_targets(net: Network, targets: Iterable[str] | str | None) -> tuple[int, ...]:
    """Variable numbers, each once: every variable for None."""
    if targets is None:
        return tuple(range(len(net)))
    return tuple(dict.fromkeys(map(net.index, [targets] if isinstance(targets, str) else targets)))


def describe_finding(variable: str, value: object) -> str:
    """One finding, for a message."""
    if hasattr(value, "items"):
        return f"the likelihood of {variable}"
    if isinstance(value, Iterable) and not isinstance(value, str):
        return f"{variable} in {{{', '.join(sorted(map(str, value)))}}}"
    return f"{variable}={value}"


def _likelihood(node: Node, weights: Mapping[Any, Any]) -> Floats:
    likelihood = np.full(len(node.states), np.nan)
    for state, weight in weights.items():
        index = state_index(node.name, node.states, state)
        finding = f"{node.name}={node.states[index]}"
        if not np.isnan(likelihood[index]):
            raise UsageError(f"the likelihood for {finding} is given twice")
        try:
            likelihood[index] = number = float(weight)
        except (TypeError, ValueError, OverflowError):
            number = math.nan
        if not 0 <= number < math.inf:
            problem = "negative" if number < 0 else "unusable"
            raise UsageError(
                f"{problem} likelihood for {finding}: {weight!r}. Give finite weights of 0 or more."
            )
    if np.isnan(likelihood).any():
        absent = node.states[int(np.isnan(likelihood).argmax())]
        raise UsageError(
            f"the likelihood of {node.name} has no weight for {absent!r}. "
            "Give every state one: 0 rules a state out."
        )
    if not likelihood.any():
        raise ImpossibleEvidence(
            f"the evidence has probability zero: it rules out every state of {node.name}",
            {node.name: dict(weights)},
        )
    return likelihood
