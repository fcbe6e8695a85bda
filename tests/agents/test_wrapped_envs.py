import pickle
from contextlib import closing
from functools import partial

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.wrappers import TransformReward
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecEnvWrapper, VecMonitor

from rsb import InputError
from rsb_agents import AgentSettings, DualSuccessorSAC, SearchVecEnv
from rsb_env import REWARDS, BranchingEnv

SETTINGS = AgentSettings(warm_up=8, batch_size=8, width=8)


class ChangedSteps(VecEnvWrapper):
    def __init__(self, env, change, is_native=False):
        super().__init__(SearchVecEnv(env, 1) if is_native else DummyVecEnv([lambda: env]))
        self.change = change

    def reset(self):
        return self.venv.reset()

    def step_wait(self):
        return self.change(*self.venv.step_wait())


class Bonus(gymnasium.Wrapper):
    def step(self, action):
        observation, reward, *rest = self.env.step(action)
        return observation, reward - 1, *rest


class NextAction(gymnasium.Wrapper):
    def step(self, action):
        return self.env.step((action + 1) % self.action_space.n)


@pytest.mark.parametrize(
    ("wrap", "cause"),
    [
        (partial(ChangedSteps, change=lambda seen, reward, *rest: (seen, 100 * reward, *rest)), "from -2 to -200"),
        (
            partial(ChangedSteps, change=lambda seen, *rest: (seen | {"omega": seen["omega"] / 2}, *rest)),
            "an observation",
        ),
        (partial(ChangedSteps, change=lambda seen, r, *rest: (seen, r - 5, *rest), is_native=True), "from -2 to -7"),
        (Bonus, "from -2 to -3"),
        (NextAction, "an action"),
        (partial(TransformReward, func=abs), "^probes and successors bypass wrappers"),
    ],
)
def test_a_wrapper_that_changes_a_step_is_refused(small_trees, wrap, cause):
    with pytest.raises(InputError, match=cause):
        DualSuccessorSAC(wrap(BranchingEnv(small_trees)), SETTINGS, 0).learn(4)
    agent = DualSuccessorSAC(BranchingEnv(small_trees), SETTINGS, 0)
    with pytest.raises(InputError, match=cause):
        agent.set_env(wrap(BranchingEnv(small_trees)))
        agent.learn(4)


@pytest.mark.parametrize("reward", [*REWARDS, "own"])
def test_a_pickled_env_goes_on_as_the_original(small_trees, tmp_path, reward):
    (tmp_path / "mine.py").write_text("def cost(split):\n    return -split.depth\n")
    env = BranchingEnv(small_trees, reward=f"{tmp_path}/mine.py:cost" if reward == "own" else reward, dive=True)
    env.reset(seed=0)
    env.step(0)
    twin = pickle.loads(pickle.dumps(env))
    for action in 1, 0, 2:
        np.testing.assert_equal(twin.step(action), env.step(action))


@pytest.mark.parametrize("spread", [lambda make: SearchVecEnv(make(), 2), lambda make: SubprocVecEnv([make] * 2)])
def test_the_agent_learns_the_same_natively_and_in_other_processes(small_trees, spread):
    make = partial(BranchingEnv, small_trees, max_steps=6, dive=True)
    here = DualSuccessorSAC(VecMonitor(DummyVecEnv([make] * 2)), SETTINGS, 0).learn(32)
    with closing(spread(make)) as envs:
        there = DualSuccessorSAC(envs, SETTINGS, 0).learn(32)
    assert there.actor_updates > 0
    torch.testing.assert_close(there.policy.state_dict(), here.policy.state_dict())
