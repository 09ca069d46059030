"""Missing cells and hidden variables."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from numpy.testing import assert_allclose

from leanbn import Network, Node, Table, learn, sample
from tests import twins
from tests.learning.networks import with_gaps
from tests.strategies import generators, random_network, random_table


def em_step(net, frame, prior):
    """One step of EM and the log-likelihood before it, from the joint table."""
    worlds, likelihood = 0, 0
    for _, case in frame.iterrows():
        joint = twins.joint_table(net, case.dropna().to_dict())
        worlds, likelihood = worlds + joint / joint.sum(), likelihood + np.log(joint.sum())
    tables = {}
    for name in net:
        family = [net.index(each) for each in (*net.parents(name), name)]
        counts = np.einsum(worlds, range(len(net)), family) + prior
        tables[name] = counts / counts.sum(axis=-1, keepdims=True)
    return tables, likelihood


@settings(max_examples=15)
@given(rng=generators)
def test_the_result_is_a_fixed_point_of_plain_em(rng):
    net = random_network(rng, nodes=5, zeros=0, makers=[random_table])
    frame = with_gaps(sample(net, 40, seed=0), rng.choice([0.02, 0.3]))
    result = learn(net, frame, prior=0.5, tolerance=1e-10)
    tables, likelihood = em_step(result.network, frame, 0.5)
    assert result.report.log_likelihood == pytest.approx(likelihood, abs=1e-9)
    assert result.report.missing_cells == frame.isna().sum().sum()
    for name in net:
        assert_allclose(result.network.table(name), tables[name], atol=1e-7)


def test_gaps_that_depend_on_an_observed_cell_do_not_bias_the_result():
    frame = pd.DataFrame(
        {"a": ["x"] * 3 + ["y"] + ["x"] + ["y"] * 3 + [None] * 8, "b": ["p"] * 4 + ["q"] * 12}
    )
    result = learn("a -> b", frame, prior=0, tolerance=1e-10)
    assert_allclose(result.network.table("a"), [6 / 16, 10 / 16], atol=1e-7)
    assert np.diff(result.report.runs[0].history).min() > -1e-12


@pytest.fixture(scope="module")
def mixture():
    signs = [
        Node(f"s{i}", ["no", "yes"], ["h"], model=Table([[0.9, 0.1], [0.2, 0.8]])) for i in range(4)
    ]
    net = Network([Node("h", ["well", "ill"], model=Table([0.7, 0.3])), *signs])
    return net, sample(net, 5000, seed=0).drop(columns="h")


def test_a_hidden_variable_keeps_the_meaning_of_its_states(mixture):
    net, cases = mixture
    rough = net.with_models({name: Table([[0.6, 0.4], [0.4, 0.6]]) for name in cases})
    result = learn(rough, cases, restarts=4)
    assert result.report.hidden == ("h",)
    assert (len(result.report.runs), result.report.best_run) == (5, 0)
    for name in net:
        assert_allclose(result.network.table(name), net.table(name), atol=0.03)


@pytest.mark.parametrize("families", ["keep", "logistic"])
def test_a_hidden_variable_is_found_from_even_numbers(mixture, families):
    net, cases = mixture
    options = {"states": {"h": ["a", "b"]}, "families": dict.fromkeys(cases, families)}
    first, again = (learn(net.edges, cases, seed=1, **options) for _ in range(2))
    assert first == again
    assert_allclose(sorted(first.network.table("h")), [0.3, 0.7], atol=0.03)


def test_running_out_of_iterations_is_reported(mixture):
    with pytest.warns(UserWarning, match="not converged after 2"):
        report = learn(*mixture, iterations=2, tolerance=1e-12).report
    assert (report.converged, report.iterations) == (False, 2)


def test_threads_do_not_change_the_result():
    net = random_network(np.random.default_rng(1), nodes=12, zeros=0, makers=[random_table])
    cases = with_gaps(sample(net, 20_000, seed=0), 0.2)
    assert learn(net, cases, threads=1) == learn(net, cases, threads=3)
