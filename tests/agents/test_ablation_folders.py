from pathlib import Path

import pytest

from rsb_agents.commands.ablate import ablate_main

STUDY = """
budget: {steps: 32, env.limit: 2, agent.warm_up: 16, validation: {limit: 1, max_subproblems: 10, rounds: 1}}
seeds: [0]
evaluation: {suites: validation, limit: 1, max_subproblems: 20}
variants: {own: {env.own_features: "own.py:one"}}
"""
FLAGS = ["mine.yaml", "--out", ".", "--workers", "1"]


@pytest.fixture(autouse=True)
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.yaml").write_text(STUDY)
    Path("own.py").write_text("def one(candidates): return 1.0")
    Path("mine").mkdir()


@pytest.mark.parametrize("name", ["table.md", "results.csv", "ratios.png", "report.html", "runs.txt"])
def test_a_users_own_file_is_kept_and_nothing_is_trained(capsys, name):
    Path("mine", name).write_text("mine")
    assert ablate_main(FLAGS) == 1
    assert f"already holds {name}; change --out or pass --overwrite" in capsys.readouterr().err
    assert Path("mine", name).read_text() == "mine"
    assert not Path("runs").exists()


def test_so_is_a_report_in_the_folder_of_a_study_that_wrote_none(capsys):
    Path("mine/runs.txt").write_text("runs/0123456789-seed0  own, seed 0\n")
    Path("mine/report.html").write_text("mine")
    assert ablate_main(FLAGS) == 1
    assert "already holds report.html" in capsys.readouterr().err


def test_overwrite_replaces_it(capsys, jobs_in_this_process):
    Path("mine/table.md").write_text("mine")
    assert ablate_main([*FLAGS, "--overwrite"]) == 0
    assert "| own |" in Path("mine/table.md").read_text()
    assert "rows of errors" not in capsys.readouterr().out  # the policy is evaluated with its own features
