"""The move `Attempt`: a search of its own, within the limits of the one that is running."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from rsb.certificates import mark, rewind
from rsb.formats import Witness
from rsb.support import Deadline, OutOfTime

from . import engine
from .budget import Budget, running_budget
from .driver import QUEUE_BYTES, Search
from .moves import Attempt, IllegalMove
from .plans import plain_split
from .problem import Subproblem


class Progress(NamedTuple):
    """How far a search has come, which says much about how long it will take."""

    closed: float  # the goals that are proved, where each split halves one
    waiting: int


_NO_PROGRESS = Progress(0.0, 0)


def progress_of(search: Search, goals: int) -> Progress:
    return Progress(goals - sum(one.goals * 0.5**one.node.history.splits for one in search.queue()), search.waiting)


def attempted(root: Subproblem, move: Attempt, deadline: Deadline) -> tuple[Subproblem, Witness | None]:
    """A new child. It is closed only if the search left nothing open or undecided."""
    if not root.is_opening:
        raise IllegalMove("Attempt is legal only in the opening")
    outer, problem = running_budget(), root.problem
    budget = Budget(deadline, outer.max_subproblems - outer.subproblems, min(move.work, outer.max_work - outer.work))
    before = mark()
    search = Search([past_the_opening(root)], budget, QUEUE_BYTES // problem.rules.threads)
    with suppress(OutOfTime):
        search.run(move.strategy or plain_split, lambda: not search.undecided)
    outer.made += search.made
    # Its work is on this thread's meter. Other threads may have spent the subproblems meanwhile.
    if not (engine.allow.call(outer, 0, budget.subproblems) or search.witness):
        raise OutOfTime
    if not search.finished:
        deadline.check()
    if search.verdict != "unsat":
        rewind(before)
        return having_attempted(root, move.work, progress_of(search, root.goals)), search.witness
    (node := problem.copy_of(root)).bound = 1.0
    return problem.subproblem(node), None


def having_attacked(root: Subproblem, level: float) -> Subproblem:
    """As if an attack of that level had failed."""
    (node := root.problem.copy_of(root)).history.size[engine.ATTACK] = level
    return replace(root, node=node)


def having_attempted(root: Subproblem, work: float, progress: Progress = _NO_PROGRESS) -> Subproblem:
    """As if an attempt with that work had failed."""
    history = (node := root.problem.copy_of(root)).history
    history.size[engine.ATTEMPT], (history.attempt_closed, history.attempt_waiting) = work, progress
    return replace(root, node=node)


def past_the_opening(root: Subproblem) -> Subproblem:
    (node := root.problem.copy_of(root)).history.is_past_opening = True
    return replace(root, node=node)
