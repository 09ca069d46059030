"""Networks and cases to learn from."""

import numpy as np

from leanbn import LEAK, NAT, Network, Node, Table
from tests.strategies import random_tree


def star(model, active=0.3):
    """Independent causes of one effect, each in its first state unless active."""
    *sizes, states = model.shape
    causes = [
        Node(f"c{i}", map(str, range(n)), model=Table([1 - active, *[active / (n - 1)] * (n - 1)]))
        for i, n in enumerate(sizes)
    ]
    effect = Node("effect", map(str, range(states)), [cause.name for cause in causes], model=model)
    return Network([*causes, effect])


def binary_nat(rng, causes):
    draws = [[[1, 0], [1 - p, p]] for p in rng.uniform(0.1, 0.9, causes)]
    leak = rng.uniform(0.1, 0.9)
    tree = random_tree(rng, range(LEAK, causes))
    return NAT.from_arrays(tree, draws, [0] * causes, [1 - leak, leak], [0, 1])


def with_gaps(frame, share, seed=0):
    return frame.mask(np.random.default_rng(seed).random(frame.shape) < share)
