"""The move `Attempt`: a search of its own, within the limits of the one that is running."""

from contextlib import suppress
from dataclasses import replace

from rsb.formats import Witness
from rsb.support import Deadline, OutOfTime

from . import engine
from .budget import Budget, running_budget
from .driver import QUEUE_BYTES, Search
from .moves import Attempt, IllegalMove
from .plans import plain_split
from .problem import Subproblem


def attempted(root: Subproblem, move: Attempt, deadline: Deadline) -> tuple[Subproblem, Witness | None]:
    """A new child. It is closed only if the search left nothing open or undecided."""
    if not root.is_opening:
        raise IllegalMove("Attempt is legal only in the opening")
    outer, problem = running_budget(), root.problem
    budget = Budget(deadline, outer.max_subproblems - outer.subproblems, min(move.work, outer.max_work - outer.work))
    search = Search([past_the_opening(root)], budget, QUEUE_BYTES // problem.rules.threads)
    with suppress(OutOfTime):
        search.run(move.strategy or plain_split, lambda: not search.undecided)
    outer.made += search.made
    # Its work is on this thread's meter. Other threads may have spent the subproblems meanwhile.
    if not (engine.allow.call(outer, 0, budget.subproblems) or search.witness):
        raise OutOfTime
    if not search.finished:
        deadline.check()
    node = problem.copy_of(root)
    if search.verdict != "unsat":
        return replace(root, node=node), search.witness
    node.bound = 1.0
    return problem.subproblem(node), None


def having_made(root: Subproblem, kind: int, size: float) -> Subproblem:
    """As if an attack of that level, or an attempt with that work, had failed."""
    (node := root.problem.copy_of(root)).history.size[kind] = size
    return replace(root, node=node)


def past_the_opening(root: Subproblem) -> Subproblem:
    (node := root.problem.copy_of(root)).history.is_past_opening = True
    return replace(root, node=node)
