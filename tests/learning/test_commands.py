import json
import math
from pathlib import Path

import pytest

import leanbn
from leanbn.cli.main import main

REPORTS = Path(__file__).parents[1] / "reports"
NET, CASES = str(REPORTS / "wear.bif"), str(REPORTS / "wear.csv")


def test_learn_saves_and_reports(tmp_path, capsys):
    assert main(["learn", NET, CASES, "-o", str(tmp_path / "out.bif"), "--prior", "0"]) == 0
    assert "leak had no data for (wear=medium)" in capsys.readouterr().out
    assert leanbn.load(tmp_path / "out.bif").table("wear").tolist() == [0.6, 0, 0.4]


def test_learn_from_edges(tmp_path):
    (edges := tmp_path / "edges.txt").write_text("wear -> leak")
    assert main(["learn", str(edges), CASES, "--edges", "-o", str(tmp_path / "out.bif")]) == 0
    assert leanbn.load(tmp_path / "out.bif").states("wear") == ("high", "low")


def test_learn_from_edges_with_a_hidden_variable(tmp_path, capsys):
    (tmp_path / "edges.txt").write_text("age -> wear, leak\n", encoding="utf-16")
    words = [str(tmp_path / "edges.txt"), CASES, "--edges", "--states", "age=new,old"]
    words += ["--family", "leak=logistic", "--json", "-o", str(tmp_path / "out.leanbn")]
    assert main(["learn", *words]) == 0
    report = json.loads(capsys.readouterr().out)
    assert (report["hidden"], report["converged"]) == (["age"], True)
    assert leanbn.load(tmp_path / "out.leanbn").model("leak").family == "logistic"


@pytest.mark.parametrize(
    ("text", "message"), [("wear,leak\nlow,no\nlwo,no\n", "line 3"), ("wear,leak\n", "no cases")]
)
def test_a_refusal_writes_nothing(tmp_path, capsys, text, message):
    (tmp_path / "cases.csv").write_text(text)
    assert main(["learn", NET, str(tmp_path / "cases.csv"), "-o", str(tmp_path / "out.bif")]) == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out.bif").exists()


def test_score(capsys):
    assert main(["score", NET, CASES, "-t", "leak", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["target"]["accuracy"] == 0.8
    assert result["log_likelihood"] == pytest.approx(math.log(0.54**5 * 0.06 * 0.08**3 * 0.02))
    assert main(["score", NET, CASES, "-t", "leak"]) == 0
    assert "calibration error" in capsys.readouterr().out
