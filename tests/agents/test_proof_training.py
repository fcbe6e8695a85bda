import json
import re
from pathlib import Path

import numpy as np
import pytest
import torch
from stable_baselines3.common.vec_env import DummyVecEnv
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import rsb
from rsb.strategies.policies import load_policy
from rsb_agents import (
    AgentSettings,
    DualSuccessorSAC,
    SearchVecEnv,
    TreeDQN,
    preset_settings,
    train,
    trimmed,
    with_changes,
)
from rsb_agents.commands.ablate import ablate_main
from rsb_agents.commands.train import train_main
from rsb_agents.training import RunFolder
from rsb_env import REWARDS, ProofEnv
from steps import Steps
from tiny import run

ROOT = Path(__file__).parents[2]
SHORT = {
    "steps": 96,
    "env": {"suite": "train-sigmoid", "limit": 2, "copies": 4},
    "agent": {"warm_up": 16, "batch_size": 16, "actor_delay": 0},
    "validation": {"suite": "validation-sigmoid", "limit": 2, "max_work": 1e8, "rounds": 1},
}


def short(**changes):
    return with_changes(with_changes(preset_settings("proof"), SHORT), changes)


@pytest.mark.parametrize("algorithm", ["DualSuccessorSAC", "TreeDQN"])
def test_a_run_gives_a_strategy_and_documents_its_tags(tmp_path, algorithm, small_proofs):
    lines = []
    train(short(agent={"algorithm": algorithm}), tmp_path, say=lines.append)
    assert "of schedule's work on validation-sigmoid" in lines[-1]
    events = EventAccumulator(str(RunFolder(tmp_path).log_folder())).Reload()
    tags, manual = set(events.Tags()["scalars"]), (ROOT / "docs/reference/tensorboard.md").read_text()
    assert {"0_validation/ratio", "0_validation/solved_by_schedule", "rollout/tighten_share"} <= tags
    assert sum(events.Scalars(tag)[-1].value for tag in tags if tag.startswith("moves/")) == pytest.approx(1)
    assert [tag for tag in tags if f"`{tag}`" not in manual] == []
    score = json.loads((tmp_path / "score.json").read_text())
    assert score["baseline"] == "schedule" and score["baseline_solved"] == RunFolder(tmp_path).score().baseline_solved
    assert run(*small_proofs.instances[1].load(), rsb.strategy_named(tmp_path)).verdict == "unsat"
    with pytest.raises(rsb.InputError, match="no branching rule"):
        rsb.verify("unread.onnx", "unread.vnnlib", branching=tmp_path)


def test_an_interrupted_run_ends_as_an_unbroken_one(tmp_path):
    def interrupt(progress):
        raise KeyboardInterrupt

    curriculum = {"suite": ["small-train", "train-sigmoid"], "limit": 9, "weights": [1, 0], "final_weights": [1, 3]}
    settings = short(validation={"rounds": 2}, env=curriculum | {"max_steps": 6})
    train(settings, tmp_path / "whole", workers=1)
    with pytest.raises(KeyboardInterrupt):
        train(settings, tmp_path / "broken", callbacks=interrupt, checkpoint_seconds=0, workers=3)
    lines = []
    train(settings, tmp_path / "broken", resume=True, say=lines.append)
    assert any(line.startswith("resuming") for line in lines)
    assert len({(tmp_path / name / "agent.safetensors").read_bytes() for name in ("whole", "broken")}) == 1


@pytest.mark.parametrize("damaged", ["state.safetensors", "replay-*"])
def test_the_advice_on_a_damaged_checkpoint_works(tmp_path, damaged):
    def interrupt(progress):
        if progress.steps > 50:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(settings := short(validation={"rounds": 3}), tmp_path, callbacks=interrupt, checkpoint_seconds=0)
    assert (tmp_path / "policy.safetensors").exists()
    max(tmp_path.glob(f"checkpoint/{damaged}")).write_bytes(b"cut")
    with pytest.raises(rsb.InputError, match="damaged") as caught:
        train(settings, tmp_path, resume=True)
    Path(re.search("remove (.*) to train", str(caught.value))[1]).unlink()
    assert train(settings, tmp_path, resume=True) == RunFolder(tmp_path).score()


def test_a_curriculum_moves_from_one_suite_to_the_other(tmp_path):
    drawn = []

    def note(progress):
        episodes = progress.algorithm.env.unwrapped.vector.envs
        drawn.append(
            sum(
                weight
                for one, weight in zip(episodes[0].task.suite.instances, episodes[0].weights, strict=True)
                if "small" in one.name
            )
        )

    mixed = {"suite": ["small-train", "train-sigmoid"], "limit": 9, "weights": [8, 0], "final_weights": [1, 3]}
    train(short(env=mixed, validation={"rounds": 3}), tmp_path, callbacks=note)
    assert drawn == pytest.approx([0.75, 0.5, 0.25])


def test_no_state_with_one_action_is_stored_or_decided(small_proofs, monkeypatch):
    envs = SearchVecEnv(ProofEnv(small_proofs, max_steps=40, dive=True, weights=[1, 1, 0]), 4)
    agent, forced = DualSuccessorSAC(envs, AgentSettings(width=8, warm_up=1000), 0), []
    logits = agent.policy.logits
    monkeypatch.setattr(agent.policy, "logits", lambda seen: forced.append(seen["mask"].sum(-1).min()) or logits(seen))
    buffer = agent.learn(400).replay_buffer
    assert 100 < buffer.added < 390
    assert min(forced) > 1 and buffer.export(0)["counts"].min() > 1


@pytest.mark.parametrize("reward", [name for name in REWARDS if name != "subproblems"])
def test_every_reward_trains_a_strategy(small_proofs, reward):
    envs = SearchVecEnv(ProofEnv(small_proofs, reward=reward), 4)
    agent = DualSuccessorSAC(envs, AgentSettings(width=8, warm_up=8, batch_size=8, target="linear"), 0).learn(40)
    assert agent.freeze().weights["score.weight"].any()


@pytest.mark.parametrize("kind", [DualSuccessorSAC, TreeDQN])
def test_it_learns_to_avoid_a_move_that_the_reward_makes_dear(small_proofs, kind, tmp_path):
    def dear_tightening(step):
        return -1000.0 if type(step.move) is rsb.Tighten else -1.0

    def tightened(policy):
        return run(*small_proofs.instances[1].load(), policy, 60).tightened

    torch.set_num_threads(1)
    envs = DummyVecEnv([lambda: ProofEnv(small_proofs, reward=dear_tightening, max_steps=16, dive=True)] * 8)
    agent = kind(envs, AgentSettings(width=16, warm_up=64, steps_per_update=2, batch_size=32, discount=0.5), 0)
    assert tightened(agent.freeze()) > 100
    agent.fit(640, Steps())
    agent.freeze().save(tmp_path / "policy.safetensors")
    assert tightened(load_policy(tmp_path)) == 0


def test_the_frozen_policy_makes_the_actors_moves_and_the_agent_reloads(small_proofs, tmp_path):
    agent = DualSuccessorSAC(env := ProofEnv(small_proofs), AgentSettings(width=16), 0)
    with torch.no_grad():
        for parameter in agent.policy.actor.parameters():
            parameter.normal_(0, 0.3)
    agent.save(tmp_path / "agent.zip")
    policy, env, actions = DualSuccessorSAC.load(tmp_path / "agent.zip").freeze(), env.clone(), []
    for index in range(3):
        observation, _ = env.reset(options={"instance": index})
        for _ in range(10):
            logits = agent.policy.logits(trimmed({key: entry[None] for key, entry in observation.items()}))
            actions.append((env.action_of(policy), int(logits.argmax())))
            observation, _, terminated, _, _ = env.step(actions[-1][0])
            if terminated:
                break
    assert np.equal(*np.transpose(actions)).all()
    assert len(set(actions)) > 3


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--env.id", "Proof-v0"], "metered_work"),
        (["--config", "proof", "--env.observation", "all"], "no observation 'all'"),
        (["--env.weights", "[1, 2]"], "each of the 1 suites"),
        (["--env.final_weights", "[1]"], "needs weights"),
        (["--env.max_work", "1e9"], "need a Proof env.id"),
        (["--env.features.family", "moves"], "need a Proof env.id"),
        (["--config", "proof", "--start_from", "rsb"], "family linear, not moves"),
    ],
)
def test_settings_that_do_not_fit_the_environment_are_refused(tmp_path, flags, cause, capsys):
    assert train_main([*flags, "--out", str(tmp_path)]) == 2
    assert cause in capsys.readouterr().err


def test_a_study_compares_work_with_the_schedules(tmp_path, jobs_in_this_process, capsys):
    study, flags = tmp_path / "mine.yaml", ["--out", str(tmp_path), "--workers", "1"]
    start = f"base: proof\nbudget: {SHORT}\nseeds: [0]\nvariants: {{plain: }}\n"
    study.write_text(start)
    assert ablate_main([str(study), *flags]) != 0
    assert "evaluation.max_work" in capsys.readouterr().err
    study.write_text(start + "evaluation: {suites: validation-sigmoid, limit: 2, max_work: 1e8}")
    assert ablate_main([str(study), *flags]) == 0
    table = (tmp_path / "mine/table.md").read_text()
    assert "whole work / schedule | which is | / plain" in table
    assert "The arithmetic is exact." in table
    assert {file.parent for file in tmp_path.glob("**/*tfevents*")} == {
        tmp_path / "mine/plain",
        tmp_path / "mine/plain/0",
    }
