"""Seeded generators of varied networks, for inputs that nothing was tuned to."""

import numpy as np

from leanbn import LEAK, NAT, Network, Node, Table, direct, dual, noisy_or

OFF_ON = ("off", "on")


def varied_network(nodes, seed=0, most_parents=3, most_states=4, window=12):
    """Full tables, some with zeros. Parents lie within `window` nodes, which bounds the width."""
    rng = np.random.default_rng(seed)
    sizes, made = rng.integers(2, most_states + 1, nodes), []
    for i, size in enumerate(sizes):
        near = np.arange(max(0, i - window), i)
        parents = rng.permutation(near)[: rng.integers(0, most_parents + 1)]
        rows = rng.dirichlet(np.full(size, rng.choice([0.3, 1, 4])), tuple(sizes[parents]))
        rows = np.where(rows < rng.choice([0, 0.05]), 0, rows)
        table = Table(rows / rows.sum(axis=-1, keepdims=True))
        states = [f"s{state}" for state in range(size)]
        made.append(Node(f"v{i}", states, [f"v{parent}" for parent in parents], model=table))
    return Network(made, name=f"varied{nodes}")


def random_nat(rng, causes, states):
    """A NAT of two levels with a leak, whose causes have as many states as its effect."""
    groups = np.array_split(rng.permutation(causes), max(1, causes // 4))
    tree = dual(LEAK, *(direct(*group.tolist()) for group in groups))
    rows = rng.dirichlet(np.ones(states), (causes, states - 1))
    return NAT(tree, list(rows), leak=rng.dirichlet([30] + [1] * (states - 1)))


def sparse_nat_network(nodes=200, widest=24, extra_edges=0.05, seed=0):
    """Ternary NATs on a tree, some with `widest` parents, and a share of extra edges."""
    rng = np.random.default_rng(seed)
    parents, childless = [], []
    for i in range(nodes):
        is_wide = len(childless) >= widest or i == nodes - 1
        count = min(len(childless), widest if is_wide else rng.choice([0, 0, 0, 0, 1, 2]))
        parents.append([childless.pop(rng.integers(len(childless))) for _ in range(count)])
        childless.append(i)
    while sum(map(len, parents)) < (nodes - 1) * (1 + extra_edges):
        parent, child = sorted(rng.choice(nodes, 2, replace=False).tolist())
        if parent not in parents[child] and len(parents[child]) < widest:
            parents[child].append(parent)
    return Network(
        Node(
            f"v{i}",
            ("none", "mild", "severe"),
            [f"v{parent}" for parent in own],
            model=random_nat(rng, len(own), 3) if own else Table(rng.dirichlet([6, 2, 1])),
        )
        for i, own in enumerate(parents)
    )


def noisy_or_network(causes, findings=1, links=None, prior=0.01, leak=0.001, seed=0):
    """Two layers: each finding is a noisy-OR of `links` causes, or of all."""
    rng = np.random.default_rng(seed)
    priors = prior * rng.uniform(0.5, 1.5, causes)
    nodes = [Node(f"c{i}", OFF_ON, model=Table([1 - p, p])) for i, p in enumerate(priors)]
    for i in range(findings):
        parents = [f"c{cause}" for cause in rng.permutation(causes)[: links or causes]]
        model = noisy_or(rng.uniform(0.05, 0.9, len(parents)), leak)
        nodes.append(Node(f"f{i}", OFF_ON, parents, model=model))
    return Network(nodes)
