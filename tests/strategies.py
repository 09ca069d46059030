"""Random small models, networks and evidence, with zeros and one-state variables."""

import numpy as np
from hypothesis import strategies as st

from leanbn import LEAK, NAT, Logistic, Network, Node, Table
from leanbn.models.nat_tree import gate

generators = st.integers(0, 2**32).map(np.random.default_rng)


def random_rows(rng, shape, zeros=0.2):
    rows = rng.random(shape) + 0.02
    rows *= (rng.random(shape) >= zeros) | (rows == rows.max(axis=-1, keepdims=True))
    return rows / rows.sum(axis=-1, keepdims=True)


def random_tree(rng, leaves):
    parts = [int(leaf) for leaf in rng.permutation(leaves)]
    while len(parts) > 1:
        parts.insert(rng.integers(len(parts) - 1), gate(_kind(rng), parts.pop(), parts.pop()))
    return gate("dual", *parts)


def _kind(rng):
    return "dual" if rng.random() < 0.5 else "direct"


def random_table(rng, shape, zeros=0.2):
    return Table(random_rows(rng, shape, zeros))


def random_nat(rng, shape, zeros=0.2):
    *sizes, states = shape
    inactive = [int(rng.integers(size)) for size in sizes]
    draws = [random_rows(rng, (size, states), zeros) for size in sizes]
    for rows, state in zip(draws, inactive, strict=True):
        rows[state] = np.eye(states)[0]
    leak = random_rows(rng, (states,), zeros) if rng.random() < 0.7 or not zeros else None
    tree = random_tree(rng, [*range(len(sizes)), *([] if leak is None else [LEAK])])
    return NAT.from_arrays(tree, draws, inactive, leak, rng.permutation(states))


def random_logistic(rng, shape, zeros=0.2):
    weights = [rng.normal(size=(size, shape[-1])) for size in shape[:-1]]
    return Logistic.from_arrays(weights, rng.normal(size=shape[-1]))


MODEL_MAKERS = [random_table, random_nat, random_logistic]


def random_network(rng, nodes=7, max_parents=4, zeros=0.2, makers=MODEL_MAKERS):
    sizes = [int(size) for size in rng.choice([1, 2, 2, 2, 2, 3, 3, 4], nodes)]
    made = []
    for i, size in enumerate(sizes):
        parents = rng.permutation(i)[: rng.integers(max_parents + 1)]
        model = makers[rng.integers(len(makers))](rng, (*(sizes[p] for p in parents), size), zeros)
        states = [f"s{k}" for k in range(size)]
        made.append(Node(f"v{i}", states, [f"v{p}" for p in parents], model=model))
    return Network(made[i] for i in rng.permutation(nodes))


def random_evidence(rng, net, share=0.35):
    """States, sets of states and likelihoods. It may be impossible."""
    evidence = {}
    for name in net.variables:
        states = net.states(name)
        if rng.random() < share:
            kind = rng.integers(4)
            weights = random_rows(rng, (len(states),)) * 3
            if kind == 0:
                evidence[name] = dict(zip(states, weights.tolist(), strict=True))
            elif kind == 1:
                evidence[name] = {s for s, w in zip(states, weights, strict=True) if w}
            else:
                evidence[name] = states[rng.integers(len(states))]
    return evidence
