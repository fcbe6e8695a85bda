import numpy as np
import pytest

import rsb
from tiny import ABSOLUTE, Tiny, specification


def test_a_box_and_a_model_in_memory():
    assert rsb.verify_box(ABSOLUTE.model(), -1, 2, [([1], -0.1), ([-1], -2.1)]).verdict == "unsat"
    result = rsb.verify_box(ABSOLUTE.model(), [-1], [2], [([1], -0.1), ([[-1], [1]], [-1.5, 1.6])])
    assert result.verdict == "sat"
    assert 1.5 <= result.witness.inputs[0] == result.witness.outputs[0] <= 1.6
    assert rsb.verify_box(ABSOLUTE.model(), -1, 2, [([[-1], [1]], [-1.5, 1.6])], integer=True).verdict == "unsat"


def test_files(tmp_path):
    (tmp_path / "p.vnnlib").write_text(specification(1, 1, "(>= Y_0 1.5)"))
    assert rsb.verify(ABSOLUTE.save(tmp_path / "n.onnx"), str(tmp_path / "p.vnnlib")).verdict == "unsat"


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"lower": [0, 0]}, "lower has 2 values"),
        ({"lower": 5}, "lower is above upper"),
        ({"upper": np.inf}, "finite"),
        ({"unsafe": []}, "at least one"),
        ({"unsafe": [([1, 2], 0)]}, "a column for each of 1 outputs"),
        ({"unsafe": [1]}, "must be a pair"),
        ({"timeout": float("nan")}, "timeout"),
        ({"threads": 0}, "threads"),
        ({"splitting": "both"}, "splitting"),
        ({"device": "tpu"}, "device"),
    ],
)
def test_bad_arguments_are_named(changes, cause):
    with pytest.raises(rsb.InputError, match=cause):
        rsb.verify_box(ABSOLUTE.model(), **{"lower": 0, "upper": 1, "unsafe": [([1], 0)]} | changes)


@pytest.mark.parametrize("choice", [{}, {"strategy": "schedule"}, {"branching": "fsb"}], ids=str)
def test_a_device_takes_any_strategy_or_rule(choice, device, monkeypatch):
    monkeypatch.setattr("rsb.api.checked_device", lambda name: device if name == "cuda" else None)
    question = Tiny.random(1, (12, 24, 24, 2)).model(), -1, 1, [([1, 0], -1e3)]
    assert rsb.verify_box(*question, device="cuda", **choice).verdict == "unsat"
