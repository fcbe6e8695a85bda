"""The search with many subproblems bounded at once in torch, as a GPU needs."""

from collections.abc import Iterable
from functools import lru_cache

from rsb.compiled import work_done

from .budget import Budget
from .driver import Search
from .moves import Move, Split
from .problem import Children, Strategy, Subproblem

_MOST_SPLITS = 256  # in one batch
_BATCHES_IN_THE_QUEUE = 256  # depth-first search keeps about one batch for each level
_ITERATIONS = 20


class BatchedSearch(Search):
    """A step makes the moves of many subproblems. Splits wait for each other, and other moves are made at once."""

    def __init__(self, roots: Iterable[Subproblem], budget: Budget, queue_bytes: int, device: str) -> None:
        super().__init__(roots, budget, queue_bytes)
        self._batcher_of = lru_cache(1)(lambda problem: problem.batcher(device))

    def step(self, strategy: Strategy) -> None:
        problem = self.current.problem
        if (batcher := self._batcher_of(problem)) is None:
            return super().step(strategy)
        room = min(_MOST_SPLITS, self._queue_bytes // (_BATCHES_IN_THE_QUEUE * self.current.state.nbytes)) or 1
        begun: list[tuple[Subproblem, Move, Children, int]] = []
        while len(begun) < room and not self.finished and self.current.problem is problem:
            move, thinking, lookaheads = self._ask(strategy)
            if type(move) is Split:
                self._budget.allow(2)
                parent = self._open.pop()
                self.undecided += 1  # until it is recorded, should an error come first
                begun.append((parent, move, batcher.split(parent, move), lookaheads))
            else:
                self.commit(self.probe(move, thinking, lookaheads))
        rough = [child for _, _, children, _ in begun for child in children if not child.closed]
        improved = dict(zip(rough, batcher.improve(rough, _ITERATIONS) if rough else (), strict=True))
        for parent, move, children, lookaheads in reversed(begun):
            children = tuple(improved.get(child, child) for child in children)
            self.undecided -= 1
            self._record(self._judged(parent, move, children, work_done(), self._budget.subproblems - 2, lookaheads))
