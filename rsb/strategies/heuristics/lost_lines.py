"""The schedule's part for curves. A split moves their lines, and a child's few iterations may not make up for that."""

from rsb.search import Optimise, Subproblem, has_curves

from .outlook import has_stalled

_LOSS = 1.3  # by which one move may multiply the gap
_STRETCH, _GAIN = 4, 1.5  # so many splits should divide the gap by so much
_LONG_RUN = Optimise(60)


def long_run_if_lost(subproblem: Subproblem) -> Optimise | None:
    """None unless the last move lost ground, or the last few splits gained little."""
    last = subproblem.last
    if last is None or type(last.move) is Optimise or not has_curves(subproblem.problem.relaxation):
        return None
    is_lost = last.new_gap > _LOSS * last.gap or has_stalled(
        subproblem, _STRETCH, _GAIN, lambda move: move is not _LONG_RUN
    )
    return _LONG_RUN if is_lost else None
