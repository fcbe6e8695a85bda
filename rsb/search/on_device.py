"""Tightening with a torch device's proposals. Only the float64 kernels close or narrow anything."""

from weakref import WeakKeyDictionary

import numpy as np

from rsb.bounds import Relaxation
from rsb.bounds.device import End, Member, Stage, proposed_ends, stages_of
from rsb.bounds.kernel import Folded, Objective, candidate_mask, certify
from rsb.bounds.narrowing import EMPTY
from rsb.compiled import METER, PRODUCT, TIGHTENED, spend, workspace
from rsb.support import Deadline

from . import engine
from .problem import Subproblem

# These cost the host nothing, and are not charged. They make up for what a batch lacks: ends that help the next ones,
# or start from where they were last time.
_MORE_ITERATIONS = 36
_SETTLING_RATE = 0.5

_stages: WeakKeyDictionary[Relaxation, dict[str, list[Stage]]] = WeakKeyDictionary()


def tightened(subproblem: Subproblem, wanted: np.ndarray, iterations: int, deadline: Deadline) -> Subproblem:
    """A copy in which the `wanted` variables are narrowed."""
    problem, device = subproblem.problem, str(subproblem.problem.rules.device)
    node, objective = problem.copy_of(subproblem, with_box=True), problem.frame_of(subproblem.node).objective
    folded, state, stages = (
        subproblem.folded._replace(box=node.box),
        node.state,
        _plain_stages(problem.relaxation, device),
    )
    least, most = folded.box.reshape(2, -1)
    wanted = wanted[np.append(least < most, candidate_mask(folded, state))[wanted]]
    spend(PRODUCT, 4 * (iterations + 1) * len(wanted) * len(folded.rows.column))
    member = Member(subproblem.folded, objective, subproblem.state)
    for end in proposed_ends(stages, member, subproblem.gap, wanted, iterations + _MORE_ITERATIONS, device, deadline):
        deadline.check()
        if _drop_far_side(folded, objective, state, end):
            node.bound = EMPTY
            return problem.subproblem(node)
    engine.bound_anew.call(node, state[:0], engine.ITERATIONS, _SETTLING_RATE, workspace())
    return problem.subproblem(node)


def _drop_far_side(folded: Folded, objective: Objective, state: np.ndarray, end: End) -> bool:
    """Split at the new end, and keep the near side if float64 closes the other. Returns whether nothing is left."""
    variable, coefficient = end.variable, np.empty(folded.inputs + folded.neurons)
    if variable < folded.inputs:
        interval = folded.box[variable :: folded.inputs]
    else:
        interval = state[variable - folded.inputs :: folded.neurons][:2]
    lower, upper = interval
    if not (end.at < upper if end.is_upper else end.at > lower):
        return False
    at, moved = min(max(end.at, lower), upper), int(end.is_upper)
    interval[1 - moved] = at
    multipliers, weights = end.multipliers.astype(float), end.weights.astype(float)
    is_closed = certify.call(folded, objective, state, multipliers, weights, coefficient, METER.counts) > 0
    interval[:] = lower, upper
    if not is_closed:
        return False
    if at == interval[1 - moved]:
        return True
    interval[moved] = at
    spend(TIGHTENED, 1)
    return False


def _plain_stages(relaxation: Relaxation, device: str) -> list[Stage]:
    known = _stages.setdefault(relaxation, {})
    if device not in known:
        known[device] = stages_of(relaxation.folded, device)
    return known[device]
