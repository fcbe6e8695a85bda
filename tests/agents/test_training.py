from pathlib import Path

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from rsb.strategies.policies.policy import load_policy
from rsb_agents.commands.train import train_main
from rsb_agents.settings.config import layered_settings
from rsb_agents.settings.yaml_files import read_yaml
from rsb_agents.training import RunFolder

ROOT = Path(__file__).parents[2]
SHORT = [
    *("--steps", "96", "--env.limit", "2", "--agent.warm_up", "32", "--agent.batch_size", "16"),
    *("--validation.limit", "2", "--validation.max_subproblems", "20", "--validation.rounds", "2"),
]


def settings_in(path):
    return layered_settings([(str(path), read_yaml(path))])


def tags_in(run):
    return set(EventAccumulator(str(RunFolder(run).log_folder())).Reload().Tags()["scalars"])


def test_a_run_repeats_from_its_saved_settings_and_is_never_overwritten_silently(tmp_path, capsys):
    first, again, other = (tmp_path / name for name in ("first", "again", "other"))
    assert train_main([*SHORT, "--seed", "3", "--out", str(first)]) == 0
    assert train_main(["--config", str(first / "settings.yaml"), "--out", str(again)]) == 0
    assert train_main(["--seed", "0", "--config", str(first / "settings.yaml"), "--out", str(other)]) == 0
    policies = [(run / "policy.safetensors").read_bytes() for run in (first, again, other)]
    assert policies[0] == policies[1] != policies[2]
    assert train_main([*SHORT, "--out", str(first)]) == 2
    assert "already holds a run" in capsys.readouterr().err
    assert (first / "policy.safetensors").read_bytes() == policies[0]


@pytest.mark.parametrize("config", ["paper.yaml", "paper-cpu.yaml"])
def test_the_published_method_trains_and_documents_its_tags(tmp_path, config):
    flags = ["--config", str(ROOT / "configs" / config), *SHORT, "--steps", "64", "--agent.steps_per_update", "16"]
    flags += ["--pretraining.subproblems", "8", "--pretraining.epochs", "1", "--agent.minibatches", "2"]
    assert train_main([*flags, "--validation.rounds", "1", "--out", str(tmp_path)]) == 0
    assert load_policy(tmp_path).shape.network == "pointer"
    tags, manual = tags_in(tmp_path), (ROOT / "docs/reference/tensorboard.md").read_text()
    assert {"pretraining/held_out_rank_correlation", "train/actor_loss", "0_validation/ratio"} <= tags
    assert [tag for tag in tags if f"`{tag}`" not in manual] == []


def test_a_run_can_end_by_episodes(tmp_path, capsys):
    assert (
        train_main([*SHORT, "--steps", "100000", "--episodes", "16", "--env.max_steps", "2", "--out", str(tmp_path)])
        == 0
    )
    assert "step 32:" in capsys.readouterr().out


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbfsteps: 7\r\n\r\nagent:\r\n  learning_rate: 1e-4\r\n",
        "steps: 7\nagent.learning_rate: 0.0001".encode("utf-16"),
    ],
)
def test_a_config_as_people_save_it(tmp_path, saved):
    (tmp_path / "c.yaml").write_bytes(saved)
    settings = settings_in(tmp_path / "c.yaml")
    assert (settings.steps, settings.agent.learning_rate) == (7, 1e-4)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("agent: {widht: 3}", "c.yaml: no setting 'agent.widht'"),
        ("steps: many", "c.yaml: steps"),
        ("steps:", "c.yaml: steps has no value"),
        ("agent:\nsteps: 0", "steps must be at least 1"),
        ("seed: 1\nseed: 2", "c.yaml, line 2: 'seed' is given twice"),
        ("steps: 0", "steps must be at least 1"),
        ("agent:\n\twidth: 3", "c.yaml, line 2"),
        ("- 1", "name: value"),
        ("format: 3", "c.yaml: format"),
        ("agent: {network: pointer}", "needs the observation 'graph'"),
        ("env: {reward: resolved}", "cannot take the reward 'resolved'"),
        ("env: {suite: trian}", "nor one of the suites"),
    ],
)
def test_a_bad_config_gets_one_line_and_starts_nothing(tmp_path, capsys, text, cause):
    (tmp_path / "c.yaml").write_text(text)
    assert train_main(["--config", str(tmp_path / "c.yaml"), "--out", str(tmp_path / "run")]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert not (tmp_path / "run").exists()


def test_settings_of_format_1_open():
    settings = settings_in(ROOT / "tests/samples/settings-1.yaml")
    assert (settings.agent.network, settings.env.graph.width) == ("pointer", 4)
    assert settings.arithmetic == "exact"


def test_settings_of_format_2_open():
    settings = settings_in(ROOT / "tests/samples/settings-2.yaml")
    assert (settings.env.suite, settings.arithmetic, settings.common_arithmetic) == ("mine.csv", None, "rounded")
