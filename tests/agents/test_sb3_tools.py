"""The default agent and the native env among Stable-Baselines3's own tools."""

import io
import json
import pickle
import sys
import zipfile
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from stable_baselines3.common.callbacks import CheckpointCallback, EvalCallback, StopTrainingOnMaxEpisodes
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, VecMonitor
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from rsb import InputError
from rsb.strategies.policies import load_policy
from rsb_agents import AgentSettings, DualSuccessorSAC, SearchVecEnv
from rsb_env import BranchingEnv

SAMPLES = Path(__file__).parents[1] / "samples"
SETTINGS = AgentSettings(warm_up=8, batch_size=8, width=4, steps_per_update=4, buffer_size=24)


@pytest.fixture(scope="module")
def make(small_trees):
    return partial(BranchingEnv, small_trees, max_steps=4, dive=True)


@pytest.fixture(scope="module")
def trained(make, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sb3")
    agent = DualSuccessorSAC(make(), SETTINGS, 0, tensorboard_log=folder / "logs", device="auto")
    checkpoints = CheckpointCallback(16, str(folder), save_replay_buffer=True)
    best = EvalCallback(Monitor(make()), n_eval_episodes=1, eval_freq=16, best_model_save_path=str(folder), verbose=0)
    return agent.learn(32, [checkpoints, best]), folder


@pytest.fixture
def no_unpickling(monkeypatch):
    def only_for_kernels(load, *arguments, **keywords):
        assert sys._getframe(1).f_globals["__name__"].startswith("numba."), "only numba's cache may unpickle"
        return load(*arguments, **keywords)

    for module, name in (pickle, "load"), (pickle, "loads"), (torch, "load"):
        monkeypatch.setattr(module, name, partial(only_for_kernels, getattr(module, name)))


def test_the_callbacks_files_load_and_hold_no_pickle(trained, make, no_unpickling, tmp_path):
    _, folder = trained
    for name, steps in ("best_model", (16, 32)), ("rl_model_32_steps.zip", (32,)):
        assert DualSuccessorSAC.load(folder / name).num_timesteps in steps
    with zipfile.ZipFile(folder / "rl_model_32_steps.zip") as archive:
        assert archive.namelist() == ["about.json", "arrays.safetensors", "policy.safetensors"]
        policy = load_policy(archive.extract("policy.safetensors", tmp_path))
    loaded, env = DualSuccessorSAC.load(folder / "rl_model_32_steps"), make()
    assert policy.weights["score.weight"].any()
    assert loaded.predict(env.reset(seed=0)[0], deterministic=True)[0] == env.action_of(policy)
    loaded.load_replay_buffer(folder / "rl_model_replay_buffer_32_steps.pkl")
    loaded.set_env(env)
    assert loaded.learn(8, reset_num_timesteps=False).replay_buffer.added == 32 + 8 + 1  # the next is tried already


def test_a_loaded_agent_makes_the_same_update(trained, make, no_unpickling):
    agent, _ = trained
    agent.save(model := io.BytesIO())
    agent.save_replay_buffer(buffer := io.BytesIO())
    twin = DualSuccessorSAC.load(model, make())
    twin.load_replay_buffer(buffer)
    twin.set_logger(agent.logger)
    twin._current_progress_remaining = agent._current_progress_remaining
    for one in agent, twin:
        np.random.seed(0)
        one.train(2, 8)
    torch.testing.assert_close(twin.policy.state_dict(), agent.policy.state_dict(), rtol=0, atol=0)


def test_the_networks_and_the_parameters_load(trained, make, tmp_path, no_unpickling):
    agent, _ = trained
    agent.policy.save(tmp_path / "networks.pt")
    agent.save(tmp_path / "agent")
    from_file, from_dict = (DualSuccessorSAC(make(), SETTINGS, 1) for _ in range(2))
    from_file.set_parameters(tmp_path / "agent")
    from_dict.set_parameters(agent.get_parameters())
    for networks in type(agent.policy).load(tmp_path / "networks.pt"), from_file.policy, from_dict.policy:
        torch.testing.assert_close(networks.state_dict(), agent.policy.state_dict())


def test_tensorboard_gets_the_episodes_and_the_evaluations(trained):
    (run,) = (trained[1] / "logs").iterdir()
    tags = EventAccumulator(str(run)).Reload().Tags()["scalars"]
    assert {"rollout/ep_rew_mean", "rollout/ep_len_mean", "eval/mean_reward", "train/critic_loss"} <= set(tags)


def test_an_archive_of_format_1_loads():
    agent = DualSuccessorSAC.load(SAMPLES / "agent-1.zip")
    assert (agent.settings.width, agent.num_timesteps, agent.actor_updates) == (2, 16, 2)
    assert agent.freeze().weights["score.weight"].any()


def rewritten(path, change):
    with zipfile.ZipFile(SAMPLES / "agent-1.zip") as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            new.writestr(name, json.dumps(change(json.loads(old.read(name)))) if ".json" in name else old.read(name))


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda path: None, "no such file"),
        (lambda path: path.write_bytes(pickle.dumps({})), "never reads pickles"),
        (lambda path: path.write_bytes((SAMPLES / "agent-1.zip").read_bytes()[:-99]), "damaged"),
        (partial(rewritten, change=lambda about: about | {"format": 2}), "its format is 2, not 1"),
        (partial(rewritten, change=lambda about: about | {"kind": "networks"}), "saved networks, not the agent"),
        (partial(rewritten, change=lambda about: about | {"settings": {"width": 3}}), "not the weights of an agent"),
        (partial(rewritten, change=lambda about: about | {"settings": {"network": "a.py:B"}}), "pass it as network="),
    ],
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, write, cause):
    write(tmp_path / "agent.zip")
    with pytest.raises(InputError, match=f"agent.zip: .*{cause}"):
        DualSuccessorSAC.load(tmp_path / "agent.zip")


def test_the_native_env_renders_and_takes_indices_as_other_vector_envs_do(make):
    drawn = partial(make, render_mode="rgb_array")
    with closing(SearchVecEnv(drawn(), 3)) as there:
        here = DummyVecEnv([drawn] * 3)
        for envs in here, there:
            envs.seed(0)
            envs.reset()
            envs.step(np.arange(3))
            for index in range(3):
                envs.set_attr("place", index, index - 3)
        np.testing.assert_array_equal(there.render(), here.render())
        for indices in -1, None, [], [2, -3, 2], range(1, 3), np.array([1]):
            assert there.get_attr("place", indices) == here.get_attr("place", indices)
            assert there.env_method("recording", indices=indices) == here.env_method("recording", indices=indices)
            assert there.env_is_wrapped(Monitor, indices) == here.env_is_wrapped(Monitor, indices)
        for indices in 3, -4, [0, 3]:
            with pytest.raises(IndexError):
                there.get_attr("place", indices)
        assert there.get_attr("place") == [0, 1, 2]


@pytest.mark.parametrize("is_native", [False, True])
def test_learning_goes_on_after_others_have_stepped_its_env(make, is_native):
    env = VecMonitor(SearchVecEnv(make(), 1)) if is_native else make()
    agent = DualSuccessorSAC(env, SETTINGS, 0).learn(100, StopTrainingOnMaxEpisodes(2))
    assert agent.learn(12, reset_num_timesteps=False).num_timesteps == 20
    evaluate_policy(agent, agent.get_env(), 1)
    on_its_own_env = EvalCallback(agent.get_env(), n_eval_episodes=1, eval_freq=3, verbose=0)
    assert agent.learn(12, on_its_own_env, reset_num_timesteps=False).num_timesteps == 32


def test_files_are_named_and_settings_replaced_as_stable_baselines3_documents(trained, tmp_path):
    agent, _ = trained
    agent.save(tmp_path / "agent")
    agent.save_replay_buffer(tmp_path / "buffer")
    objects = {"learning_rate": 0.5, "lr_schedule": print, "verbose": 2}
    loaded = DualSuccessorSAC.load(tmp_path / "agent", custom_objects=objects, force_reset=False, batch_size=5)
    assert (loaded.lr_schedule(1), loaded.batch_size, loaded.verbose) == (0.5, 5, 2)
    for suffix in ".pkl", ".zip":
        next(tmp_path.glob("buffer*")).rename(tmp_path / f"buffer{suffix}")
        loaded.load_replay_buffer(tmp_path / "buffer")
        assert loaded.replay_buffer.size() == 24


def test_a_replay_buffer_of_format_1_loads():
    agent = DualSuccessorSAC.load(SAMPLES / "agent-1.zip", buffer_size=4)
    agent.load_replay_buffer(SAMPLES / "replay-buffer-1.zip")
    batch = agent.replay_buffer._get_samples(np.arange(4))
    assert (agent.replay_buffer.added, batch.rewards.unique().tolist()) == (8, [-2])
    assert len(batch.successors["omega"]) == batch.successor_masks.sum() > 0
