"""Bounding a part of the input box, for input splitting. Every pass is in float64 and is its own confirmation.

A box is kept in the folded inputs, which lie in [-1, 1]. Each part gets new intervals for its neurons.
"""

import math
from typing import NamedTuple

import numpy as np

from rsb.certificates import EVERY_GOAL, end_with_claims, is_noting, notes_of
from rsb.compiled import (
    EXACT_CURVE,
    STREAM,
    VECTOR,
    WIDTH,
    Pointer,
    add_row,
    bits,
    charge,
    charge_rows,
    clear,
    copy,
    inlined,
    kernel,
    least_in_ball,
    linked,
    load,
    lowest_bit,
    maximum,
    minimum,
    one_function,
    padded,
    point_in_ball,
    pointer,
    routine,
    splat,
    store,
    total,
    where,
)
from rsb.operators import exact_value_at, gap_of, has_jumps, narrowest_of

from .box_notes import begin_chords, begin_clipping, note_end, note_pass
from .confirm import relax_vector
from .layout import Folded, Objective, is_curved, kind_at
from .polytope import Polytope, lean, project, shrink

_ITERATIONS = 5
_SLOPE_WEIGHT = 0.1  # keeps a choice sensible where no neuron is relaxed
_CLIPPING_SLACK = 1e-12  # far above the rounding of one division, on numbers of at most 2


class Box(NamedTuple):
    """The state of one part, as pointers into one float64 array, in this order."""

    least: Pointer  # [inputs] each
    most: Pointer
    slope: Pointer  # how far each input moves the worst goal's linear bound
    blame: Pointer  # each input's share in what the relaxations cost that bound
    point: Pointer  # the point tried that came nearest to a goal
    lower: Pointer  # [neurons] each
    upper: Pointer
    bounds: Pointer  # [goals]: positive for a goal that is excluded
    nearest: Pointer  # [1]: the value at `point`, at most zero if it meets a goal


class _Work(NamedTuple):
    coefficient: Pointer  # [variables] each
    point: Pointer
    low_slope: Pointer  # [neurons] each
    high_slope: Pointer
    alpha: Pointer
    least: Pointer  # [inputs] each: the part of the box in which the present goal may be met
    most: Pointer
    hull_least: Pointer  # the hull of those parts
    hull_most: Pointer
    weight: Pointer  # [objective rows]
    shares: Pointer  # [neurons, inputs]: how far each input moves each neuron
    leaning: Pointer  # [inputs + constraints]
    meter: Pointer


_INPUT_FIELDS = Box._fields.index("lower")


def box_size(folded: Folded, goals: int) -> int:
    return _INPUT_FIELDS * folded.inputs + 2 * folded.neurons + padded(goals) + WIDTH


def work_size(folded: Folded, objective_rows: int, constraints: int) -> int:
    rows = padded(objective_rows) + padded(constraints)
    return 7 * folded.inputs + 5 * folded.neurons + rows + folded.neurons * folded.inputs


def view_box(folded: Folded, state: np.ndarray) -> Box:
    """The fields of a state as numpy views, for Python code."""
    first, n = _INPUT_FIELDS * folded.inputs, folded.neurons
    per_input, per_neuron = state[:first].reshape(_INPUT_FIELDS, -1), state[first : first + 2 * n].reshape(2, n)
    return Box._make([*per_input, *per_neuron, state[first + 2 * n : -WIDTH], state[-WIDTH:]])


@inlined
def unpack_box(folded: Folded, state: np.ndarray) -> Box:
    d, n, size = folded.inputs, folded.neurons, len(state)
    return Box(
        pointer(state, 0), pointer(state, d), pointer(state, 2 * d), pointer(state, 3 * d), pointer(state, 4 * d),
        pointer(state, 5 * d), pointer(state, 5 * d + n), pointer(state, 5 * d + 2 * n), pointer(state, size - WIDTH),
    )  # fmt: skip


@inlined
def _unpack_work(folded: Folded, memory: Pointer, rows: int, meter: Pointer) -> _Work:
    d, n = folded.inputs, folded.neurons
    rest = pointer(memory, 2 * d + 5 * n)
    shares = pointer(rest, 4 * d + (rows + WIDTH - 1) // WIDTH * WIDTH)
    return _Work(
        memory, pointer(memory, d + n), pointer(memory, 2 * d + 2 * n), pointer(memory, 2 * d + 3 * n),
        pointer(memory, 2 * d + 4 * n), rest, pointer(rest, d), pointer(rest, 2 * d), pointer(rest, 3 * d),
        pointer(rest, 4 * d), shares, pointer(shares, n * d), meter,
    )  # fmt: skip


@inlined
def _exact_value(folded: Folded, work: _Work, neuron: int, z: float) -> float:
    charge(work.meter, EXACT_CURVE, is_curved(folded, neuron))
    return exact_value_at(kind_at(folded, neuron), z)


@routine
def _fit_slopes(folded: Folded, box: Box, work: _Work, j: int) -> None:
    if is_curved(folded, j):
        for k in range(j, j + WIDTH):
            rise = _exact_value(folded, work, k, box.upper[k]) - _exact_value(folded, work, k, box.lower[k])
            work.low_slope[k] = work.high_slope[k] = rise / max(box.upper[k] - box.lower[k], 1e-9)
    else:
        lower, upper, one = load(box.lower, j), load(box.upper, j), splat(1.0)
        store(work.high_slope, j, where(upper > 0, where(lower < 0, upper / (upper - lower), one), 0))
        store(work.low_slope, j, where(upper + lower > 0, one, 0))


@routine
def _substitute(folded: Folded, box: Box, work: _Work, low_slope: Pointer, neurons: int) -> float:
    """Replace the first `neurons` in `work.coefficient` by lines, and return the constant that is left."""
    terms = splat(0.0)
    for j in range(neurons - WIDTH, -1, -WIDTH):
        a = load(work.coefficient, folded.inputs + j)
        if bits(~(a == 0)):
            multiplier = a * where(a >= 0, load(low_slope, j), load(work.high_slope, j))
            terms += relax_vector(
                folded, j, load(box.lower, j), load(box.upper, j), multiplier, work.coefficient, work.meter
            )
    return total(terms)


@routine
def _least_on(folded: Folded, coefficient: Pointer, constant: float, least: Pointer, most: Pointer) -> float:
    terms = splat(0.0)
    for i in range(0, folded.inputs, WIDTH):
        slope = load(coefficient, i)
        terms += slope * where(slope > 0, load(least, i), load(most, i))
    bound = constant + total(terms)
    return bound if math.isfinite(bound) else -np.inf


@inlined
def _least_in_ball(folded: Folded, work: _Work, constant: float, least: Pointer, most: Pointer) -> float:
    bound = constant + least_in_ball(one_function(folded.ball, work.coefficient, least, most), work.meter).bound[0]
    return bound if math.isfinite(bound) else -np.inf


@routine
def _narrow_neuron(folded: Folded, polytope: Polytope, box: Box, work: _Work, neuron: int) -> None:
    d, first = folded.inputs, neuron - neuron % WIDTH
    shares, likelier = pointer(work.shares, neuron * d), int(box.lower[neuron] + box.upper[neuron] <= 0)
    clear(shares, d)
    for end in (likelier, 1 - likelier):
        sign = 1.0 - 2 * end
        clear(work.coefficient, d + first)
        charge_rows(folded.exact_rows, 1, add_row(folded.exact_rows, neuron, sign, work.coefficient), work.meter)
        charge(work.meter, VECTOR, 2 * d // WIDTH)
        constant = sign * folded.exact_bias[neuron] - folded.error[neuron]
        constant += _substitute(folded, box, work, work.low_slope, first)
        if len(polytope.bias):
            constant += lean(polytope, work.coefficient, box.least, box.most, work.leaning, work.meter)
        least = _least_on(folded, work.coefficient, constant, box.least, box.most)
        if len(folded.ball):
            least = max(least, _least_in_ball(folded, work, constant, box.least, box.most))
        own = box.upper if end else box.lower
        before, own[neuron] = own[neuron], min(max(sign * least, box.lower[neuron]), box.upper[neuron])
        if is_noting(work.meter) and own[neuron] != before:
            note_end(d + neuron, end, own[neuron], pointer(work.leaning, d), work.meter)
        if least >= 0 and not is_curved(folded, first):
            return
        for i in range(0, d, WIDTH):
            store(
                shares, i, load(shares, i) + abs(load(work.coefficient, i)) * (load(box.most, i) - load(box.least, i))
            )


@routine
def _on_jumps(kind: int, lower: Pointer, upper: Pointer) -> int:
    lanes = 0
    for lane in range(WIDTH):
        lanes |= (exact_value_at(kind, lower[lane]) != exact_value_at(kind, upper[lane])) << lane
    return lanes


@inlined
def _relaxed(folded: Folded, box: Box, j: int) -> int:
    """One bit for each neuron of a vector that is not linear on its interval."""
    lower, upper = load(box.lower, j), load(box.upper, j)
    if not is_curved(folded, j):
        return bits((lower < 0) & (upper > 0))
    if has_jumps(kind_at(folded, j)):
        return _on_jumps(kind_at(folded, j), pointer(box.lower, j), pointer(box.upper, j))
    return bits(lower < upper) if narrowest_of(kind_at(folded, j)) < np.inf else 0


@routine
def _dot(folded: Folded, neuron: int, work: _Work) -> float:
    rows, point, terms = folded.exact_rows, work.point, splat(0.0)
    charge_rows(rows, 1, rows.start[neuron + 1] - rows.start[neuron], work.meter)
    for block in range(rows.start[neuron], rows.start[neuron + 1]):
        terms += load(rows.values, block * WIDTH) * load(point, rows.column[block])
    return total(terms) + folded.exact_bias[neuron]


@routine
def _largest_row(objective: Objective, first: int, last: int, point: Pointer) -> tuple[float, int]:
    variables, largest, index = objective.rows.shape[1], -np.inf, first
    for row in range(first, last):
        terms = splat(0.0)
        for i in range(0, variables, WIDTH):
            terms += load(objective.exact_rows, row * variables + i) * load(point, i)
        if total(terms) + objective.bias[row] > largest:
            largest, index = total(terms) + objective.bias[row], row
    return largest, index


@linked
def _move_into_ball(folded: Folded, work: _Work) -> None:
    function = one_function(folded.ball, work.coefficient, work.least, work.most)
    least = least_in_ball(function, work.meter)
    for k in range(function.vectors):
        store(work.point, k * WIDTH, point_in_ball(function, least, k))


@routine
def _step_slopes(folded: Folded, polytope: Polytope, box: Box, work: _Work, step: float) -> None:
    """Follow the lines from the corner at which the bound is reached, and turn each α the way that raises it."""
    d = folded.inputs
    for i in range(0, d, WIDTH):
        store(work.point, i, where(load(work.coefficient, i) > 0, load(work.least, i), load(work.most, i)))
    if len(folded.ball):
        _move_into_ball(folded, work)
    project(polytope, work.point, work.least, work.most, work.meter)
    for k in range(folded.neurons):
        lower, upper, h = box.lower[k], box.upper[k], 0.0
        if is_curved(folded, k):
            h = _exact_value(folded, work, k, _dot(folded, k, work))
        elif upper > 0:
            h = z = _dot(folded, k, work)
            if lower < 0 and work.coefficient[d + k] >= 0:
                h = work.alpha[k] * z
                work.alpha[k] = min(max(work.alpha[k] + math.copysign(step, z), 0.0), 1.0)
            elif lower < 0:
                h = work.high_slope[k] * (z - lower)
        work.point[d + k] = h


@routine
def _clip(folded: Folded, work: _Work, bound: float) -> None:
    """Cut off the part of the goal's box in which the linear bound is positive."""
    for i in range(0, folded.inputs, WIDTH):
        slope, least, most = load(work.coefficient, i), load(work.least, i), load(work.most, i)
        room = -bound / abs(slope) + _CLIPPING_SLACK
        store(work.most, i, where(slope > 0, minimum(least + room, most), most))
        store(work.least, i, where(slope < 0, maximum(most - room, least), least))


@routine
def _bound_goal(
    folded: Folded, polytope: Polytope, objective: Objective, box: Box, work: _Work, first: int, last: int
) -> float:
    """Try each row alone, then mixtures of them with better slopes. Each pass also shrinks the goal's box."""
    variables, rows = folded.inputs + folded.neurons, last - first
    copy(box.least, work.least, folded.inputs)
    copy(box.most, work.most, folded.inputs)
    copy(work.low_slope, work.alpha, folded.neurons)
    best, best_row, step = -np.inf, first, 0.4
    singles = rows if rows > 1 else 0
    for turn in range(singles + _ITERATIONS):
        clear(work.coefficient, variables)
        charge(work.meter, STREAM, 6 * rows * variables // WIDTH)
        constant = 0.0
        for row in range(first, last):
            if turn <= singles:
                work.weight[row] = row == (first + turn if turn < singles else best_row)
            weight = work.weight[row]
            constant += weight * (objective.bias[row] - objective.error[row])
            for i in range(0, variables if weight else 0, WIDTH):
                added = weight * load(objective.exact_rows, row * variables + i)
                store(work.coefficient, i, load(work.coefficient, i) + added)
        constant += _substitute(folded, box, work, work.alpha, folded.neurons)
        constant += lean(polytope, work.coefficient, work.least, work.most, work.leaning, work.meter)
        bound = _least_on(folded, work.coefficient, constant, work.least, work.most)
        if not bound > 0:
            _clip(folded, work, bound)  # which needs the bound on the box alone
            if len(folded.ball):
                bound = max(bound, _least_in_ball(folded, work, constant, work.least, work.most))
        if is_noting(work.meter):
            note_pass(
                folded, bound > 0, work.least, work.most, first, last, work.weight,
                pointer(work.leaning, folded.inputs), work.coefficient, work.alpha, work.high_slope, work.meter,
            )  # fmt: skip
        if bound > 0:
            return bound
        if bound > best:
            best, best_row = bound, first + turn
        if not shrink(polytope, work.least, work.most, work.meter):
            return 1.0
        if singles <= turn < singles + _ITERATIONS - 1:
            _step_slopes(folded, polytope, box, work, step)
            largest = _largest_row(objective, first, last, work.point)[1]
            for row in range(first, last):
                work.weight[row] += step * ((row == largest) - work.weight[row])
            step *= 0.7
    return best


@routine
def _score_inputs(folded: Folded, box: Box, work: _Work) -> None:
    d = folded.inputs
    for i in range(0, d, WIDTH):
        store(box.slope, i, abs(load(work.coefficient, i)) * (load(box.most, i) - load(box.least, i)))
    clear(box.blame, d)
    for j in range(0, folded.neurons, WIDTH):
        pending = _relaxed(folded, box, j)
        while pending:
            k = j + lowest_bit(pending)
            pending &= pending - 1
            lower, upper, shares = box.lower[k], box.upper[k], pointer(work.shares, k * d)
            gap = gap_of(kind_at(folded, j), lower, upper)
            summed = splat(0.0)
            for i in range(0, d, WIDTH):
                summed += load(shares, i)
            cost = abs(work.coefficient[d + k]) * gap / (total(summed) + 1e-300)
            for i in range(0, d, WIDTH):
                store(box.blame, i, load(box.blame, i) + cost * load(shares, i))


@routine
def _try_point(
    folded: Folded, polytope: Polytope, objective: Objective, box: Box, work: _Work, first: int, last: int
) -> None:
    """Run the real activations at the middle of the goal's box."""
    for i in range(0, folded.inputs, WIDTH):
        store(work.point, i, (load(work.least, i) + load(work.most, i)) / 2)
    if len(folded.ball):  # the middle may lie outside
        _move_into_ball(folded, work)
    missed = project(polytope, work.point, work.least, work.most, work.meter)
    for k in range(folded.neurons):
        is_alive = is_curved(folded, k) or box.upper[k] > 0
        work.point[folded.inputs + k] = _exact_value(folded, work, k, _dot(folded, k, work)) if is_alive else 0.0
    value = _largest_row(objective, first, last, work.point)[0]
    if missed > value:
        value = missed
    if value < box.nearest[0]:
        box.nearest[0] = value
        copy(work.point, box.point, folded.inputs)


@kernel
def bound_box(
    folded: Folded,
    polytope: Polytope,
    objective: Objective,
    goal_start: np.ndarray,
    state: np.ndarray,
    memory: np.ndarray,
    meter: np.ndarray,
) -> tuple[float, int]:
    """Bound a state in place, and shrink its box to where a goal may be met.

    Goal g has the rows goal_start[g] to goal_start[g + 1]. Returns the worst goal's bound, and the number of neurons
    that are not linear.
    """
    box = unpack_box(folded, state)
    work = _unpack_work(folded, pointer(memory, 0), len(objective.bias), pointer(meter, 0))
    d, relaxed, is_noted = folded.inputs, 0, is_noting(work.meter)
    if is_noted:
        begin_clipping(folded, EVERY_GOAL, box.least, box.most, work.meter)
    is_left = shrink(polytope, box.least, box.most, work.meter)
    if is_noted:
        end_with_claims(notes_of(work.meter))
    if not is_left:
        return 1.0, 0
    if is_noted:
        begin_chords(work.meter)
    clear(work.point, d + folded.neurons)
    for j in range(0, folded.neurons, WIDTH):
        pending = _relaxed(folded, box, j)
        while pending:
            lane = lowest_bit(pending)
            pending &= pending - 1
            _narrow_neuron(folded, polytope, box, work, j + lane)
            relaxed += _relaxed(folded, box, j) >> lane & 1
        _fit_slopes(folded, box, work, j)
    if is_noted:
        end_with_claims(notes_of(work.meter))

    copy(box.most, work.hull_least, d)
    copy(box.least, work.hull_most, d)
    worst, box.nearest[0] = np.inf, np.inf
    for goal in range(len(goal_start) - 1):
        if not box.bounds[goal] > 0:
            first, last = goal_start[goal], goal_start[goal + 1]
            if is_noted:
                begin_clipping(folded, notes_of(work.meter).goals[goal], box.least, box.most, work.meter)
            box.bounds[goal] = max(_bound_goal(folded, polytope, objective, box, work, first, last), -1e30)
            if is_noted:
                end_with_claims(notes_of(work.meter))
            if not box.bounds[goal] > 0:
                for i in range(0, d, WIDTH):
                    store(work.hull_least, i, minimum(load(work.least, i), load(work.hull_least, i)))
                    store(work.hull_most, i, maximum(load(work.most, i), load(work.hull_most, i)))
                if box.bounds[goal] < worst:
                    _score_inputs(folded, box, work)
                _try_point(folded, polytope, objective, box, work, first, last)
        worst = min(worst, box.bounds[goal])
    if not worst > 0:
        copy(work.hull_least, box.least, d)
        copy(work.hull_most, box.most, d)
    return worst, relaxed


def input_scores(blame: np.ndarray, slope: np.ndarray) -> np.ndarray:
    """How much of what the relaxations cost the bound each input is to blame for."""
    return np.fmax(blame + _SLOPE_WEIGHT * slope, 0.0)


input_score = inlined(input_scores)
