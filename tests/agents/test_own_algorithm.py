import re
import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from stable_baselines3.common.vec_env import DummyVecEnv
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import rsb_agents
from rsb import InputError
from rsb.strategies.policies import load_policy
from rsb_agents import AgentSettings, EnvSettings, Settings, State, ValidationSettings, train
from rsb_agents.commands.train import train_main
from rsb_agents.training import RunFolder
from rsb_env import BranchingEnv

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples/my_algorithm.py"
Imitation = runpy.run_path(str(EXAMPLE))["Imitation"]
SETTINGS = Settings(
    steps=120,
    env=EnvSettings(limit=2, copies=4, max_steps=7),
    validation=ValidationSettings(limit=2, max_subproblems=40, rounds=3),
)


def result_of(run):
    return [(run / name).read_bytes() for name in ("policy.safetensors", "score.json")]


def stop_at_the_second_round(line):
    if line.startswith("step 80:"):
        raise KeyboardInterrupt


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    train(SETTINGS, run := tmp_path_factory.mktemp("unbroken"), algorithm=Imitation)
    return run


def test_the_example_is_validated_and_logged(unbroken):
    events = EventAccumulator(str(RunFolder(unbroken).log_folder())).Reload()
    assert [point.step for point in events.Scalars("0_validation/ratio")] == [0, 40, 80, 120]
    assert [point.step for point in events.Scalars("train/actor_loss")] == [40, 80, 120]
    assert load_policy(unbroken).weights["score.weight"].any()  # an untrained actor has zeros there


def test_the_example_resumes_from_its_setting_to_the_same_bytes(unbroken, tmp_path, capsys):
    named = replace(SETTINGS, agent=AgentSettings(algorithm=f"{EXAMPLE}:Imitation"))
    with pytest.raises(KeyboardInterrupt):
        train(named, tmp_path, say=stop_at_the_second_round, checkpoint_seconds=0)
    assert train_main(["--resume", "--out", str(tmp_path)]) == 0
    assert "resuming at step 76" in capsys.readouterr().out
    assert result_of(tmp_path) == result_of(unbroken)


def test_a_run_resumes_only_with_the_class_that_began_it(unbroken, tmp_path, capsys):
    with pytest.raises(KeyboardInterrupt):
        train(SETTINGS, tmp_path, algorithm=Imitation, say=stop_at_the_second_round, checkpoint_seconds=0)
    with pytest.raises(InputError, match="algorithm Imitation, so it cannot resume with DualSuccessorSAC"):
        train(SETTINGS, tmp_path, resume=True)
    assert train_main(["--resume", "--out", str(tmp_path)]) == 2
    assert "passed to train() as algorithm=" in capsys.readouterr().err
    train(SETTINGS, tmp_path, algorithm=Imitation, resume=True)
    assert result_of(tmp_path) == result_of(unbroken)


def test_the_example_learns_to_agree_with_its_teacher(small_trees):
    class Counter:
        steps, logger = 0, property(lambda self: self)

        def record_mean(self, name, loss):
            losses.append(loss)

        def checkpoint(self):
            pass

        def on_step(self, dones):
            self.steps += len(dones)
            return True

    losses, env = [], DummyVecEnv([lambda: BranchingEnv(small_trees, max_steps=4)] * 4)
    agent = Imitation(env, AgentSettings(learning_rate=0.01), 0)
    agent.fit(400, Counter())
    assert np.mean(losses[-20:]) < 0.8 * np.mean(losses[:8])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"freeze": None, "fit": lambda self, steps: None}, "needs fit(steps, callback) and freeze()"),
        ({"restore_state": rsb_agents.Algorithm.restore_state}, "needs restore_state(state)"),
        ({"__init__": object.__init__}, "needs __init__(env, settings, seed)"),
        ({"freeze": lambda self: self.actor}, "freeze must return a Policy, not Actor"),
        ({"fit": lambda self, steps, callback: None}, "fit must call callback.on_step"),
        ({"export_state": lambda self: {}}, "must return a State, not dict"),
        ({"export_state": lambda self: State({"w": torch.ones(1)}, {})}, "'w' is not a NumPy array"),
        ({"export_state": lambda self: State({}, {"seen": {1}})}, "JSON cannot hold"),
    ],
)
def test_a_broken_algorithm_gets_one_line(tmp_path, changes, message):
    with pytest.raises(InputError, match=f"^Broken.*{re.escape(message)}.*\\Z"):
        train(SETTINGS, tmp_path, algorithm=type("Broken", (Imitation,), changes), checkpoint_seconds=0)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (
            ["--agent.algorithm", "ppo"],
            "must be DualSuccessorSAC, TreeDQN, LookaheadAC, EvolutionStrategy or FILE.py:CLASS, not 'ppo'",
        ),
        (["--agent.algorithm", f"{EXAMPLE}:trimmed"], "must be a class, not function"),
        (["--agent.algorithm", f"{EXAMPLE}:Imitation", "--start_from", "rsb"], "needs a method start_from(policy)"),
    ],
)
def test_a_bad_choice_of_algorithm_starts_no_run(tmp_path, capsys, flags, message):
    assert train_main([*flags, "--out", str(tmp_path)]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not (tmp_path / "settings.yaml").exists()


def test_a_class_and_a_setting_that_disagree_are_refused(tmp_path):
    with pytest.raises(InputError, match="give only one"):
        train(Settings(agent=AgentSettings(algorithm="other.py:Other")), tmp_path, algorithm=Imitation)


def test_a_frozen_module_takes_its_highest_score(small_trees, tmp_path):
    class Scores(torch.nn.Linear):
        def forward(self, features, mask):
            return 100 * super().forward(features)[..., 0]

    env = DummyVecEnv([lambda: BranchingEnv(small_trees)] * 2)
    env.seed(0)
    torch.manual_seed(0)
    describer, observations = rsb_agents.describer_of(env), env.reset()
    module = Scores(describer.width, 1)
    rsb_agents.freeze_module(module, describer).save(tmp_path / "policy.safetensors")
    policy = load_policy(tmp_path)
    for _ in range(10):
        batch = rsb_agents.trimmed(observations)
        best = module(batch["features"], batch["mask"]).masked_fill(batch["mask"] == 0, -np.inf).argmax(-1)
        assert env.env_method("action_of", policy) == best.tolist()
        observations, *_ = env.step(best.numpy())
