"""What the path to a subproblem comes to, so that a kernel can read it without walking the path.

A level is a split with the moves before it.
"""

from typing import Annotated

from rsb.compiled import Pointer, Row, Struct, inlined, routine

NO_MOVE, PARTING, SPLIT, OPTIMISE, TIGHTEN, CUT, REBOUND, ATTACK, PROPAGATE, ATTEMPT = range(KINDS := 10)
LONG_RUN = 60  # iterations
REMEMBERED_SPLITS = 20
_RECENT = 0.4  # the weight of the newest term in a running mean

_ByKind = Annotated[Pointer, Row(float, KINDS)]


class History(Struct):
    splits: int
    last: int  # the kind of the last move
    before_last: int
    is_past_opening: bool  # the goals have parted, or a move was no rebound, attack or attempt
    level_gap: float  # of the present level: the gap at its start, or zero if that is the present one
    level_work: float
    usual_drop: float  # running means over the levels: of what one takes off the gap, and of its work
    usual_work: float

    made: _ByKind  # how many moves of each kind there were; the next five are of the latest
    when: _ByKind  # the splits that had been made by then
    gain: _ByKind  # the share of the gap that it took off
    first_gain: _ByKind  # that of the first such move since a split; for splits, a running mean of the gain
    work: _ByKind
    size: _ByKind  # its iterations, neurons, cuts, leaves, level or allowed work

    gaps: Annotated[Pointer, Row(float, REMEMBERED_SPLITS)]  # before each of the latest splits, the newest first
    splits_in_a_row: int
    neuron_splits: int  # since a move last narrowed other intervals
    splits_since_long_run: int  # of the optimiser

    attempt_closed: float  # these two are the `Progress` of the last attempt, if its size is not zero
    attempt_waiting: int


@routine
def note_split(history: History, is_of_input: bool, iterations: int, gap: float, new_gap: float, work: float) -> None:
    recent, gain = _RECENT if history.splits else 1.0, 1 - new_gap / gap
    history.usual_drop += recent * ((history.level_gap or gap) - new_gap - history.usual_drop)
    history.usual_work += recent * (history.level_work + work - history.usual_work)
    history.first_gain[SPLIT] += recent * (gain - history.first_gain[SPLIT])
    history.level_gap, history.level_work = new_gap, 0.0
    for place in range(REMEMBERED_SPLITS - 1, 0, -1):
        history.gaps[place] = history.gaps[place - 1]
    history.gaps[0] = gap
    history.splits += 1
    history.splits_in_a_row += 1
    history.splits_since_long_run += 1
    history.neuron_splits = 0 if is_of_input else history.neuron_splits + 1
    _note(history, SPLIT, gain, work, iterations)


@routine
def note_move(history: History, kind: int, size: int, gap: float, new_gap: float, work: float) -> None:
    """Any but a split."""
    if kind == ATTEMPT:  # one that fails changes no bound
        history.made[kind], history.size[kind] = history.made[kind] + 1, size
        return
    if not is_made_on_this_level(history, kind):
        history.first_gain[kind] = 1 - new_gap / gap
    if kind == REBOUND:  # it is no part of what levels usually do
        history.level_gap, history.level_work, history.size[ATTEMPT] = new_gap, 0.0, 0.0
    elif kind != ATTACK:
        history.level_gap, history.level_work = history.level_gap or gap, history.level_work + work
    history.splits_in_a_row = 0
    history.neuron_splits *= kind == OPTIMISE
    history.splits_since_long_run *= not (kind == OPTIMISE and size >= LONG_RUN)
    _note(history, kind, 1 - new_gap / gap, work, size)


@inlined
def _note(history: History, kind: int, gain: float, work: float, size: int) -> None:
    history.before_last, history.last = history.last, kind
    history.is_past_opening |= kind != REBOUND and kind != ATTACK
    history.made[kind] += 1
    history.when[kind], history.gain[kind], history.work[kind], history.size[kind] = history.splits, gain, work, size


@inlined
def is_made_on_this_level(history: History, kind: int) -> bool:
    return history.made[kind] > 0 and history.when[kind] == history.splits


@inlined
def has_stalled(history: History, available: int, splits: int, gain: float, gap: float) -> bool:
    """Whether the last `splits` splits, of `available` that count, did not divide the gap by `gain`."""
    return 0 < splits <= min(available, REMEMBERED_SPLITS) and history.gaps[splits - 1] < gain * gap
