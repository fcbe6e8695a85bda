"""The learned choice of the neurons to tighten.

A neuron's score is its intercept plus weighted `CHOOSER_AMOUNTS`, which are all amounts of bound, times about the
exponential of weighted `CHOOSER_FACTORS`, which have no unit.
"""

import numpy as np

from rsb.bounds.kernel import activation, charge_pass, is_curved, split_points
from rsb.compiled import (
    BLOCK,
    STREAM,
    WIDTH,
    Workspace,
    address_of,
    borrow,
    charge,
    linked,
    load,
    maximum,
    minimum,
    pointer,
    store,
    where,
)
from rsb.search.engine import Node, dual_of
from rsb.strategies.heuristics import rank

from .move_names import CHOOSER_AMOUNTS
from .parts import reach, survey

F = np.float32
_FACTORS = len(CHOOSER_AMOUNTS)


@linked
def rank_by_chooser(node: Node, weights: np.ndarray, order: np.ndarray, space: Workspace) -> None:
    frame, dual = node.question.frame, dual_of(node, space)
    folded, factors = frame.folded, pointer(weights, _FACTORS)
    n, stakes = folded.neurons, pointer(borrow(space, 5 * folded.neurons, np.float32), 0)
    errors, pressures, scores, is_warm = (
        pointer(stakes, n),
        pointer(stakes, 2 * n),
        pointer(stakes, 3 * n),
        pointer(stakes, 4 * n),
    )
    alike = F(survey(folded, dual, stakes, errors, pressures)[0] / n)
    for j in range(n):
        scores[j] = reach(folded, j, pressures) if errors[j] >= 0 else 0
        is_warm[j] = address_of(node.starts) != 0 and node.starts.slot[2 * (folded.inputs + j)] >= 0
    for j in range(0, n, WIDTH):
        lower, upper, at, z = (
            load(dual.lower, j),
            load(dual.upper, j),
            split_points(folded, dual, j),
            load(dual.mean_z, j),
        )
        width, layer = upper - lower, load(frame.layer_position, j)
        height = (
            (load(dual.high_slope, j) - load(dual.low_slope, j)) * at
            + load(dual.high_shift, j)
            - load(dual.low_shift, j)
        )
        rise = abs(activation(folded, j, upper) - activation(folded, j, lower))
        amount = load(stakes, j) + load(errors, j) * weights[0] + alike * weights[4]
        amount += abs(load(dual.coefficient, folded.inputs + j) * height) * weights[1]
        amount += load(scores, j) * rise * weights[2] + abs(load(dual.multiplier, j)) * width * weights[3]
        inside = minimum(maximum((z - lower) / width, 0), 1)
        power = layer * (factors[0] + factors[7] * F(is_curved(folded, j))) + where(layer > 0, 0, factors[1])
        power += width / load(folded.width, j) * factors[2] + minimum(upper - at, at - lower) / width * (
            F(2) * factors[3]
        )
        power += inside * (1 - inside) * (F(4) * factors[4]) + minimum(abs(z - at) / width, 1) * factors[5]
        factor = maximum(1 + (power + load(is_warm, j) * factors[6]) / 8, 0.1)
        for _ in range(3):
            factor *= factor
        score = amount * factor
        store(scores, j, where(load(errors, j) >= 0, where(score > 0, minimum(score, 1e30), 0), -1))
    rank(scores, n, order)
    charge_pass(folded, dual.meter, 4, 0)
    charge(dual.meter, BLOCK, len(folded.columns.column) - folded.columns.start[folded.inputs])
    charge(dual.meter, STREAM, 10 * n)
