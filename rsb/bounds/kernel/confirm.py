"""The float64 check behind every bound that the verifier relies on.

For any multipliers λ and weights μ >= 0, with c = μ·objective + λ·R,

    μ·objective >= μ·bias + λ·bias - Σ |c_x| + Σ min over [lower, upper] of (c_h f(z) - λ z).

So nothing about how the multipliers were found can make the result wrong.
"""

import math

import numpy as np

from rsb.compiled import (
    WIDTH,
    Lanes,
    Pointer,
    add_rows,
    clear,
    inlined,
    kernel,
    load,
    maximum,
    minimum,
    pointer,
    routine,
    splat,
    store,
    total,
    widen,
)

from .layout import Folded, Objective, is_sigmoid, unpack


@inlined
def _sigmoid_term(a: float, multiplier: float, z: float) -> float:
    return a / (1 + math.exp(-z)) - multiplier * z


@routine
def _least_sigmoid_term(a: float, multiplier: float, lower: float, upper: float) -> float:
    least = min(_sigmoid_term(a, multiplier, lower), _sigmoid_term(a, multiplier, upper))
    slope = multiplier / a if a != 0 else 0.0
    if 0 < slope < 0.25:
        # σ' equals the slope at ±z, and the local minimum is the one on the convex side of a·σ.
        z = 2 * math.log(1 + math.sqrt(1 - 4 * slope)) - math.log(4 * slope)
        least = min(least, _sigmoid_term(a, multiplier, min(max(-z if a > 0 else z, lower), upper)))
    return least


@inlined
def relax_vector(folded: Folded, j: int, low: Lanes, high: Lanes, multiplier: Lanes, coefficient: Pointer) -> Lanes:
    """What one vector of neurons adds to the bound. Their multipliers times their rows go into `coefficient`."""
    a = load(coefficient, folded.inputs + j)
    terms = multiplier * load(folded.exact_bias, j) - abs(multiplier) * load(folded.error, j)
    terms += (a + multiplier) * (high - low) * 0  # a minimum would hide a NaN or an infinity; this does not
    if is_sigmoid(folded, j):
        summed = 0.0
        for lane in range(WIDTH):
            summed += _least_sigmoid_term(a[lane], multiplier[lane], low[lane], high[lane])
        terms += summed / WIDTH
    else:
        kink = minimum(maximum(low, 0), high)
        at_ends = minimum(a * maximum(low, 0) - multiplier * low, a * maximum(high, 0) - multiplier * high)
        terms += minimum(at_ends, a * maximum(kink, 0) - multiplier * kink)
    add_rows(folded.exact_rows, j, multiplier, coefficient)
    return terms


@routine
def certified_bound(
    folded: Folded,
    objective: Objective,
    lower: Pointer,
    upper: Pointer,
    multipliers: Pointer,
    weights: Pointer,
    coefficient: Pointer,
) -> float:
    """A lower bound on the weighted objective, less its rounding error; -inf unless everything is finite."""
    variables = folded.inputs + folded.neurons
    clear(coefficient, variables)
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
        terms += relax_vector(folded, j, low, high, widen(load(multipliers, j)), coefficient)
    for i in range(0, folded.inputs, WIDTH):
        terms -= abs(load(coefficient, i))
    bound += total(terms)
    return bound if math.isfinite(bound) else -np.inf


@inlined
def certified_state(folded: Folded, objective: Objective, state: Pointer, scratch: np.ndarray) -> float:
    dual = unpack(folded, state)
    return certified_bound(folded, objective, dual.lower, dual.upper, dual.multiplier, dual.weight, pointer(scratch, 0))


@kernel
def certify(
    folded: Folded,
    objective: Objective,
    state: np.ndarray,
    multipliers: np.ndarray,
    weights: np.ndarray,
    scratch: np.ndarray,
) -> float:
    """The certified bound on the intervals of `state`, from float64 multipliers found elsewhere.

    `scratch` is left with the coefficient of each variable.
    """
    dual = unpack(folded, pointer(state, 0))
    return certified_bound(
        folded, objective, dual.lower, dual.upper, pointer(multipliers, 0), pointer(weights, 0), pointer(scratch, 0)
    )
