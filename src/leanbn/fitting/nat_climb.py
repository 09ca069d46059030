"""Local search over the structures of NATs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from leanbn.arrays import Floats
from leanbn.fitting.nat_descent import Descent
from leanbn.fitting.nat_moves import parts_of, regrafts, reorderings, swaps
from leanbn.fitting.nat_starts import draws_from_means, extreme_states
from leanbn.fitting.nat_structure import Candidate, Structure, softened
from leanbn.models.nat_tree import LEAK, Leaf, Tree

# Each round of a race: the iterations that a candidate gets, and how many candidates go on.
ROUNDS = ((5, 4), (12, 1), (30, 1))
WORTHWHILE_GAIN = 2e-3  # of the loss
SOFTENING = 0.03
MOST_ENTRANTS = 48


class Climb:
    """Changes one part of a structure at a time, while that lowers the loss.

    `trials` is how many more structures it may try, over all its climbs.
    """

    def __init__(
        self, descent: Descent, rng: np.random.Generator, trials: int, *, keep_tree: bool
    ) -> None:
        self.descent, self.rng, self.trials, self.keep_tree = descent, rng, trials, keep_tree
        self.target = descent.target
        self._fresh: dict[tuple[int, int, bool, tuple[int, ...]], Floats] = {}

    def race(self, entrants: Iterable[tuple[Structure, Floats]]) -> Candidate:
        """The best of some starting points. Only the promising ones are followed far."""
        field = [Candidate(0.0, *entrant) for entrant in entrants]
        self.trials -= len(field)
        for iterations, places in ROUNDS:
            field = [self.descent.run(c.structure, c.draws, iterations, 1e-4) for c in field]
            field = sorted(field, key=lambda candidate: candidate.loss)[:places]
        return field[0]

    def climb(self, best: Candidate, goal: float) -> Candidate:
        """Climb until no change helps, the trials run out, or the loss is under the goal."""
        settled: set[Tree | Leaf | None] = set()
        while self.trials > 0 and best.loss > goal:
            waiting = [p for p in (None, *parts_of(best.structure.tree)) if p not in settled]
            if not waiting:
                break
            part = waiting[self.rng.integers(len(waiting))]
            settled.add(part)
            neighbours = [n for n in self._neighbours(best.structure, part) if n != best.structure]
            if not neighbours:
                continue
            chosen = self.rng.permutation(len(neighbours))[:MOST_ENTRANTS]
            winner = self.race(self._carried_over(best, [neighbours[i] for i in chosen]))
            if winner.loss < best.loss * (1 - WORTHWHILE_GAIN):
                settled.clear()
            if winner.loss < best.loss:
                best = winner
        return best

    def _neighbours(self, structure: Structure, part: Tree | Leaf | None) -> Iterator[Structure]:
        """The structures that differ in one leaf or gate, or for None, in the effect's order."""
        tree, inactive, order = structure
        if part is None:
            yield from (Structure(tree, inactive, moved) for moved in reorderings(order))
            return
        trees = [] if self.keep_tree else list(regrafts(tree, part))
        yield from (Structure(each, inactive, order) for each in trees)
        if isinstance(part, Tree):
            return
        if not self.keep_tree:
            yield from (Structure(each, inactive, order) for each in swaps(tree, part))
        if part == LEAK:
            return
        cause = int(part)
        extremes = [states[cause] for states in extreme_states(self.target, order)]
        for state in range(self.target.shape[cause]):
            if state != inactive[cause]:
                resting = (*inactive[:cause], state, *inactive[cause + 1 :])
                for each in trees if trees and state in extremes else [tree]:
                    yield Structure(each, resting, order)

    def _carried_over(
        self, known: Candidate, structures: Sequence[Structure]
    ) -> Iterator[tuple[Structure, Floats]]:
        """Each structure with the known draws, but fresh ones for causes whose role has changed."""
        before, offsets = known.structure, self.target.offsets
        roles = list(zip(before.inactive, before.undermining(), strict=True))
        soft = softened(known.draws, SOFTENING)
        for structure in structures:
            draws = soft[:, [before.order.index(state) for state in structure.order]]
            for cause, role in enumerate(
                zip(structure.inactive, structure.undermining(), strict=True)
            ):
                if role != roles[cause]:
                    own = slice(offsets[cause], offsets[cause + 1])
                    if (key := (cause, *role, structure.order)) not in self._fresh:
                        fresh = draws_from_means(self.target, structure)[own]
                        self._fresh[key] = softened(fresh, SOFTENING)
                    draws[own] = self._fresh[key]
            yield structure, draws
