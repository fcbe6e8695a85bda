"""The whole proof as a Gymnasium environment. docs/learn/proof.md describes the task."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from rsb.formats import Arithmetic
from rsb.instances import Instance
from rsb.search import Attack, Move, Outcome, Rebound, Search, Subproblem, on_path
from rsb.strategies import strategy_named
from rsb.support import InputError

from .nearest_move import nearest_offered
from .observations import Observation, Observer, observer_named, offers_moves
from .rewards import RewardFunction
from .roots import RootCache
from .search_env import Probe, SearchEnv, Step
from .tree import kind_of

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
    ) -> None:
        if not offers_moves(observer := observer_named(observation)):
            raise InputError("Proof-v0 needs an observation of moves: moves, moves_and_graph or Moves(...)")
        if not (max_work is None or (isinstance(max_work, _NUMBER) and max_work > 0)):
            raise InputError(f"max_work must be a number above 0, not {max_work!r}")
        if not (isinstance(thinking, _NUMBER) and 0 <= thinking < math.inf):
            raise InputError(f"thinking must be an amount of work of at least 0, not {thinking!r}")
        if not (isinstance(short_share, _NUMBER) and 0 <= short_share <= 1):
            raise InputError(f"short_share must be a share from 0 to 1, not {short_share!r}")
        super().__init__(instances, observer, reward, max_steps, dive, render_mode, uniform_info, arithmetic)
        self._max_work, self._thinking = float(max_work or math.inf), int(thinking)
        self._last_move, self._opening_work, self._short_share, self._is_short = "", 0, short_share, False

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Start on a random instance, or on `options["instance"]`, an index. Any that needs no move is passed over."""
        self._last_move = ""
        return super().reset(seed=seed, options=options)

    def step(self, action: int) -> Step:
        """Make the move of this action. `info["successors"]` holds the observations of its children."""
        outcome = self._trial(self._admissible(action)).outcome
        self._last_move = kind_of(outcome)
        self._opening_work += outcome.work * outcome.parent.is_opening
        return super().step(action)

    def moves(self) -> list[Move]:
        """The move of each admissible action."""
        return [self._move_of(choice) for choice in self._view().choices.tolist()]

    def action_of(self, rule: str | Path | Callable[[Subproblem], Any]) -> int:
        """The action that a strategy takes here; it may be named as in `--strategy`.

        If its move is not on offer, this is the nearest one of the same kind, or else the one with the largest ω.
        """
        view = self._view()
        return nearest_offered(strategy_named(rule)(self._search.current), self.moves(), view.observation["omega"])

    def _start(self, index: int, roots: list[Subproblem]) -> None:
        self._opening_work = 0
        super()._start(index, roots)
        self._is_short = self.np_random.random() < self._short_share

    def _is_spent(self) -> bool:
        if self._is_short and not self._search.current.is_opening:
            return True
        return super()._is_spent() or self._search.work - self._opening_work >= self._max_work

    def _info(self, probe: Probe, masked_action: bool) -> dict[str, Any]:
        return super()._info(probe, masked_action) | {"move": self._last_move}

    def _outcome(self, move: Move, lookaheads: int) -> Outcome:
        parent = self._search.current
        if type(move) in (Attack, Rebound) and parent.is_opening:
            outcome = self._opening(parent, move)
        else:
            outcome = self._search.probe(move, 0, lookaheads)
        if outcome.witness:  # it ends the search, so no child needs a move
            outcome = outcome._replace(continues=(False,) * len(outcome.children))
        return outcome._replace(work=outcome.work + self._thinking)

    def _opening(self, parent: Subproblem, move: Move) -> Outcome:
        """Such a move may take seconds, and every episode on the instance meets it, so it is made only once."""
        goals = tuple(id(one.problem.goals[0]) for one in (parent, *parent.others))
        key = parent.problem.relaxation, goals, move, parent.idle * (type(move) is Attack)  # that seeds an attack
        known = self._cache.remembered(self._recording.index, key, lambda: Search([parent]).probe(move))
        (child,) = known.children
        assert child.last
        (request := parent.problem.request_for(parent, move)).work = child.last.work
        children = on_path((replace(child, node=child.problem.copy_of(child)),), parent, move, request)
        return known._replace(parent=parent, children=children)
