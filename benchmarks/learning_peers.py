"""Learning tables in pyAgrum and pgmpy."""

import numpy as np

from leanbn import Table


def pyagrum_learner(net, threads=None):
    """A function from cases (a frame or a CSV path) to pyAgrum's network, and the way back."""
    import pyagrum

    blank = pyagrum.BayesNet()
    for name in net:
        blank.add(pyagrum.LabelizedVariable(name, name, list(net.states(name))))
    for parent, child in net.edges:
        blank.addArc(parent, child)

    def learn(cases, smoothing=1.0, em=False):
        learner = pyagrum.BNLearner(cases, blank, ["?", ""])
        if threads:
            learner.setNumberOfThreads(threads)
        learner.useSmoothingPrior(smoothing)
        if em:
            learner.useEM(1e-4)
        return learner.learnParameters(blank, False)

    def as_network(learned):
        def table(name):
            axes = list(learned.cpt(name).names)[::-1]
            family = (*net.parents(name), name)
            return Table(np.transpose(learned.cpt(name).toarray(), [axes.index(v) for v in family]))

        return net.with_models({name: table(name) for name in net})

    return learn, as_network


def pgmpy_counter(net):
    """A function from a frame of complete cases to pgmpy's maximum likelihood tables."""
    from pgmpy.models import DiscreteBayesianNetwork
    from pgmpy.parameter_estimator import DiscreteMLE

    graph = DiscreteBayesianNetwork(net.edges)
    graph.add_nodes_from(net.variables)
    states = {name: list(net.states(name)) for name in net}
    return lambda cases: DiscreteMLE(state_names=states).fit(graph, cases).parameters_
