"""Public instances against the competition's votes."""

import csv

import pytest

from rsb import verify


@pytest.mark.parametrize("folder", ["acasxu", "mnistfc", "eran", "oval21", "cifar10_resnet", "verivital"])
def test_no_verdict_contradicts_the_votes(shared, folder):
    home = shared / "vnncomp" / folder
    with open(home / "expected.csv") as file:
        rows = list(csv.DictReader(file))
    decided = 0
    for row in rows[:: max(1, len(rows) // 5)]:
        result = verify(home / row["network"], home / row["specification"], timeout=3)
        assert (result.verdict, row["verdict"]) != ("unsat", "sat"), row
        decided += result.verdict in ("sat", "unsat")
    assert decided


def test_few_inputs_are_split_without_being_asked(shared):
    home = shared / "vnncomp/acasxu"
    files = home / "onnx/ACASXU_run2a_1_1_batch_2000.onnx", home / "vnnlib/prop_1.vnnlib.gz"
    chosen, asked = verify(*files, max_subproblems=500), verify(*files, max_subproblems=500, splitting="inputs")
    assert (chosen.verdict, chosen.subproblems) == ("unsat", asked.subproblems)
