"""The scales and sums that the compiled features share."""

import math

import numpy as np

from rsb.bounds.kernel import Dual, Folded, activation, charge_pass, splittable
from rsb.bounds.kernel import intercepts as intercepts_of
from rsb.compiled import (
    WIDTH,
    Pointer,
    inlined,
    linked,
    load,
    maximum,
    routine,
    splat,
    store,
    total,
    where,
)

FEATURE_LIMIT = 4.0
OMEGA_FLOOR, OMEGA_CEILING = 1e-3, 1e3


@inlined
def within(value: float, least: float, most: float) -> float:
    """Clip a value; NaN, which float32 overflow in a state can give, becomes `least`."""
    return min(value, most) if value > least else least


@inlined
def magnitude(share: float) -> float:
    return math.log(np.float32(within(share, 0.0, OMEGA_CEILING) + OMEGA_FLOOR)) / 3 + 1


@inlined
def signed(share: float) -> float:
    return math.copysign(math.log(np.float32(1 + 10 * abs(share))) / 2, share)


@linked
def survey(
    folded: Folded, dual: Dual, intercepts: Pointer, errors: Pointer, pressures: Pointer
) -> tuple[float, float, float, float]:
    """Fill three arrays over the neurons, and sum the intercepts, errors, multipliers and broken constraints."""
    all_intercepts = all_errors = all_multipliers = all_excess = splat(np.float32(0))
    for j in range(0, folded.neurons, WIDTH):
        lower, upper, z = load(dual.lower, j), load(dual.upper, j), load(dual.mean_z, j)
        a, beta = load(dual.coefficient, folded.inputs + j), abs(load(dual.beta, j))
        is_candidate = splittable(folded, dual, j)
        intercept = where(is_candidate, maximum(intercepts_of(folded, dual, j), 0), 0)
        error = where(is_candidate, maximum(abs(a * (activation(folded, j, z) - load(dual.mean_h, j))), 0), 0)
        store(intercepts, j, intercept)
        store(errors, j, where(is_candidate, error, -1))
        store(pressures, j, where(is_candidate, intercept / (upper - lower), 0))
        all_intercepts += intercept
        all_errors += error
        all_multipliers += beta * (upper - lower)
        all_excess += beta * maximum(maximum(lower - z, z - upper), 0)
    charge_pass(folded, dual.meter, 3, 0)
    return total(all_intercepts), total(all_errors), total(all_multipliers), total(all_excess)


@routine
def reach(folded: Folded, neuron: int, pressures: Pointer) -> float:
    """The later intercepts that one unit of this neuron's output bears on."""
    columns, variable, terms = folded.columns, folded.inputs + neuron, splat(np.float32(0))
    for block in range(columns.start[variable], columns.start[variable + 1]):
        terms += abs(load(columns.values, block * WIDTH)) * load(pressures, columns.column[block])
    return total(terms)


@linked
def finish(features: np.ndarray, count: int, ranked: int) -> None:
    """Follow the first `ranked` features with each against the best candidate's, and clip them all."""
    for column in range(ranked):
        best = features[0, column]
        for k in range(count):
            best = max(best, features[k, column])
        for k in range(count):
            features[k, ranked + column] = 2 * math.exp(np.float32(3 * (features[k, column] - best))) - 1
    for k in range(count):
        for column in range(features.shape[1]):
            features[k, column] = within(features[k, column], -FEATURE_LIMIT, FEATURE_LIMIT)
