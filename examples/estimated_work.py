"""A reward that charges for lookaheads too. In a config: `env.reward: examples/estimated_work.py:reward`."""

from rsb_env import Transition

LOOKAHEADS_FOR_A_SUBPROBLEM = 16  # bounding takes up to eight passes each way, and a lookahead takes one


def reward(split: Transition) -> float:
    """An estimate in subproblems, for `Branching-v0`. The built-in `metered_work` is the verifier's own count."""
    return -split.subproblems - split.lookaheads / LOOKAHEADS_FOR_A_SUBPROBLEM
