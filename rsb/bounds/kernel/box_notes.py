"""The passes on a part of the input box, for a certificate."""

import numpy as np

from rsb.certificates import (
    CHORDS,
    begin,
    begin_array,
    begin_narrowing,
    claim,
    claim_box,
    claim_closed,
    new_row,
    notes_of,
    remember_ends,
)
from rsb.compiled import Pointer, linked

from .layout import Folded


@linked
def begin_clipping(folded: Folded, goal: int, least: Pointer, most: Pointer, meter: Pointer) -> None:
    notes = notes_of(meter)
    begin_narrowing(notes, goal, 8)
    remember_ends(notes, least, most, 0, folded.inputs, folded.inputs)


@linked
def begin_chords(meter: Pointer) -> None:
    notes = notes_of(meter)
    begin(notes, CHORDS, 0)
    begin_array(notes, 8, notes.aims + notes.cuts if notes.cuts else 0)


@linked
def note_end(variable: int, side: int, end: float, leaning: Pointer, meter: Pointer) -> None:
    """The checker knows the slopes, so it needs only the multipliers of the constraints."""
    notes = notes_of(meter)
    claim(notes, 0, variable, side, end)
    row = new_row(notes, np.float64)
    for constraint in range(notes.cuts):
        row[notes.aims + constraint] = leaning[constraint]


@linked
def note_pass(
    folded: Folded, is_closed: bool, least: Pointer, most: Pointer, first: int, last: int, weights: Pointer,
    leaning: Pointer, coefficient: Pointer, low_slope: Pointer, high_slope: Pointer, meter: Pointer,
) -> None:  # fmt: skip
    """One on the rows of a goal, if it has closed the goal or clipped its box."""
    notes = notes_of(meter)
    if is_closed:
        claim_closed(notes)
    elif not claim_box(notes, least, most, 0, folded.inputs, -np.inf):
        return
    row = new_row(notes, np.float64)
    for aim in range(first, last):
        row[aim] = weights[aim]
    for constraint in range(notes.cuts):
        row[notes.aims + constraint] = leaning[constraint]
    for k in range(folded.neurons):
        a = coefficient[folded.inputs + k]
        row[notes.aims + notes.cuts + k] = a * (low_slope[k] if a >= 0 else high_slope[k])
