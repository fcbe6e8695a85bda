"""The search with many subproblems bounded at once in torch, as a GPU needs."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple, cast

from rsb.bounds import is_worth_a_batch
from rsb.bounds.kernel import intercepts_of
from rsb.compiled import work_done

from .budget import Budget
from .cutting import CUT_PACE
from .driver import Search
from .dual_problem import FURTHER_PACE
from .moves import Cut, Move, Optimise, Split
from .neuron_problem import NeuronProblem
from .problem import ITERATIONS, Strategy, Subproblem, put_on_path

_MOST_MOVES = 256  # in one batch
_MOST_ASKED = 4 * _MOST_MOVES  # in one step, so that other threads get their share and can stop this one
_BATCHES_IN_THE_QUEUE = 256  # depth-first search keeps about one batch for each level
_RESCUE_ITERATIONS = 60


class _Waiting(NamedTuple):
    parent: Subproblem
    move: Move
    thinking: int
    lookaheads: int


class BatchedSearch(Search):
    """A step makes the moves of many subproblems. Those that end in the optimiser wait for each other."""

    def __init__(self, roots: Iterable[Subproblem], budget: Budget, queue_bytes: int, device: str) -> None:
        super().__init__(roots, budget, queue_bytes)
        self._device = device

    def step(self, strategy: Strategy) -> None:
        room = min(_MOST_MOVES, self._queue_bytes // (_BATCHES_IN_THE_QUEUE * self.current.state.nbytes)) or 1
        problem = self.current.problem
        if not (isinstance(problem, NeuronProblem) and is_worth_a_batch(problem.folded, 2 * room)):
            return super().step(strategy)
        batches: dict[object, list[_Waiting]] = defaultdict(list)
        for _ in range(_MOST_ASKED):
            if self.finished or not room:
                break
            parent, (move, thinking, lookaheads) = self.current, self._ask(strategy)
            problem = parent.problem
            if isinstance(problem, NeuronProblem) and problem.may_wait(parent, move):
                self._budget.allow(0)
                alike = problem.relaxation, len(problem.objective.bias), type(move) is Split or move
                batches[alike].append(_Waiting(self._open.pop(), move, thinking, lookaheads))
                self.undecided, room = self.undecided + 1, room - 1  # until it is made, should an error come first
            else:
                self.commit(self.probe(move, thinking, lookaheads))
        for batch in batches.values():
            if self.witness is None:
                self._make(batch[::-1])  # the children of the deepest come next

    def _make(self, batch: Sequence[_Waiting]) -> None:
        first = batch[0]
        if is_worth_a_batch(first.parent.problem.folded, len(batch) * (2 if type(first.move) is Split else 1)):
            return self._make_together(batch)
        for parent, move, thinking, lookaheads in batch:
            self._open.append(parent)
            self.undecided -= 1
            self.commit(self.probe(move, thinking, lookaheads))

    def _make_together(self, batch: Sequence[_Waiting]) -> None:
        before, counted, families = work_done(), batch[0].parent.problem.subproblems_in(*batch[0][:2]), []
        for parent, move, _, _ in batch:
            self._budget.allow(counted)
            families.append(cast(NeuronProblem, parent.problem).rough_children(parent, move))
        bounded = {child: child for family in families for child in family}
        if isinstance(move := batch[0].move, Optimise | Cut):
            self._improve(bounded, list(bounded), int(move.iterations), CUT_PACE if type(move) is Cut else FURTHER_PACE)
        else:
            self._improve(bounded, list(bounded), ITERATIONS, 1.0)
            self._improve(bounded, [one for one in bounded if _has_stalled(bounded[one])], _RESCUE_ITERATIONS, 1.0)
        share = (work_done() - before) // len(batch)
        for (parent, move, thinking, lookaheads), family in zip(batch, families, strict=True):
            children = tuple(bounded[child] for child in family)
            if parent.problem.rules:
                put_on_path(children, parent, move, share, parent.problem.idle_after(parent, move))
            counts = work_done() - share - thinking, self._budget.subproblems - counted, lookaheads
            self._record(self._judged(parent, move, children, *counts))
            self.undecided -= 1

    def _improve(
        self, bounded: dict[Subproblem, Subproblem], chosen: list[Subproblem], iterations: int, pace: float
    ) -> None:
        """`bounded` has the best form so far of each rough child."""
        from .on_device import improved  # torch takes seconds to load

        if chosen := [child for child in chosen if not bounded[child].closed]:
            better = improved([bounded[one] for one in chosen], iterations, pace, self._device, self._budget.deadline)
            bounded.update(zip(chosen, better, strict=True))


def _has_stalled(child: Subproblem) -> bool:
    """A gap that the relaxations cannot account for is the optimiser's own, and no split would close it."""
    return not child.closed and intercepts_of(child.problem.folded, child.state).clip(0).sum() < child.gap
