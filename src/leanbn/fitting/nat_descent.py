"""Fit the numbers of a NAT of given structure to weighted rows.

With S = P(effect ≥ k), a direct gate multiplies S and a dual gate multiplies 1 − S. For given
rows a tree becomes a straight list of such products of two. Idle inputs drop out of the list and
equal products are listed once, so a full table costs about one product a row, however many
parents it has. The gradient is the same list, run backwards.
"""

from __future__ import annotations

import math
from functools import lru_cache

import numpy as np

from leanbn.arrays import Codes, Floats, Ints
from leanbn.compiled import kernel, reassociating, routine
from leanbn.fitting.nat_structure import CACHED_TREES, Candidate, Structure
from leanbn.fitting.optimiser import (
    LIMIT,
    MEMORY,
    SCALARS,
    TOLERANCE,
    advance,
    best_loss,
    workspace,
)
from leanbn.fitting.target import Loss, Target
from leanbn.models.nat_tree import LEAK, Tree

DUAL, DIRECT = -2, -3  # in postfix code, beside the causes' numbers and LEAK
# Added to probabilities under a logarithm, since differences of S are only this precise.
NOISE = 1e-14


class Descent:
    """Descends on one target, for one structure after another.

    `prior` holds pseudo-counts, shaped like the draws, and goes with the KL loss. `upper` holds
    0 for draws that must stay zero, and infinity for the rest.
    """

    def __init__(
        self,
        target: Target,
        loss: Loss,
        *,
        prior: Floats | None = None,
        upper: Floats | None = None,
    ) -> None:
        self.target, self.loss = target, loss
        rows, size, slots = len(target), target.shape[-1], int(target.offsets[-1]) + 1
        self.prior = np.zeros((slots, size)) if prior is None else prior
        self.upper = np.full(slots * size, math.inf) if upper is None else upper.ravel()
        weights = np.append(target.state_means[1], target.weights.sum()) + self.prior.sum(axis=1)
        scales = np.repeat(1 / np.where(weights > 0, weights, 1.0), size)
        self._work = workspace(slots * size, lower=0.0, upper=self.upper, scales=scales)
        self._slots = np.ascontiguousarray(target.states.T) + target.offsets[:-1, None].astype("i4")
        self._stack = np.empty((len(target.shape) + 1, rows), dtype=np.int32)
        self._products = np.empty((rows * (len(target.shape) - 1), 3), dtype=np.int32)
        self._seen = np.empty(1 << (2 * rows).bit_length(), dtype=np.int32)
        self._order: tuple[int, ...] | None = None
        self._inactive: tuple[int, ...] | None = None

    def run(
        self, structure: Structure, draws: Floats, iterations: int, tolerance: float = 1e-6
    ) -> Candidate:
        """Descend from these draws."""
        target, slots = self.target, len(draws)
        if structure.order != self._order:
            self._order = structure.order
            self._wanted = np.take(target.probabilities, structure.order, axis=1)
        if structure.inactive != self._inactive:
            self._inactive = structure.inactive
            self._resting = target.offsets[:-1] + np.array(structure.inactive, dtype=np.int64)
        count = _list_products.sized(10 * self._stack.size)(
            _code(structure.tree),
            self._slots,
            self._resting,
            slots,
            self._stack,
            self._seen,
            self._products,
        )
        space = np.empty((2, slots + 1 + count, target.shape[-1] - 1))
        x = draws.flatten()
        self._work[SCALARS, LIMIT], self._work[SCALARS, TOLERANCE] = iterations, tolerance
        steps = min(iterations + 1, 50) * (8 * MEMORY * x.size + 4 * space.size + 50 * len(target))
        loss = _descend.sized(steps)(
            self._work,
            x,
            np.empty(x.size),
            self._products[:count],
            self._stack,
            structure.tree.kind == "dual",
            self._wanted,
            target.weights,
            self.loss == "kl",
            self.prior,
            self._resting,
            space[0],
            space[1],
        )
        return Candidate(loss, structure, x.reshape(draws.shape))


@lru_cache(CACHED_TREES)
def _code(tree: Tree) -> Ints:
    """The postfix code, short of the root's last product."""
    code = _postfix(tree)
    return np.array(code[:-1] if len(code) > 1 else code, dtype=np.int64)


def _postfix(tree: Tree) -> list[int]:
    """The tree as its leaves and gates of two, each gate after its inputs."""
    code: list[int] = []
    for position, each in enumerate(tree.inputs):
        if isinstance(each, Tree):
            code += _postfix(each)
        else:
            code.append(int(each))
        if position:
            code.append(DUAL if tree.kind == "dual" else DIRECT)
    return code


@kernel
def _list_products(
    code: Ints, slots: Codes, resting: Ints, idle: int, stack: Codes, seen: Codes, products: Codes
) -> int:
    """Fill `products` with (left, right, is dual), and `stack` with the root's two inputs.

    Values are numbered: the slots, the leak, then `idle`, then the products.
    """
    rows, mask = stack.shape[1], len(seen) - 1
    for place in range(len(seen)):
        seen[place] = -1
    for row in range(rows):
        stack[0, row] = stack[1, row] = idle
    count, top = 0, -1
    for item in code:
        if item >= LEAK:
            top += 1
            for row in range(rows):
                if item == LEAK:
                    stack[top, row] = idle - 1
                else:
                    stack[top, row] = (
                        idle if slots[item, row] == resting[item] else slots[item, row]
                    )
            continue
        top -= 1
        first = count  # entries of `seen` from earlier gates count as empty
        for row in range(rows):
            left, right = int(stack[top, row]), int(stack[top + 1, row])
            if left == idle:
                stack[top, row] = right
            elif right != idle:
                place = (left * 2654435761 + right * 1597334677) >> 12 & mask
                while seen[place] >= first and (
                    products[seen[place], 0] != left or products[seen[place], 1] != right
                ):
                    place = (place + 1) & mask
                if seen[place] < first:
                    seen[place] = count
                    products[count, 0], products[count, 1] = left, right
                    products[count, 2] = item == DUAL
                    count += 1
                stack[top, row] = idle + 1 + seen[place]
    return count


@kernel
def _descend(
    work: Floats,
    x: Floats,
    gradient: Floats,
    products: Codes,
    last_inputs: Codes,
    is_dual: bool,
    wanted: Floats,
    weights: Floats,
    is_kl: bool,
    prior: Floats,
    resting: Ints,
    values: Floats,
    slopes: Floats,
) -> float:
    """Minimise over x, whose rows are the draws up to a factor, and leave the draws in it."""
    slots, size = prior.shape
    going = True
    while going:
        _upper_tails(x, slots, values, slopes)
        _multiply(products, slots + 1, values, slopes)
        loss = _compare(last_inputs, is_dual, slots, wanted, weights, is_kl, values, slopes)
        _multiply_backwards(products, slots + 1, values, slopes)
        loss += _pull_back(x, prior, resting, slopes, gradient)
        going = advance(work, x, loss, gradient)
    for slot in range(slots):
        total = _row_sum(x, slot, size)
        for k in range(size):
            x[slot * size + k] /= total
    return best_loss(work)


@routine
def _row_sum(x: Floats, slot: int, size: int) -> float:
    total = 0.0
    for k in range(size):
        total += x[slot * size + k]
    return total


@routine
def _upper_tails(x: Floats, slots: int, values: Floats, slopes: Floats) -> None:
    levels = values.shape[1]
    for slot in range(slots):
        share, tail = 1 / _row_sum(x, slot, levels + 1), 0.0
        for k in range(levels - 1, -1, -1):
            tail += x[slot * (levels + 1) + k + 1]
            values[slot, k], slopes[slot, k] = tail * share, 0.0
    for k in range(levels):
        values[slots, k] = slopes[slots, k] = 0.0


@reassociating
def _multiply(products: Codes, first: int, values: Floats, slopes: Floats) -> None:
    for i in range(len(products)):
        # Unsigned indices spare the check for negative ones, which costs as much as the product.
        left, right = np.uint32(products[i, 0]), np.uint32(products[i, 1])
        output, dual = np.uint32(first + i), float(products[i, 2])
        for k in range(values.shape[1]):
            a, b = values[left, k], values[right, k]
            values[output, k] = dual * (a + b) + (1 - 2 * dual) * a * b
            slopes[output, k] = 0.0


@reassociating
def _multiply_backwards(products: Codes, first: int, values: Floats, slopes: Floats) -> None:
    for done in range(len(products)):
        i = np.uint32(len(products) - 1 - done)
        left, right = np.uint32(products[i, 0]), np.uint32(products[i, 1])
        output, dual = np.uint32(first + i), float(products[i, 2])
        for k in range(values.shape[1]):
            slope, a, b = slopes[output, k], values[left, k], values[right, k]
            slopes[left, k] += slope * (dual + (1 - 2 * dual) * b)
            slopes[right, k] += slope * (dual + (1 - 2 * dual) * a)


@reassociating
def _compare(
    inputs: Codes,
    is_dual: bool,
    idle: int,
    wanted: Floats,
    weights: Floats,
    is_kl: bool,
    values: Floats,
    slopes: Floats,
) -> float:
    """Take each row's last product, its loss and the first step back, all in one pass."""
    levels, loss = values.shape[1], 0.0
    for row in range(len(weights)):
        left, right, weight = np.uint32(inputs[0, row]), np.uint32(inputs[1, row]), weights[row]
        dual = 1.0 if is_dual or left == idle or right == idle else 0.0
        above, before, own, by_left, by_right = 1.0, 0.0, 0.0, 0.0, 0.0
        for k in range(levels + 1):
            a, b = (values[left, k], values[right, k]) if k < levels else (0.0, 0.0)
            own_share = dual + (1 - 2 * dual) * b
            below = a * own_share + dual * b
            chance, goal = above - below, wanted[row, k]
            if not is_kl:
                own += (chance - goal) * (chance - goal)
                slope = 2 * weight * (chance - goal)
            elif goal > 0:
                ratio = goal / (max(chance, 0.0) + NOISE)
                own += goal * np.log(ratio)
                slope = -weight * ratio
            else:
                slope = 0.0
            if k > 0:
                slopes[left, np.uint32(k - 1)] += (slope - before) * by_left
                slopes[right, np.uint32(k - 1)] += (slope - before) * by_right
            above, before, by_left, by_right = below, slope, own_share, dual + (1 - 2 * dual) * a
        loss += weight * own
    return loss


@routine
def _pull_back(x: Floats, prior: Floats, resting: Ints, slopes: Floats, gradient: Floats) -> float:
    """Turn the slots' slopes into the gradient, and return the prior's share of the loss."""
    slots, size = prior.shape
    penalty, cause = 0.0, 0
    for slot in range(slots):
        total, mean, running = _row_sum(x, slot, size), 0.0, 0.0
        if total == 0:
            return math.inf
        is_resting = cause < len(resting) and slot == resting[cause]
        cause += is_resting
        for k in range(size):
            chance = x[slot * size + k] / total
            running += slopes[slot, k - 1] if k > 0 else 0.0
            slope = running
            if prior[slot, k] > 0 and not is_resting:
                penalty -= prior[slot, k] * np.log(chance)
                slope -= prior[slot, k] / chance
            gradient[slot * size + k] = slope
            mean += chance * slope
        for k in range(size):
            gradient[slot * size + k] = (gradient[slot * size + k] - mean) / total
    return penalty
