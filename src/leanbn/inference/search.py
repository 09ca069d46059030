"""Search for a cheap contraction tree, for about as long as the tree will take to run.

The effort is counted and not timed, so a question always gets the same tree.
"""

from __future__ import annotations

import copy
import itertools
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from leanbn.arrays import Floats, Ints
from leanbn.inference import program as p
from leanbn.inference.annealing import anneal
from leanbn.inference.factor_graph import EXPANDED_CELLS, FactorGraph, Form
from leanbn.inference.ordering import TOO_WIDE, UNUSED, greedy_ranks
from leanbn.inference.pruning import relevant_factors
from leanbn.inference.question import Question, sizes_and_roles
from leanbn.inference.tree import Tree, build_tree
from leanbn.inference.wiring import Wiring
from leanbn.models.table import Table
from leanbn.network import Network

# Weighted fill, clique size, plain fill, and two blends: see `greedy_ranks`.
RECIPES = ((1, 1, 0.01), (0, 0, 1), (0, 1, 0.01), (1, 1, 0.5), (0, 1, 1))
FIRST_RECIPE = np.array([*RECIPES[0], 0, 0], dtype=np.float64)
NOISE, HEAT = 0.5, 0.15
# Shares of the running time, and bounds in nanoseconds
ORDERING_SHARE, ANNEALING_SHARE, LONGEST_SEARCH = 0.4, 0.8, 2e8
HOPELESS = 1e15  # after every recipe: no search would bring such a tree within reach
ATTEMPT_TIME, FACTOR_TIME, MOVE_TIME, FEWEST_MOVES = 15_000, 700, 80, 500
STEPS_PER_FACTOR = 150  # of the planning kernels together, if they run uncompiled

_NONE = np.empty(0, np.int64)


class Setting(NamedTuple):
    """A question put to one form of the network."""

    graph: FactorGraph
    sizes: Ints
    roles: Ints
    chosen: Ints


class Candidate(NamedTuple):
    nanoseconds: float  # infinite when a table would have too many axes, and then there is no tree
    setting: Setting
    variables: Ints
    tree: Tree | None


class Searcher:
    """Holds the forms of one network, each built when a search first wants it."""

    def __init__(self, net: Network) -> None:
        self.net = net
        self._graphs: dict[Form, FactorGraph] = {}
        self._wirings: dict[Form, Wiring] = {}

    def graph(self, form: Form) -> FactorGraph:
        if form not in self._graphs:
            self._graphs[form] = FactorGraph(self.net, form)
        return self._graphs[form]

    @cached_property
    def compact_nodes(self) -> frozenset[int]:
        nodes = enumerate(self.net.nodes)
        return frozenset(i for i, node in nodes if not isinstance(node.model, Table))

    def search(self, question: Question, states: Mapping[int, int]) -> tuple[Candidate, bool]:
        """The best tree found, and whether it holds only for these observed states."""
        first = self._setting(
            "counted" if question.goal == p.COUNTS else "cheaper", question, states
        )
        best = _attempt(first, first.graph.variables, FIRST_RECIPE)
        attempt_time = spent = ATTEMPT_TIME + FACTOR_TIME * len(first.chosen)
        leaders, other_forms = [best], list[Form]()
        for turn in itertools.count(1):
            is_dear = best.nanoseconds * question.runs > 10 * attempt_time
            if spent >= ORDERING_SHARE * _budget(best, question.runs) and not (
                is_dear and turn == 1
            ):
                break
            if turn > len(RECIPES) and best.nanoseconds > HOPELESS:
                break
            other_forms = other_forms if turn != 2 else self._other_forms(question, best)
            if turn > 1 and other_forms:
                setting = self._setting(other_forms.pop(0), question, states)
                rivals = [_attempt(setting, setting.graph.variables, FIRST_RECIPE)]
                leaders += rivals
                rivals += self._rewired(setting, FIRST_RECIPE)
            else:
                setting = best.setting if turn % 4 else leaders[turn // 4 % len(leaders)].setting
                recipe = _recipe(turn)
                rivals = list(self._rewired(setting, recipe))
                rivals = rivals or [_attempt(setting, setting.graph.variables, recipe)]
            best = min(best, *rivals, key=lambda candidate: candidate.nanoseconds)
            spent += attempt_time * len(rivals)
        graphs = (leader.setting.graph for leader in leaders)
        has_caps = any(not graph.observable_chains.keys().isdisjoint(states) for graph in graphs)
        return _annealed(best, question.runs), has_caps

    def _other_forms(self, question: Question, best: Candidate) -> list[Form]:
        """Making the tables is worth it only where the best plan so far costs more."""
        if not self.compact_nodes or question.goal == p.COUNTS:
            return []
        return ["tables", "steps"] if best.nanoseconds > self._expanded_cells else ["steps"]

    @cached_property
    def _expanded_cells(self) -> int:
        return min(sum(self.net.nodes[v].model.cells for v in self.compact_nodes), EXPANDED_CELLS)

    def _rewired(self, setting: Setting, recipe: Floats) -> Iterator[Candidate]:
        graph, sizes, roles, chosen = setting
        if not graph.chains:
            return
        if graph.form not in self._wirings:
            self._wirings[graph.form] = Wiring(graph)
        steps = STEPS_PER_FACTOR * len(chosen)
        if rewired := self._wirings[graph.form].rewired(chosen, sizes, roles, recipe, steps):
            variables, sweep = rewired
            yield _attempt(setting, variables, recipe)
            yield _follow(setting, variables, sweep, int(np.count_nonzero(sweep != UNUSED)))

    def _setting(self, form: Form, question: Question, states: Mapping[int, int]) -> Setting:
        graph = self.graph(form)
        sizes, roles = sizes_and_roles(graph, question, states)
        chosen = relevant_factors.sized(10 * len(graph.factors))(
            graph.factors,
            graph.variables,
            graph.first_likelihood,
            sizes,
            roles,
            question.needs_probability,
        )
        return Setting(graph, sizes, roles, chosen)


def _budget(best: Candidate, runs: float) -> float:
    return min(best.nanoseconds * runs, LONGEST_SEARCH * min(runs, 1))


def _recipe(turn: int) -> Floats:
    noise = NOISE if turn >= len(RECIPES) else 0
    return np.array([*RECIPES[turn % len(RECIPES)], noise, turn], dtype=np.float64)


def _attempt(setting: Setting, variables: Ints, recipe: Floats) -> Candidate:
    graph, sizes, roles, chosen = setting
    ranks = np.empty_like(sizes)
    count = greedy_ranks.sized(STEPS_PER_FACTOR * len(chosen))(
        graph.factors, variables, chosen, sizes, roles, recipe, ranks, _NONE
    )
    if count == TOO_WIDE:
        return Candidate(np.inf, setting, variables, None)
    return _follow(setting, variables, ranks, count)


def _follow(setting: Setting, variables: Ints, ranks: Ints, count: int) -> Candidate:
    graph, sizes, roles, chosen = setting
    nodes, scopes, measures, time = build_tree.sized(STEPS_PER_FACTOR * len(chosen))(
        graph.factors, variables, chosen, sizes, roles, ranks, count
    )
    return Candidate(
        time, setting, variables, Tree(nodes, scopes, measures) if len(nodes) else None
    )


def _annealed(best: Candidate, runs: float) -> Candidate:
    moves = int(ANNEALING_SHARE * _budget(best, runs) / MOVE_TIME)
    if best.tree is None or moves < max(FEWEST_MOVES, 2 * len(best.tree.nodes)):
        return best
    tree = copy.deepcopy(best.tree)
    heat = HEAT * min(1.0, moves / (50 * len(tree.nodes)))
    time = anneal.sized(50 * moves)(*tree, best.setting.sizes, moves, heat, 0)
    return best._replace(nanoseconds=time, tree=tree) if time < best.nanoseconds else best
