"""Greedy elimination orders.

Each variable's fill (the weight of the edges that eliminating it would add) is kept up to date
edge by edge, so the time grows with the size of the filled graph even around a hub.
"""

from __future__ import annotations

import math

import numpy as np

from leanbn.arrays import Bools, Floats, Ints
from leanbn.compiled import borrowing, inline, kernel, routine
from leanbn.inference.factor_graph import FIRST_ENTRY, LAST_ENTRY
from leanbn.inference.pruning import KEPT, MAXIMISED

MAX_WIDTH = 47  # variables in one table: 2**47 cells are beyond any machine
UNUSED = -1  # the rank of a variable that is in no factor
TOO_WIDE, NEEDS_ROOM = -1, -2

# Columns of the tallies: a variable's weight, its neighbours' total weight, and so on.
_WEIGHT, _AROUND, _FILL, _LOG_SIZE, _LOG_CLIQUE, _BIAS = range(6)
_HEAD, _DEGREE = range(2)
_WAITING = 1 << 40
_LATER = 1e4  # added to the score for each phase


@inline
def next_random(state: int) -> int:
    """A Lehmer generator below 2**31, which is the same in Python and compiled."""
    return state * 48271 % 2147483647


@kernel
def greedy_ranks(
    factors: Ints,
    variables: Ints,
    chosen: Ints,
    sizes: Ints,
    roles: Ints,
    recipe: Floats,
    ranks: Ints,
    successors: Ints,
) -> int:
    """Rank the variables: summed first, then maximised, then kept. Returns how many, or TOO_WIDE.

    `recipe` is the power of a size in the fill, the weights of the fill and of the clique's size
    in the score, the noise, and a seed. `successors` gets each variable's parent in the
    elimination tree.
    """
    room = 256
    while room < 8 * len(chosen):
        room *= 2
    while True:
        count = _eliminate(
            factors, variables, chosen, sizes, roles, recipe, ranks, successors, room
        )
        if count != NEEDS_ROOM:
            return count
        room *= 4


@routine
def _eliminate(
    factors: Ints,
    variables: Ints,
    chosen: Ints,
    sizes: Ints,
    roles: Ints,
    recipe: Floats,
    ranks: Ints,
    successors: Ints,
    room: int,
) -> int:
    total = len(sizes)
    edges = np.zeros(2 * room, np.int64)  # a hash set
    links = np.empty((2 * room, 2), np.int64)  # neighbour lists: (neighbour, next link)
    lists = np.empty((total, 2), np.int64)
    tallies = np.zeros((total, 6))
    changed = np.empty(total + 1, np.int64)  # a stack of variables to score again
    is_changed = np.zeros(total, np.bool_)
    clique = np.empty(MAX_WIDTH, np.int64)
    leaves = 1
    while leaves < total:
        leaves *= 2
    scores = np.empty(2 * leaves)  # a tournament: each inner entry is the lower of two
    for i in range(2 * leaves):
        scores[i] = np.inf
    for variable in range(total):
        ranks[variable] = UNUSED
    changed[total] = 0
    random, used, count, given = next_random(int(recipe[4]) + 1), 0, 0, 0
    while True:
        width = 0
        if given < len(chosen):
            factor = chosen[given]
            given += 1
            for entry in range(factors[factor, FIRST_ENTRY], factors[factor, LAST_ENTRY]):
                variable = variables[entry]
                if sizes[variable] > 1:
                    if width == MAX_WIDTH:
                        return TOO_WIDE
                    clique[width] = variable
                    width += 1
                    if ranks[variable] == UNUSED:
                        ranks[variable] = _WAITING
                        random = next_random(random)
                        phase = (
                            2 if roles[variable] & KEPT else 1 if roles[variable] & MAXIMISED else 0
                        )
                        tallies[variable, _BIAS] = phase * _LATER + recipe[3] * random / 2**31
                        tallies[variable, _LOG_SIZE] = math.log(sizes[variable])
                        tallies[variable, _LOG_CLIQUE] = tallies[variable, _LOG_SIZE]
                        tallies[variable, _WEIGHT] = sizes[variable] if recipe[0] else 1
                        lists[variable, _HEAD], lists[variable, _DEGREE] = -1, 0
                        _note(changed, is_changed, variable)
            gone = -1
        else:
            _rescore(changed, is_changed, tallies, recipe, scores, ranks)
            if scores[1] == np.inf:
                break
            gone = _best(scores)
            if lists[gone, _DEGREE] >= MAX_WIDTH:
                return TOO_WIDE
            link = lists[gone, _HEAD]
            while link >= 0:
                if ranks[links[link, 0]] == _WAITING:
                    clique[width] = links[link, 0]
                    width += 1
                link = links[link, 1]
        for i in range(width):
            for j in range(i):
                first, second = clique[i], clique[j]
                if first != second and not edges[_slot(edges, first, second)]:
                    if used == len(links):
                        return NEEDS_ROOM
                    _join(
                        first,
                        second,
                        used,
                        edges,
                        links,
                        lists,
                        tallies,
                        ranks,
                        changed,
                        is_changed,
                    )
                    used += 2
        if gone >= 0:
            ranks[gone] = count
            count += 1
            _note(changed, is_changed, gone)
            for i in range(width):
                other = clique[i]
                strangers = tallies[other, _AROUND] + tallies[other, _WEIGHT]
                strangers -= tallies[gone, _AROUND] + tallies[gone, _WEIGHT]
                tallies[other, _FILL] -= tallies[gone, _WEIGHT] * strangers
                tallies[other, _AROUND] -= tallies[gone, _WEIGHT]
                tallies[other, _LOG_CLIQUE] -= tallies[gone, _LOG_SIZE]
                lists[other, _DEGREE] -= 1
                _note(changed, is_changed, other)
    if len(successors):
        _find_successors(links, lists, ranks, successors)
    return count


@inline
def _key(first: int, second: int) -> int:
    return (max(first, second) << 24) + min(first, second)


@inline
def _slot(edges: Ints, first: int, second: int) -> int:
    key = _key(first, second)
    slot = (max(first, second) * 2654435761 ^ min(first, second) * 2246822519) >> 9 & len(edges) - 1
    while edges[slot] != 0 and edges[slot] != key:
        slot = (slot + 1) & (len(edges) - 1)
    return slot


@inline
def _note(changed: Ints, is_changed: Bools, variable: int) -> None:
    if not is_changed[variable]:
        is_changed[variable] = True
        changed[changed[-1]] = variable
        changed[-1] += 1


@borrowing
def _join(
    first: int,
    second: int,
    free_link: int,
    edges: Ints,
    links: Ints,
    lists: Ints,
    tallies: Floats,
    ranks: Ints,
    changed: Ints,
    is_changed: Bools,
) -> None:
    """Add an edge, and mend the fill of its ends and of their common neighbours."""
    if lists[first, _DEGREE] > lists[second, _DEGREE]:
        first, second = second, first
    common = 0.0
    link, before = lists[first, _HEAD], -1
    while link >= 0:
        other = links[link, 0]
        if ranks[other] == _WAITING:
            before = link
            if edges[_slot(edges, other, second)]:
                common += tallies[other, _WEIGHT]
                tallies[other, _FILL] -= tallies[first, _WEIGHT] * tallies[second, _WEIGHT]
                _note(changed, is_changed, other)
        elif before >= 0:
            links[before, 1] = links[link, 1]
        link = links[link, 1]
    edges[_slot(edges, first, second)] = _key(first, second)
    for link in range(free_link, free_link + 2):
        tallies[first, _FILL] += tallies[second, _WEIGHT] * (tallies[first, _AROUND] - common)
        tallies[first, _AROUND] += tallies[second, _WEIGHT]
        tallies[first, _LOG_CLIQUE] += tallies[second, _LOG_SIZE]
        links[link, 0], links[link, 1] = second, lists[first, _HEAD]
        lists[first, _HEAD] = link
        lists[first, _DEGREE] += 1
        first, second = second, first


@borrowing
def _rescore(
    changed: Ints, is_changed: Bools, tallies: Floats, recipe: Floats, scores: Floats, ranks: Ints
) -> None:
    for i in range(changed[-1]):
        variable = changed[i]
        is_changed[variable] = False
        score = np.inf
        if ranks[variable] == _WAITING:
            score = tallies[variable, _BIAS] + recipe[2] * tallies[variable, _LOG_CLIQUE]
            if tallies[variable, _FILL] > 0.5:  # a variable that adds no edge always goes first
                score += _LATER / 2 + recipe[1] * math.log(tallies[variable, _FILL])
        place = len(scores) // 2 + variable
        while place and scores[place] != score:
            scores[place] = score
            score = min(score, scores[place ^ 1])
            place //= 2
    changed[-1] = 0


@inline
def _best(scores: Floats) -> int:
    place = 1
    while place < len(scores) // 2:
        place = 2 * place + (scores[2 * place] != scores[place])
    return place - len(scores) // 2


@borrowing
def _find_successors(links: Ints, lists: Ints, ranks: Ints, successors: Ints) -> None:
    for variable in range(len(ranks)):
        successors[variable] = -1
        link = -1 if ranks[variable] == UNUSED else lists[variable, _HEAD]
        while link >= 0:
            other, best = links[link, 0], successors[variable]
            if ranks[other] > ranks[variable] and (best < 0 or ranks[other] < ranks[best]):
                successors[variable] = other
            link = links[link, 1]
