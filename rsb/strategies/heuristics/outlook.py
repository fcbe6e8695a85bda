"""What the schedule knows of a subproblem besides its forecasts: what splits do below it, and did above it."""

from collections.abc import Callable
from dataclasses import replace

from rsb.search import Move, Split, Subproblem, plain_split

_DIVE = 8  # splits


def dive_depth(subproblem: Subproblem) -> float:
    """The depth of the tree below the worst goal, as a few splits that follow the worse child suggest."""
    current = replace(subproblem, others=())
    for depth in range(1, _DIVE + 1):
        current = min(current.probe(plain_split(current)).children, key=lambda child: child.bound)
        if not current.needs_a_move:
            return depth
    return _DIVE / max(1 - current.gap / subproblem.gap, 1e-3)


def has_stalled(subproblem: Subproblem, splits: int, gain: float, may_hold: Callable[[Move], bool]) -> bool:
    """Whether the last `splits` splits did not divide the gap by `gain`, in a stretch that `may_hold` all its moves."""
    step = subproblem.last
    while step and may_hold(step.move):
        splits -= type(step.move) is Split
        if not splits:
            return step.gap < gain * subproblem.gap
        step = step.earlier
    return False
