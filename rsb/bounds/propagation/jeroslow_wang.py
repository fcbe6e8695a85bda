"""Where propagation has most to work with. These are only scores, and no proof rests on them."""

import numpy as np

from rsb.bounds.kernel import Folded, Objective, is_candidate, unpack
from rsb.compiled import (
    EXACT_CURVE,
    STREAM,
    VECTOR,
    WIDTH,
    Workspace,
    charge,
    clear,
    linked,
    load,
    maximum,
    pointer,
    routine,
    splat,
    store,
    total,
    where,
    widen,
)

from .ranges import Ranges, least_of, ranges_of, row_reach

_NEGLIGIBLE = 1e-3  # of an interval's width at the root
_ONE_SIDED = 1e-3  # lets pressure on one side alone break ties


@linked
def held_neurons(folded: Folded, objective: Objective, state: np.ndarray, space: Workspace) -> float:
    """The most neurons that one row of the goal holds at an end of their range, as it has next to no room."""
    ranges = ranges_of(folded, state, space)
    variables, most = folded.inputs + folded.neurons, 0.0
    for row in range(len(objective.bias)):
        weights, held = pointer(objective.exact_rows, row * variables), splat(0.0)
        room = abs(objective.bias[row] + least_of(ranges, weights, variables))
        charge(ranges.meter, STREAM, 4 * folded.neurons // WIDTH)
        for j in range(0, folded.neurons, WIDTH):
            stake = abs(load(weights, folded.inputs + j)) * widen(load(folded.width, j))
            held += where(_NEGLIGIBLE * stake > room, splat(1.0), 0)
        most = max(most, total(held))
    return most


@routine
def _press(folded: Folded, ranges: Ranges, neuron: int, decay: float) -> None:
    """If a row can leave its interval, add to the pressure on each of its variables, on the side that leads out."""
    rows, variables = folded.exact_rows, folded.inputs + folded.neurons
    least, most, _ = row_reach(folded, ranges, neuron)
    for sign, excess in (1.0, most - ranges.upper[neuron]), (-1.0, ranges.lower[neuron] - least):
        if not excess > _NEGLIGIBLE * folded.width[neuron]:
            continue
        # For a clause, the range over the excess is the number of its open literals.
        tightness = decay ** ((most - least) / excess) / excess
        charge(ranges.meter, EXACT_CURVE, 1)
        charge(ranges.meter, VECTOR, rows.start[neuron + 1] - rows.start[neuron])
        for block in range(rows.start[neuron], rows.start[neuron + 1]):
            i = rows.column[block]
            push = sign * tightness * load(rows.values, block * WIDTH) * (load(ranges.most, i) - load(ranges.least, i))
            store(ranges.spare, i, load(ranges.spare, i) + maximum(push, 0))
            store(ranges.spare, variables + i, load(ranges.spare, variables + i) + maximum(-push, 0))


@routine
def _score(folded: Folded, ranges: Ranges, neuron: int) -> float:
    """The product of the mean pressures that a neuron's variables meet when it rises and when it falls."""
    rows, variables = folded.exact_rows, folded.inputs + folded.neurons
    rising, falling, mass = splat(0.0), splat(0.0), splat(0.0)
    charge(ranges.meter, VECTOR, 1 + rows.start[neuron + 1] - rows.start[neuron])
    for block in range(rows.start[neuron], rows.start[neuron + 1]):
        i, weight = rows.column[block], load(rows.values, block * WIDTH)
        share = abs(weight) * (load(ranges.most, i) - load(ranges.least, i))
        up, down = load(ranges.spare, i), load(ranges.spare, variables + i)
        rising += share * where(weight > 0, up, down)
        falling += share * where(weight > 0, down, up)
        mass += share
    above, below = total(rising) / total(mass), total(falling) / total(mass)
    return above * below + _ONE_SIDED * (above + below)


@linked
def most_pressed(folded: Folded, state: np.ndarray, decay: float, space: Workspace) -> int:
    """The candidate whose variables are in the tightest rows on both sides, or -1 if only slivers are left.

    On a formula this is the two-sided rule of Jeroslow and Wang: each further literal weighs a clause by `decay`.
    """
    ranges, dual = ranges_of(folded, state, space), unpack(folded, pointer(state, 0), space.meter)
    clear(ranges.spare, 2 * (folded.inputs + folded.neurons))
    for k in range(folded.neurons):
        _press(folded, ranges, k, decay)
    best, best_score = -1, -1.0
    for k in range(folded.neurons):
        # Rounding leaves a neuron that is held at zero a sliver on the other side.
        is_sliver = min(abs(ranges.lower[k]), abs(ranges.upper[k])) <= _NEGLIGIBLE * folded.width[k]
        if not is_sliver and is_candidate(folded, dual, k):
            score = _score(folded, ranges, k)
            if score > best_score:
                best, best_score = k, score
    return best
