"""Everything before the first split: attacks and root bounds, the cheap ones first."""

from collections.abc import Sequence

from .._deadline import NEVER, Deadline
from ..formats._property import Goal
from ._attack import attack
from ._neuron_problem import NeuronProblem
from ._problem import Subproblem
from ._relaxation import Effort, Relaxation
from ._witness import Case, Witness

EFFORTS = (Effort(0), Effort(20))


def analyse_root(case: Case, deadline: Deadline = NEVER) -> Witness | list[Subproblem]:
    """A counterexample, or the open root of each goal that the root bounds do not exclude."""
    if witness := attack(case, case.region.goals, 0, deadline):
        return witness
    roots = open_roots(case, deadline)
    return attack(case, goals_of(roots), 1, deadline) or roots if roots else roots


def open_roots(case: Case, deadline: Deadline = NEVER) -> list[Subproblem]:
    """The root bounds alone, with no attack."""
    goals: Sequence[Goal] = case.region.goals
    relaxation, roots = None, []
    for effort in EFFORTS:
        relaxation, roots = Relaxation(case.network, case.region, effort, relaxation, deadline), []
        for goal in goals:
            deadline.check()
            if not (root := NeuronProblem(case, relaxation, goal).root()).closed:
                roots.append(root)
        if not (goals := goals_of(roots)):
            break
    return roots


def goals_of(roots: list[Subproblem]) -> list[Goal]:
    return [root.problem.goal for root in roots if isinstance(root.problem, NeuronProblem)]
