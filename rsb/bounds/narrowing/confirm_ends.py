"""The float64 check of sixteen new ends. It is the formula of `kernel.confirm`, with the pull as one more term.

With any multipliers and weights, and the neuron's interval cut at the pivot, it gives b <= goal - ν (v - p).
"""

import numpy as np

from rsb.bounds.kernel import Folded, Objective, confined_lanes, kind_at
from rsb.compiled import (
    EXACT_CURVE,
    PRODUCT,
    VECTOR,
    WIDTH,
    Lanes,
    Pointer,
    charge,
    clear,
    least_in_ball,
    load,
    minimum,
    pointer,
    routine,
    splat,
    store,
    where,
    widen,
    with_lane,
)
from rsb.operators import least_term, price_of

from .end_bounds import Ends
from .groups import GROUP, Groups, add_group

_SLACK = 1e-9  # relative: far more than the pull's terms and one division can lose by rounding


@routine
def confirmed_distances(folded: Folded, groups: Groups, objective: Objective, ends: Ends, memory: Pointer) -> Lanes:
    """How far past its pivot each lane's variable can lie in a counterexample: negative if not at all, or infinite.

    `memory` holds a float64 vector for each variable, and GROUP more.
    """
    dual, d, n, variables = ends.dual, folded.inputs, folded.neurons, folded.inputs + folded.neurons
    coefficient, multipliers = memory, pointer(memory, variables * WIDTH)
    pull, pivot = widen(load(ends.kept_pull, 0)), widen(load(ends.pivot, 0))
    signed_pull, pulled = pull * widen(load(ends.side, 0)), splat(0.0)
    for lane in range(WIDTH):
        pulled = with_lane(pulled, lane, ends.variable[lane])

    terms = signed_pull * pivot
    clear(coefficient, variables * WIDTH)
    for row in range(len(objective.bias)):
        weight = widen(load(ends.kept, (n + row) * WIDTH))
        terms += where(weight >= 0, weight * (objective.bias[row] - objective.error[row]), -np.inf)
        for i in range(variables):
            store(coefficient, i * WIDTH, load(coefficient, i * WIDTH) + weight * objective.exact_rows[row, i])

    columns = 0
    for first in range(n - GROUP, -1, -GROUP):
        for k in range(first, first + GROUP):
            a, multiplier = load(coefficient, (d + k) * WIDTH), widen(load(ends.kept, k * WIDTH))
            low, high = widen(load(dual.lower, k * WIDTH)), widen(load(dual.upper, k * WIDTH))
            terms += multiplier * folded.exact_bias[k] - abs(multiplier) * folded.error[k]
            terms += (a + multiplier) * (high - low) * 0  # a minimum would hide a NaN or an infinity; this does not
            terms += least_term(kind_at(folded, k), a, multiplier + where(pulled == d + k, signed_pull, 0), low, high)
            store(multipliers, (k - first) * WIDTH, multiplier)
        columns += add_group(groups, groups.exact_entries, first // GROUP, multipliers, coefficient)
        charge(dual.meter, EXACT_CURVE, GROUP * price_of(kind_at(folded, first)))
    for i in range(d):
        slope = load(coefficient, i * WIDTH) - where(pulled == i, signed_pull, 0)
        if len(folded.ball):
            store(coefficient, i * WIDTH, slope)
        else:
            terms += minimum(slope * folded.box[i], slope * folded.box[d + i]) + slope * 0
    if len(folded.ball):
        terms += least_in_ball(confined_lanes(folded, coefficient), dual.meter).bound
    charge(dual.meter, PRODUCT, 3 * GROUP * columns)
    charge(dual.meter, VECTOR, 2 * n + (1 + len(objective.bias)) * variables // 2)

    distance = -terms / pull
    distance += _SLACK * (abs(distance) + abs(pivot) + widen(load(ends.reach, 0)))
    return where((abs(distance) < np.inf) & (pull > 0), distance, np.inf)
