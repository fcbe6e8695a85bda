"""Bounding and tightening with a torch device's proposals. Only the float64 kernels close or narrow anything."""

from collections.abc import Sequence
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from rsb.bounds import Relaxation
from rsb.bounds.device import End, Member, Stage, members_that_fit, proposed_duals, proposed_ends, stages_of
from rsb.bounds.kernel import bound_again, candidate_mask, certify, view
from rsb.bounds.narrowing import EMPTY
from rsb.compiled import BLOCK, CALL, METER, PRODUCT, TIGHTENED, spend
from rsb.support import Deadline

from .dual_problem import DualProblem
from .problem import ITERATIONS, Subproblem

# These cost the host nothing, and are not charged. They make up for what a batch lacks: a step that suits each depth,
# and ends that help the next ones or start from where they were last time.
_MORE_ITERATIONS, _MORE_FOR_AN_END = 12, 36
_SETTLING_PACE = 0.5

_stages: WeakKeyDictionary[Relaxation, dict[str, list[Stage]]] = WeakKeyDictionary()


def improved(
    subproblems: Sequence[Subproblem], iterations: int, pace: float, device: str, deadline: Deadline
) -> list[Subproblem]:
    """The same subproblems with better multipliers. They share a relaxation and their number of objective rows."""
    members = [Member(one.problem.folded, one.problem.objective, one.state) for one in subproblems]
    stages = _plain_stages(subproblems[0].problem.relaxation, device)
    size = members_that_fit(max((member.folded for member in members), key=lambda folded: folded.neurons), device)
    proposals = (
        proposal
        for first in range(0, len(members), size)
        for proposal in proposed_duals(
            stages, members[first : first + size], iterations + _MORE_ITERATIONS, pace, device, deadline
        )
    )
    better = []
    for subproblem, proposal in zip(subproblems, proposals, strict=True):
        problem, state = subproblem.problem, subproblem.state.copy()
        dual = view(problem.folded, state)
        dual.low_slope[:], dual.tangent[:], dual.beta[:] = proposal.low_slope, proposal.tangent, proposal.beta
        bound = bound_again(problem.folded, problem.objective, problem.scratch, state, proposal.weight)
        dual.mean_z[:], dual.mean_h[:] = proposal.mean_z, proposal.mean_h  # the kernel left those of its one iteration
        state.setflags(write=False)
        spend(BLOCK, 2 * iterations * len(problem.folded.rows.column))
        better.append(replace(subproblem, state=state, bound=bound))
    return better


def tightened(
    twin: DualProblem, state: np.ndarray, bound: float, wanted: np.ndarray, iterations: int, device: str,
    deadline: Deadline,
) -> float:  # fmt: skip
    """Narrow the `wanted` variables in a new state and in the twin's own box, and return the new bound."""
    folded, stages = twin.folded, _plain_stages(twin.relaxation, device)
    least, most = folded.box.reshape(2, -1)
    wanted = wanted[np.append(least < most, candidate_mask(folded, state))[wanted]]
    spend(PRODUCT, 4 * (iterations + 1) * len(wanted) * len(folded.rows.column))
    member = Member(folded._replace(box=folded.box.copy()), twin.objective, state.copy())  # as they are before
    gap = max(-bound, 1e-30)
    for end in proposed_ends(stages, member, gap, wanted, iterations + _MORE_FOR_AN_END, device, deadline):
        deadline.check()
        if _drop_far_side(twin, state, end):
            return EMPTY
    twin.refit(state)
    return twin.optimised(state, ITERATIONS, _SETTLING_PACE)


def _drop_far_side(twin: DualProblem, state: np.ndarray, end: End) -> bool:
    """Split at the new end, and keep the near side if float64 closes the other. Returns whether nothing is left."""
    folded, variable = twin.folded, end.variable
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
    is_closed = certify.call(folded, twin.objective, state, multipliers, weights, twin.scratch.exact, METER.counts) > 0
    interval[:] = lower, upper
    spend(CALL, 4)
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
