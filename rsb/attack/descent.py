"""Projected descent on sixteen points at once, one in each SIMD lane."""

from typing import NamedTuple

import numpy as np

from rsb.compiled import (
    WIDTH,
    Lanes,
    Pointer,
    bits,
    floor,
    in_lanes,
    inlined,
    kernel,
    least_in_ball,
    linked,
    load,
    maximum,
    minimum,
    narrowed,
    point_in_ball,
    pointer,
    routine,
    splat,
    store,
    where,
)
from rsb.operators import blurred_derivative_at, has_jumps, value_at

from .packing import BLOCK, LINEAR, PRODUCTS, Goals, Weights

_LEAST_BLUR_OF_JUMPS = 0.05


class Box(NamedTuple):
    lower: np.ndarray  # float32 [inputs]
    upper: np.ndarray
    radius: np.ndarray
    integer: np.ndarray  # bool [inputs]
    ball: np.ndarray  # packed, or empty
    meter: np.ndarray


class Tape(NamedTuple):
    """One pass through the network. Each array is float32 [variables, WIDTH]."""

    values: np.ndarray
    slopes: np.ndarray
    gradient: np.ndarray


class Walkers(NamedTuple):
    """Sixteen searches. The last axis is the lane."""

    position: np.ndarray  # [inputs, WIDTH]
    momentum: np.ndarray
    best_position: np.ndarray
    best_loss: np.ndarray  # [WIDTH]
    goal: np.ndarray
    stride: np.ndarray  # the first step, in radii of the box
    blur: np.ndarray  # how far the slopes are smoothed at first, relative to the layer's mean magnitude
    inertia: np.ndarray


@inlined
def _zeros() -> Lanes:
    return splat(np.float32(0))


@inlined
def _feed(box: Box, position: np.ndarray, tape: Tape) -> None:
    for index in range(len(box.lower)):
        point = load(position, index * WIDTH)
        store(tape.values, index * WIDTH, floor(point + 0.5) if box.integer[index] else point)


@inlined
def _terms(weights: Weights, block: int) -> tuple[Pointer, Pointer, int]:
    first = weights.first_column[block]
    entries = pointer(weights.entries, weights.first_entry[block])
    return pointer(weights.columns, first), entries, weights.end_column[block] - first


@inlined
def _multiply(weights: Weights, block: int, values: np.ndarray) -> None:
    bias, rows = pointer(weights.bias, block * BLOCK), pointer(weights.rows, block * BLOCK)
    z0, z1, z2, z3 = splat(bias[0]), splat(bias[1]), splat(bias[2]), splat(bias[3])
    z4, z5, z6, z7 = splat(bias[4]), splat(bias[5]), splat(bias[6]), splat(bias[7])
    columns, entries, count = _terms(weights, block)
    for column in range(count):
        x, w = load(values, columns[column] * WIDTH), pointer(entries, column * BLOCK)
        z0, z1, z2, z3 = z0 + x * w[0], z1 + x * w[1], z2 + x * w[2], z3 + x * w[3]
        z4, z5, z6, z7 = z4 + x * w[4], z5 + x * w[5], z6 + x * w[6], z7 + x * w[7]
    sums = z0, z1, z2, z3, z4, z5, z6, z7
    for member in range(BLOCK):
        store(values, rows[member] * WIDTH, sums[member])


@inlined
def _multiply_transposed(weights: Weights, block: int, gradient: np.ndarray) -> None:
    rows, (columns, entries, count) = pointer(weights.rows, block * BLOCK), _terms(weights, block)
    g0, g1 = load(gradient, rows[0] * WIDTH), load(gradient, rows[1] * WIDTH)
    g2, g3 = load(gradient, rows[2] * WIDTH), load(gradient, rows[3] * WIDTH)
    g4, g5 = load(gradient, rows[4] * WIDTH), load(gradient, rows[5] * WIDTH)
    g6, g7 = load(gradient, rows[6] * WIDTH), load(gradient, rows[7] * WIDTH)
    if not bits(abs(g0) + abs(g1) + abs(g2) + abs(g3) + abs(g4) + abs(g5) + abs(g6) + abs(g7) > 0):
        return
    for column in range(count):
        at, w = columns[column] * WIDTH, pointer(entries, column * BLOCK)
        half = load(gradient, at) + g0 * w[0] + g1 * w[1] + g2 * w[2] + g3 * w[3]
        store(gradient, at, half + g4 * w[4] + g5 * w[5] + g6 * w[6] + g7 * w[7])


@inlined
def _activate(kind: int, first: int, end: int, tape: Tape, blur: Lanes) -> None:
    """The values are exact. Only the slopes are blurred, so that dead and saturated neurons still show a way."""
    magnitude = _zeros()
    for at in range(first, end, WIDTH):
        magnitude += abs(load(tape.values, at))
    if has_jumps(kind):  # it has no slope of its own to come down to
        blur = maximum(blur, _LEAST_BLUR_OF_JUMPS)
    reach = blur * magnitude * (WIDTH / max(end - first, 1))
    for at in range(first, end, WIDTH):
        z = load(tape.values, at)
        store(tape.values, at, value_at(kind, z))
        store(tape.slopes, at, blurred_derivative_at(kind, z, reach))


@inlined
def _multiply_pairs(first: int, end: int, tape: Tape) -> None:
    half = (end - first) // 2
    for at in range(first, first + half, WIDTH):
        left, right = load(tape.values, at), load(tape.values, at + half)
        store(tape.values, at, left * right)
        store(tape.slopes, at, right)
        store(tape.slopes, at + half, left)


@routine
def _forward(weights: Weights, tape: Tape, blur: Lanes) -> None:
    for layer in range(len(weights.kinds)):
        for block in range(weights.first_block[layer], weights.first_block[layer + 1]):
            _multiply(weights, block, tape.values)
        first, end = weights.first_variable[layer] * WIDTH, weights.first_variable[layer + 1] * WIDTH
        if weights.kinds[layer] == PRODUCTS:
            _multiply_pairs(first, end, tape)
        elif weights.kinds[layer] != LINEAR:
            _activate(weights.kinds[layer], first, end, tape, blur)


@routine
def _backward(weights: Weights, tape: Tape, top: int) -> None:
    """Carry the gradient from the pre-activations of layer `top` down to the inputs."""
    for layer in range(top, -1, -1):
        first, end = weights.first_variable[layer] * WIDTH, weights.first_variable[layer + 1] * WIDTH
        if layer != top and weights.kinds[layer] != LINEAR:
            half = (end - first) // 2 if weights.kinds[layer] == PRODUCTS else 0
            for at in range(first, first + half, WIDTH):
                store(tape.gradient, at + half, load(tape.gradient, at))
            for at in range(first, end, WIDTH):
                store(tape.gradient, at, load(tape.gradient, at) * load(tape.slopes, at))
        for block in range(weights.first_block[layer], weights.first_block[layer + 1]):
            _multiply_transposed(weights, block, tape.gradient)


@inlined
def _clear_gradient(tape: Tape) -> None:
    for at in range(0, tape.gradient.size, WIDTH):
        store(tape.gradient, at, 0)


@inlined
def _excess(goals: Goals, row: int, tape: Tape) -> Lanes:
    left = _zeros()
    for entry in range(goals.first_column[row], goals.first_column[row + 1]):
        left += load(tape.values, goals.columns[entry] * WIDTH) * goals.entries[entry]
    return left - goals.limits[row]


@routine
def _judge(goals: Goals, tape: Tape, walkers: Walkers) -> None:
    """Keep each lane's best point, and seed the gradient with the row of its goal that is furthest from met."""
    for lane in range(WIDTH):
        goal = walkers.goal[lane]
        loss, worst = np.float32(-np.inf), -1
        for row in range(goals.first_row[goal], goals.first_row[goal + 1]):
            excess = _excess(goals, row, tape)[lane]
            if not excess <= loss:
                loss, worst = excess, row
        if worst >= 0:
            for entry in range(goals.first_column[worst], goals.first_column[worst + 1]):
                tape.gradient[goals.columns[entry], lane] = goals.entries[entry]
        tape.slopes[-1, lane] = loss  # the spare variable has no slope
    losses = load(tape.slopes, tape.slopes.size - WIDTH)
    better = losses < load(walkers.best_loss, 0)
    store(walkers.best_loss, 0, minimum(losses, load(walkers.best_loss, 0)))
    for at in range(0, walkers.position.size, WIDTH):
        store(walkers.best_position, at, where(better, load(walkers.position, at), load(walkers.best_position, at)))


@routine
def _step(box: Box, tape: Tape, walkers: Walkers, stride: Lanes) -> None:
    norm = _zeros() + 1e-36
    for index in range(len(box.lower)):
        norm += abs(load(tape.gradient, index * WIDTH)) * box.radius[index]
    scale, inertia = 1 / norm, load(walkers.inertia, 0)
    for index in range(len(box.lower)):
        at = index * WIDTH
        momentum = load(walkers.momentum, at) * inertia + load(tape.gradient, at) * scale
        store(walkers.momentum, at, momentum)
        if len(box.ball):
            continue
        move = where(momentum > 0, -stride, where(momentum < 0, stride, 0)) * box.radius[index]
        store(
            walkers.position,
            at,
            minimum(maximum(load(walkers.position, at) + move, box.lower[index]), box.upper[index]),
        )
    if len(box.ball):
        _step_in_ball(box, walkers, minimum(stride, 1))


@linked
def _step_in_ball(box: Box, walkers: Walkers, stride: Lanes) -> None:
    """Frank and Wolfe's: towards the point that the momentum favours most, so that it stays inside."""
    confined = in_lanes(box.ball, pointer(walkers.momentum, 0), pointer(box.lower, 0), pointer(box.upper, 0))
    least = least_in_ball(confined, pointer(box.meter, 0))
    for index in range(len(box.lower)):
        position, target = load(walkers.position, index * WIDTH), narrowed(point_in_ball(confined, least, index))
        store(walkers.position, index * WIDTH, position + stride * (target - position))


@kernel
def descend(weights: Weights, goals: Goals, box: Box, tape: Tape, walkers: Walkers, schedule: np.ndarray) -> None:
    """Take one step for each row of `schedule`, which scales the stride and the blur."""
    for step in range(len(schedule)):
        _feed(box, walkers.position, tape)
        _forward(weights, tape, load(walkers.blur, 0) * schedule[step, 1])
        _clear_gradient(tape)
        _judge(goals, tape, walkers)
        _backward(weights, tape, len(weights.kinds) - 1)
        _step(box, tape, walkers, load(walkers.stride, 0) * schedule[step, 0])


@kernel
def scatter(weights: Weights, box: Box, tape: Tape, walkers: Walkers, layer: int, pull: np.ndarray) -> None:
    """Take one long step along `pull` [neurons, WIDTH] in a layer's pre-activations, whatever the goal."""
    _feed(box, walkers.position, tape)
    _forward(weights, tape, load(walkers.blur, 0))
    _clear_gradient(tape)
    for at in range(0, pull.size, WIDTH):
        store(tape.gradient, weights.first_variable[layer] * WIDTH + at, load(pull, at))
    _backward(weights, tape, layer)
    _step(box, tape, walkers, _zeros() + 1)


@kernel
def measure(weights: Weights, goals: Goals, box: Box, tape: Tape, points: np.ndarray, losses: np.ndarray) -> None:
    """Fill `losses` [batches, goals, WIDTH] for `points` [batches, inputs, WIDTH]."""
    for batch in range(len(points)):
        _feed(box, points[batch], tape)
        _forward(weights, tape, _zeros())
        for goal in range(losses.shape[1]):
            loss = _zeros() - np.inf
            for row in range(goals.first_row[goal], goals.first_row[goal + 1]):
                loss = maximum(loss, minimum(_excess(goals, row, tape), np.inf))  # NaN counts as far from met
            store(losses[batch], goal * WIDTH, loss)
