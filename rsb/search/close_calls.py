"""A point at which the property holds by so little that the allowance for rounding keeps the search from closing."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rsb.bounds import Effort, Relaxation
from rsb.bounds.kernel import certify, view
from rsb.certificates import unnoted
from rsb.compiled import METER
from rsb.formats import Case, Goal, rows_of
from rsb.support import Deadline

from .domain_parts import FEW_INPUTS, halves_along
from .neuron_problem import NeuronProblem, roots_of_goals
from .problem import Subproblem
from .questions import Rules

MOST_TIGHTENINGS = 64  # of one case
_ALLOWANCES_ON_A_PART = 30  # against that of the outputs, where no multipliers are kept


class CloseCall(NamedTuple):
    margin: float  # in exact arithmetic
    allowance: float  # what rounding can take from that at this very point, so no part around it gets a smaller one


@unnoted()
def close_call_at(case: Case, point: np.ndarray, deadline: Deadline) -> CloseCall:
    """For the goal that comes nearest."""
    point = np.where(case.region.lower < case.region.upper, case.network.rounded(point), point)
    network, region = _sharpened(case).network, replace(case.region.part(point, point), ball=None)
    relaxation = Relaxation(network, region, Effort(0), None, deadline)
    excesses = dict(zip(region.goals, _excesses(case, region.goals, point), strict=True))
    # The weights of several rows would settle slowly, and that gap would count as rounding.
    rows = [rows_of(goal, np.argsort(excess)[-1:]) for goal, excess in excesses.items()]
    bounds = {row: _confirmed(*roots_of_goals(case, relaxation, [row], Rules(), deadline)) for row in rows}
    worst = min(bounds, key=bounds.__getitem__)
    [margin] = _margins(case, [worst], point)
    return CloseCall(margin, margin - bounds[worst])


def hopeless_point(subproblem: Subproblem, deadline: Deadline) -> np.ndarray | None:
    """Its best point, if no allowance is smaller than the margin there. With curves, a leaf would be long in coming."""
    problem = subproblem.problem
    if problem.relaxation.run.is_exact:  # rational arithmetic may then settle a margin of zero
        return None
    point = problem.promising_inputs(subproblem)
    if not min(_margins(problem.case, problem.goals, point)) <= charge_for_rounding(subproblem):
        return None
    call = close_call_at(
        replace(problem.case, region=replace(problem.case.region, goals=problem.goals)), point, deadline
    )
    return point if 0 <= call.margin <= call.allowance else None


def charge_for_rounding(subproblem: Subproblem) -> float:
    """About what the allowances take from its bound."""
    problem = subproblem.problem
    if not isinstance(problem, NeuronProblem):
        return _ALLOWANCES_ON_A_PART * float(problem.objective.error.max())
    return float(problem.objective.error.max() + np.abs(problem.dual(subproblem).multiplier) @ subproblem.folded.error)


def _margins(case: Case, goals: Sequence[Goal], point: np.ndarray) -> list[float]:
    return [float(excess.max(initial=-np.inf)) for excess in _excesses(case, goals, point)]


def _excesses(case: Case, goals: Sequence[Goal], point: np.ndarray) -> list[np.ndarray]:
    with np.errstate(all="ignore"):
        outputs = case.network.evaluate(point[None])[0]
    return [
        goal.outputs @ outputs - goal.limits + (0 if goal.inputs is None else goal.inputs @ point) for goal in goals
    ]


def _confirmed(root: Subproblem) -> float:
    """The root's bound less the allowance, which the bound of an open root leaves out."""
    problem, folded, state = root.problem, root.folded, root.state
    dual, scratch = view(folded, state), np.zeros(folded.inputs + folded.neurons)
    multipliers, weights = dual.multiplier.astype(float), dual.weight.astype(float)
    return certify.call(folded, problem.objective, state, multipliers, weights, scratch, METER.counts)


def tightened(case: Case) -> list[Case]:
    """The same question in parts whose allowances are smaller. There are none if that cannot be done."""
    if (sharper := _sharpened(case)) is not case:
        return [sharper]
    region, whole = case.region, case.written or case.region
    width = region.upper - region.lower
    if not 0 < np.count_nonzero(width) <= FEW_INPUTS:
        return []
    chosen = np.argmax(width / np.maximum(whole.upper - whole.lower, width + 1e-300))
    return [replace(case, region=half, written=whole) for half in halves_along(region, chosen, case.integer)]


def without_rounding(case: Case) -> Case:
    return replace(case, network=replace(case.network, rounding=None))


def _sharpened(case: Case) -> Case:
    network = case.network
    if network.rounding is None or not network.rounding.folded_share or network.is_large:
        return case
    return replace(case, network=replace(network, rounding=replace(network.rounding, folded_share=0.0)))
