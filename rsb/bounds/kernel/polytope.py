"""Linear constraints on a box of folded inputs, in float64. With no constraints every routine does nothing."""

import math
from typing import NamedTuple

import numpy as np

from rsb.certificates import claim_box, claim_closed, is_noting, new_row, notes_of
from rsb.compiled import STREAM, WIDTH, Pointer, charge, copy, linked, pointer, routine

_SWEEPS, _PROJECTIONS = 4, 8
_ROUNDING = 2.0**-50


class Polytope(NamedTuple):
    """Each row times the inputs, plus its bias, is at most zero at every counterexample."""

    rows: np.ndarray  # [constraints, inputs]
    bias: np.ndarray  # lowered by all rounding in the making and the use of the row


@routine
def _best_multiplier(polytope: Polytope, row: int, slopes: Pointer, least: Pointer, most: Pointer) -> float:
    """The bound is concave in the multiplier, and bends wherever an input's slope changes sign."""
    d = polytope.rows.shape[1]
    normal, at = pointer(polytope.rows, row * d), 0.0
    for _ in range(d + 1):
        rise, following = polytope.bias[row], np.inf
        for i in range(d):
            if normal[i] != 0:
                bend = -slopes[i] / normal[i]
                rise += normal[i] * (least[i] if (normal[i] > 0) == (bend <= at) else most[i])
                if at < bend < following:
                    following = bend
        if not rise > 0:
            break
        if following == np.inf:
            return 2 * at + 1  # the box holds no admissible point, so more is always better
        at = following
    return at


@routine
def lean(polytope: Polytope, slopes: Pointer, least: Pointer, most: Pointer, memory: Pointer, meter: Pointer) -> float:
    """Add to a linear function the multiples of the rows that raise its minimum most, and return their constant.

    `memory` has room for the inputs and the rows.
    """
    count, d = polytope.rows.shape
    if not count:
        return 0.0
    multipliers = pointer(memory, d)
    copy(slopes, memory, d)
    for row in range(count):
        multipliers[row] = 0.0
    for _ in range(_SWEEPS):
        charge(meter, STREAM, 2 * count * d)
        has_moved = False
        for row in range(count):
            before = multipliers[row]
            for i in range(d):
                memory[i] -= before * polytope.rows[row, i]
            multipliers[row] = after = _best_multiplier(polytope, row, memory, least, most)
            for i in range(d):
                memory[i] += after * polytope.rows[row, i]
            has_moved |= abs(after - before) > 1e-6 * after
        if not has_moved:
            break
    constant = 0.0
    for i in range(d):
        constant -= _ROUNDING * (count + d) * abs(slopes[i])
    for row in range(count):
        constant += multipliers[row] * polytope.bias[row]
        for i in range(d):
            slopes[i] += multipliers[row] * polytope.rows[row, i]
    return constant - _ROUNDING * abs(constant)


@linked
def _note_row(row: int, least: Pointer, most: Pointer, inputs: int, is_empty: bool, meter: Pointer) -> None:
    notes = notes_of(meter)
    if is_empty:
        claim_closed(notes)
    if is_empty or claim_box(notes, least, most, 0, inputs, -np.inf):
        new_row(notes, np.float64)[notes.aims + row] = 1


@routine
def shrink(polytope: Polytope, least: Pointer, most: Pointer, meter: Pointer) -> bool:
    """Cut off the ends of a box that a row rules out. False if no point is left."""
    count, d = polytope.rows.shape
    charge(meter, STREAM, count * d // 2)
    for row in range(count):
        lowest = polytope.bias[row]
        for i in range(d):
            lowest += polytope.rows[row, i] * (least[i] if polytope.rows[row, i] > 0 else most[i])
        for i in range(0 if lowest > 0 else d):
            slope = polytope.rows[row, i]
            if slope > 0:
                most[i] = min(most[i], least[i] - lowest / slope + 8 * _ROUNDING)
            elif slope < 0:
                least[i] = max(least[i], most[i] - lowest / slope - 8 * _ROUNDING)
        if is_noting(meter):
            _note_row(row, least, most, d, lowest > 0, meter)
        if lowest > 0:
            return False
    return True


@routine
def project(polytope: Polytope, point: Pointer, least: Pointer, most: Pointer, meter: Pointer) -> float:
    """Move a point of a box towards the constraints. Returns by how much it last missed them, or -inf."""
    count, d = polytope.rows.shape
    missed = -np.inf
    for _ in range(_PROJECTIONS if count else 0):
        charge(meter, STREAM, 8 * count * d // WIDTH)
        missed = -np.inf
        for row in range(count):
            excess, norm = polytope.bias[row], 0.0
            for i in range(d):
                slope = polytope.rows[row, i]
                excess += slope * point[i]
                if point[i] > least[i] if slope > 0 else point[i] < most[i]:
                    norm += (slope * (most[i] - least[i])) ** 2
            if excess > 0:
                missed = max(missed, excess)
                step = excess / norm
                for i in range(d if math.isfinite(step) else 0):
                    moved = point[i] - step * polytope.rows[row, i] * (most[i] - least[i]) ** 2
                    point[i] = min(max(moved, least[i]), most[i])
        if missed < 1e-9:
            break
    return missed
