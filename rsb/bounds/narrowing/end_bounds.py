"""Sixteen bounds on one subproblem at once. Each lane's objective is the goal, less a pull on one variable.

Lane by lane, with the pull ν on a variable v and a pivot p, the bound is b <= goal - ν (v - p). A counterexample has
goal <= 0, so it has ν (v - p) <= -b. The lanes are a `Dual` with a whole vector in the place of each number.
"""

from typing import NamedTuple

import numpy as np

from rsb.bounds.kernel import (
    NEURON_FIELDS,
    Dual,
    Folded,
    Objective,
    adam,
    confined_lanes,
    is_curved,
    kind_at,
    looseness,
    unpack_fields,
)
from rsb.compiled import (
    PRODUCT,
    STREAM,
    VECTOR,
    WIDTH,
    Lanes,
    Pointer,
    bits,
    charge,
    inlined,
    least_in_ball,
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
    with_lane,
)
from rsb.operators import is_rectifier, line_gradient, stake_of, turn_lines

from .groups import GROUP, Groups, add_group, multiply

F = np.float32


class Ends(NamedTuple):
    """Each array over variables, neurons or rows has one vector for each."""

    dual: Dual
    moments: Pointer  # Adam's: two for each neuron's line, then its β, then each row's weight, then the pull
    kept: Pointer  # the multipliers of each lane's best iteration, and then its weights
    variable: Pointer  # [WIDTH] each, and int64: the variable that is pulled; -1 in an idle lane
    side: Pointer  # 1 to lower its upper end, -1 to raise its lower end
    pivot: Pointer
    pull: Pointer  # positive
    kept_pull: Pointer
    reach: Pointer  # from the pivot to the present end


@inlined
def ends_size(folded: Folded, rows: int) -> int:
    return WIDTH * ((NEURON_FIELDS + 7) * folded.neurons + 2 * folded.inputs + 4 * rows + 8)


@inlined
def unpack_ends(folded: Folded, rows: int, memory: Pointer, variable: Pointer, meter: Pointer) -> Ends:
    n, variables = WIDTH * folded.neurons, WIDTH * (folded.inputs + folded.neurons)
    moments = pointer(memory, NEURON_FIELDS * n + 2 * variables + WIDTH * rows)
    kept = pointer(moments, 4 * n + WIDTH * (2 * rows + 2))
    own = pointer(kept, n + WIDTH * rows)
    return Ends(
        unpack_fields(memory, n, variables, meter), moments, kept, variable,
        own, pointer(own, WIDTH), pointer(own, 2 * WIDTH), pointer(own, 3 * WIDTH), pointer(own, 4 * WIDTH),
    )  # fmt: skip


@routine
def bound_lanes(folded: Folded, groups: Groups, objective: Objective, ends: Ends) -> tuple[Lanes, Lanes]:
    """Each lane's b, and its stakes: the magnitudes of the coefficients times the widths, summed."""
    dual, d, variables = ends.dual, folded.inputs, folded.inputs + folded.neurons
    terms = stakes = splat(F(0))
    for row in range(len(objective.bias)):
        weight, values = load(dual.weight, row * WIDTH), pointer(objective.rows, row * variables)
        terms += weight * objective.bias[row]
        for i in range(variables):
            store(
                dual.coefficient,
                i * WIDTH,
                load(dual.coefficient, i * WIDTH) + weight * values[i] if row else weight * values[i],
            )
    for lane in range(WIDTH):
        pull, variable = ends.side[lane] * ends.pull[lane], ends.variable[lane]
        if variable >= d:  # the neuron's interval in this lane starts at the pivot, so the pull is its β
            dual.beta[(variable - d) * WIDTH + lane] = -pull
        elif variable >= 0:
            dual.coefficient[variable * WIDTH + lane] -= pull
            terms = with_lane(terms, lane, terms[lane] + pull * ends.pivot[lane])

    columns = 0
    for first in range(folded.neurons - GROUP, -1, -GROUP):
        kind = kind_at(folded, first)
        stake = stake_of(kind)
        for k in range(first, first + GROUP):
            j = k * WIDTH
            a, beta = load(dual.coefficient, d * WIDTH + j), load(dual.beta, j)
            below = a >= 0
            multiplier = a * where(below, load(dual.low_slope, j), load(dual.high_slope, j)) + beta
            terms += a * where(below, load(dual.low_shift, j), load(dual.high_shift, j))
            terms += multiplier * folded.bias[k] - beta * where(beta > 0, load(dual.upper, j), load(dual.lower, j))
            stakes += abs(a) * looseness(kind, dual, j) * (folded.width[k] * stake)
            store(dual.multiplier, j, multiplier)
        columns += add_group(
            groups, groups.entries, first // GROUP, pointer(dual.multiplier, first * WIDTH), dual.coefficient
        )
    if len(folded.ball):
        terms += narrowed(least_in_ball(confined_lanes(folded, dual.coefficient), dual.meter).bound)
    for i in range(0 if len(folded.ball) else d):
        slope = load(dual.coefficient, i * WIDTH)
        terms += minimum(slope * folded.box[i], slope * folded.box[d + i])
    charge(dual.meter, PRODUCT, GROUP * columns)
    charge(dual.meter, STREAM, 5 * folded.neurons + len(objective.bias) * variables)
    return terms, stakes


@routine
def step_lanes(
    folded: Folded, groups: Groups, ends: Ends, step: float, rectifier_step: float, beta_scale: Lanes
) -> None:
    """Move each lane's point to where its bound is reached, and take one step of Adam on the lines and on β."""
    dual, d, n = ends.dual, folded.inputs, folded.neurons
    if len(folded.ball):
        move_into_ball(confined_lanes(folded, dual.coefficient), dual.point, dual.meter)
    for i in range(0 if len(folded.ball) else d):
        store(
            dual.point, i * WIDTH, where(load(dual.coefficient, i * WIDTH) > 0, splat(folded.box[i]), folded.box[d + i])
        )
    for first in range(0, n, GROUP):
        multiply(groups, first // GROUP, pointer(folded.bias, first), dual.point, pointer(dual.z, first * WIDTH))
        kind = kind_at(folded, first)
        for k in range(first, first + GROUP):
            j = k * WIDTH
            z, a = load(dual.z, j), load(dual.coefficient, d * WIDTH + j)
            slope = where(a >= 0, load(dual.low_slope, j), load(dual.high_slope, j))
            store(
                dual.point, d * WIDTH + j, slope * z + where(a >= 0, load(dual.low_shift, j), load(dual.high_shift, j))
            )
            step_beta(dual, j, ends.moments, n * WIDTH + j, beta_scale * (step / folded.width[k]))
            if is_curved(folded, k) or bits((load(dual.lower, j) < 0) & (load(dual.upper, j) > 0)):
                turn_lines(
                    kind,
                    dual,
                    j,
                    rectifier_step if is_rectifier(kind) else step,
                    adam(ends.moments, j, line_gradient(kind, dual, j, a, z)),
                )
    charge(dual.meter, PRODUCT, GROUP * len(groups.place))
    charge(dual.meter, STREAM, d)
    charge(dual.meter, VECTOR, n)


@inlined
def step_beta(dual: Dual, j: int, moments: Pointer, at: int, step: Lanes) -> None:
    z, lower, upper, beta = load(dual.z, j), load(dual.lower, j), load(dual.upper, j), load(dual.beta, j)
    excess = z - where(beta > 0, upper, where(beta < 0, lower, minimum(maximum(z, lower), upper)))
    if bits(excess != 0):
        moved = beta + step * adam(moments, at, excess)
        store(dual.beta, j, where(moved * where(beta != 0, beta, excess) > 0, moved, 0))


@routine
def step_lane_weights(folded: Folded, objective: Objective, ends: Ends, step: float) -> None:
    """Shift weight towards the rows that are largest at each lane's point."""
    dual, rows, variables = ends.dual, len(objective.bias), folded.inputs + folded.neurons
    mean, mass = splat(F(0)), splat(F(1e-30))
    moments = pointer(ends.moments, 4 * WIDTH * folded.neurons)
    for turn in range(2):
        for row in range(rows):
            value = splat(F(objective.bias[row]))
            for i in range(variables):
                value += load(dual.point, i * WIDTH) * objective.rows[row, i]
            weight = load(dual.weight, row * WIDTH)
            if turn == 0:
                mean += weight * value
            else:
                weight = maximum(weight + 0.15 * step * adam(moments, row * WIDTH, value - mean), 0)
                store(dual.weight, row * WIDTH, weight)
                mass += weight
    for row in range(rows):
        store(dual.weight, row * WIDTH, load(dual.weight, row * WIDTH) / mass)
    charge(dual.meter, STREAM, 2 * rows * variables)
