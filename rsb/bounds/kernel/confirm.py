"""The float64 check behind every bound that the verifier relies on.

For any multipliers λ and weights μ >= 0, with c = μ·objective + λ·R,

    μ·objective >= μ·bias + λ·bias + Σ min over the box of c_x x + Σ min over [lower, upper] of (c_h f(z) - λ z).

So nothing about how the multipliers were found can make the result wrong.
"""

import math

import numpy as np

from rsb.compiled import (
    EXACT_CURVE,
    STREAM,
    VECTOR,
    WIDTH,
    Lanes,
    Pointer,
    add_rows,
    charge,
    clear,
    inlined,
    kernel,
    least_in_ball,
    linked,
    load,
    minimum,
    pointer,
    splat,
    store,
    total,
    widen,
)
from rsb.operators import least_term, price_of

from .layout import Folded, Objective, confined, is_curved, kind_at, unpack
from .scratch import Scratch


@inlined
def relax_vector(
    folded: Folded, j: int, low: Lanes, high: Lanes, multiplier: Lanes, coefficient: Pointer, meter: Pointer
) -> Lanes:
    """What one vector of neurons adds to the bound. Their multipliers times their rows go into `coefficient`."""
    a = load(coefficient, folded.inputs + j)
    terms = multiplier * load(folded.exact_bias, j) - abs(multiplier) * load(folded.error, j)
    terms += (a + multiplier) * (high - low) * 0  # a minimum would hide a NaN or an infinity; this does not
    least = least_term(kind_at(folded, j), a, multiplier, low, high)
    add_rows(folded.exact_rows, j, multiplier, coefficient, meter)
    charge(meter, VECTOR, 2)
    if is_curved(folded, j):
        charge(meter, EXACT_CURVE, price_of(kind_at(folded, j)))
    return terms + least


@linked
def certified_bound(
    folded: Folded,
    objective: Objective,
    lower: Pointer,
    upper: Pointer,
    multipliers: Pointer,
    weights: Pointer,
    coefficient: Pointer,
    meter: Pointer,
) -> float:
    """A lower bound on the weighted objective, less its rounding error; -inf unless everything is finite."""
    variables = folded.inputs + folded.neurons
    clear(coefficient, variables)
    charge(meter, STREAM, (4 + 3 * len(objective.bias)) * variables // WIDTH)
    bound = 0.0
    for row in range(len(objective.bias)):
        weight = np.float64(weights[row])
        if not weight >= 0:
            return -np.inf
        bound += weight * (objective.bias[row] - objective.error[row])
        for i in range(0, variables, WIDTH):
            store(coefficient, i, load(coefficient, i) + weight * load(objective.exact_rows, row * variables + i))

    terms = splat(0.0)
    for j in range(folded.neurons - WIDTH, -1, -WIDTH):
        low, high = widen(load(lower, j)), widen(load(upper, j))
        terms += relax_vector(folded, j, low, high, widen(load(multipliers, j)), coefficient, meter)
    if len(folded.ball):
        bound += least_in_ball(confined(folded, coefficient), meter).bound[0]
    for i in range(0, 0 if len(folded.ball) else folded.inputs, WIDTH):
        slope = load(coefficient, i)
        terms += minimum(slope * widen(load(folded.box, i)), slope * widen(load(folded.box, folded.inputs + i)))
    bound += total(terms)
    return bound if math.isfinite(bound) else -np.inf


@inlined
def certified_state(folded: Folded, objective: Objective, state: Pointer, scratch: Scratch) -> float:
    dual, exact = unpack(folded, state, scratch.meter), pointer(scratch.exact, 0)
    return certified_bound(folded, objective, dual.lower, dual.upper, dual.multiplier, dual.weight, exact, dual.meter)


@kernel
def certify(
    folded: Folded,
    objective: Objective,
    state: np.ndarray,
    multipliers: np.ndarray,
    weights: np.ndarray,
    scratch: np.ndarray,
    meter: np.ndarray,
) -> float:
    """The certified bound on the intervals of `state`, from float64 multipliers found elsewhere.

    `scratch` is left with the coefficient of each variable.
    """
    dual = unpack(folded, pointer(state, 0), meter)
    return certified_bound(
        folded,
        objective,
        dual.lower,
        dual.upper,
        pointer(multipliers, 0),
        pointer(weights, 0),
        pointer(scratch, 0),
        dual.meter,
    )
