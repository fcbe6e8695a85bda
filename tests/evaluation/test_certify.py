from dataclasses import replace

import numpy as np
import pytest

import rsb_agents
from onnx_graphs import Graph
from rsb.formats import Witness
from rsb.instances import BoxInstance
from rsb.search import Verification
from rsb_agents.commands import evaluate_main
from rsb_agents.evaluation import read_rows


def instances():
    def box(operator, limit):
        getattr(graph := Graph((1, 1)), operator)("x")
        return BoxInstance(graph.model(), -1, 1, [([[-1]], [-limit])], name=f"{operator} {limit}")

    return [box("Relu", 2), box("Relu", 0.5), box("Elu", 2)]


def evaluated(folder, **how):
    return rsb_agents.evaluate("schedule", suites=instances(), baselines=(), out=folder, **how).rows


def test_each_verdict_is_confirmed_also_in_a_folder_that_held_it_unchecked(tmp_path):
    assert [row.certified for row in evaluated(tmp_path)] == ["", "", ""]
    true, false, other = rows = evaluated(tmp_path, certify=True)
    assert [row[3] for row in rows] == ["unsat", "sat", "unsat"] and read_rows(tmp_path) == rows
    assert true.certified == false.certified == "passed"
    assert other.certified.startswith("not covered") and "Elu" in other.certified


@pytest.mark.parametrize(
    "wrong, cause",
    [
        ({"verdict": "unsat", "witness": None}, "ends while subproblem|leaves out"),
        ({"witness": Witness(np.array([0.25]), np.array([0.75]))}, "no counterexample"),
        ({"witness": Witness(np.array([1.5]), np.array([1.5]))}, "no counterexample"),
    ],
)
def test_a_wrong_verdict_fails_the_run(tmp_path, monkeypatch, wrong, cause):
    def run(*arguments, right=Verification.run):
        return replace(result, **wrong) if (result := right(*arguments)).witness else result

    monkeypatch.setattr(Verification, "run", run)
    with pytest.raises(RuntimeError, match=f"Relu 0.5, schedule: failed.*({cause})"):
        evaluated(tmp_path, certify=True)


def test_the_leaderboard_marks_a_method_whose_verdicts_passed(tmp_path, capsys):
    command = ["--benchmark", "v1", "--methods", "mine=schedule", "--limit", "1", "--workers", "1", "--certify"]
    assert evaluate_main([*command, "--out", str(tmp_path)]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert "Certified: 1 of 1 verdicts" in lines
    assert [" 1/1* " in line for line in lines if line.startswith(("mine ", "upb "))] == [True, False]
