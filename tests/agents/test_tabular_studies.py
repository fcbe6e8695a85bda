import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from selenium.webdriver.support.wait import WebDriverWait
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from in_process import InThisProcess
from rsb.instances import load_suite
from rsb.strategies import Fsb
from rsb_agents.algorithms import Critic
from rsb_agents.commands.ablate import ablate_main
from rsb_agents.evaluation import read_rows
from rsb_agents.settings import preset_settings, with_changes
from rsb_agents.studies import read_study, run_studies
from rsb_agents.studies.findings import goal_of
from rsb_agents.training.insight import exact_calibration
from rsb_env import Tables, TabularEnv

PARTS = """
from rsb.instances import load_suite
def train(): return load_suite("tabular-sample")[:3]
def held_out(): return load_suite("tabular-sample")[2:9]
def choosing(): return load_suite("tabular-sample")[3:5]
def leaves(step): return 2 - sum(step.continues)
"""
STUDY = """
base: tabular
seeds: [0, 1]
budget:
  steps: 96
  env: {suite: "parts.py:train", copies: 8}
  agent: {warm_up: 16, batch_size: 8, width: 16}
  validation: {suite: "parts.py:choosing", rounds: 2, keep: best}
evaluation: {suites: "parts.py:held_out"}
variants:
  default:
  <b>../leaves: {env.reward: "parts.py:leaves", agent.target: linear}
"""
OTHER = "_b_.._leaves"


def write_study(folder, more=""):
    (folder / "parts.py").write_text(PARTS)
    (folder / "mine.yaml").write_text(STUDY + more)
    return folder / "mine.yaml"


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    run_studies([read_study(write_study(folder))], folder / "out", InThisProcess())
    return folder / "out"


def table_of(folder):
    header, _, *rows = (
        [cell.strip() for cell in line.split("|")[1:-1]]
        for line in (folder / "table.md").read_text().split("\n\n")[0].splitlines()
    )
    return [dict(zip(header, row, strict=True)) for row in rows]


def test_it_reports_on_no_instance_that_trained_or_chose(out):
    assert {row.instance for row in read_rows(out / "mine")} == {one.name for one in load_suite("tabular-sample")[5:9]}
    text = (out / "mine/table.md").read_text()
    assert "2 of the 7 instances of held\\_out chose checkpoints" in text
    assert "1 of the 7 instances of held\\_out were trained on" in text


def test_the_table_splits_the_excess_and_has_the_baseline_and_the_seeds(out):
    (baseline, default, leaves), tables = table_of(out / "mine"), Tables(load_suite("tabular-sample")[5:9])
    smallest = np.array([tables.table(index).smallest[0] for index in range(4)])
    largest = np.array([tables.optima(index, "resolved", [1])[0].subproblems for index in range(4)])
    costs = np.reshape([row.subproblems for row in read_rows(out / "mine")], (5, 4))

    def ratio(own, other):
        return f"{np.exp(np.log(own / other).mean()):.3f}"

    assert (baseline["variant"], baseline["/ smallest"][:5]) == ("fsb", ratio(costs[0], smallest))
    assert (default["reward's share"], default["learner's share"]) == ("1.000", ratio(costs[1:3], smallest))
    assert (leaves["reward's share"], leaves["learner's share"]) == (
        ratio(largest, smallest),
        ratio(costs[3:], largest),
    )
    assert leaves["seeds 0 1, / fsb"].split() == [ratio(own, costs[0]) for own in costs[3:]]
    assert leaves["/ default"].startswith(ratio(costs[3:], costs[1:3]))


def test_the_report_has_curves_and_settings_and_keeps_names_as_text(out, browser):
    browser.get((out / "mine/report.html").as_uri())
    rows = [row.text for row in browser.find_elements("css selector", "#settings tr")]
    assert rows[:2] == ["variant env.reward agent.target", "default subproblems log_size"]
    assert rows[2].startswith("<b>../leaves ")
    assert browser.execute_script("return [...document.images].map(one => one.naturalWidth > 0)") == [True, True]


def test_the_log_of_a_run_has_documented_tags(out):
    log = EventAccumulator(str(out / "mine/default/1")).Reload()
    manual, tags = (Path(__file__).parents[2] / "docs/reference/tensorboard.md").read_text(), log.Tags()
    assert {"0_held_out/ratio", "0_validation/regret", "rollout/regret", "calibration/bias"} <= set(tags["scalars"])
    assert [tag for tag in tags["scalars"] + tags["images"] if f"`{tag}`" not in manual] == []
    other, mean = (EventAccumulator(str(out / "mine/default" / name)).Reload() for name in ("0", "."))
    ends = [one.Scalars("0_validation/regret")[-1].value for one in (log, other)]
    assert mean.Scalars("seeds_mean/regret")[-1].value == pytest.approx(np.mean(ends))


def test_tensorboard_lists_overlays_and_compares_the_variants(out, browser):
    command = [sys.executable, "-m", "tensorboard.main", "--logdir", out, "--host", "127.0.0.1", "--port", "0"]
    with subprocess.Popen([*command, "--load_fast", "false"], stderr=subprocess.PIPE, text=True) as server:
        try:
            address = next(found[0] for line in server.stderr if (found := re.search(r"http://127\S+", line)))

            def wait_for(route, check):
                def passes(_):
                    browser.get(address + route)
                    return check(browser.find_element("css selector", "body").text)

                WebDriverWait(browser, 120).until(passes)

            runs = [f'"mine/{name}{seed}"' for name in ("default", OTHER) for seed in ("", "/0", "/1")]
            wait_for("data/runs", lambda text: sorted(re.findall(r'"[^"]*"', text)) == sorted(runs))
            wait_for("data/plugin/custom_scalars/layout", lambda text: "seeds_low/regret" in text)
            browser.get(f"{address}#hparams")
            rows = """
                const find = (node, name) => node.matches?.(name) ? [node]
                    : [...(node.shadowRoot?.children ?? []), ...node.children].flatMap(one => find(one, name));
                return find(document.body, "tf-hparams-table-view").flatMap(one => one.sessionGroups ?? [])
                    .map(group => [group.name, group.sessions.length, group.hparams["agent.target"]])"""
            expected = [["mine/<b>../leaves", 2, "linear"], ["mine/default", 2, "log_size"]]
            WebDriverWait(browser, 120).until(lambda _: sorted(browser.execute_script(rows)) == expected)
        finally:
            server.kill()


def test_seeds_are_added_until_the_width_or_the_budget(tmp_path, jobs_in_this_process, capsys, monkeypatch):
    monkeypatch.setattr("rsb_agents.studies.running.FIRST_LOOK", 3)
    monkeypatch.setattr("rsb_agents.studies.study.FIRST_LOOK", 3)
    write_study(tmp_path)
    text = "like: mine.yaml\nvariants: {alone: {agent.multiply: false}}\nuntil: {within: 100%, seeds: 4}"
    (tmp_path / "more.yaml").write_text(text)
    for flags, seeds, outcome in (
        ([], 3, "meets"),
        (["--minutes", "1e-9", "--within", "1e-9"], 3, "misses"),
        (["--within", "1e-9"], 4, "misses"),
    ):
        assert ablate_main([str(tmp_path / "more.yaml"), "--out", str(tmp_path), *flags]) == 0
        assert f"which {outcome} ±" in capsys.readouterr().out
        assert len((tmp_path / "more/runs.txt").read_text().splitlines()) == seeds


def test_the_masks_of_termination_have_no_discount():
    settings = preset_settings("paper")
    assert [
        goal_of(one).discount for one in (settings, with_changes(settings, {"agent.successor_masks": "termination"}))
    ] == [0.99, 0]


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        (
            "  all: {validation.suite: 'parts.py:held_out'}",
            "7 of the 7 instances of held_out chose checkpoints, so none",
        ),
        ("until: {minutes: 3}", "needs the width to reach"),
        ("until: {within: 0.1, seeds: 2}", "until.seeds must be a whole number from 10"),
        ("  soft: {agent.entropy: 1}", "needs the backup 'expected'"),
        ("equal_within: 5", "equal_within must be a number"),
        ("like: mine.yaml", "`like` leads in a circle"),
    ],
)
def test_a_bad_study_trains_nothing(tmp_path, capsys, more, cause):
    assert ablate_main([str(write_study(tmp_path, more)), "--out", str(tmp_path / "out")]) == 1
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "out/runs").exists()


def test_rewards_are_compared_with_no_training(tmp_path, capsys, jobs_in_this_process):
    own = write_study(tmp_path).with_name("parts.py")
    rewards = ["Subproblems", "resolved", f"{own}:leaves"]
    assert ablate_main(["--rewards", *rewards, "--discounts", "1", "0.3", "--suite", f"{own}:train"]) == 0
    _, cost, built_in, mine = (line.split()[1:] for line in capsys.readouterr().out.splitlines()[:4])
    assert (cost[0], built_in) == ("1.000", mine)
    assert float(mine[0]) > 5 > 1.5 > float(mine[1]) > 1


def test_the_true_error_is_of_every_action_under_the_policy():
    env, returns = TabularEnv("tabular-sample"), []

    def play(env, action):
        """The subproblems below the current one, if FSB makes all later splits."""
        height, before = env.episode.height, env.episode.subproblems
        env.step(action)
        while env.episode.height >= height:
            env.step(env.action_of("fsb"))
        return env.episode.subproblems - before

    env.reset(options={"instance": 0})
    while env.episode.current:
        returns += [-play(env.clone(), action) for action in range(env.action_masks().sum())]
        env.step(env.action_of("fsb"))
    critic = Critic(lambda states: torch.full_like(states["mask"], -6), lambda values: values, 1.0)
    errors = -6 - np.array(returns)
    assert exact_calibration(critic, Fsb(), env, [0]) == pytest.approx(
        {"bias": errors.mean(), "error": abs(errors).mean()}
    )
