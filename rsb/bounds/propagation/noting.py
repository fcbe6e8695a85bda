"""Each step of a propagation as a dual bound, for a certificate. Most have one multiplier, which is 1 or -1."""

import numpy as np

from rsb.bounds.kernel import Folded, is_curved
from rsb.certificates import (
    EVERY_GOAL,
    begin_narrowing,
    claim_box,
    claim_closed,
    claim_end,
    end_with_claims,
    new_row,
    notes_of,
    remember_ends,
)
from rsb.compiled import WIDTH, Pointer, linked, pointer

from .ranges import Ranges

_MOST_CLAIMS = 256  # in one step


@linked
def begin_propagation(folded: Folded, ranges: Ranges) -> None:
    notes, d = notes_of(ranges.meter), folded.inputs
    begin_narrowing(notes, EVERY_GOAL, 4)
    remember_ends(notes, ranges.least, ranges.most, 0, d, d + notes.neurons)
    remember_ends(notes, ranges.lower, ranges.upper, d, notes.neurons, d + notes.neurons)


@linked
def end_propagation(ranges: Ranges, is_empty: bool) -> None:
    notes = notes_of(ranges.meter)
    if is_empty and not notes.has_closed:  # two ends have crossed, so any bound will do
        claim_closed(notes)
        new_row(notes, np.float32)
    end_with_claims(notes)


@linked
def _note_unit(ranges: Ranges, place: int, value: float) -> None:
    notes = notes_of(ranges.meter)
    new_row(notes, np.float32)[place] = value
    if notes.claimed > _MOST_CLAIMS and not notes.has_closed:
        end_with_claims(notes)
        begin_narrowing(notes, EVERY_GOAL, 4)


@linked
def _claim_ranges(folded: Folded, ranges: Ranges, is_empty: bool) -> bool:
    """A ReLU's output is at most m if its argument is, and at least a positive m likewise."""
    notes, d = notes_of(ranges.meter), folded.inputs
    if is_empty:
        claim_closed(notes)
        return True
    has_moved = claim_box(notes, ranges.least, ranges.most, 0, d, -np.inf)
    for at in range(d, d + notes.neurons, WIDTH):
        if not is_curved(folded, at - d):
            has_moved |= claim_box(notes, pointer(ranges.least, at), pointer(ranges.most, at), at, WIDTH, 0.0)
    return has_moved


@linked
def note_interval(folded: Folded, ranges: Ranges, k: int) -> None:
    """What a neuron's row has done to its own interval."""
    notes = notes_of(ranges.meter)
    if k >= notes.neurons:
        if ranges.lower[k] > 0:
            note_row(folded, ranges, k, 1.0, True)
        return
    known = pointer(notes.known, 2 * (folded.inputs + k))
    for side in range(2):
        sign, end = 1.0 - 2 * side, ranges.upper[k] if side else ranges.lower[k]
        if sign * end > sign * known[side]:
            known[side] = end
            claim_end(notes, folded.inputs + k, side, end)
            _note_unit(ranges, notes.aims + notes.cuts + k, sign)


@linked
def note_row(folded: Folded, ranges: Ranges, k: int, sign: float, is_empty: bool) -> None:
    """What an end of a neuron, or a cut, has done to the variables that it reads."""
    notes = notes_of(ranges.meter)
    if k < notes.neurons + notes.cuts and _claim_ranges(folded, ranges, is_empty):
        if k < notes.neurons:
            _note_unit(ranges, notes.aims + notes.cuts + k, sign)
        else:
            _note_unit(ranges, notes.aims + k - notes.neurons, max(sign, 0.0))


@linked
def note_aim(folded: Folded, ranges: Ranges, aim: int, multipliers: Pointer, count: int, is_empty: bool) -> None:
    """What a row of the objective has done. With multipliers, it gets a step in float64 to itself."""
    notes = notes_of(ranges.meter)
    if not count:
        if _claim_ranges(folded, ranges, is_empty):
            _note_unit(ranges, aim, 1.0)
        return
    end_with_claims(notes)
    begin_narrowing(notes, EVERY_GOAL, 8)
    _claim_ranges(folded, ranges, is_empty)
    row = new_row(notes, np.float64)
    row[aim] = 1
    for k in range(notes.neurons):
        row[notes.aims + notes.cuts + k] = multipliers[k]
    if not is_empty:
        end_with_claims(notes)
        begin_narrowing(notes, EVERY_GOAL, 4)
