"""A reward. In a config: `env.reward: examples/my_reward.py:shallow_trees`."""

from rsb_env import Transition

PRICE_OF_DEPTH = 0.1


def shallow_trees(split: Transition) -> float:
    """Each split costs its two subproblems, and more the deeper it lies.

    It is never positive, so the default target can take it. It keeps no state, as probed splits are rewarded too.
    """
    return -2 - PRICE_OF_DEPTH * split.depth
