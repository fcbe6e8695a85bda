"""Bounding a root and the two children of a split."""

import math

import numpy as np

from rsb.compiled import (
    CALL,
    LOOKAHEAD,
    METER,
    WIDTH,
    Direct,
    Pointer,
    bits,
    charge,
    kernel,
    pointer,
    routine,
    splat,
    total,
)

from .confirm import certified_state
from .dual import backward, initialise, optimise, reweigh
from .layout import Dual, Folded, Objective, charge_pass, copy_state, unpack
from .lines import enclose, intercepts, narrow, note_cuts, splittable
from .scratch import Scratch

_RESCUE_ITERATIONS = 60
_PAST_THE_ALLOWANCE = 1.25  # it grows with the multipliers


@kernel
def prepare(folded: Folded, state: np.ndarray, meter: np.ndarray) -> None:
    initialise(folded, unpack(folded, pointer(state, 0), meter))


@routine
def settle(folded: Folded, objective: Objective, scratch: Scratch, iterations: int, pace: float) -> float:
    """Bound the scratch state. The result is finite, and positive only if float64 confirms it."""
    state = pointer(scratch.state, 0)
    bound = optimise(
        folded, objective, unpack(folded, state, scratch.meter), pointer(scratch.optimiser, 0), iterations, pace, 0.0
    )
    note_cuts(folded, unpack(folded, state, scratch.meter))
    if not bound <= 0:
        hoped, bound = bound, certified_state(folded, objective, state, scratch)
        if folded.is_rounded and iterations and -np.inf < bound <= 0:  # the optimiser stopped short of the allowance
            dual, enough = unpack(folded, state, scratch.meter), _PAST_THE_ALLOWANCE * (hoped - bound)
            optimise(folded, objective, dual, pointer(scratch.optimiser, 0), iterations, pace, enough)
            note_cuts(folded, dual)
            bound = certified_state(folded, objective, state, scratch)
    return bound if math.isfinite(bound) else -1e30


@routine
def _all_intercepts(folded: Folded, dual: Dual) -> float:
    summed = splat(np.float32(0))
    for j in range(0, folded.neurons, WIDTH):
        summed += intercepts(folded, dual, j)
    charge_pass(folded, dual.meter, 1, 0)
    return total(summed)


@kernel
def bound_root(folded: Folded, objective: Objective, scratch: Scratch, state: np.ndarray, iterations: int) -> float:
    """Give a prepared state its objective, and bound it in place."""
    working, rows = pointer(scratch.state, 0), len(objective.bias)
    copy_state(pointer(state, 0), working, len(state), scratch.meter)
    for row in range(rows):
        reweigh(objective, unpack(folded, working, scratch.meter), row, 1 / rows)
    bound = settle(folded, objective, scratch, iterations, 1.0)
    copy_state(working, pointer(state, 0), len(state), scratch.meter)
    return bound


@routine
def _is_divisible(folded: Folded, dual: Dual) -> bool:
    lanes = 0
    for j in range(0, folded.neurons, WIDTH):
        lanes |= bits(splittable(folded, dual, j))
    return lanes != 0


@kernel
def _bound_children(
    folded: Folded,
    objective: Objective,
    scratch: Scratch,
    parent: np.ndarray,
    neuron: int,
    iterations: int,
    pace: float,
    children: np.ndarray,
) -> tuple[float, float, bool, bool]:
    """Split a neuron and bound both sides, starting from the parent's multipliers. `children` is [2, state].

    Returns both bounds, and whether each child has a candidate. The bounds are NaN if the neuron is no candidate.
    """
    working, size, lane = pointer(scratch.state, 0), len(parent), neuron % WIDTH
    if not bits(splittable(folded, unpack(folded, pointer(parent, 0), scratch.meter), neuron - lane)) >> lane & 1:
        return np.nan, np.nan, False, False
    dual = unpack(folded, working, scratch.meter)
    above = below = 0.0
    above_is_divisible = below_is_divisible = False
    for side in range(2):
        copy_state(pointer(parent, 0), working, size, scratch.meter)
        narrow(folded, dual, neuron, side)
        above, below = below, settle(folded, objective, scratch, iterations, pace)
        # A gap that the relaxations cannot account for is the optimiser's own, and no split would close it.
        if iterations and _all_intercepts(folded, dual) < -below:
            below = settle(folded, objective, scratch, _RESCUE_ITERATIONS, pace)
        above_is_divisible, below_is_divisible = below_is_divisible, _is_divisible(folded, dual)
        copy_state(working, pointer(children, side * size), size, scratch.meter)
    return above, below, above_is_divisible, below_is_divisible


@kernel
def bound_further(
    folded: Folded, objective: Objective, scratch: Scratch, state: np.ndarray, iterations: int, pace: float
) -> float:
    """Go on optimising a state in place."""
    copy_state(pointer(state, 0), pointer(scratch.state, 0), len(state), scratch.meter)
    bound = settle(folded, objective, scratch, iterations, pace)
    copy_state(pointer(scratch.state, 0), pointer(state, 0), len(state), scratch.meter)
    return bound


@kernel
def bound_again(
    folded: Folded, objective: Objective, scratch: Scratch, state: np.ndarray, weights: np.ndarray
) -> float:
    """Bound in place a state whose α, β and tangents were set from outside, with these weights of the rows."""
    working = pointer(scratch.state, 0)
    copy_state(pointer(state, 0), working, len(state), scratch.meter)
    dual = unpack(folded, working, scratch.meter)
    for j in range(0, folded.neurons, WIDTH):
        enclose(folded, dual, j)
    for row in range(len(weights)):
        reweigh(objective, dual, row, weights[row])
    bound = settle(folded, objective, scratch, 1, 0.1)  # one iteration gives the state its primal point
    copy_state(working, pointer(state, 0), len(state), scratch.meter)
    return bound


@routine
def estimate_child(
    folded: Folded, objective: Objective, scratch: Scratch, parent: Pointer, size: int, neuron: int, side: int
) -> float:
    """FSB's lookahead: the child's bound after one backward pass with the parent's multipliers."""
    working = pointer(scratch.state, 0)
    copy_state(parent, working, size, scratch.meter)
    dual = unpack(folded, working, scratch.meter)
    narrow(folded, dual, neuron, side)
    charge(dual.meter, LOOKAHEAD, 1)
    return backward(folded, objective, dual)


@kernel
def _mark_candidates(folded: Folded, state: np.ndarray, mask: np.ndarray, meter: np.ndarray) -> None:
    dual = unpack(folded, pointer(state, 0), meter)
    charge(meter, CALL, 2)
    for j in range(0, folded.neurons, WIDTH):
        lanes = bits(splittable(folded, dual, j))
        for lane in range(WIDTH):
            mask[j + lane] = lanes >> lane & 1


bound_children, _mark_directly = Direct(_bound_children), Direct(_mark_candidates)


def candidate_mask(folded: Folded, state: np.ndarray) -> np.ndarray:
    """It reads only the intervals, with which a state begins."""
    mask = np.empty(folded.neurons, bool)
    _mark_directly.call(folded, state, mask, METER.counts)
    return mask
