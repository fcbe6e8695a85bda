"""The arithmetic reaches the network from every front end, and every result names it."""

import json
import pickle
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from rsb import InputError
from rsb.instances import BoxInstance, Reading, Wish, arithmetic_of_suites, load_suite, open_source, specifications
from rsb.instances import suites as mnist_suites
from rsb.instances.families import suites as hard_suites
from rsb_agents import evaluate, train
from rsb_agents.commands import evaluate_main
from rsb_agents.evaluation import read_rows
from rsb_agents.evaluation.this_process import ThisProcess
from rsb_agents.settings import layered_settings
from rsb_agents.studies.study import read_study, run_name
from rsb_agents.training import RunFolder, Score
from rsb_env import BranchingEnv, ProofEnv, RootCache
from tiny import ABSOLUTE, specification

SAMPLES = Path(__file__).parents[1] / "samples"
OWN = {"env.suite": "mine", "validation.suite": "mine"}


@pytest.fixture(autouse=True)
def own_suite(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine").mkdir()
    ABSOLUTE.save("mine/n.onnx")
    Path("mine/p.vnnlib").write_text(specification(1, 1, "(>= Y_0 1.5)"))
    Path("mine/instances.csv").write_text("n.onnx,p.vnnlib,60\n")


def box(**keywords):
    return BoxInstance("mine/n.onnx", -1, 1, [([-1], -1.5)], **keywords)


@pytest.mark.parametrize(
    ("suite", "default"),
    [("fnn", "exact"), ("hard", "exact"), (str(SAMPLES / "suite-1.json"), "exact"), ("mine", "rounded")],
)
def test_a_suite_has_its_own_arithmetic_unless_one_is_named(suite, default):
    for named in None, "exact", "rounded":
        instance = load_suite(suite, named)[0]
        assert instance.load()[0].arithmetic == instance.arithmetic == (named or default)
        assert arithmetic_of_suites([suite], named) == (named or default)


def test_an_unknown_arithmetic_is_refused():
    for make in box, BranchingEnv, lambda **named: evaluate("upb", **named):
        with pytest.raises(InputError, match="arithmetic must be rounded or exact, not 'real'"):
            make(arithmetic="real")


@pytest.mark.parametrize("kind", [BranchingEnv, ProofEnv])
def test_an_env_takes_the_arithmetic_without_changing_what_it_was_given(kind):
    (instance,) = load_suite("train")[:1]
    shared = RootCache([instance] * 2, splitting="moves" if kind is ProofEnv else "neurons")
    env, other = (kind(shared, uniform_info=True, arithmetic="rounded") for _ in range(2))
    assert env.reset(options={"instance": 0})[1]["arithmetic"] == "rounded"
    other.reset(options={"instance": 1})
    assert env.current.problem is other.current.problem  # the roots were made once
    assert env.current.problem.case.network.arithmetic == "rounded"
    assert pickle.loads(pickle.dumps(shared.in_arithmetic("rounded"))).instances[0].arithmetic == "rounded"
    assert instance.arithmetic == "exact"


def test_an_evaluation_never_goes_on_in_another_arithmetic(capsys, jobs_in_this_process):
    flags = ["--suites", "mine", "--methods", "upb", "--out", "out", "--workers", "1"]
    assert evaluate_main([*flags, "--arithmetic", "exact"]) == 0
    plan = json.loads(Path("out/evaluation.json").read_text())
    assert plan.pop("arithmetic") == {"mine": "exact"}
    Path("out/evaluation.json").write_text(json.dumps(plan | {"format": 2}))
    before = read_rows(Path("out"))
    assert evaluate_main(flags) == 1
    assert "holds results of mine in exact arithmetic, not rounded" in capsys.readouterr().err
    assert evaluate_main([*flags, "--arithmetic", "exact"]) == 0
    assert read_rows(Path("out")) == before


def test_a_table_names_each_arithmetic_and_no_row_changes_its_own():
    def run(first, second):
        both = [box(name="a", arithmetic=first), box(name="b", arithmetic=second)]
        missing = replace(box(name="gone"), network="gone.onnx")
        return evaluate("upb", suites={"both": both, "own": [box(), missing]}, baselines=(), out="out")

    result = run("exact", "rounded")
    assert [line.arithmetic for line in result.lines] == ["exact+rounded", "rounded", "exact+rounded"]
    assert "| rounded |" in Path("out/table.md").read_text()
    assert [row.arithmetic for row in run("rounded", "exact").rows] == ["rounded", "exact", "rounded", "rounded"]


def test_instances_for_an_own_network_are_chosen_in_the_arithmetic_that_is_named(monkeypatch):
    seen = []
    monkeypatch.setattr(specifications, "roots_of", lambda case, _: seen.append(case.network.arithmetic) or [case])
    for named in (), ("exact",):
        source = open_source(Path("mine/n.onnx"), Path("mine"), Reading(), Path("out"), *named)
        list(source.hard(Wish(1, 0, 1.0), ThisProcess()))
    assert seen == ["rounded", "exact"]


def test_a_released_run_on_an_own_suite_stays_exact():
    settings, folder = layered_settings([("test", OWN)]), RunFolder("run")
    folder.path.mkdir()
    folder.settings.write_text("format: 1\nenv: {suite: mine}\nvalidation: {suite: mine}\n")
    shutil.copy(SAMPLES / "score-1.json", "run/score.json")
    said = []
    assert train(settings, "run", resume=True, say=said.append) == Score(0.75, 0.5, 0.25)
    assert said[-1].endswith("on mine, in exact arithmetic")
    with pytest.raises(InputError, match="has arithmetic exact, so it cannot resume with rounded"):
        train(replace(settings, arithmetic="rounded"), "run", resume=True)


@pytest.mark.parametrize("version", [2, 3])
def test_a_stored_score_opens(version):
    shutil.copy(SAMPLES / f"score-{version}.json", "score.json")
    assert (RunFolder(".").score(), RunFolder(".").scored_arithmetic()) == (Score(0.75, 0.5, 0.25), "rounded")


def test_a_study_finds_its_released_folders_only_in_exact_arithmetic():
    def study(head):
        text = "budget: {env.suite: mine.csv}\nevaluation: {suites: mine.csv}\nvariants: {wide: {agent.width: 64}}\n"
        Path("study.yaml").write_text(f"{head}\n{text}")
        found = read_study(Path("study.yaml"), [0])
        return run_name(found.variants["wide"][0]), found.budget.arithmetic

    released = "cbab4146f8-seed0", "exact"
    assert study("format: 1") == study("arithmetic: exact") == released
    assert not set(study("")) & set(released)


@pytest.mark.parametrize("module", [mnist_suites, hard_suites])
def test_no_command_replaces_the_built_in_suites_unasked(module, monkeypatch, capsys):
    monkeypatch.delattr(module, "make_suite")
    with pytest.raises(SystemExit):
        module.main([])
    assert "required: --out" in capsys.readouterr().err
