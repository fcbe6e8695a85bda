"""What one step earns. docs/learn/rewards.md gives the return of each on a finished tree."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from rsb.search import Move
from rsb.support import InputError, blamed_on, is_plugin, load_function

UNIT_OF_WORK = 1e6  # about the cheapest move


@dataclass(frozen=True, slots=True)
class Transition:
    """One step, as a reward sees it. The first child of a split has the upper part of the interval.

    Attributes:
        parent_bound: The bound of the subproblem that the move was made on. It is at most zero.
        bounds: The children's bounds. In `Proof-v0` there may be only one child.
        continues: True for a child that needs a move in turn.
        depth: The number of splits above the parent.
        lookaheads: The children that were estimated in order to describe the parent.
        root_bound: The bound at the root of the tree that the parent belongs to.
        work: The work of the step. It leaves out the observation, which is a cost of the agent's.
        root_work: The work on the instance before its first step.
        move: The move.
        subproblems: Two for a split, and none for any other move.
        found_witness: Whether the step found a counterexample, which ends the search.
    """

    parent_bound: float
    bounds: tuple[float, ...]
    continues: tuple[bool, ...]
    depth: int
    lookaheads: int
    root_bound: float
    work: int = 0
    root_work: int = 0
    move: Move | None = None
    subproblems: int = 2
    found_witness: bool = False


RewardFunction = Callable[[Transition], float]
"""It must keep no state, as it is also asked about splits that are only probed."""


@dataclass(frozen=True)
class Reward:
    name: str
    function: RewardFunction
    can_be_positive: bool = False  # if not, minus the return is a cost, whose logarithm an agent may learn
    takes_arrays: bool = False  # in each field of a transition, for many steps with the same number of children

    def __call__(self, split: Transition) -> float:
        if not math.isfinite(value := float(self.function(split))):
            raise InputError(f"the reward '{self.name}' gave {value}")
        return value


def _gap_closed(split: Transition) -> float:
    left: Any = np.where(split.continues, split.bounds, 0).sum(0)
    return (left - split.parent_bound) / np.maximum(-split.root_bound, 1e-30)


class _Own:
    def __init__(self, name: str) -> None:
        self._name, self._function = name, load_function(name)

    def __call__(self, split: Transition) -> float:
        try:
            return float(self._function(split))
        except Exception:
            with blamed_on(self._name):  # entering it takes as long as most rewards
                raise

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return _Own, (self._name,)  # the user's file is no module, so another process runs it again


def _subproblems(split: Transition) -> float:
    return -split.subproblems


def _unresolved(split: Transition, divisor: int = 1) -> float:
    return -sum(split.continues) / divisor


def _resolved(split: Transition, divisor: int = 1) -> float:
    return (len(split.continues) - sum(split.continues)) / divisor


def _metered_work(step: Transition) -> float:
    return -step.work / UNIT_OF_WORK


def _built_in(divisor: int) -> dict[str, Reward]:
    """No lambdas, because an env is pickled on its way to another process."""
    rewards = (
        Reward("subproblems", _subproblems),
        Reward("unresolved", _unresolved),
        Reward("resolved", _resolved, can_be_positive=True),
        Reward("unresolved_normalised", partial(_unresolved, divisor=divisor)),
        Reward("resolved_normalised", partial(_resolved, divisor=divisor), can_be_positive=True),
        Reward("bound_improvement", _gap_closed, can_be_positive=True),
        Reward("metered_work", _metered_work),
    )
    return {reward.name: replace(reward, takes_arrays=True) for reward in rewards}


REWARDS = tuple(_built_in(1))
"""The names of the built-in rewards."""


def reward_named(reward: str | RewardFunction, divisor: int = 1000) -> Reward:
    """One of REWARDS, a function, or `FILE.py:FUNCTION`. The normalised rewards are divided by `divisor`."""
    if not isinstance(reward, str):
        return reward if isinstance(reward, Reward) else Reward(getattr(reward, "__name__", repr(reward)), reward)
    if is_plugin(reward):
        return Reward(reward, _Own(reward))
    if reward.lower() not in REWARDS:
        raise InputError(f"no reward '{reward}'; choose one of {', '.join(REWARDS)}, or FILE.py:FUNCTION")
    return _built_in(divisor)[reward.lower()]
