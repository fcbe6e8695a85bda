"""The commands of docs/how-to/own-network.md, on a table and on a folder of specifications."""

import gzip
import re
import shlex
import shutil
from glob import glob
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from rsb import verify
from rsb.cli import main
from rsb.formats.vnncomp import read_instance_list
from rsb.strategies import policy_named
from rsb_agents.commands import evaluate_main, finetune_main
from rsb_agents.evaluation import Ratio
from rsb_agents.settings import preset_settings
from rsb_agents.studies.payback import Tuned
from rsb_agents.training import RunFolder
from tiny import Tiny, specification

PAGE = Path(__file__).parents[2] / "docs/how-to/own-network.md"
SHORT = ["--count", "2", "--steps", "16", "--max-subproblems", "60", "--workers", "1"]


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    from matplotlib.figure import Figure

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("rsb_agents.training.supervisor.trees_side_by_side", lambda *_: Figure((0.1, 0.1)))


def save_model_and_data(*sizes):
    (tiny := Tiny.random(0, sizes)).save("model.onnx")
    rows = np.random.default_rng(0).standard_normal((60, sizes[0]))
    outputs = tiny.network().evaluate(rows)
    targets = outputs.argmax(axis=1) if sizes[-1] > 1 else outputs[:, 0]
    pd.DataFrame(rows).add_prefix("feature ").assign(target=targets).to_csv("data.csv")


def test_a_table_is_fine_tuned_and_evaluated_in_two_commands(capsys):
    save_model_and_data(20, 32, 32, 3)
    tune, evaluate = re.search(r"```sh\nrsb-finetune (.*)\nrsb-evaluate (.*)\n", PAGE.read_text("utf-8")).groups()
    assert finetune_main(tuning := [*shlex.split(tune), *SHORT, "--max-work", "1e9"]) == 0
    printed = capsys.readouterr()
    assert "60 rows of 20 values, without column 1; a classifier that gets 100% of column 'target'" in printed.err
    assert "of the shipped policy's whole work" in printed.out.splitlines()[-2]
    rows = [{file.name.split("_")[1] for file in suite.glob("vnnlib/*")} for suite in Path().glob("runs/mine/inst*/*")]
    assert len(rows) == 3 and len(set.union(*rows)) == sum(map(len, rows))
    words = [found for word in shlex.split(evaluate) for found in (glob(word) if "*" in word else [word])]
    assert evaluate_main([*words, "--max-work", "1e9", "--workers", "1"]) == 0
    results = pd.read_csv("runs/mine-timed/results.csv")
    assert set(results.method) == {"schedule", "learned", "mine"} and "error" not in set(results.verdict)
    assert set(results.arithmetic) == {"rounded"}
    capsys.readouterr()
    assert finetune_main(tuning) == 0
    assert capsys.readouterr().out.splitlines()[-2:] == printed.out.splitlines()[-2:]
    assert finetune_main([*tuning, "--branching"]) == 1
    assert "its run was made without --branching" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("ratio", "ending"), [(0.5, "after about 120 instances like these."), (1.1, "default strategy.")]
)
def test_the_default_is_kept_unless_tuning_gained(ratio, ending):
    (folder := RunFolder(".")).policy.write_bytes(b"tuned")
    Path("tuning-seconds.txt").write_text("59.9")
    with (tuned := Tuned(folder)).timed(0, goes_on=True):
        pass
    tuned.keep()
    found = Ratio(ratio, ratio - 0.2, ratio + 0.2)
    line = SimpleNamespace(whole_work_ratio=found, time_ratio=found, seconds=10 * ratio, instances=10)
    assert tuned.decide(SimpleNamespace(seconds=10), line).endswith(ending)
    assert folder.policy.read_bytes() == (b"tuned" if ratio < 1 else policy_named("learned").file.read_bytes())
    assert tuned.policy.read_bytes() == b"tuned"


def test_a_regression_with_few_inputs_learns_to_split_them(capsys, jobs_in_this_process):
    save_model_and_data(3, 64, 64, 64, 1)
    command = ["model.onnx", "data.csv", "--out", "run", *SHORT, "--count", "1"]
    assert finetune_main([*command, "--branching", "--arithmetic", "exact"]) == 0
    assert "a regression with the tolerance" in capsys.readouterr().err
    assert preset_settings("run/settings.yaml").env.features.family == "inputs"
    assert finetune_main(command) == 0  # it goes on as a branching rule, in its own arithmetic
    assert "validation, in exact arithmetic" in capsys.readouterr().out
    assert set(pd.read_csv("run/evaluation/results.csv").arithmetic) == {"exact"}
    assert finetune_main([*command, "--arithmetic", "rounded"]) == 1
    assert "its run is in exact arithmetic, not rounded" in capsys.readouterr().err


def test_of_a_folder_of_specifications_the_hard_ones_are_kept_once(capsys, jobs_in_this_process):
    save_model_and_data(20, 32, 32, 3)
    assert main(["instances", "model.onnx", "data.csv", "--count", "3", "--out", "made", "--workers", "1"]) == 0
    first, second, third = sorted(Path(shutil.copytree("made/vnnlib", "mine")).iterdir())
    shutil.copy(first, "mine/z-again.vnnlib")
    Path("mine/deeper").mkdir()
    Path("mine/deeper/packed.vnnlib.gz").write_bytes(gzip.compress(third.read_bytes()))
    third.unlink()
    Path("mine/easy.vnnlib").write_text(specification(20, 3, "(>= Y_0 1000)"))
    assert main(["instances", "model.onnx", "mine", "--out", "kept", "--workers", "1"]) == 0
    listed = read_instance_list(Path("kept/instances.csv"))
    assert sorted(row.specification.name for row in listed) == ["packed.vnnlib.gz", first.name, second.name]
    for row in listed:
        assert verify(row.network, row.specification, branching="fsb", max_subproblems=0).verdict == "timeout"
    assert finetune_main(["model.onnx", "mine", "--out", "run", "--branching", *SHORT]) == 0
    assert [len(read_instance_list(file)) for file in Path("run").glob("instances-*/*/instances.csv")] == [1, 1, 1]

    capsys.readouterr()
    Path("mine/other.vnnlib").write_text(specification(2, 3, "(>= Y_0 0)"))
    assert main(["instances", "model.onnx", "mine", "--out", "refused"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "mine/other.vnnlib" in line and "20" in line
    assert not Path("refused").exists()
