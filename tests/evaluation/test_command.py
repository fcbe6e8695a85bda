import csv
import shutil
from dataclasses import asdict
from pathlib import Path

import pandas as pd
import pytest

from rsb import VERIFIER_VERSION, InputError, Schedule
from rsb_agents.commands.evaluate import evaluate_main
from rsb_agents.evaluation import PROTOCOLS, Plan, cells, named_methods, summarise, write_report
from rsb_agents.evaluation.benchmark import leaderboard_of
from rsb_agents.evaluation.results import read_plan, read_rows
from tiny import ABSOLUTE, TinyInstance, specification

SAMPLES = Path(__file__).parents[1] / "samples"


@pytest.fixture
def folder(tmp_path, monkeypatch, jobs_in_this_process):
    """Three rows: a false property of a network with an awkward name, a missing file, and the first row again."""
    monkeypatch.chdir(tmp_path)
    Path("mine").mkdir()
    ABSOLUTE.save("mine/=1+1.onnx")
    Path("mine/p.vnnlib").write_text(specification(1, 1, "(>= Y_0 0.5)"))
    Path("mine/instances.csv").write_text("=1+1.onnx,p.vnnlib,60\ngone.onnx,p.vnnlib,60\n=1+1.onnx,p.vnnlib,60\n")
    return ["--suites", "mine/instances.csv", "--methods", "upb", "fsb", "--out", "out", "--workers", "1"]


def test_a_policy_beside_the_heuristics(tmp_path, capsys, random_policy):
    random_policy.save(tmp_path / "policy.safetensors")
    flags = ["--policy", str(tmp_path), "--limit", "2", "--max-subproblems", "100", "--out", str(tmp_path / "out")]
    assert evaluate_main(flags) == 0
    rows = pd.read_csv(tmp_path / "out/results.csv")
    assert rows.groupby(["suite", "method"], sort=False).size().to_dict() == {
        (suite, method): 2 for suite in ("fnn", "cnn", "sigmoid") for method in ("polarity", "upb", "fsb", "rsb")
    }
    assert set(rows.verdict) <= {"unsat", "sat", "timeout"}
    assert 0 < rows.subproblems.max() <= 100
    assert "subproblems / fsb" in capsys.readouterr().out


def test_a_failing_instance_is_a_row_and_names_stay_text(folder):
    assert evaluate_main(folder) == 0
    with open("out/results.csv") as file:
        rows = list(csv.DictReader(file))[::2]
    assert [(row["instance"], row["verdict"]) for row in rows] == [
        ("'=1+1.onnx/p.vnnlib", "sat"),
        ("gone.onnx/p.vnnlib", "error"),
        ("'=1+1.onnx/p.vnnlib#2", "sat"),
    ]
    assert "gone.onnx" in rows[1]["error"]
    assert (rows[1]["seconds"], rows[1]["subproblems"]) == ("0.0", "0")


def test_a_run_that_was_cut_short_goes_on_and_another_plan_is_refused(folder, capsys, no_plots):
    evaluate_main(folder)
    before, results = read_rows(Path("out")), Path("out/results.csv")
    results.write_bytes(results.read_bytes()[:-5])
    ABSOLUTE.save("mine/gone.onnx")
    assert evaluate_main(folder) == 0
    after = read_rows(Path("out"))
    assert [row.verdict for row in after] == ["sat"] * 6
    assert after[:2] == before[:2]
    assert evaluate_main([*folder, "--timeout", "5"]) == 1
    assert "other timeout" in capsys.readouterr().err
    assert read_rows(Path("out")) == after


def test_an_instance_whose_file_changed_is_run_again(folder, no_plots):
    evaluate_main(folder)
    Path("mine/p.vnnlib").write_text(specification(1, 1, "(>= Y_0 1.5)"))
    evaluate_main(folder)
    assert {row.verdict for row in read_rows(Path("out"))} == {"unsat", "error"}


def test_a_users_own_table_is_kept(folder, capsys):
    Path("out").mkdir()
    Path("out/table.tex").write_text("mine")
    assert evaluate_main(folder) == 1
    assert "already holds table.tex" in capsys.readouterr().err
    assert Path("out/table.tex").read_text() == "mine"


def test_a_baseline_with_seeds(folder, capsys):
    assert evaluate_main([*folder, "--methods", "a#1=upb", "a#2=fsb", "b#1=random", "--baseline", "a"]) == 0
    assert "subproblems / a" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--suites", "fn"], "nor one of the suites"),
        (["--methods", "fbs"], "neither a policy"),
        (["--methods", "strategy:gone.py:f"], "gone.py: no such file"),
        (["--policy", "."], "no such policy"),
        (["--policy", ".", "--methods", "fsb"], "which --methods leaves out"),
    ],
)
def test_bad_flags_start_nothing(tmp_path, capsys, flags, cause):
    assert evaluate_main([*flags, "--out", str(tmp_path / "out")]) == 1
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_results_of_format_1_open():
    sample = SAMPLES / "evaluation-1"
    assert read_plan(sample)["max_subproblems"] == 100
    assert [row.method for row in read_rows(sample)] == ["upb", "fsb"]


@pytest.mark.parametrize("sample", ["evaluation-1", "evaluation-2"])
def test_a_folder_of_an_earlier_verifier_prints_whole_but_does_not_go_on(tmp_path, capsys, sample):
    out = shutil.copytree(SAMPLES / sample, tmp_path / "out")
    rows, before = read_rows(out), {file: file.read_bytes() for file in out.iterdir()}
    assert {row.verifier_version for row in rows} == {read_plan(out)["verifier_version"]} == {1}
    write_report(out, rows, cells(summarise(rows, None), "upb"), "upb")
    page = (out / "report.html").read_text()
    assert "<td>verifier</td><td>1</td>" in page
    assert ("<td>-</td>" * 4 + "<td></td></tr>" in page) == (sample == "evaluation-1")
    flags = ["--suites", "fnn", "--limit", "1", "--methods", "upb", "fsb", "--max-subproblems", "100"]
    flags += ["--out", str(out), "--workers", "1"]
    assert evaluate_main(flags) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "the verifier's version 1, which cannot go on" in line
    assert {file: file.read_bytes() for file in before} == before


def test_rows_of_two_versions_are_neither_compared_nor_ranked():
    old, other = read_rows(SAMPLES / "evaluation-2")
    new = other._replace(verifier_version=2)
    for compare in lambda: summarise([old, new], None), lambda: leaderboard_of(PROTOCOLS["v1"], "", [new], [old]):
        with pytest.raises(InputError, match="versions 1 and 2 cannot be compared"):
            compare()


def test_results_of_format_2_open():
    assert read_plan(SAMPLES / "evaluation-2")["max_work"] == 2e7
    rows = read_rows(SAMPLES / "evaluation-2")
    assert [(row.method, row.work >= 2e7, row.root_work > 0, row.tightened, row.cuts) for row in rows] == [
        ("upb", True, True, 0, 0),
        ("strategy:fsb", True, True, 0, 0),
    ]
    assert read_plan(SAMPLES / "evaluation-2")["arithmetic"] == {"fnn": "exact"}
    assert {(row.arithmetic, row.late_verdict) for row in rows} == {("exact", "")}


def test_results_of_format_3_open():
    assert read_plan(SAMPLES / "evaluation-3")["arithmetic"] == {"fnn": "rounded"}
    rows = read_rows(SAMPLES / "evaluation-3")
    assert [(row.verdict, row.arithmetic, row.late_verdict) for row in rows] == [("timeout", "rounded", "")]
    assert rows[0].verifier_version == read_plan(SAMPLES / "evaluation-3")["verifier_version"] == 2


def test_strategies_under_a_cap_on_work(tmp_path, monkeypatch, capsys, jobs_in_this_process):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text("import rsb\n\ndef first(node):\n    return rsb.Split(node.candidates.id[0])\n")
    flags = ["--suites", "fnn", "--limit", "1", "--max-work", "2e7", "--out", "out", "--workers", "1"]
    flags += ["--methods", "fsb", "strategy:fsb", "mine=strategy:mine.py:first", "upb"]
    assert evaluate_main(flags) == 0
    rule, strategy, mine, other_rule = rows = read_rows(Path("out"))
    assert {row.verifier_version for row in rows} == {read_plan(Path("out"))["verifier_version"]} == {VERIFIER_VERSION}
    assert {(row.verdict, 2e7 <= row.work < 4e7, row.tightened, row.cuts) for row in rows} == {("timeout", True, 0, 0)}
    assert 0 < mine.root_work < strategy.root_work == rule.root_work == other_rule.root_work
    assert (strategy.work, strategy.subproblems) == (rule.work, rule.subproblems)
    assert strategy.work != mine.work
    assert "whole work / fsb" in capsys.readouterr().out
    Path("mine.py").write_text(Path("mine.py").read_text().replace("[0]", "[-1]"))
    assert evaluate_main(flags) == 1
    assert "other methods" in capsys.readouterr().err


def test_the_schedule_with_and_without_cuts(tmp_path, jobs_in_this_process, no_plots):
    flags = ["--suites", "fnn", "--limit", "3", "--max-work", "3e9", "--out", str(tmp_path), "--workers", "1"]
    assert evaluate_main([*flags, "--methods", "schedule", "schedule:without=cut"]) == 0
    sums = pd.read_csv(tmp_path / "results.csv").groupby("method")[["tightened", "cuts"]].sum()
    assert (sums > 0).to_dict("index") == {
        "schedule": {"tightened": True, "cuts": True},
        "schedule:without=cut": {"tightened": True, "cuts": False},
    }


@pytest.mark.parametrize(
    ("budget", "timeout"),
    [({}, 60), ({"max_subproblems": 9}, None), ({"max_work": 9}, None), ({"max_work": 9, "timeout": 2}, 2)],
)
def test_a_cap_lifts_the_timeout_of_the_suite(budget, timeout):
    assert Plan({}, {}, **budget).timeout_of(TinyInstance(ABSOLUTE, 0)) == timeout


def test_a_policy_stands_for_rsb_as_a_strategy_too(tmp_path, random_policy):
    random_policy.save(tmp_path / "policy.safetensors")
    assert named_methods(["a=strategy:rsb", "UPB"], tmp_path) == {"a": f"strategy:{tmp_path}", "upb": "UPB"}


def test_true_and_false_properties_are_shown_apart(tmp_path, capsys, jobs_in_this_process):
    ABSOLUTE.save(tmp_path / "n.onnx")
    for name, limit in ("true", -1), ("false", 0.5), ("also-false", 0.7):
        (tmp_path / f"{name}.vnnlib").write_text(specification(1, 1, f"(<= Y_0 {limit})"))
        with open(tmp_path / "instances.csv", "a") as listed:
            listed.write(f"n.onnx,{name}.vnnlib,10\n")
    flags = ["--suites", str(tmp_path), "--methods", "schedule", "--by-verdict", "--workers", "1"]
    assert evaluate_main([*flags, "--out", str(tmp_path / "out")]) == 0
    lines = [line.split()[:3] for line in capsys.readouterr().out.splitlines()]
    assert ["unsat", "schedule", "1/1"] in lines
    assert ["sat", "schedule", "2/2"] in lines


def test_a_method_may_have_more_settings_than_a_path_has_room_for():
    name = "schedule:" + ",".join(f"{setting}=1.5" for setting in asdict(Schedule()) if setting != "without")
    assert len(name) > 255
    assert named_methods([f"tuned={name}"], None) == {"tuned": name}
