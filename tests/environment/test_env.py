import warnings

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from stable_baselines3.common import env_checker

from rsb import InputError
from rsb.strategies.names import branching_named
from rsb_env import AllCandidates, BranchingEnv, Graph
from tiny import ABSOLUTE, TinyInstance, run


@pytest.mark.parametrize("observation", ["shortlist", "all", "graph"])
def test_both_checkers_pass_with_no_warning(small_trees, observation):
    env = gymnasium.make("rsb_env:Branching-v0", instances=small_trees, observation=observation)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(env.unwrapped)
        env_checker.check_env(env)


def test_it_needs_no_arguments():
    env = gymnasium.make("rsb_env:Branching-v0")
    observation, info = env.reset(seed=0)
    assert info["instance"].startswith("train-")
    assert isinstance(env.action_space, gymnasium.spaces.Discrete)
    np.testing.assert_array_equal(env.get_wrapper_attr("action_masks")(), observation["mask"])


@pytest.mark.parametrize("name", ["polarity", "upb", "babsr", "fsb", "strong", "random", "policy"])
def test_the_env_builds_the_verifiers_tree(small_trees, name, random_policy):
    rule, seen = random_policy if name == "policy" else branching_named(name), []

    def watched(subproblem):
        seen.append((subproblem.depth, subproblem.bound))
        return rule(subproblem)

    result = run(*small_trees.instances[0].load(), branching_named(watched), 200)
    in_verifier, seen[:] = list(seen), []
    env = BranchingEnv(small_trees, "all", max_steps=100)
    env.reset(options={"instance": 0})
    ended = False
    while not ended:
        _, _, terminated, truncated, info = env.step(env.action_of(watched))
        ended = terminated or truncated
    # The verifier asks for one more move before it knows that the cap has no room for it.
    assert seen == (in_verifier[:-1] if result.verdict == "timeout" else in_verifier)
    assert (info["subproblems"], info.get("verdict", "timeout")) == (result.subproblems, result.verdict)


def rollout(cache, seed, probing=False):
    env, random = BranchingEnv(cache, max_steps=10, dive=True), np.random.default_rng(0)
    record = [env.reset(seed=seed)]
    for _ in range(40):
        if probing:
            env.probe(0)
        record.append(step := env.step(random.integers(env.action_space.n)))
        if step[2] or step[3]:
            record.append(env.reset())
    return record


def test_a_seed_repeats_and_probing_changes_nothing(small_trees):
    assert data_equivalence(rollout(small_trees, 1), rollout(small_trees, 1, probing=True), exact=True)
    assert not data_equivalence(rollout(small_trees, 1), rollout(small_trees, 2), exact=True)


def test_each_step_gives_both_successors_as_the_probe_did(small_trees):
    env, terminated, kinds = BranchingEnv(small_trees), False, set()
    observation, _ = env.reset(seed=0)
    while not terminated:
        probe = env.probe(action := np.flatnonzero(observation["mask"])[:4][-1])
        observation, reward, terminated, _, info = env.step(action)
        assert data_equivalence(tuple(probe), (reward, info["successors"], info["successor_masks"], info["bounds"]))
        for child, continues, bound in zip(info["successors"], info["successor_masks"], info["bounds"], strict=True):
            assert child in env.observation_space
            assert continues == child["mask"].any() == (bound <= 0)
        if any(info["successor_masks"]):
            assert any(data_equivalence(observation, child) for child in info["successors"])
        kinds.add(sum(info["successor_masks"]))
    assert kinds == {0, 1, 2}


def test_a_masked_action_plays_the_first_and_says_so(small_trees):
    env = BranchingEnv(small_trees, "all")
    env.reset(seed=0)
    first, info = env.probe(0), env.step(1023)[-1]
    assert info["masked_action"]
    assert info["bounds"] == first.bounds
    with pytest.raises(InputError, match="from 0 to 1023"):
        env.step(1024)


def test_reset_passes_over_instances_that_need_no_split(small_trees):
    proven, broken = TinyInstance(ABSOLUTE, -5), TinyInstance(ABSOLUTE, 5)
    env = BranchingEnv([proven, broken, small_trees.instances[0]])
    assert env.reset(options={"instance": 0})[1] == {"instance": small_trees.instances[0].name, "passed_over": 2}
    with pytest.raises(InputError, match="needs a split"):
        BranchingEnv([proven, broken]).reset()


@pytest.mark.parametrize("observation", [AllCandidates(actions=12), Graph(nodes=10)])
def test_an_observation_that_is_too_small_says_what_it_needs(small_trees, observation):
    with pytest.raises(InputError, match="give it"):
        BranchingEnv(small_trees, observation).reset()
