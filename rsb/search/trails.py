"""What the path to a subproblem comes to, as one tuple of floats that a kernel can read without walking the path.

It has a few totals, and then a record of the latest move of each kind. A level is a split with the moves before it.
"""

import numpy as np

from .moves import Attack, Cut, Move, Optimise, Propagate, Rebound, Split, Tighten

Trail = tuple[float, ...]

SPLITS, LAST_RECORD = 0, 1  # the second is where the last move's record starts, or else one of the next two
NO_MOVE, PARTING = 0, 1
LEVEL_GAP, LEVEL_WORK = 2, 3  # of the present level: the gap at its start, and its work so far
USUAL_DROP, USUAL_WORK = 4, 5  # running means over the levels: of what one takes off the gap, and of its work
PAST_OPENING = 6  # whether the goals have parted, or a move was neither a rebound nor an attack

WHEN = 0  # the splits that had been made by then; negative if the path has no such move
GAIN = 1  # the share of the gap that it took off
FIRST_GAIN = 2  # that of the first such move since a split; for splits, a running mean of the gain
MOVE_WORK, SIZE = 3, 4
_RECORD = (-1.0, 0.0, 0.0, 0.0, 0.0)

SPLIT, OPTIMISE, TIGHTEN, CUTS, REBOUND, ATTACK, PROPAGATE = _STARTS = range(7, 7 + 7 * len(_RECORD), len(_RECORD))
NO_TRAIL: Trail = (0.0,) * SPLIT + _RECORD * len(_STARTS)

_START_OF = dict(zip((Split, Optimise, Tighten, Cut, Rebound, Attack, Propagate), _STARTS, strict=True))
_SIZE_OF = {Optimise: "iterations", Cut: "count", Rebound: "leaves", Attack: "level"}
_RECENT = 0.4  # the weight of the newest term in a running mean


def extended(trail: Trail, move: Move, gap: float, new_gap: float, work: float) -> Trail:
    splits, _, level_gap, level_work, usual_drop, usual_work, past_opening = trail[:SPLIT]
    gain, level_gap, level_work = 1 - new_gap / gap, level_gap or gap, level_work + work
    if type(move) is Split:
        recent = _RECENT if splits else 1.0
        usual_drop += recent * (level_gap - new_gap - usual_drop)
        usual_work += recent * (level_work - usual_work)
        usual_gain = trail[SPLIT + FIRST_GAIN] + recent * (gain - trail[SPLIT + FIRST_GAIN])
        totals = splits + 1, float(SPLIT), new_gap, 0.0, usual_drop, usual_work, 1.0
        return (*totals, splits + 1, gain, usual_gain, work, 0.0, *trail[OPTIMISE:])
    start = _START_OF[type(move)]
    first_gain = trail[start + FIRST_GAIN] if trail[start + WHEN] == splits else gain
    if type(move) is Rebound:  # it is no part of what levels usually do
        level_gap, level_work = new_gap, 0.0
    past_opening = past_opening if start in (REBOUND, ATTACK) else 1.0
    totals = splits, float(start), level_gap, level_work, usual_drop, usual_work, past_opening
    record = splits, gain, first_gain, work, _size_of(move)
    return (*totals, *trail[SPLIT:start], *record, *trail[start + len(_RECORD) :])


def after_parting(trail: Trail) -> Trail:
    """The gaps so far were those of the worst goal, so a new level starts."""
    return (trail[SPLITS], float(PARTING), 0.0, *trail[LEVEL_WORK:PAST_OPENING], 1.0, *trail[SPLIT:])


def _size_of(move: Move) -> float:
    if type(move) is Tighten:
        return 0.0 if move.candidates is None else float(np.size(move.candidates))
    return float(getattr(move, _SIZE_OF[type(move)])) if type(move) in _SIZE_OF else 0.0
