"""What the schedule knows of a subproblem: how far its proof is, and what each kind of move did on its path."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rsb.bounds.kernel import INTERCEPT, Folded, Scratch, score, take_best, unpack
from rsb.compiled import CALL, Direct, charge, kernel, pointer
from rsb.search import Move, Split, Step, Subproblem, plain_split

_DIVE = 8  # splits
_MOST_COUNTED = 48  # intercepts; a gap that needs more is extrapolated from the last


@kernel
def _splits_left(folded: Folded, scratch: Scratch, state: np.ndarray, gap: float, best: np.ndarray) -> float:
    scores = pointer(scratch.optimiser, 0)
    score(folded, unpack(folded, pointer(state, 0), scratch.meter), INTERCEPT, scores, scores)
    count = take_best(scores, folded.neurons, len(best), pointer(best, 0))
    charge(scratch.meter, CALL, 2)
    for place in range(count):
        intercept = np.float64(scores[best[place]])
        if not intercept > 0:
            return place
        if intercept >= gap or place == len(best) - 1:
            return place + gap / intercept
        gap -= intercept
    return count


_splits_left_directly = Direct(_splits_left)


def splits_left(subproblem: Subproblem) -> float:
    """How many of the largest intercepts make up the gap. The tree below is about exponential in this."""
    problem, best = subproblem.problem, np.empty(_MOST_COUNTED, np.int32)
    return _splits_left_directly.call(problem.folded, problem.scratch, subproblem.state, subproblem.gap, best)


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


class Record(NamedTuple):
    """Of the latest run of one kind of move on a path. A run ends at a split."""

    step: Step  # its last
    first_gain: float
    splits: int  # since then


def gain_of(step: Step) -> float:
    """The share of the gap that a move took off."""
    return max(1 - step.new_gap / step.gap, 0.0)


def records_of(subproblem: Subproblem) -> tuple[dict[type, Record], float | None]:
    """The record of each kind of move but splits, and the work of the last split."""
    records: dict[type, Record] = {}
    step, splits, split_work = subproblem.last, 0, None
    while step:
        if (kind := type(step.move)) is Split:
            splits, split_work = splits + 1, split_work or step.work
        elif (record := records.get(kind)) is None:
            records[kind] = Record(step, gain_of(step), splits)
        elif record.splits == splits:
            records[kind] = Record(record.step, gain_of(step), splits)
        step = step.earlier
    return records, split_work
