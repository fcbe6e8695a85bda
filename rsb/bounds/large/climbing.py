"""Raising the sixteen bounds of a pass: each lane learns its own slopes, and splits ReLUs in a small search of its own.

float32 proposes each leaf's multipliers, and `exact_pass` gives its bound.
"""

from typing import NamedTuple

import numpy as np

from rsb.bounds.kernel import DECAY_IN_ALL, MEAN_MEMORY, SQUARE_MEMORY, adam
from rsb.bounds.narrowing import GROUP, add_group, multiply
from rsb.certificates import ENDS, begin, begin_array, claim, end_with_claims, is_noting, new_row, notes_of
from rsb.compiled import (
    PRODUCT,
    STREAM,
    VECTOR,
    WIDTH,
    Lanes,
    Pointer,
    aligned_zeros,
    charge,
    clear,
    copy,
    kernel,
    least_in_ball,
    linked,
    load,
    maximum,
    minimum,
    move_into_ball,
    narrowed,
    pointer,
    routine,
    splat,
    store,
    where,
)

from .passes import (
    HIGH_CONSTANT,
    HIGH_SLOPE,
    LOW_CONSTANT,
    LOW_SLOPE,
    LOWER,
    SPAN,
    Sweep,
    confined_cone,
    exact_pass,
    find_cone,
    lay_out,
    narrow_ends,
)

F = np.float32
_ALPHA_STEP, _BETA_STEP = 0.15, 0.25  # the second in units of the neuron's coefficient
_ROOT_RATE = 2.0  # CROWN's slopes start at 0 or 1, far from the best
_CHILD_ITERATIONS = 3  # twice as many narrow an interval no further
_ALPHA, _BETA, _PHASE = range(_LEAF_FIELDS := 3)


class Climb(NamedTuple):
    """Working memory. A slot is the place of an unstable ReLU among those of the cone."""

    is_free: np.ndarray  # [neurons]: it is an unstable ReLU, whose lines are learned
    slot: np.ndarray  # int32 [neurons], or -1
    target: np.ndarray  # a vector for each variable, in all three
    coefficient: np.ndarray
    point: np.ndarray
    own: np.ndarray  # [_LEAF_FIELDS, slots * WIDTH]
    best: np.ndarray  # [4, slots * WIDTH]: α, β, multipliers and intercepts of each lane's best iteration
    latest: np.ndarray  # [3, slots * WIDTH]: the coefficients, multipliers and intercepts
    moments: np.ndarray
    leaves: np.ndarray  # [WIDTH, leaves, _LEAF_FIELDS, slots]
    bounds: np.ndarray  # float64 [leaves, WIDTH]
    choices: np.ndarray  # int32 [leaves, WIDTH]: the slot to split next, or -1
    worst: np.ndarray  # int32 [WIDTH]: the leaf that is being split
    proofs: np.ndarray  # [WIDTH, leaves, slots]: the multipliers that give each bound; only for a certificate
    origins: np.ndarray  # int32 [WIDTH, leaves, 2]: the leaf that each was split from, and at which slot


def climb_memory(is_free: np.ndarray, variables: int, leaves: int, is_noted: bool) -> Climb:
    slots = int(is_free.sum())
    by_variable = (aligned_zeros(variables * WIDTH * bool(slots)) for _ in range(3))
    by_slot = (aligned_zeros(count * slots * WIDTH).reshape(count, slots * WIDTH) for count in (_LEAF_FIELDS, 4, 3, 2))
    by_leaf = (
        np.zeros((WIDTH, leaves, _LEAF_FIELDS, slots), F),
        np.zeros((leaves, WIDTH)),
        np.zeros((leaves, WIDTH), np.int32),
    )
    slot, worst = np.full(len(is_free), -1, np.int32), np.zeros(WIDTH, np.int32)
    proofs, origins = np.zeros((WIDTH, leaves, slots * is_noted), F), np.zeros((WIDTH, leaves, 2), np.int32)
    return Climb._make([is_free, slot, *by_variable, *by_slot, *by_leaf, worst, proofs, origins])


@routine
def _backward(sweep: Sweep, climb: Climb, length: int, meter: Pointer) -> Lanes:
    """A neuron's coefficient is left as its multiplier."""
    folded, lines, coefficient, terms = sweep.folded, sweep.lines, pointer(climb.coefficient, 0), splat(F(0))
    stride = climb.own.shape[1]
    for place in range(length):
        copy(pointer(climb.target, sweep.cone[place] * SPAN), pointer(coefficient, sweep.cone[place] * SPAN), SPAN)
    for place in range(length):
        own, first = pointer(coefficient, sweep.cone[place] * SPAN), sweep.cone[place] * GROUP - folded.inputs
        for k in range(first, first + GROUP):
            a = load(own, (k - first) * WIDTH)
            if first < 0:
                terms = terms if len(folded.ball) else terms - abs(a)
            elif climb.slot[k] < 0:
                terms += a * where(a >= 0, lines[LOW_CONSTANT, k], lines[HIGH_CONSTANT, k])
                store(own, (k - first) * WIDTH, a * where(a >= 0, lines[LOW_SLOPE, k], lines[HIGH_SLOPE, k]))
            else:
                at, chord = climb.slot[k] * WIDTH, lines[HIGH_SLOPE, k]
                phase = load(climb.own, _PHASE * stride + at)
                slope = where(phase == 0, where(a >= 0, load(climb.own, at), chord), maximum(phase, 0))
                multiplier = a * slope - phase * load(climb.own, _BETA * stride + at)
                intercept = where(phase == 0, minimum(a, 0) * (chord * lines[LOWER, k]), 0)
                terms += multiplier * folded.bias[k] - intercept
                store(own, (k - first) * WIDTH, multiplier)
                store(climb.latest, at, a)
                store(climb.latest, stride + at, multiplier)
                store(climb.latest, 2 * stride + at, intercept)
        if first >= 0:
            columns = add_group(sweep.groups, sweep.groups.entries, first // GROUP, own, coefficient)
            charge(meter, PRODUCT, GROUP * columns)
    charge(meter, VECTOR, 2 * length)
    if len(folded.ball):
        terms += narrowed(least_in_ball(confined_cone(sweep, length, coefficient), meter).bound)
    return terms


@routine
def _step(sweep: Sweep, climb: Climb, length: int, step: float, meter: Pointer) -> None:
    """Follow the lines from the corner at which each bound is reached, and take one step of Adam."""
    folded, lines, point, stride = sweep.folded, sweep.lines, pointer(climb.point, 0), climb.own.shape[1]
    if len(folded.ball):
        move_into_ball(confined_cone(sweep, length, pointer(climb.coefficient, 0)), point, meter)
    for place in range(length - 1, -1, -1):
        group = sweep.cone[place]
        own, first = pointer(point, group * SPAN), group * GROUP - folded.inputs
        if first < 0 and len(folded.ball):
            continue
        if first >= 0:
            multiply(sweep.groups, first // GROUP, pointer(folded.bias, first), point, own)
            charge(
                meter, PRODUCT, GROUP * (sweep.groups.start[first // GROUP + 1] - sweep.groups.start[first // GROUP])
            )
        for k in range(first, first + GROUP):
            z = load(own, (k - first) * WIDTH)
            if first < 0:
                h = where(load(climb.coefficient, group * SPAN + (k - first) * WIDTH) > 0, -1, 1)
            elif climb.slot[k] < 0:  # it is linear here, or a jump, whose lines only guide the way
                h = z * lines[LOW_SLOPE, k] + (lines[LOW_CONSTANT, k] - lines[LOW_SLOPE, k] * folded.exact_bias[k])
            else:
                at = climb.slot[k] * WIDTH
                a, alpha, phase = load(climb.latest, at), load(climb.own, at), load(climb.own, _PHASE * stride + at)
                relaxed = where(a >= 0, alpha * z, (z - lines[LOWER, k]) * lines[HIGH_SLOPE, k])
                h = where(phase == 0, relaxed, maximum(phase, 0) * z)
                turn = step * adam(pointer(climb.moments, 0), at, where(phase == 0, maximum(a, 0), -phase) * z)
                store(climb.own, at, minimum(maximum(alpha + _ALPHA_STEP * turn, 0), 1))
                beta = load(climb.own, _BETA * stride + at) + _BETA_STEP * abs(a * phase) * turn
                store(climb.own, _BETA * stride + at, maximum(beta, 0))
            store(own, (k - first) * WIDTH, h)
    charge(meter, VECTOR, 3 * length)


@linked
def _optimise(
    sweep: Sweep, climb: Climb, batch: np.ndarray, length: int, slots: int, iterations: int, rate: float, meter: Pointer
) -> Lanes:
    """Returns the confirmed bounds of the leaves in `own`, whose best iterations are left in `best`."""
    stride, best, first_bias, second_bias = climb.own.shape[1], splat(F(-np.inf)), 1.0, 1.0
    clear(pointer(climb.moments, 0), 2 * slots * WIDTH)
    for iteration in range(iterations + 1):
        if iteration:
            first_bias, second_bias = first_bias * MEAN_MEMORY, second_bias * SQUARE_MEMORY
            _step(sweep, climb, length, rate * np.sqrt(1 - second_bias) / (1 - first_bias), meter)
            rate *= DECAY_IN_ALL ** (1 / iterations)
        bound = _backward(sweep, climb, length, meter)
        is_better, best = (bound > best) | (best == -np.inf), maximum(bound, best)
        for field in range(4):
            source = pointer(climb.own, field * stride) if field < 2 else pointer(climb.latest, (field - 1) * stride)
            kept = pointer(climb.best, field * stride)
            for at in range(0, slots * WIDTH, WIDTH):
                store(kept, at, where(is_better, load(source, at), load(kept, at)))
        charge(meter, STREAM, 4 * slots)
    phase = pointer(climb.own, _PHASE * stride)
    return exact_pass(sweep, batch, length, climb.slot, pointer(climb.best, 2 * stride), phase, meter)


@routine
def _keep_leaf(climb: Climb, lane: int, leaf: int, slots: int, bound: float) -> None:
    climb.bounds[leaf, lane], climb.choices[leaf, lane], largest = bound, -1, F(0)
    for slot in range(slots):
        at = slot * WIDTH + lane
        climb.leaves[lane, leaf, _ALPHA, slot], climb.leaves[lane, leaf, _BETA, slot] = (
            climb.best[0, at],
            climb.best[1, at],
        )
        climb.leaves[lane, leaf, _PHASE, slot] = climb.own[_PHASE, at]
        if climb.best[3, at] > largest:
            climb.choices[leaf, lane], largest = slot, climb.best[3, at]


@linked
def _keep_proof(climb: Climb, lane: int, leaf: int, slots: int, is_its_own: bool) -> None:
    """A leaf that has its parent's bound has its parent's multipliers."""
    parent = climb.worst[lane]
    for slot in range(slots):
        climb.proofs[lane, leaf, slot] = (
            climb.best[2, slot * WIDTH + lane] if is_its_own else climb.proofs[lane, parent, slot]
        )


@linked
def _note_ends(
    sweep: Sweep, climb: Climb, batch: np.ndarray, length: int, slots: int, bounds: Lanes, meter: Pointer
) -> None:
    """Those that `narrow_ends` is about to move."""
    notes, d, variables = notes_of(meter), sweep.folded.inputs, pointer(climb.moments, 0)
    begin(notes, ENDS, 0)
    begin_array(notes, 4, slots)
    named = new_row(notes, F)
    for place in range(length):
        first = sweep.cone[place] * GROUP - d
        for k in range(max(first, 0), first + GROUP):
            if climb.is_free[k]:
                named[climb.slot[k]] = variables[climb.slot[k]] = d + k
    begin_array(notes, 4, slots)
    for lane in range(WIDTH):
        side, root = lane // GROUP, notes.claimed
        row, sign = batch[min(lane % GROUP, len(batch) - 1)], 1.0 - 2 * side
        least = bounds[lane] + sign * sweep.bias[row] - sweep.error[row]
        if lane % GROUP < len(batch) and sign * sweep.intervals[row, side] < least < np.inf:
            claim(notes, -1, row, side, 0.0)
            for leaf in range(len(climb.bounds) if slots else 1):
                multipliers = new_row(notes, F)
                for slot in range(slots):
                    multipliers[slot] = climb.proofs[lane, leaf, slot]
                parent, slot = root + climb.origins[lane, leaf, 0], climb.origins[lane, leaf, 1]
                if leaf:  # a copy is a split of the first input at its lower end
                    claim(notes, parent, variables[slot] if slot >= 0 else 0, 0, 0.0 if slot >= 0 else -1.0)
    end_with_claims(notes)


@routine
def _split_worst_leaves(
    sweep: Sweep, climb: Climb, batch: np.ndarray, length: int, slots: int, count: int, meter: Pointer
) -> None:
    """Each lane has `count` leaves, and gets one more. If its worst has nothing to split, both are copies of that."""
    for lane in range(WIDTH):
        climb.worst[lane] = 0
        for leaf in range(count):
            if climb.bounds[leaf, lane] < climb.bounds[climb.worst[lane], lane]:
                climb.worst[lane] = leaf
        climb.origins[lane, count, 0] = climb.worst[lane]
        climb.origins[lane, count, 1] = climb.choices[climb.worst[lane], lane]
    for side in range(2):  # the parent's place is taken last
        for lane in range(WIDTH):
            for field in range(_LEAF_FIELDS):
                for slot in range(slots):
                    climb.own[field, slot * WIDTH + lane] = climb.leaves[lane, climb.worst[lane], field, slot]
            if climb.choices[climb.worst[lane], lane] >= 0:
                climb.own[_PHASE, climb.choices[climb.worst[lane], lane] * WIDTH + lane] = 1 - 2 * side
        bounds = _optimise(sweep, climb, batch, length, slots, _CHILD_ITERATIONS, 1.0, meter)
        for lane in range(WIDTH):
            parent = climb.bounds[climb.worst[lane], lane]
            bound = bounds[lane] if parent < bounds[lane] < np.inf else parent
            _keep_leaf(climb, lane, climb.worst[lane] if side else count, slots, bound)
            if is_noting(meter):
                _keep_proof(climb, lane, climb.worst[lane] if side else count, slots, bound > parent)
        charge(meter, STREAM, 16 * slots)


@kernel
def climb_rows(sweep: Sweep, climb: Climb, batch: np.ndarray, iterations: int, meter: np.ndarray) -> None:
    """Narrow the intervals of up to eight rows. With no free neuron in their cone, that takes one pass."""
    counts = pointer(meter, 0)
    length, slots = find_cone(sweep, batch, counts), 0
    for place in range(length):
        first = sweep.cone[place] * GROUP - sweep.folded.inputs
        for k in range(max(first, 0), first + GROUP):
            if climb.is_free[k]:
                for field in range(_LEAF_FIELDS):
                    start = sweep.lines[LOW_SLOPE, k] if field == _ALPHA else 0.0
                    store(climb.own, field * climb.own.shape[1] + slots * WIDTH, start)
                climb.slot[k], slots = slots, slots + 1
    if not slots:
        none = pointer(climb.own, 0)
        least = exact_pass(sweep, batch, length, climb.slot, none, none, counts)
        if iterations and is_noting(counts):
            _note_ends(sweep, climb, batch, length, 0, least, counts)
        narrow_ends(sweep, batch, least)
        return
    lay_out(sweep, batch, length, pointer(climb.target, 0), counts)
    least = _optimise(sweep, climb, batch, length, slots, iterations, _ROOT_RATE, counts)
    for lane in range(WIDTH * is_noting(counts)):
        _keep_proof(climb, lane, 0, slots, True)
    for count in range(1, len(climb.bounds)):
        for lane in range(WIDTH if count == 1 else 0):
            _keep_leaf(climb, lane, 0, slots, least[lane] if least[lane] < np.inf else -np.inf)
        _split_worst_leaves(sweep, climb, batch, length, slots, count, counts)
        least = load(climb.bounds, 0)
        for leaf in range(1, count + 1):
            least = minimum(least, load(climb.bounds, leaf * WIDTH))
    if is_noting(counts):
        _note_ends(sweep, climb, batch, length, slots, least, counts)
    narrow_ends(sweep, batch, least)
