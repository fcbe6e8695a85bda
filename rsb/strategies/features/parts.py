"""The scales and sums that the compiled features share."""

import math
from typing import Annotated

import numpy as np

from rsb.bounds.kernel import Dual, Folded, activation, charge_pass, scores, splittable
from rsb.bounds.kernel import intercepts as intercepts_of
from rsb.compiled import (
    WIDTH,
    Like,
    Pointer,
    Struct,
    copy,
    inlined,
    linked,
    load,
    maximum,
    pointer,
    routine,
    splat,
    store,
    total,
    where,
)
from rsb.strategies.heuristics import Model

from .menu import MENU

FEATURE_LIMIT = 4.0
OMEGA_FLOOR, OMEGA_CEILING = 1e-3, 1e3


class Shortlisting(Struct):
    """`FeatureSettings` for compiled code."""

    by_intercept: int
    by_babsr: int
    by_error: int
    fills: bool  # the other rows, with further candidates
    reduction: int
    half_step: bool
    lookahead: bool
    by_upb: bool
    is_together: bool  # the subproblem stands for several goals
    menu: Annotated[Model, Like(MENU)]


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
def _extend(ranking: Pointer, neurons: int, chosen: Pointer, count: int, wanted: int) -> int:
    """Append the best candidates that are not yet chosen, and return the new count. This spoils `ranking`."""
    for k in range(count):
        ranking[chosen[k]] = -1
    return count + scores.take_best(ranking, neurons, wanted, pointer(chosen, count))


@linked
def choose_rows(
    settings: Shortlisting, folded: Folded, dual: Dual, bias: np.ndarray, ranking: Pointer, errors: Pointer,
    neurons: np.ndarray,
) -> tuple[int, int]:  # fmt: skip
    """Write the shortlist, and perhaps other candidates after it. Returns the counts without and with those."""
    n, chosen = folded.neurons, pointer(neurons, 0)
    counts = settings.by_intercept, settings.by_babsr, scores.BABSR_MAX
    count = scores.shortlist(folded, dual, pointer(bias, 0), ranking, *counts, chosen)
    copy(errors, ranking, n)
    count = shortlisted = _extend(ranking, n, chosen, count, settings.by_error)
    if settings.fills:
        count = _extend(ranking, n, chosen, count, len(neurons) - count)
    for k in range(count, len(neurons)):
        neurons[k] = 0
    return shortlisted, count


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
