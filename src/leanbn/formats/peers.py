"""Networks to and from pgmpy and pyAgrum objects. Neither library is required."""

from __future__ import annotations

import importlib
from types import ModuleType
from typing import Any

import numpy as np

from leanbn.errors import ModelError, UsageError
from leanbn.models.table import Table
from leanbn.network import Network
from leanbn.node import Node


def to_pgmpy(net: Network) -> Any:
    """A pgmpy DiscreteBayesianNetwork. Compact models become tables, or raise `TooLarge`."""
    tables = list(map(net.table, net.variables))
    model = _library("pgmpy.models").DiscreteBayesianNetwork()
    make_table = _library("pgmpy.factors.discrete").TabularCPD
    model.name = net.name
    model.add_nodes_from(net.variables)
    # pgmpy would search for a cycle at each edge, and through all its tables at each table.
    _library("networkx").DiGraph.add_edges_from(model, net.edges, weight=None)
    model.cpds = [
        make_table(
            node.name,
            len(node.states),
            table.reshape(-1, len(node.states)).T.copy(),
            evidence=list(node.parents) or None,
            evidence_card=list(table.shape[:-1]) or None,
            state_names={name: list(net.states(name)) for name in (node.name, *node.parents)},
        )
        for node, table in zip(net.nodes, tables, strict=True)
    ]
    return model


def from_pgmpy(model: Any) -> Network:
    """A network from a pgmpy discrete Bayesian network. Names and states become text."""
    if not hasattr(model, "cpds") or not all(hasattr(cpd, "state_names") for cpd in model.cpds):
        raise UsageError(f"expected a discrete pgmpy network, not a {type(model).__name__}")
    cpds = {cpd.variable: cpd for cpd in model.cpds}
    nodes = []
    for name in model.nodes:
        if name not in cpds:
            raise ModelError(f"node {name}: it has no table. Add one with add_cpds, or fit it.")
        parents = cpds[name].variables[1:]
        if set(parents) != set(model.predecessors(name)) or not cpds.keys() >= set(parents):
            raise ModelError(f"node {name}: its table does not fit its parents. Run check_model.")
        table = np.moveaxis(np.asarray(cpds[name].values), 0, -1)
        for axis, parent in enumerate(parents):  # each table lists a parent's states for itself
            own, listed = cpds[parent].state_names[parent], cpds[name].state_names[parent]
            if own != listed:
                if set(own) != set(listed):
                    raise ModelError(f"node {name}: its table gives {parent} other states")
                table = table.take([listed.index(state) for state in own], axis)
        nodes.append(Node(str(name), cpds[name].state_names[name], parents, model=Table(table)))
    return Network(nodes, name=str(getattr(model, "name", None) or ""))


def to_pyagrum(net: Network) -> Any:
    """A pyAgrum BayesNet. Compact models become tables, or raise `TooLarge`."""
    tables = list(map(net.table, net.variables))
    gum = _library("pyagrum")
    model = gum.BayesNet(net.name)
    for node in net.nodes:
        model.add(gum.LabelizedVariable(node.name, node.description, list(node.states)))
    model.beginTopologyTransformation()
    for child, parents in enumerate(net.parent_indices):
        for parent in reversed(parents):  # its first parent runs fastest
            model.addArc(parent, child)
    model.endTopologyTransformation()
    for i, table in enumerate(tables):
        model.cpt(i).fillWith(table.reshape(-1).tolist())
    return model


def from_pyagrum(model: Any) -> Network:
    """A network from a pyAgrum BayesNet."""
    if not hasattr(model, "cpt") or hasattr(model, "utility"):
        raise UsageError(f"expected a pyAgrum BayesNet, not a {type(model).__name__}")
    nodes = []
    for i in sorted(model.nodes()):
        variable, table = model.variable(i), model.cpt(i)
        name, description = variable.name(), variable.description()
        nodes.append(
            Node(
                name,
                variable.labels(),
                table.names[:0:-1],
                model=Table(table.toarray()),
                description="" if description == name else description,
            )
        )
    return Network(nodes, name=model.propertyWithDefault("name", ""))


def _library(module: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError:
        package = module.partition(".")[0]
        raise UsageError(f"this needs {package}: install it with pip install {package}") from None
