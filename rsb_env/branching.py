"""The choice of splits as a Gymnasium environment. docs/learn/environment.md describes the task."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from rsb.formats import Arithmetic
from rsb.instances import Instance
from rsb.search import Subproblem
from rsb.strategies import branching_named
from rsb.support import InputError

from .observations import Observer, View, observer_named, offers_moves
from .offered import best_offered
from .rewards import RewardFunction
from .roots import RootCache
from .search_env import SearchEnv


class BranchingEnv(SearchEnv):
    """One step splits one neuron of the current subproblem and bounds both children.

    Attributes:
        observer: This turns each subproblem into an observation.
        reward_function: This gives the reward of each transition.
    """

    step_name = "split"

    def __init__(
        self,
        instances: str | Path | Sequence[Instance] | RootCache = "train",
        observation: str | Observer = "shortlist",
        reward: str | RewardFunction = "subproblems",
        max_steps: int = 10_000,
        dive: bool = False,
        render_mode: str | None = None,
        uniform_info: bool = False,
        arithmetic: Arithmetic | None = None,
        weights: Sequence[float] | None = None,
    ) -> None:
        if offers_moves(observer := observer_named(observation)):
            raise InputError("an observation of moves needs Proof-v0, as Branching-v0 only splits")
        super().__init__(instances, observer, reward, max_steps, dive, render_mode, uniform_info, arithmetic, weights)

    def action_of(self, rule: str | Path | Callable[[Subproblem], Any]) -> int:
        """The action that a heuristic or a frozen policy takes here; the rule may be named as in `--branching`.

        If its choice is not in the observation, this is its best among the candidates that are.
        """
        strategy = branching_named(rule)
        if not self.episode.current and self._first_state:  # a vector env is about to reset it
            return 0
        return best_offered(strategy, self._for(strategy), View(self.current_observation(), self._choices()))
