import math

import pandas as pd
import pytest

from leanbn import Network, Node, Table, UsageError
from leanbn.learning.score import score

NET = Network(
    [
        Node("ill", ["no", "yes"], model=Table([0.8, 0.2])),
        Node(
            "test", ["neg", "pos", "void"], ["ill"], model=Table([[0.75, 0.25, 0], [0.25, 0.75, 0]])
        ),
    ]
)


def test_scores_by_hand():
    cases = pd.DataFrame({"ill": ["no", "yes", "no", None], "test": ["neg", "pos", None, "pos"]})
    result = score(NET, cases, "ill", weights=[2, 1, 1, 1])
    assert result.log_likelihood == pytest.approx(math.log(0.6**2 * 0.15 * 0.8 * 0.35))
    assert (result.target.cases, result.target.accuracy) == (4, 0.75)
    assert result.target.log_loss == pytest.approx(-math.log((12 / 13) ** 2 * 3 / 7 * 0.8) / 4)
    assert result.target.calibration_error == pytest.approx((2 / 13 + 4 / 7 + 0.2) / 4)
    bins = result.target.to_pandas().query("state == 'yes'")
    assert bins.observed.tolist() == [0, 0, 1]
    assert bins.predicted.tolist() == pytest.approx([1 / 13, 0.2, 3 / 7])


def test_impossible_cases_are_named_and_count_as_wrong():
    cases = pd.DataFrame({"ill": ["no", "no"], "test": ["neg", "void"]})
    result = score(NET, cases, "ill")
    assert (result.log_likelihood, result.impossible_rows) == (-math.inf, (2,))
    assert (result.target.accuracy, result.target.unpredicted) == (0.5, 1)
    assert result.target.log_loss == math.inf
    assert score(NET, cases, weights=[1, 0]).log_likelihood == pytest.approx(math.log(0.6))


def test_a_target_that_no_case_shows():
    with pytest.raises(UsageError, match="no case shows ill"):
        score(NET, pd.DataFrame({"test": ["neg"]}), "ill")
