"""Where every search starts: a glance for a counterexample, and the cheapest sound bounds."""

from rsb.attack import attack
from rsb.bounds import Effort, PlainIntervals, Relaxation
from rsb.formats import Case, Goal, Region, Witness, is_input_row, shrunk, whole_numbers
from rsb.support import NEVER, Deadline

from . import certifying
from .domain_parts import FEW_INPUTS, in_parts
from .exact import excluded_by_signs
from .input_problem import InputProblem
from .neuron_problem import roots_of_goals
from .openings import SLOPES, Opening, opened
from .problem import Subproblem, goals_of, together
from .questions import Rules

_NEURONS_FOR_EACH_INPUT = 4  # with fewer unstable neurons than this, splitting them ends sooner
_CURVES_FOR_EACH_INPUT = 1  # a split never makes a curve exact, and one of an input narrows them all
_CONSTRAINED_FOR_EACH_INPUT = 12  # boxes fit badly to constraints between inputs
_USUAL_RULES = Rules()


def roots_of(
    case: Case, opening: Opening | None = None, deadline: Deadline = NEVER, rules: Rules = _USUAL_RULES
) -> Witness | list[Subproblem]:
    """A counterexample, or the subproblems that a strategy with this opening starts from. Mostly there is one."""

    def analyse(part: Region) -> Witness | list[Subproblem]:
        if rules.attacks and (witness := attack(case, part.goals, 0, deadline, box=(part.lower, part.upper))):
            return witness
        if (root := cheapest_root(case, part, deadline, rules)) is None:
            return []
        return opened(root, opening, deadline) if opening else [root]

    return in_parts(case, deadline, analyse)


def cheapest_root(
    case: Case, part: Region, deadline: Deadline = NEVER, rules: Rules = _USUAL_RULES
) -> Subproblem | None:
    """For the goals that CROWN's bounds and plain intervals leave open on a part of the box. None if there are none."""
    network, is_free = case.network, not case.network.is_literal  # of the rules of a certificate
    region = whole_numbers(shrunk(part) if is_free else part, case.integer)
    if (region.lower > region.upper).any() or (region.ball and region.ball.misses(region.lower, region.upper)):
        return None
    plain = PlainIntervals(network, region)
    relaxation = Relaxation(network, region, Effort(0), None, deadline, rules.threads, plain)
    run, allowance = relaxation.run, relaxation.run.own[-1]
    if is_free:
        goals = [
            goal for goal in region.goals if not (run.excludes(goal) or excluded_by_signs(network, goal, allowance))
        ]
    else:
        goals = list(dict.fromkeys(region.goals))
    roots = [root for root in roots_of_goals(case, relaxation, goals, rules, deadline) if not root.closed]
    if not (roots := [root for root in roots if not (is_free and plain.excludes(root.problem.goals[0], allowance))]):
        return None
    if not (rules.splitting == "inputs" or (rules.splitting == "auto" and _suits_input_splitting(roots))):
        return together(roots)
    certifying.note_joining(roots)
    return None if (whole := InputProblem(case, relaxation, goals_of(roots), rules).root()).closed else whole


def cheap_open_goals(case: Case) -> list[Goal]:
    """The goals that optimised root bounds leave open, with no attack and no branching on single neurons."""
    if root := cheapest_root(case, case.region, rules=Rules("neurons")):
        (root,), _ = root.problem.apply(root, SLOPES, NEVER)
    return goals_of([root]) if root and not root.closed else []


def _suits_input_splitting(roots: list[Subproblem]) -> bool:
    problem, for_each = roots[0].problem, _NEURONS_FOR_EACH_INPUT
    free, unstable = problem.relaxation.free_inputs, int((problem.ids >= 0).sum())
    if problem.question.has_curves:
        for_each = _CURVES_FOR_EACH_INPUT
    elif any(is_input_row(goal).any() for goal in goals_of(roots)):
        for_each = _CONSTRAINED_FOR_EACH_INPUT
    return 0 < len(free) <= FEW_INPUTS and (unstable > for_each * len(free) or bool(problem.case.integer[free].any()))
