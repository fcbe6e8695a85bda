"""The schedule's part for curves. A split moves their lines, and a child's few iterations may not make up for that."""

from collections.abc import Callable

from rsb.search import Move, Optimise, Subproblem, has_curves

from .outlook import has_stalled

_LOSS = 1.3  # by which one move may multiply the gap
_STRETCH, _GAIN = 4, 1.5  # so many splits should divide the gap by so much
_LONG_RUN = Optimise(60)


def is_lost(subproblem: Subproblem, may_hold: Callable[[Move], bool] = lambda move: True) -> bool:
    """Whether the last move lost ground, or the last few splits gained little, in a stretch that `may_hold` all."""
    last = subproblem.last
    if last is None or type(last.move) is Optimise or not has_curves(subproblem.problem.relaxation):
        return False
    return last.new_gap > _LOSS * last.gap or has_stalled(subproblem, _STRETCH, _GAIN, may_hold)


def long_run_if_lost(subproblem: Subproblem) -> Optimise | None:
    """A stall counts from the last long run."""
    return _LONG_RUN if is_lost(subproblem, lambda move: move != _LONG_RUN) else None
