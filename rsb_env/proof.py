"""The whole proof as a Gymnasium environment. docs/learn/proof.md describes the task."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rsb.formats import Arithmetic
from rsb.instances import Instance
from rsb.search import Attempt, Move, Subproblem, having_attempted
from rsb.strategies import Menu, menu_named, strategy_named
from rsb.support import InputError

from .nearest_move import nearest_offered
from .observations import Observer, Rows, observer_named, offers_moves, with_menu
from .rewards import RewardFunction
from .roots import RootCache
from .search_env import SearchEnv

_NUMBER = int, float, np.integer, np.floating


class ProofEnv(SearchEnv):
    """One step makes one move on the current subproblem: a split, a tightening, cuts, more optimisation or an attack.

    Attributes:
        observer: This turns each subproblem into an observation.
        reward_function: This gives the reward of each transition.
    """

    step_name = "move"

    def __init__(
        self,
        instances: str | Path | Sequence[Instance] | RootCache = "hard-train",
        observation: str | Observer = "moves",
        reward: str | RewardFunction = "metered_work",
        max_steps: int = 10_000,
        dive: bool = False,
        render_mode: str | None = None,
        uniform_info: bool = False,
        max_work: float | None = None,
        thinking: int = 0,
        short_share: float = 0.0,
        arithmetic: Arithmetic | None = None,
        weights: Sequence[float] | None = None,
        max_opening_work: float | None = None,
        menu: str | Path | Menu | None = None,
    ) -> None:
        if not (isinstance(observer := observer_named(observation), Rows) and offers_moves(observer)):
            raise InputError("a proof environment needs an observation of moves: moves, moves_and_graph or Moves(...)")
        observer = observer if menu is None else with_menu(observer, menu_named(menu))
        for name, most in ("max_work", max_work), ("max_opening_work", max_opening_work):
            if not (most is None or (isinstance(most, _NUMBER) and most > 0)):
                raise InputError(f"{name} must be a number above 0, not {most!r}")
        if not (isinstance(thinking, _NUMBER) and 0 <= thinking < math.inf):
            raise InputError(f"thinking must be an amount of work of at least 0, not {thinking!r}")
        if not (isinstance(short_share, _NUMBER) and 0 <= short_share <= 1):
            raise InputError(f"short_share must be a share from 0 to 1, not {short_share!r}")
        super().__init__(
            instances, observer, reward, max_steps, dive, render_mode, uniform_info, arithmetic, weights,
            max_work=float(max_work or math.inf), max_opening_work=float(max_opening_work or math.inf),
            thinking=int(thinking), short_share=short_share,
        )  # fmt: skip

    def moves(self) -> list[Move]:
        """The move of each admissible action."""
        return [self._move_of(choice) for choice in self._choices().tolist()]

    def action_of(self, rule: str | Path | Callable[[Subproblem], Any]) -> int:
        """The action that a strategy takes here; it may be named as in `--strategy`.

        If its move is not on offer, this is the nearest one of the same kind, or else the one with the largest ω.
        """
        strategy = strategy_named(rule)
        if not self.episode.current and self._first_state:  # a vector env is about to reset it
            return 0
        wanted, offered = strategy(current := self._for(strategy)), self.moves()
        if type(wanted) is Attempt and Attempt not in map(type, offered):  # or it would never go on to its next wish
            wanted = strategy(having_attempted(current, math.inf))
        return nearest_offered(wanted, offered, self.current_observation()["omega"])
