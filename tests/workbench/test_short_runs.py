"""Runs of a few steps, each of which has to train its actor, resume and save."""

import re
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

from rsb import FeatureSettings
from rsb.instances import load_suite
from rsb.strategies.names import policy_named
from rsb.strategies.policies.policy import load_policy
from rsb_agents.commands.train import train_main
from rsb_agents.training.checkpoint import Checkpoint
from rsb_agents.training.stored import read_arrays, write_arrays
from rsb_env import BranchingEnv, Shortlist

PRESETS = sorted(path.stem for path in (Path(__file__).parents[2] / "configs").glob("*.yaml"))
SHORT = [
    *("--steps", "32", "--env.suite", "validation", "--env.limit", "2", "--env.copies", "2"),
    *("--agent.batch_size", "8", "--agent.steps_per_update", "4", "--checkpoint-seconds", "0"),
    *("--validation.suite", "validation", "--validation.limit", "2", "--validation.max_subproblems", "4"),
    *("--validation.max_work", "1e7", "--validation.rounds", "1"),
    *("--pretraining.subproblems", "8", "--pretraining.epochs", "1"),
]
TIED = """
from torch import nn

class Actor(nn.Module):
    def __init__(self, features, width):
        super().__init__()
        twice = nn.Linear(width, width)
        self.layers = nn.Sequential(nn.Linear(features, width), twice, nn.Tanh(), twice, nn.Linear(width, 1))

    def forward(self, features, mask):
        return self.layers(features)[..., 0]
"""


def interrupt(run, monkeypatch, flags):
    save = Checkpoint.save

    def save_and_stop(self, agent, env, steps, supervisor):
        save(self, agent, env, steps, supervisor)
        if steps >= 20:
            raise KeyboardInterrupt

    with monkeypatch.context() as patched:
        patched.setattr(Checkpoint, "save", save_and_stop)
        assert train_main([*flags, "--out", str(run)]) == 130


def check_resuming(folder, monkeypatch, flags, change_state=lambda file: None):
    assert train_main([*flags, "--checkpoint-seconds", "1000", "--out", str(folder / "whole")]) == 0
    interrupt(folder / "broken", monkeypatch, flags)
    change_state(folder / "broken/checkpoint/state.safetensors")
    assert train_main(["--resume", "--out", str(folder / "broken")]) == 0
    broken, whole = (
        {file.name: file.read_bytes() for file in (*run.glob("*.safetensors"), run / "score.json")}
        for run in (folder / "broken", folder / "whole")
    )
    assert "policy.safetensors" in whole
    assert broken == whole


@pytest.mark.parametrize("preset", PRESETS)
def test_every_preset_resumes_to_the_same_bytes(tmp_path, monkeypatch, preset):
    tiny = ["--env.suite", "tabular-sample", "--validation.suite", "tabular-sample"] * (preset == "tabular")
    planned = ["--env.suite", "small-train", "--env.weights", "null", "--opening.updates", "2", "--steps", "64"]
    planned = [*planned, "--workers", "1"] * (preset in ("learned", "finetune-proof"))
    check_resuming(tmp_path, monkeypatch, ["--config", preset, *SHORT, *tiny, *planned])


def in_format_1(recording, choice):
    kept = {name: recording[name] for name in ("instance", "index", "random", "actions")}
    return kept | {"choices": [choice] * len(kept["actions"]), "format": 1}


@pytest.mark.filterwarnings("ignore:.*version 1 of the verifier")
def test_episodes_of_another_verifier_give_way_to_new_ones_on_the_same_instances(tmp_path, monkeypatch, capsys):
    interrupt(tmp_path, monkeypatch, SHORT)
    arrays, about = read_arrays(file := tmp_path / "checkpoint/state.safetensors")
    assert any(episode["actions"] for episode in about["episodes"])
    for change, status in ({"instance": "another"}, 2), ({}, 0):
        episodes = [in_format_1(episode, 10**6) | change for episode in about["episodes"]]
        write_arrays(file, arrays, about | {"episodes": episodes})
        assert train_main(["--resume", "--out", str(tmp_path)]) == status
    assert "made with other code or instances" in capsys.readouterr().err


def test_a_checkpoint_in_the_released_layout_resumes(tmp_path, monkeypatch):
    def as_released(file):
        arrays, about = read_arrays(file)
        about |= about.pop("algorithm")
        del about["actor_updates"]
        arrays = {name.removeprefix("algorithm/"): array for name, array in arrays.items()}
        write_arrays(file, arrays, about)

    check_resuming(tmp_path, monkeypatch, ["--config", "inputs", *SHORT], as_released)


def test_input_splits_are_recorded_and_replayed():
    env = BranchingEnv(load_suite("validation")[:2], Shortlist(FeatureSettings(family="inputs")), render_mode="ansi")
    env.reset(seed=0)
    steps, recording = [env.step(action) for action in (0, 1, 0)], env.recording()
    free = env.current.problem.relaxation.free_inputs.tolist()
    assert f"free input {free.index(recording['moves'][0]['candidate'])} above" in env.render()
    np.testing.assert_equal(env.replay(recording), steps)
    with pytest.warns(UserWarning, match="version 1 of the verifier"):
        np.testing.assert_equal(env.replay(in_format_1(recording, -1)), steps)  # as it held each choice of an input


def test_an_actor_with_a_layer_used_twice_is_saved_and_resumes(tmp_path, monkeypatch):
    (tmp_path / "tied.py").write_text(TIED)
    check_resuming(tmp_path, monkeypatch, [*SHORT, "--agent.network", f"{tmp_path}/tied.py:Actor"])


def test_a_short_fine_tuning_changes_the_actor(tmp_path, capsys):
    flags = ["--config", "finetune", *SHORT, "--env.copies", "16", "--agent.steps_per_update", "8"]
    assert train_main([*flags, "--out", str(tmp_path)]) == 0
    assert "agent.actor_delay is cut from 10000 to 10 steps" in capsys.readouterr().out
    shipped, last = load_policy(policy_named("rsb").file).weights, load_file(tmp_path / "agent.safetensors")
    assert any((last[f"actor.{name}"][0] != weight).any() for name, weight in shipped.items())


@pytest.mark.parametrize("flags", [["--agent.critic_updates", "100"], ["--episodes", "1", "--env.max_steps", "1"]])
def test_a_run_whose_actor_never_learned_fails_and_saves_no_policy(tmp_path, capsys, flags):
    assert train_main([*SHORT, *flags, "--validation.rounds", "2", "--out", str(tmp_path)]) == 2
    assert re.search("ended at step .* before the actor's first update", capsys.readouterr().err)
    assert not (tmp_path / "policy.safetensors").exists()
