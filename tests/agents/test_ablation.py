from pathlib import Path

import pytest

from rsb_agents.commands.ablate import ablate_main
from rsb_agents.evaluation.results import read_rows
from rsb_agents.studies import running
from rsb_agents.studies.study import Budget, read_study, run_name

STUDY = """
budget: {steps: 64, env.limit: 2, agent.warm_up: 16, validation: {limit: 1, max_subproblems: 10, rounds: 1}}
seeds: [0, 1]
evaluation: {suites: validation, limit: 3, max_subproblems: 200}
variants:
  default:
  =$one$: {agent.critics: 2}
"""


@pytest.mark.parametrize(
    "path", sorted((Path(__file__).parents[2] / "configs/studies").glob("*.yaml")), ids=lambda p: p.stem
)
def test_a_shipped_study_has_distinct_variants_and_several_seeds(path):
    study = read_study(path)
    assert len(set(map(run_name, study.runs))) == len(study.seeds) * len(study.variants) > 3


def test_a_study_runs_and_goes_on_where_it_stopped(tmp_path, jobs_in_this_process):
    (tmp_path / "mine.yaml").write_text(STUDY)
    flags, out = [str(tmp_path / "mine.yaml"), "--out", str(tmp_path), "--workers", "1"], tmp_path / "mine"
    assert ablate_main([*flags, "--seeds", "0"]) == 0
    before, trained = read_rows(out), {path: path.stat().st_mtime_ns for path in tmp_path.glob("runs/*/policy.*")}
    assert ablate_main(flags) == 0
    assert {path: path.stat().st_mtime_ns for path in trained} == trained
    assert len(trained) == 2
    assert set(before) < set(rows := read_rows(out))
    assert len(rows) == 3 * (1 + 2 * 2)
    assert "| validation | =\\$one\\$ |" in (out / "table.md").read_text()
    assert (out / "ratios.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ("  longer: {steps: 65}", "no one budget"),
        ("  typo: {agent.critic: 1}", "variant typo: no setting 'agent.critic'"),
        ("  leaves: {env.reward: resolved}", "cannot take the reward"),
        ("  other: {arithmetic: rounded}", "differ in arithmetic"),
        ("arithmetic: float32", "mine.yaml: arithmetic"),
        ("seed: 1", "keys must be among"),
    ],
)
def test_a_bad_study_trains_nothing(tmp_path, capsys, more, cause):
    (tmp_path / "mine.yaml").write_text(STUDY + more)
    assert ablate_main([str(tmp_path / "mine.yaml"), "--out", str(tmp_path / "out")]) == 1
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_another_algorithm_may_take_a_reward_that_the_default_one_refuses(tmp_path):
    example = Path(__file__).parents[2] / "examples/my_algorithm.py"
    variant = f"  own: {{env.reward: resolved, agent.algorithm: '{example}:Imitation'}}"
    (tmp_path / "mine.yaml").write_text(STUDY + variant)
    assert read_study(tmp_path / "mine.yaml").variants["own"][0].env.reward == "resolved"


def test_each_version_of_the_verifier_evaluates_a_study_in_a_folder_of_its_own(monkeypatch):
    name = running._evaluation_name(budget := Budget(("fnn",), None, 100))
    monkeypatch.setattr(running, "VERIFIER_VERSION", 1)
    assert running._evaluation_name(budget) != name


def test_a_study_of_format_1_opens():
    study = read_study(Path(__file__).parents[1] / "samples/study-1.yaml")
    assert [(run.seed, run.steps, run.agent.width) for run in study.variants["wide"]] == [(4, 100, 64), (5, 100, 64)]
    assert (study.budget.suites, study.budget.limit, study.budget.max_subproblems) == (("fnn", "cnn"), 5, 50)


def test_a_study_of_format_2_opens():
    study = read_study(Path(__file__).parents[1] / "samples/study-2.yaml")
    assert study.budget.arithmetic == study.variants["base"][0].arithmetic == "rounded"
