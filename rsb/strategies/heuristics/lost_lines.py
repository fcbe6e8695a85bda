"""The schedule's part for curves. A split moves their lines, and a child's few iterations may not make up for that."""

from rsb.search import Optimise, Split, Subproblem, has_curves

_LOSS = 1.3  # by which one move may multiply the gap
_STRETCH, _GAIN = 4, 1.5  # so many splits should divide the gap by so much
_LONG_RUN = Optimise(60)


def long_run_if_lost(subproblem: Subproblem) -> Optimise | None:
    """None unless the last move lost ground, or the last few splits gained little."""
    last = subproblem.last
    if last is None or type(last.move) is Optimise:
        return None
    is_lost = last.new_gap > _LOSS * last.gap or _has_stalled(subproblem)
    return _LONG_RUN if is_lost and has_curves(subproblem.problem.relaxation) else None


def _has_stalled(subproblem: Subproblem) -> bool:
    step, splits = subproblem.last, 0
    while step and step.move is not _LONG_RUN:
        splits += type(step.move) is Split
        if splits == _STRETCH:
            return step.gap < _GAIN * subproblem.gap
        step = step.earlier
    return False
