import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from selenium.webdriver.support.wait import WebDriverWait
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from rsb.instances.catalogue import load_pool, networks_with_role
from rsb.strategies.names import policy_named
from rsb.strategies.policies.policy import load_policy
from rsb_agents.commands.finetune import finetune_main
from rsb_agents.commands.train import train_main
from rsb_agents.evaluation.ratios import Ratio
from rsb_agents.evaluation.results import read_rows
from rsb_agents.evaluation.summary import summarise
from rsb_agents.studies.payback import finding
from rsb_agents.training import RunFolder
from rsb_agents.training.insight import subtree_returns

SHORT = ["--steps", "96", "--env.limit", "2", "--agent.warm_up", "32", "--agent.batch_size", "16"]
SHORT += ["--validation.limit", "6", "--validation.max_subproblems", "200", "--validation.rounds", "1"]


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    for width in "7", "9":
        assert train_main([*SHORT, "--agent.width", width, "--out", str(folder / f"width{width}")]) == 0
    return folder


def test_the_docs_define_every_tag(runs):
    tags = EventAccumulator(str(RunFolder(runs / "width7").log_folder())).Reload().Tags()
    manual = (Path(__file__).parents[2] / "docs/reference/tensorboard.md").read_text()
    assert {"calibration/bias", "train/heuristic_agreement", "time/steps_per_second"} <= set(tags["scalars"])
    assert tags["images"]
    assert [tag for tag in tags["scalars"] + tags["images"] if f"`{tag}`" not in manual] == []


def test_tensorboard_starts_with_the_ratio_and_compares_runs(runs, browser):
    command = [sys.executable, "-m", "tensorboard.main", "--logdir", runs, "--host", "127.0.0.1", "--port", "0"]
    with subprocess.Popen([*command, "--load_fast", "false"], stderr=subprocess.PIPE, text=True) as server:
        try:
            address = next(found[0] for line in server.stderr if (found := re.search(r"http://127\S+", line)))

            def titles(_):
                return [title.text for title in browser.find_elements("css selector", "scalar-card .tag")]

            browser.get(address)
            assert WebDriverWait(browser, 120).until(titles)[0].replace("\n", "") == "0_validation/ratio"
            browser.get(f"{address}#hparams")
            text_in_all_shadows = """
                const text = node => (node.shadowRoot ? text(node.shadowRoot) : "")
                    + (node.nodeType == 3 ? node.data + " " : [...node.childNodes].map(text).join(""));
                const find = node => node.localName == "tf-hparams-table-view" ? [node]
                    : [...(node.shadowRoot?.children ?? []), ...node.children].flatMap(find);
                return find(document.body).map(text).join("")"""
            WebDriverWait(browser, 120).until(
                lambda _: all(run in browser.execute_script(text_in_all_shadows) for run in ("width=7", "width=9"))
            )
        finally:
            server.kill()


def test_returns_of_subtrees_by_hand():
    assert subtree_returns([(-2, 2), (-2, 1), (-2, 0), (-4, 0), (-8, 0)], 0.5) == [-5.5, -3, -2, -4, -8]


def test_training_goes_on_from_a_policy_that_fits(tmp_path, capsys):
    flags = ["--config", "finetune", *SHORT, "--agent.learning_rate", "1e-9"]  # so that the actor stays where it began
    assert train_main([*flags, "--out", str(tmp_path / "a")]) == 0
    for name, weight in load_policy(policy_named("rsb").file).weights.items():
        np.testing.assert_allclose(load_policy(tmp_path / "a").weights[name], weight, rtol=0, atol=1e-7)
    assert train_main([*SHORT, "--start_from", "rsb", "--out", str(tmp_path / "b")]) == 2
    assert "made with env.features.family linear, not lookahead" in capsys.readouterr().err


def test_one_command_fine_tunes_and_reports(tmp_path, capsys, jobs_in_this_process):
    images, labels = load_pool("validation")
    np.savez(tmp_path / "images.npz", images=images[:30], labels=labels[:30])
    flags = [
        str(networks_with_role("validation")[0].path),
        str(tmp_path / "images.npz"),
        "--out",
        str(tmp_path / "out"),
    ]
    flags += [
        "--branching",
        "--count",
        "2",
        "--steps",
        "16",
        "--max-subproblems",
        "200",
        "--fraction",
        "0.3",
        "--workers",
        "1",
    ]
    assert finetune_main(flags) == 0
    rows = read_rows(tmp_path / "out/evaluation")
    (tuned,) = (line for line in summarise(rows, 200, baseline="shipped") if line.method == "tuned")
    assert capsys.readouterr().out.splitlines()[-1] == finding(tuned.subproblem_ratio, "subproblems")
    assert tuned.subproblem_ratio.mean > 0
    used = [
        {path.name.split("_")[1] for path in suite.glob("vnnlib/*")} for suite in tmp_path.glob("out/instances-*/*")
    ]
    assert len(set.union(*used)) == sum(map(len, used)) == 6
    assert finetune_main([*flags, "--mean", "0.1"]) == 1
    assert "cannot resume" in capsys.readouterr().err
    assert finding(Ratio(1, 0.9, 1.1), "work").startswith("Fine-tuning made no clear difference: 1.00")
    assert "helped" in finding(Ratio(0.8, 0.7, 0.9), "work")
    assert "hurt" in finding(Ratio(1.2, 1.1, 1.3), "work")
