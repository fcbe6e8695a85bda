"""Depth-first branch and bound. The compiled loop makes the moves that it can, and hands the others over to here."""

import ctypes
import sys
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from rsb.certificates import flush, unnoted
from rsb.compiled import lookaheads_done, work_done, workspace
from rsb.formats import Witness
from rsb.support import OutOfTime

from . import engine, reasons
from .budget import Budget
from .engine import Plan, Request, Stack
from .moves import KINDS, Move
from .plans import plain_split, plan_of
from .problem import Children, Outcome, Problem, Strategy, Subproblem
from .translating import requested

QUEUE_BYTES = 1 << 29
ENDLESS = 1 << 62
_FIRST_ROOM = 64


class Search(Stack):
    """The order of the search changes neither the tree nor, if there is no counterexample, its size or its work."""

    def __init__(
        self, roots: Iterable[Subproblem], budget: Budget | None = None, queue_bytes: int = QUEUE_BYTES
    ) -> None:
        self._budget, self.undecided = budget or Budget(), 0
        super().__init__(
            nodes=np.zeros(_FIRST_ROOM, np.int64), most_bytes=queue_bytes, limits=self._budget, request=Request(),
            pause_at_moves=ENDLESS, pause_at_work=ENDLESS,
        )  # fmt: skip
        self.witness: Witness | None = None
        self.watchers: tuple[Callable[[Outcome], None], ...] = ()  # each is told of every move, which Python then makes
        self._open: list[Subproblem | Problem] = []  # beside `nodes`; only the problem of one that the loop made
        for root in sorted(roots, key=lambda root: -root.bound):
            self.adopt(root)

    def __del__(self, is_exiting: Callable[[], bool] = sys.is_finalizing) -> None:
        while self.height and not is_exiting():  # by then the globals may be gone
            self._pop()

    @property
    def finished(self) -> bool:
        return self.witness is not None or not self.height

    @property
    def current(self) -> Subproblem:
        """The subproblem to make the next move on. It is open and has a candidate."""
        return self._subproblem(self.height - 1)

    @property
    def waiting(self) -> int:
        return self.height

    @property
    def verdict(self) -> str:
        if self.witness is not None:
            return "sat"
        return "unknown" if self.height or self.undecided else "unsat"

    def queue(self) -> list[Subproblem]:
        """The open subproblems, with the current one last."""
        return [self._subproblem(place) for place in range(self.height)]

    def run(self, strategy: Strategy, go_on: Callable[[], bool] = lambda: True) -> None:
        """Raises OutOfTime when the budget is spent before the search has finished."""
        plan = None if self.watchers else plan_of(strategy)
        with self._budget.counting():
            while not self.finished and go_on() and not self.finished:
                if plan is None:
                    self.step(strategy)
                else:
                    self._budget.settle()
                    advance([self], strategy)
                flush()

    def step(self, strategy: Strategy) -> None:
        current, work, lookaheads = self.current, work_done(), lookaheads_done()
        try:
            with unnoted():
                move = (strategy if current.idle < engine.MOST_IDLE_MOVES else plain_split)(current)
        except OverflowError as error:  # one of the bounds gives `unknown`, but this one is a fault of the strategy
            raise ArithmeticError(f"the strategy overflowed: {error}") from error
        self.commit(self.probe(move, work_done() - work, lookaheads_done() - lookaheads))

    def probe(self, move: Move, thinking: int = 0, lookaheads: int = 0) -> Outcome:
        """What a move on the current subproblem gives, without making it. `thinking` is the work of choosing it."""
        return self.outcome_of(self.current, move, thinking, lookaheads)

    def outcome_of(self, parent: Subproblem, move: Move, thinking: int = 0, lookaheads: int = 0) -> Outcome:
        budget = self._budget
        work, subproblems = work_done() - thinking, budget.subproblems
        budget.allow(parent.problem.subproblems_in(parent, move))
        lookaheads -= lookaheads_done()  # an attempt has its own
        children, witness = parent.problem.apply(parent, move, budget.deadline)
        lookaheads += lookaheads_done()
        return self._judged(parent, move, children, work, subproblems, lookaheads, witness)

    def commit(self, outcome: Outcome, next_side: int | None = None) -> None:
        """Make a move that was probed. The child on `next_side` comes next; by default the worse one."""
        if outcome.parent is not self.current:
            raise ValueError("this outcome is not of the current subproblem")
        self._pop()
        children = outcome.children
        self.moves += 1
        self.made[KINDS[type(outcome.move)]] += 1
        self.subproblems += outcome.subproblems
        self.work += outcome.work
        self.lookaheads += outcome.lookaheads
        self.undecided += outcome.undecided
        self.witness = self.witness or outcome.witness
        first = int(children[-1].bound < children[0].bound) if next_side is None else next_side
        for side in (1 - first, first) if len(children) == 2 else (0,):
            if outcome.continues[side]:
                self._push(children[side])
        for watch in self.watchers:
            watch(outcome)

    def adopt(self, subproblem: Subproblem) -> None:
        """Take on a subproblem that is already bounded."""
        status = self._status(subproblem)
        if status is None:
            self._push(subproblem)
        elif isinstance(status, Witness):
            self.witness = status
        else:
            self.undecided += not status

    def give_away(self) -> Subproblem:
        """Remove the subproblem that has waited longest, for another search to adopt. It is not the current one."""
        oldest, nodes = self._subproblem(0), self.nodes
        engine.count_references.call(abs(nodes.item(0)), -1)
        nodes[:-1], self.height = nodes[1:], self.height - 1
        del self._open[0]
        return oldest

    def _before_the_loop(self, plan: Plan) -> None:
        self._budget.deadline.check()
        if not self.request.progress:  # an error kept Python from judging them
            self.request.drop_children()
        self._make_room()
        self.plan, self.lowest = plan, self.height

    def _after_the_loop(self, strategy: Strategy) -> None:
        """Do what it stopped for."""
        request, budget = self.request, self._budget
        if self.stop == engine.TO_CHOOSE:
            self.step(strategy)
        elif self.stop == engine.TO_MAKE:
            move = requested(self.current.problem.relaxation, request)
            self.commit(self.probe(move, self.thinking, self.thinking_lookaheads))
        elif self.stop == engine.TO_JUDGE:
            parent, work = self.current, work_done() - self.thinking - request.work
            move, subproblems = (
                requested(parent.problem.relaxation, request),
                budget.subproblems - 2 * (request.count - 1),
            )
            children = parent.problem.children_of(parent, move, request)
            self.commit(self._judged(parent, move, children, work, subproblems, self.thinking_lookaheads))

    def _note_new_nodes(self) -> None:
        """All that the loop left are below the oldest that it read."""
        if self.lowest < len(self._open):
            oldest = self._open[self.lowest]
            problem = oldest.problem if isinstance(oldest, Subproblem) else oldest
            is_same = isinstance(oldest, Subproblem) and ctypes.addressof(oldest.node) == self.nodes[self.lowest]
            self._open[self.lowest :] = [oldest if is_same else problem] * (self.height - self.lowest)

    def _judged(
        self, parent: Subproblem, move: Move, children: Children, work: int, subproblems: int, lookaheads: int,
        witness: Witness | None = None,
    ) -> Outcome:  # fmt: skip
        """Settle the children that have no candidate. `work` and `subproblems` are the counts before the move."""
        continues, undecided = [], 0
        for child in children:
            status = self._status(child)
            continues.append(status is None)
            if status is False:
                undecided += 1
            elif witness is None and isinstance(status, Witness):
                witness = status
        if witness is None and True in continues:
            worse = children[-1] if children[-1].bound < children[0].bound else children[0]
            witness = worse.problem.look_for_witness(worse)
        work, subproblems = work_done() - work, self._budget.subproblems - subproblems
        return Outcome(parent, move, children, tuple(continues), work, witness, undecided, subproblems, lookaheads)

    def _status(self, subproblem: Subproblem) -> Witness | bool | None:
        """None if it needs a move; else as `Problem.decide`."""
        if subproblem.closed or subproblem.needs_a_move:
            return subproblem.closed or None
        status: Witness | bool = True
        for goal in subproblem, *subproblem.others:  # none of them has a candidate
            if isinstance(own := goal.problem.decide(goal, self._budget), Witness):
                return own
            status = status and own
        return status

    def _subproblem(self, place: int) -> Subproblem:
        if isinstance(entry := self._open[place], Problem):
            entry = self._open[place] = entry.subproblem(entry.hold(self.nodes.item(place), 1))
        return entry

    def _make_room(self) -> None:
        if self.height + 1 >= len(nodes := self.nodes):
            self.nodes = np.append(nodes, nodes)

    def _push(self, subproblem: Subproblem) -> None:
        self.request.drop_children()  # an unfinished move is of the subproblem that was current
        self._make_room()
        sign = -1 if subproblem.others or subproblem.is_opening else 1
        if engine.push.call(self, sign * ctypes.addressof(subproblem.node)):
            self._open.append(subproblem)
        else:
            self.undecided += 1
            self._budget.reason = reasons.QUEUE

    def _pop(self) -> None:
        self.request.drop_children()
        self.height -= 1
        engine.count_references.call(abs(self.nodes.item(self.height)), -1)
        self._open.pop()


def advance(searches: Sequence[Search], strategy: Strategy) -> None:
    """Give each search about 10 ms of the loop, all in one call. The strategy must have a plan."""
    plan = plan_of(strategy)
    assert plan
    for search in (searches := [search for search in searches if not search.finished]):
        search._before_the_loop(plan)
    try:
        engine.advance.call(np.array([ctypes.addressof(search) for search in searches], np.int64), workspace())
    finally:
        for search in searches:
            search._note_new_nodes()
    errors = []
    for search in searches:
        search._budget.skip()  # the loop has counted its own work
        try:
            with search._budget.counting():
                search._after_the_loop(strategy)
        except OutOfTime as error:  # the others go on
            errors.append(error)
    if errors:
        raise errors[0]
