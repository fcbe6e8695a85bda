import math
import runpy
import sys
from pathlib import Path

import numpy as np
import torch
from stable_baselines3.common.vec_env import DummyVecEnv

from rsb.strategies.policies import load_policy
from rsb_agents import AgentSettings, Batch, Packed, TreeDQN, ValidationSettings, collate, trimmed
from rsb_agents.training.validation import Validation
from rsb_env import BranchingEnv
from steps import Steps

ROOT = Path(__file__).parents[2]


def make_agent(cache, **changes):
    torch.set_num_threads(1)
    env = DummyVecEnv([lambda: BranchingEnv(cache, max_steps=16, dive=True)] * 8)
    return TreeDQN(env, AgentSettings(**{"width": 16, "multiply": False} | changes), 0)


def randomised(agent):
    with torch.no_grad():
        for parameter in agent.q.parameters():
            parameter.normal_(0, 0.3)
    return agent


def test_the_target_sums_the_largest_q_of_each_child_that_continues(small_trees):
    agent, random = randomised(make_agent(small_trees)), np.random.default_rng(0)
    agent.q.value.head[2].bias.data.fill_(-3)
    agent.q.slow_value.load_state_dict(agent.q.value.state_dict())
    children = collate(
        [Packed(random.standard_normal((n, 24), np.float32), np.ones(n, np.float32), None) for n in (2, 5, 3)]
    )
    first, second, third = (math.expm1(-q) for q in agent.q(children).amax(-1).tolist())
    masks = torch.tensor([[[True, True]], [[False, True]], [[False, False]]])
    targets = agent._bellman_targets(Batch({}, None, torch.full((3, 1), -2.0), masks, children, None))
    assert min(first, second, third) > 1
    np.testing.assert_allclose(np.expm1(-targets[:, 0].numpy()), [2 + first + second, 2 + third, 2], rtol=1e-5)


def test_the_policy_file_is_compiled_and_takes_the_largest_q(small_trees, tmp_path):
    agent = randomised(make_agent(small_trees))
    agent.freeze().save(tmp_path / "policy.safetensors")
    policy, observations, seen = load_policy(tmp_path), agent.env.reset(), set()
    assert policy.shape.network == "set"
    for _ in range(5):
        best = agent.q(trimmed(observations)).argmax(-1)
        assert agent.env.env_method("action_of", policy) == best.tolist()
        seen |= set(best.tolist())
        observations, *_ = agent.env.step(best.numpy())
    assert len(seen) > 2


def test_exploration_tries_only_candidates_and_no_one_twice_while_others_are_left(small_trees):
    agent = randomised(make_agent(small_trees))
    observations = agent.env.reset()
    observations["mask"][0, 2:] = observations["mask"][1, 1:] = 0
    draws = np.array([agent._actions(observations, 1, False) for _ in range(20)])
    assert set(draws[:, 0, 0]) == set(draws[:, 0].ravel()) == {0, 1}
    assert not draws[:, 1].any()
    assert {len(set(row)) for row in draws[:, 2]} == {4}


def test_a_short_seeded_run_learns(small_trees):
    agent, validation = (
        make_agent(small_trees, batch_size=32, warm_up=100),
        Validation(small_trees, ValidationSettings()),
    )
    agent.q.actor.scores.score.weight.data.normal_(0, 0.3)
    before = validation.score(agent.freeze()).ratio
    agent.fit(2000, Steps())
    assert validation.score(agent.freeze()).ratio < 1 < 1.5 < before


def test_the_one_file_version_trains_and_evaluates(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    flags = "--total_timesteps 40 --num_envs 4 --buffer_size 32 --learning_starts 8 --eval_limit 2"
    monkeypatch.setattr(sys, "argv", ["tree_dqn.py", *flags.split()])
    ended = runpy.run_path(str(ROOT / "examples/tree_dqn.py"), run_name="__main__")
    assert ended["loss"].isfinite()
    assert not torch.equal(ended["q_network"].value[2].bias, ended["target_value"][2].bias)
    assert "whole work / schedule" in capsys.readouterr().out
