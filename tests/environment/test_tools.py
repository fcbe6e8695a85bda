import copy
import json
import pickle
import warnings
from functools import partial
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv

from rsb import VERIFIER_VERSION, InputError
from rsb_agents import SearchVecEnv
from rsb_agents.training.episodes import LoggedEpisodes
from rsb_env import BranchingEnv, ProofEnv, WeightedActions
from tiny import ABSOLUTE, TinyInstance


def play(env, steps, action=1):
    return [env.step(action) for _ in range(steps)]


def test_a_recording_replays_through_json_and_goes_on(small_trees):
    env, other = (BranchingEnv(small_trees, dive=True) for _ in range(2))
    env.reset(seed=1)
    env.reset()
    steps, recording = play(env, 6), json.loads(json.dumps(env.recording()))
    assert data_equivalence(other.replay(recording), steps, exact=True)
    assert data_equivalence(play(other, 3), play(env, 3), exact=True)
    assert data_equivalence(other.reset(), env.reset(), exact=True)
    for change, cause in (
        ({"actions": [2] * 6}, "step 1 differs .* other env arguments"),
        ({"instance": "another"}, "which this env lacks"),
        ({"format": 3}, "not the recording"),
        ({"arithmetic": "float32"}, "not the recording"),
        ({"random": 3}, "not the recording"),
        ({"moves": recording["moves"][1:]}, "not the recording"),
        ({"moves": [{"move": "Resign"}] * 6}, "not the recording"),
        ({"moves": [{"move": "Attack", "level": -1}] * 6}, "not the recording"),
        ({"verifier": "2"}, "not the recording"),
    ):
        with pytest.raises(InputError, match=cause):
            other.replay(recording | change)


def stored_recording(version):
    return json.loads((Path(__file__).parents[1] / f"samples/recording-{version}.json").read_text())


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_recording_replays_in_its_own_arithmetic(version):
    recording, env = stored_recording(version), BranchingEnv(arithmetic="rounded")
    with warnings.catch_warnings(record=True, action="always") as caught:
        assert env.replay(recording)[-1][-1]["subproblems"] == 4
    made_by = recording.get("verifier", 1)
    assert [f"version {made_by} of the verifier" in str(one.message) for one in caught] == [True] * (
        made_by != VERIFIER_VERSION
    )
    assert env.recording()["arithmetic"] == env.current.problem.case.network.arithmetic == "exact"
    env.reset(options={"instance": recording["index"]})
    assert env.recording()["arithmetic"] == "rounded"


def test_a_recording_of_another_verifier_says_so_when_it_cannot_repeat():
    env = BranchingEnv()
    for recording in (
        stored_recording(1) | {"actions": [5, 5]},
        stored_recording(2) | {"actions": [5, 5], "verifier": 1},
    ):
        with pytest.raises(InputError, match=r"^step 1 differs .* made by version 1 of the verifier; this is .*\d$"):
            env.replay(recording)


@pytest.mark.filterwarnings("ignore:the bounds and the work may differ")
def test_an_episode_of_another_verifier_gives_way_also_where_no_move_is_needed_now(small_trees):
    instances = [TinyInstance(ABSOLUTE, -5), small_trees.instances[0]]
    envs = LoggedEpisodes(SearchVecEnv(BranchingEnv(instances), 1), None)
    envs.reset()
    envs.step(np.array([0]))
    position = envs.env_method("position")[0] | {"verifier": 1}
    for change in {}, {"index": 0, "instance": instances[0].name}:
        envs.replay(0, position | change)
        assert envs.step(np.array([0]))[-1][0]["subproblems"] == 2


def pickled(env):
    return pickle.loads(pickle.dumps(env))


def test_an_env_is_pickled_before_its_first_episode_and_after_its_last_step(small_trees):
    env = BranchingEnv(small_trees, render_mode="ansi")
    assert data_equivalence(pickled(env).reset(seed=0), env.reset(seed=0), exact=True)
    while not env.step(0)[2]:
        pass
    twin = pickled(env)
    assert (twin.render(), twin.recording()) == (env.render(), env.recording())
    assert data_equivalence(twin.reset(), env.reset(), exact=True)


@pytest.mark.parametrize("clone", [lambda env: env.unwrapped.clone(), copy.deepcopy, pickled])
def test_a_clone_has_the_same_future_and_leaves_the_env_alone(small_trees, clone):
    env = gymnasium.make("rsb_env:Branching-v0", instances=small_trees, dive=True, render_mode="ansi")
    env.reset(seed=0)
    play(env, 2)
    before, recording = env.render(), env.unwrapped.recording()
    play(clone(env), 5, action=3)
    future = play(clone(env), 5)
    assert (env.render(), env.unwrapped.recording()) == (before, recording)
    assert data_equivalence(play(env, 5), future, exact=True)


def test_the_text_is_the_tree(small_trees):
    env, terminated = BranchingEnv(small_trees, render_mode="ansi"), False
    env.reset(seed=0)
    roots = len(env.render().splitlines())
    assert env.render().count("open") == roots
    while not terminated:
        _, _, terminated, _, info = env.step(0)
    lines = env.render().splitlines()
    depths = [(len(line) - len(line.lstrip())) // 2 for line in lines]
    assert len(lines) == roots + info["subproblems"]
    for line, depth, following in zip(lines, depths, [*depths[1:], 0], strict=True):
        assert line.endswith("split" if following == depth + 1 else "closed")


def test_the_picture_grows(small_trees):
    env = BranchingEnv(small_trees, render_mode="rgb_array")
    env.reset(seed=0)
    first, _, later = env.render(), play(env, 5), env.render()
    assert (first.shape, first.dtype) == (later.shape, np.uint8) == ((400, 640, 3), np.uint8)
    assert (later < 255).sum() > (first < 255).sum()


def test_weights_multiply_omega(small_trees):
    env = WeightedActions(BranchingEnv(small_trees))
    observation, _ = env.reset(seed=0)
    for weights, action in (np.ones(12), observation["omega"].argmax()), (np.eye(12)[2], 2), (np.zeros(12), 0):
        env.reset(seed=0)
        assert env.unwrapped.probe(action).bounds == env.step(weights)[-1]["bounds"]


def test_gymnasiums_vector_envs_agree(small_trees):
    def bounds(mode, **options):
        envs = gymnasium.make_vec("rsb_env:Branching-v0", 2, mode, options, instances=small_trees, max_steps=3)
        envs.reset(seed=0)
        seen = [envs.step(np.array([0, 1]))[-1].get("bounds", np.zeros(0)).tolist() for _ in range(6)]
        envs.close()
        return seen

    assert bounds("sync") == bounds("async", context="spawn")


def test_stable_baselines3s_vector_envs_agree(small_trees):
    def bounds(kind):
        envs = make_vec_env(
            "rsb_env:Branching-v0", 2, 0, 0, env_kwargs={"instances": small_trees, "max_steps": 3}, vec_env_cls=kind
        )
        envs.reset()
        seen = [info["bounds"] for _ in range(6) for info in envs.step(np.array([0, 1]))[-1]]
        envs.close()
        return seen

    assert bounds(DummyVecEnv) == bounds(SubprocVecEnv)


@pytest.mark.parametrize("kind", [BranchingEnv, ProofEnv])
def test_the_native_env_steps_as_a_dummy_one_does(small_trees, small_proofs, kind):
    def seen(envs):
        envs.seed(3)
        envs.set_options([{"instance": 0}, {}, {"instance": 1}])
        record = [envs.reset()]
        for _ in range(100):
            record += [*envs.step(np.array([0, 1, 0])), list(envs.reset_infos)]
        record += [
            envs.env_method("probe", 1, indices=[2, -3]),
            envs.has_attr("action_masks"),
            envs.has_attr("nothing"),
        ]
        envs.close()
        return record

    make = partial(kind, small_proofs if kind is ProofEnv else small_trees, max_steps=70, dive=True)
    np.testing.assert_equal(seen(SearchVecEnv(make(), 3)), seen(DummyVecEnv([make] * 3)))


@pytest.mark.parametrize("bits", ["MT19937", "PCG64DXSM", "Philox", "SFC64"])
def test_an_episode_replays_and_clones_under_any_generator(small_trees, bits):
    env = BranchingEnv(small_trees, dive=True)
    env.np_random = np.random.Generator(getattr(np.random, bits)(1))
    env.reset()
    steps, other = play(env, 5), BranchingEnv(small_trees, dive=True)
    assert data_equivalence(other.replay(json.loads(json.dumps(env.recording()))), steps, exact=True)
    assert data_equivalence(other.reset(), env.clone().reset(), exact=True)


def test_a_position_replays_and_is_checked_by_its_work(small_trees):
    env = BranchingEnv(small_trees)
    env.reset(seed=0)
    steps, position = play(env, 3), json.loads(json.dumps(env.position()))
    assert data_equivalence(env.replay(position), steps, exact=True)
    with pytest.raises(InputError, match="the work differs"):
        env.replay(position | {"actions": [0, 0, 0]})
