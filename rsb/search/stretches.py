"""The search with many splits in each call of compiled code, during which other threads have the interpreter.

A stretch searches below the current subproblem. It stops before any move that is no plain split, or that meets a leaf,
a possible witness or a limit, and the driver makes that move. So all is exactly as if it had made each of them.
"""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from rsb.compiled import WIDTH, aligned_zeros, lookaheads_done, work_done

from .budget import Budget
from .driver import PYTHON_IN_A_MOVE, Search
from .late_attacks import LateAttacks
from .neuron_problem import MOVES_BETWEEN_DESCENTS, PACES, NeuronProblem
from .problem import ITERATIONS, MOST_IDLE_MOVES, PYTHON_FOR_A_PATH, Strategy, Subproblem, put_on_path

BEFORE_STRETCHES = 1024  # subproblems; a shorter search would not repay the loading of the loop
_MOST_SPLITS, _MOST_WORK, _MOST_LEVELS = 1024, 400_000_000, 32  # of one stretch; the deadline is checked between two


class Terms(NamedTuple):
    """How a split is made and charged, and where a stretch ends."""

    depth: int  # of its first subproblem
    choices: int
    iterations: int
    paces: tuple[float, ...]
    calls_for_the_path: int
    calls_for_the_move: int
    blocks_for_a_descent: int
    moves: int  # before it
    moves_between_descents: int
    until_attack: int  # these three are those of `LateAttacks.outlook`
    toward_attack: int
    price_toward_attack: int
    most_splits: int
    most_work: int


class Levels(NamedTuple):
    """The path of a stretch. Level 0 has its first subproblem, and each later one the children of a split."""

    states: np.ndarray  # float32 [levels, 2, state]
    bounds: np.ndarray  # float64 [levels, 2]
    choice: np.ndarray  # int64 [levels] each: of the split
    work: np.ndarray  # without that of choosing it
    side: np.ndarray  # of the child that is on the path
    waits: np.ndarray  # whether the other child is still open
    meter: np.ndarray  # as it was before the present move
    unread_meter: np.ndarray
    is_wanted: np.ndarray  # int64 [1]: set by another thread to end the stretch


class Progress(NamedTuple):
    level: int  # of the subproblem that comes next; -1 if all is closed
    splits: int
    toward_attack: int
    needs_the_driver: bool


Stretch = Callable[[Subproblem, Terms, Levels], Progress]

STRETCHES: dict[type, Callable[[Any, Subproblem], Stretch | None]] = {}
"""From a strategy and a subproblem to a loop that splits as it would. A subclass may choose otherwise, so has none."""


class StretchedSearch(Search):
    """A step makes a stretch of splits where it can. Watchers are not told of those."""

    def __init__(
        self, roots: Iterable[Subproblem], budget: Budget, queue_bytes: int, attacks: LateAttacks,
        attack_if_due: Callable[[Search, int], None], is_wanted: np.ndarray,
    ) -> None:  # fmt: skip
        super().__init__(roots, budget, queue_bytes)
        self._attacks, self._attack_if_due, self._is_wanted = attacks, attack_if_due, is_wanted
        self._levels: Levels | None = None
        self._memory = np.empty(0, np.float32)

    def step(self, strategy: Strategy) -> None:
        first = self._open[-1]
        if (
            self._budget.subproblems < BEFORE_STRETCHES
            or type(first.problem) is not NeuronProblem
            or first.others
            or first.idle >= MOST_IDLE_MOVES
            or (stretch := STRETCHES[type(strategy)](strategy, first)) is None
            or not self._make(stretch, first, first.problem)
        ):
            super().step(strategy)

    def _make(self, stretch: Stretch, first: Subproblem, problem: NeuronProblem) -> bool:
        """Returns False if the next move is the driver's."""
        room = self._queue_bytes // (2 * first.state.nbytes) - len(self._open)
        outlook, levels = self._attacks.outlook(problem), self._levels_for(first, min(room, _MOST_LEVELS))
        if levels is None or outlook[0] <= 0:
            return False
        work, lookaheads, splits = work_done(), lookaheads_done(), 0
        limits = self._budget.reserve(_MOST_SPLITS, _MOST_WORK)
        try:
            if not all(limits):
                return False
            terms = Terms(
                first.depth, len(problem.ids), ITERATIONS, PACES, PYTHON_FOR_A_PATH if problem.rules else 0,
                PYTHON_IN_A_MOVE, problem.blocks_for_a_descent, self.moves, MOVES_BETWEEN_DESCENTS, *outlook, *limits,
            )  # fmt: skip
            level, splits, toward_attack, needs_the_driver = stretch(first, terms, levels)
        finally:
            self._budget.release(*limits, splits)
        if splits:
            self.moves += splits
            self.subproblems += 2 * splits
            self.work += work_done() - work
            self.lookaheads += lookaheads_done() - lookaheads
            self._open.pop()
            self._open.extend(_left_open(first, levels, level))
            self._attack_if_due(self, toward_attack)
        return not needs_the_driver or self.witness is not None

    def _levels_for(self, first: Subproblem, count: int) -> Levels | None:
        if count < 2:
            return None
        shape, levels = (count, 2, len(first.state)), self._levels
        if levels is None:
            arrays = *np.zeros((4, _MOST_LEVELS), np.int64), *np.zeros((2, WIDTH), np.int64), self._is_wanted
            levels = Levels(self._memory, np.zeros((_MOST_LEVELS, 2)), *arrays)
        if levels.states.shape != shape:
            if len(self._memory) < (size := count * 2 * len(first.state)):
                self._memory = aligned_zeros(size)
            levels = self._levels = levels._replace(states=self._memory[:size].reshape(shape))
        levels.bounds[0, 0] = first.bound
        return levels


def _left_open(first: Subproblem, levels: Levels, last: int) -> list[Subproblem]:
    """In the order of the queue."""
    problem, parent, left = first.problem, first, []
    for level in range(1, last + 1):
        choice, side = levels.choice.item(level), levels.side.item(level)
        children = []
        for own in (1 - side, side) if levels.waits.item(level) else (side,):
            state = levels.states[level, own]
            if own != side or level == last:  # of the others only the path is kept
                state = state.copy()
                state.setflags(write=False)
            children.append(Subproblem(problem, state, levels.bounds.item(level, own), parent.depth + 1, True, choice))
        if problem.rules:
            put_on_path(tuple(children), parent, problem.move_of(choice), levels.work.item(level), 0)
        parent = children.pop()
        left += children
    return [*left, parent] if last > 0 else []
