"""What each reward's return equals on a finished tree."""

from dataclasses import replace

import numpy as np
import pytest

from rsb import InputError
from rsb_env import ESTIMATED_WORK, REWARDS, BranchingEnv, RootCache
from tiny import Tiny, TinyRobustness

RETURNS = {
    "subproblems": lambda roots, splits, info: -2 * splits,
    "unresolved": lambda roots, splits, info: roots - splits,
    "resolved": lambda roots, splits, info: roots + splits,
    "unresolved_normalised": lambda roots, splits, info: (roots - splits) / 1000,
    "resolved_normalised": lambda roots, splits, info: (roots + splits) / 1000,
    "bound_improvement": lambda roots, splits, info: roots,
    "metered_work": lambda roots, splits, info: -info["work"] / 1e6,
}


def finish(cache, reward, instance=0):
    env, rewards, terminated = BranchingEnv(cache, reward=reward), [], False
    env.reset(options={"instance": instance})
    while not terminated:
        _, earned, terminated, _, info = env.step(env.action_of("fsb"))
        rewards.append(earned)
    return rewards, info


@pytest.mark.parametrize("instance", range(2))
@pytest.mark.parametrize("name", REWARDS)
def test_the_return_on_a_finished_tree(small_trees, name, instance):
    rewards, info = finish(small_trees, name, instance)
    assert info["lookaheads"] > info["subproblems"] == 2 * len(rewards)
    assert sum(rewards) == pytest.approx(RETURNS[name](len(small_trees.roots(instance)), len(rewards), info))


class Constrained(TinyRobustness):
    """Its first goal, where the inputs sum to at most -1."""

    def load(self, deadline=None):
        network, prop = super().load()
        goal, inputs = prop.regions[0].goals[0], np.outer([0, 1], np.ones(network.input_size))
        outputs, limits = np.vstack([goal.outputs, 0 * goal.outputs]), np.append(goal.limits, -1)
        goal = replace(goal, outputs=outputs, limits=limits, strict=np.zeros(2, bool), inputs=inputs)
        return network, replace(prop, regions=(replace(prop.regions[0], goals=(goal,)),))


def test_the_gap_that_is_closed_is_that_of_a_root_with_its_constraints():
    cache = RootCache([Constrained(Tiny.random(1, (16, 24, 24, 4)), 0.3, "constrained", 0.2)])
    assert sum(finish(cache, "bound_improvement")[0]) == pytest.approx(1)


def test_the_example_charges_for_lookaheads(small_trees):
    rewards, info = finish(small_trees, ESTIMATED_WORK)
    assert sum(rewards) == pytest.approx(-info["subproblems"] - info["lookaheads"] / 16)


def test_a_users_own_function(small_trees, tmp_path):
    (tmp_path / "mine.py").write_text("def roots(split):\n    return -(split.depth == 0)\n")
    assert sum(finish(small_trees, f"{tmp_path}/mine.py:roots")[0]) == -len(small_trees.roots(0))
    assert set(finish(small_trees, lambda split: 3)[0]) == {3}
    for reward, cause in (
        (f"{tmp_path}/mine.py:other", "defines no 'other'"),
        ("gone.py:roots", "no such file"),
        ("work", "no reward 'work'"),
        (lambda split: float("nan"), "gave nan"),
    ):
        with pytest.raises(InputError, match=cause):
            finish(small_trees, reward)
