"""What counts as a counterexample, and how one is written."""

import json
from argparse import Namespace

import numpy as np
import pytest

from onnx_graphs import Graph
from rsb.cli.verify import _report
from rsb.formats import Assignment, Goal, box_property, cases_of
from rsb.formats.onnx import read_network
from rsb.search import Result

INF, NAN = np.inf, np.nan


@pytest.mark.parametrize(
    ("rows", "limits", "outputs", "is_met"),
    [
        ([[-1, 0]], [-1e5], [INF, 0], True),
        ([[1, 0]], [1e5], [INF, 0], False),
        ([[1, -1]], [0], [-INF, INF], True),
        ([[1, -1]], [0], [INF, INF], False),
        ([[1, 0]], [0], [NAN, 0], False),
        ([[0, 1]], [1], [NAN, 0], True),
        ([[-1, 0], [0, 1]], [0, 1], [INF, 0], True),
        ([[-1, 0], [0, 1]], [0, 1], [INF, 1], False),
    ],
)
def test_goals_on_outputs_that_are_not_finite(rows, limits, outputs, is_met):
    goal = Goal(np.array(rows, float), np.array(limits, float), np.ones(len(rows), bool))
    assert goal.is_met(np.zeros(1), np.array(outputs)) == is_met


def test_an_overflow_is_a_witness():
    graph = Graph((1,), dtype=np.float16)
    graph.Mul("x", 2.0)
    network = read_network(graph.model())
    [case] = cases_of(network, box_property(network, 30000, 40000, [([[-1]], [-1e5])], False))
    assert case.replay(np.array([30000.0])) is None
    assert case.replay(np.array([40000.0])).outputs == [INF]


def test_infinities_are_written_as_valid_json_and_as_the_judge_reads_them(tmp_path, capsys):
    inputs, outputs = np.ones(1), np.array([INF, -INF, NAN])
    witness = Assignment(inputs, outputs, {"X": inputs, "Y": outputs[None]}, {"X": "real", "Y": "real"})
    _report(Result("sat", 0.0, 0.0, 0, 0, witness=witness), Namespace(json=True, result=tmp_path / "out"))
    printed = json.loads(capsys.readouterr().out, parse_constant=pytest.fail)["witness"]
    assert [printed["outputs"]] == printed["tensors"]["Y"] == [["Infinity", "-Infinity", "NaN"]]
    assert (tmp_path / "out").read_text().split()[-3:] == ["inf", "-inf", "nan"]
