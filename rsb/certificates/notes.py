"""A thread's steps, in the bytes of the file. Kernels find them through the meter, which they all have."""

from typing import Annotated, Any

import numpy as np

from rsb.compiled import (
    NOTES,
    Doubles,
    Like,
    Pointer,
    Shared,
    Words,
    allocate,
    fetch_add,
    inlined,
    kernel,
    linked,
    pointer,
    recast,
    struct_at,
)

END, REGION, SPLIT, PART, JOIN, FOLD, LAYER, ENDS, KEEP, ASSUME, CUT, NARROW, CHORDS, ALLOW = range(14)
EVERY_GOAL = 2**32 - 1
HEADER = 16  # bytes, of a step or an array


class Notes(Shared):
    data: Annotated[np.ndarray, Like(np.zeros(0, np.uint8))]
    size: int
    labels: Words  # one counter, which all threads share

    is_open: bool  # these are of the step that is being written
    step: int  # where its header lies
    array: int  # and that of its last array
    claims: Doubles  # its last array, of four columns, which is written beside the one before
    claimed: int
    has_closed: bool

    subject: int  # these are of the subproblem that the step is about: its label
    aims: int  # its premises: the rows of the objective, and then the constraints and cuts
    cuts: int
    neurons: int  # without the cuts
    goals: Words  # the label of each, in a part of the box
    known: Doubles  # the lower and the upper end of each variable, as far as they are noted


@inlined
def is_noting(meter: Pointer) -> bool:
    return meter[NOTES] != 0


@inlined
def notes_of(meter: Pointer) -> Notes:
    return struct_at(Notes, meter[NOTES])


@kernel
def new_label(notes: Notes) -> int:
    return fetch_add(pointer(notes.labels, 0), 1)


@kernel
def extend(notes: Notes, count: int) -> int:
    """By so many bytes of zeros. Returns where they start. Earlier pointers into the data are void."""
    first, data = notes.size, notes.data
    if first + count > len(data):
        larger = notes.data = allocate(notes, 2 * (first + count) + (1 << 16), np.uint8)
        for place in range(first):
            larger[place] = data[place]
    added, notes.size = pointer(notes.data, first), first + count
    for place in range(count):
        added[place] = 0
    return first


@inlined
def _header(notes: Notes, place: int) -> Pointer:
    return recast(pointer(notes.data, place), np.uint32)


@linked
def begin(notes: Notes, kind: int, other: int) -> None:
    notes.step, notes.is_open, notes.claimed = extend(notes, HEADER), True, 0
    header = _header(notes, notes.step)
    header[0], header[1], header[2] = kind, notes.subject, other


@linked
def begin_array(notes: Notes, item_size: int, columns: int) -> None:
    extend(notes, -notes.size % 8)
    notes.array = extend(notes, HEADER)
    header = _header(notes, notes.array)
    header[0], header[2] = item_size, columns


@linked
def _new_row(notes: Notes) -> int:
    header = _header(notes, notes.array)
    header[1] += 1
    return extend(notes, np.int64(header[0]) * np.int64(header[2]))


@inlined
def new_row(notes: Notes, number: Any) -> Pointer:
    """Of the last array. It holds zeros."""
    first = _new_row(notes)
    return recast(pointer(notes.data, first), number)


@linked
def end(notes: Notes) -> None:
    extend(notes, -notes.size % 8)
    _header(notes, notes.step)[3], notes.is_open = notes.size - notes.step - HEADER, False


@kernel
def end_with_claims(notes: Notes) -> None:
    """A step that claims nothing is left out."""
    if notes.is_open and notes.claimed:
        begin_array(notes, 8, 4)
        for row in range(notes.claimed):
            target = new_row(notes, np.float64)
            for column in range(4):
                target[column] = notes.claims[4 * row + column]
        end(notes)
    elif notes.is_open:
        notes.size, notes.is_open = notes.step, False


@linked
def claim(notes: Notes, source: int, variable: int, side: int, value: float) -> None:
    """Side 0 is a lower end, and side 1 an upper one. `source` is a row of multipliers, or a leaf's parent."""
    first, claims = 4 * notes.claimed, notes.claims
    if first == len(claims):
        larger = notes.claims = allocate(notes, 2 * first + 256, np.float64)
        for place in range(first):
            larger[place] = claims[place]
    row, notes.claimed = pointer(notes.claims, first), notes.claimed + 1
    row[0], row[1], row[2], row[3] = source, variable, side, -value if side else value


@linked
def begin_narrowing(notes: Notes, goal: int, item_size: int) -> None:
    """Each row holds the weights of the premises, and then the multipliers of the neurons."""
    begin(notes, NARROW, goal)
    begin_array(notes, item_size, notes.aims + notes.cuts + notes.neurons)
    notes.has_closed = False


@inlined
def claim_end(notes: Notes, variable: int, side: int, value: float) -> None:
    """By the row that comes next."""
    claim(notes, _header(notes, notes.array)[1], variable, side, value)


@inlined
def claim_closed(notes: Notes) -> None:
    claim_end(notes, -1, 0, 0.0)
    notes.has_closed = True


@linked
def remember_ends(notes: Notes, lower: Pointer, upper: Pointer, first: int, count: int, variables: int) -> None:
    if len(notes.known) < 2 * variables:
        notes.known = allocate(notes, 2 * variables, np.float64)
    for place in range(count):
        notes.known[2 * (first + place)], notes.known[2 * (first + place) + 1] = lower[place], upper[place]


@linked
def claim_box(notes: Notes, lower: Pointer, upper: Pointer, first: int, count: int, floor: float) -> bool:
    """The ends of some variables that are narrower than those remembered, if any. A lower one must pass `floor`."""
    before = notes.claimed
    for place in range(count):
        known = pointer(notes.known, 2 * (first + place))
        if lower[place] > max(known[0], floor):
            known[0] = lower[place]
            claim_end(notes, first + place, 0, lower[place])
        if upper[place] < known[1]:
            known[1] = upper[place]
            claim_end(notes, first + place, 1, upper[place])
    return notes.claimed > before
