"""The α/β dual bound in float32, and its maximisation by Adam.

Both passes are incremental: a row or column is touched only when its multiplier or variable has changed.
"""

import numpy as np

from rsb.compiled import (
    STREAM,
    WIDTH,
    Lanes,
    Pointer,
    add_rows,
    charge,
    clear,
    copy,
    inlined,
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
    sqrt,
    store,
    total,
    where,
)
from rsb.operators import line_gradient, place_lines, stake_of, turn_lines

from .layout import Dual, Folded, Objective, charge_pass, confined, is_curved, kind_at
from .lines import activation, enclose, looseness

F = np.float32
OPTIMISER_FIELDS = 7  # per neuron and per objective row, in the optimiser's scratch memory

MEAN_MEMORY, SQUARE_MEMORY = 0.7, 0.99  # Adam's two decay rates
DECAY_IN_ALL = 0.19  # the last step against the first
BETA_STEP = 2.5  # in mean stakes, |coefficient| times width, over the neuron's own width


@routine
def initialise(folded: Folded, dual: Dual) -> None:
    """Turn a state that holds only intervals into CROWN's lines with no objective."""
    copy(pointer(folded.bias, 0), dual.z, folded.neurons)
    for j in range(0, folded.neurons, WIDTH):
        middle = (load(dual.lower, j) + load(dual.upper, j)) * 0.5
        store(dual.low_slope, j, where(middle > 0, 1, 0))
        store(dual.tangent, j, middle)
        enclose(folded, dual, j)
        h = activation(folded, j, load(dual.z, j))
        store(dual.point, folded.inputs + j, h)
        add_rows(folded.columns, folded.inputs + j, h, dual.z, dual.meter)


@linked
def reweigh(objective: Objective, dual: Dual, row: int, weight: float) -> None:
    change, variables = F(weight) - dual.weight[row], objective.rows.shape[1]
    dual.weight[row] = weight
    if change != 0:
        charge(dual.meter, STREAM, 2 * variables // WIDTH)
        for i in range(0, variables, WIDTH):
            store(dual.coefficient, i, load(dual.coefficient, i) + change * load(objective.rows, row * variables + i))


@linked
def backward(folded: Folded, objective: Objective, dual: Dual) -> float:
    """The bound that the present lines and multipliers give."""
    terms = splat(F(0))
    for j in range(folded.neurons - WIDTH, -1, -WIDTH):
        a, beta = load(dual.coefficient, folded.inputs + j), load(dual.beta, j)
        below = a >= 0
        multiplier = a * where(below, load(dual.low_slope, j), load(dual.high_slope, j)) + beta
        terms += a * where(below, load(dual.low_shift, j), load(dual.high_shift, j))
        terms += multiplier * load(folded.bias, j) - beta * where(beta > 0, load(dual.upper, j), load(dual.lower, j))
        add_rows(folded.rows, j, multiplier - load(dual.multiplier, j), dual.coefficient, dual.meter)
        store(dual.multiplier, j, multiplier)
    for i in range(0, 0 if len(folded.ball) else folded.inputs, WIDTH):
        slope = load(dual.coefficient, i)
        terms += minimum(slope * load(folded.box, i), slope * load(folded.box, folded.inputs + i))
    charge_pass(folded, dual.meter, 1, 1)
    bound = np.float64(total(terms))
    if len(folded.ball):
        bound += least_in_ball(confined(folded, dual.coefficient), dual.meter).bound[0]
    for row in range(len(objective.bias)):
        bound += dual.weight[row] * objective.bias[row]
    return bound


@inlined
def move(folded: Folded, dual: Dual, first: int, values: Lanes) -> None:
    """Set one vector of the point's variables, keeping z in step."""
    add_rows(folded.columns, first, values - load(dual.point, first), dual.z, dual.meter)
    store(dual.point, first, values)


@linked
def _move_in_ball(folded: Folded, dual: Dual) -> None:
    function = confined(folded, dual.coefficient)
    least = least_in_ball(function, dual.meter)
    for k in range(function.vectors):
        move(folded, dual, k * WIDTH, narrowed(point_in_ball(function, least, k)))


@linked
def move_to_corner(folded: Folded, dual: Dual) -> None:
    if len(folded.ball):
        _move_in_ball(folded, dual)
        return
    for i in range(0, folded.inputs, WIDTH):
        slope, least, most = load(dual.coefficient, i), load(folded.box, i), load(folded.box, folded.inputs + i)
        resting = minimum(maximum(load(dual.point, i), least), most)
        move(folded, dual, i, where(slope > 0, least, where(slope < 0, most, resting)))


@linked
def forward(folded: Folded, dual: Dual) -> None:
    """Move the point to where the bound is reached. Its z is then the gradient of the bound in λ."""
    move_to_corner(folded, dual)
    charge_pass(folded, dual.meter, 1, 3)
    for j in range(0, folded.neurons, WIDTH):
        z, below = load(dual.z, j), load(dual.coefficient, folded.inputs + j) >= 0
        slope = where(below, load(dual.low_slope, j), load(dual.high_slope, j))
        move(
            folded, dual, folded.inputs + j, slope * z + where(below, load(dual.low_shift, j), load(dual.high_shift, j))
        )


@routine
def row_value(objective: Objective, row: int, point: Pointer) -> float:
    variables, terms = objective.rows.shape[1], splat(F(0))
    for i in range(0, variables, WIDTH):
        terms += load(objective.rows, row * variables + i) * load(point, i)
    return total(terms) + objective.bias[row]


@inlined
def adam(moments: Pointer, at: int, gradient: Lanes) -> Lanes:
    mean = MEAN_MEMORY * load(moments, 2 * at) + (1 - MEAN_MEMORY) * gradient
    square = SQUARE_MEMORY * load(moments, 2 * at + WIDTH) + (1 - SQUARE_MEMORY) * gradient * gradient
    store(moments, 2 * at, mean)
    store(moments, 2 * at + WIDTH, square)
    return mean / sqrt(square + 1e-30)


@linked
def step_neurons(folded: Folded, dual: Dual, moments: Pointer, step: float, beta_scale: float, share: float) -> None:
    for j in range(0, folded.neurons, WIDTH):
        z, a = load(dual.z, j), load(dual.coefficient, folded.inputs + j)
        lower, upper, beta = load(dual.lower, j), load(dual.upper, j), load(dual.beta, j)
        mean_z, mean_h = load(dual.mean_z, j), load(dual.mean_h, j)
        store(dual.mean_z, j, mean_z + share * (z - mean_z))
        store(dual.mean_h, j, mean_h + share * (load(dual.point, folded.inputs + j) - mean_h))

        excess = z - where(beta > 0, upper, where(beta < 0, lower, minimum(maximum(z, lower), upper)))
        moved = beta + step * beta_scale * adam(moments, folded.neurons + j, excess) / load(folded.width, j)
        # β changes sign only by way of zero, and leaves zero only towards an end that z has passed.
        store(dual.beta, j, where(moved * where(beta != 0, beta, excess) > 0, moved, 0))

        if j < folded.neurons - len(folded.cut_owner):
            kind = kind_at(folded, j)
            turn_lines(kind, dual, j, step, adam(moments, j, line_gradient(kind, dual, j, a, z)))
    charge_pass(folded, dual.meter, 2, 0)


@routine
def step_weights(objective: Objective, dual: Dual, scratch: Pointer, step: float) -> None:
    """Shift weight towards the rows that are largest at the point."""
    rows = len(objective.bias)
    charge(dual.meter, STREAM, 2 * objective.rows.size // WIDTH)
    mean = spread = mass = 0.0
    for row in range(rows):
        scratch[row] = row_value(objective, row, dual.point)
        mean += dual.weight[row] * scratch[row]
    for row in range(rows):
        scratch[rows + row] = 0.7 * scratch[rows + row] + 0.3 * (scratch[row] - mean)
        spread += dual.weight[row] * abs(scratch[row] - mean) + abs(scratch[rows + row]) / rows
    for row in range(rows):
        scratch[row] = max(0.0, dual.weight[row] + 0.15 * step * scratch[rows + row] / (spread + 1e-30))
        mass += scratch[row]
    if mass > 0:
        for row in range(rows):
            reweigh(objective, dual, row, scratch[row] / mass)


@routine
def _restore(folded: Folded, objective: Objective, dual: Dual, kept: Pointer, kept_weights: Pointer) -> None:
    n = folded.neurons
    copy(kept, dual.low_slope, n)
    copy(pointer(kept, n), dual.beta, n)
    copy(pointer(kept, 2 * n), dual.tangent, n)
    for j in range(0, n, WIDTH):
        place_lines(kind_at(folded, j), dual, j)
    for row in range(len(objective.bias)):
        reweigh(objective, dual, row, kept_weights[row])


@inlined
def beta_scale_of(folded: Folded, dual: Dual) -> float:
    stakes, counted = splat(F(0)), splat(F(0))
    for j in range(0, folded.neurons, WIDTH):
        stake = abs(load(dual.coefficient, folded.inputs + j) - load(dual.held, j)) * load(folded.width, j)
        if is_curved(folded, j):
            stake *= looseness(kind_at(folded, j), dual, j)
        stakes += stake * stake_of(kind_at(folded, j)) if is_curved(folded, j) else stake
        counted += where(stake > 0, 1, 0)
    return BETA_STEP * total(stakes) / max(total(counted), F(1))


@linked
def optimise(
    folded: Folded, objective: Objective, dual: Dual, scratch: Pointer, iterations: int, rate: float, enough: float
) -> float:
    """Raise the bound until it passes `enough` or the iterations are spent, and leave the best iterate in `dual`."""
    best = backward(folded, objective, dual)
    if best > enough or iterations == 0:
        return best
    n, rows = folded.neurons, len(objective.bias)
    kept, row_scratch = pointer(scratch, 4 * n), pointer(scratch, OPTIMISER_FIELDS * n)
    kept_weights = pointer(row_scratch, 2 * rows)
    clear(scratch, 4 * n)
    clear(row_scratch, 2 * rows)

    beta_scale = beta_scale_of(folded, dual)
    decay = DECAY_IN_ALL ** (1 / iterations)
    improved, first_bias, second_bias = True, 1.0, 1.0
    for iteration in range(iterations):
        if improved:
            copy(dual.low_slope, kept, n)
            copy(dual.beta, pointer(kept, n), n)
            copy(dual.tangent, pointer(kept, 2 * n), n)
            copy(dual.weight, kept_weights, rows)
        first_bias, second_bias = first_bias * MEAN_MEMORY, second_bias * SQUARE_MEMORY
        forward(folded, dual)
        step = rate * np.sqrt(1 - second_bias) / (1 - first_bias)
        step_neurons(folded, dual, scratch, step, beta_scale, 2 / (iteration + 2))
        if rows > 1:
            step_weights(objective, dual, row_scratch, rate)
        rate *= decay
        bound = backward(folded, objective, dual)
        improved = bound > best
        if improved:
            best = bound
            if best > enough:
                break
    if not improved:
        _restore(folded, objective, dual, kept, kept_weights)
        backward(folded, objective, dual)
    return best
