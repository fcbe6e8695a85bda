"""Bounding a state in place."""

import math

import numpy as np

from rsb.compiled import (
    LOOKAHEAD,
    METER,
    WIDTH,
    Pointer,
    bits,
    charge,
    kernel,
    linked,
    pointer,
    routine,
    splat,
    total,
)

from .confirm import certified_state
from .dual import backward, initialise, optimise
from .layout import Dual, Folded, Objective, charge_pass, copy_state, unpack
from .lines import enclose, intercepts, narrow, note_cuts, splittable
from .scratch import Scratch

_RESCUE_ITERATIONS = 60
_PAST_THE_ALLOWANCE = 1.25  # it grows with the multipliers


@kernel
def prepare(folded: Folded, state: np.ndarray, meter: np.ndarray) -> None:
    initialise(folded, unpack(folded, pointer(state, 0), meter))


@linked
def settle(
    folded: Folded, objective: Objective, scratch: Scratch, state: np.ndarray, iterations: int, rate: float
) -> float:
    """The bound is finite, and positive only if float64 confirms it."""
    dual, memory = unpack(folded, pointer(state, 0), scratch.meter), pointer(scratch.optimiser, 0)
    bound = optimise(folded, objective, dual, memory, iterations, rate, 0.0)
    note_cuts(folded, dual)
    if not bound <= 0:
        hoped, bound = bound, certified_state(folded, objective, pointer(state, 0), scratch)
        if folded.is_rounded and iterations and -np.inf < bound <= 0:  # the optimiser stopped short of the allowance
            optimise(folded, objective, dual, memory, iterations, rate, _PAST_THE_ALLOWANCE * (hoped - bound))
            note_cuts(folded, dual)
            bound = certified_state(folded, objective, pointer(state, 0), scratch)
    return bound if math.isfinite(bound) else -1e30


@routine
def _all_intercepts(folded: Folded, dual: Dual) -> float:
    summed = splat(np.float32(0))
    for j in range(0, folded.neurons, WIDTH):
        summed += intercepts(folded, dual, j)
    charge_pass(folded, dual.meter, 1, 0)
    return total(summed)


@linked
def has_candidates(folded: Folded, dual: Dual) -> bool:
    lanes = 0
    for j in range(0, folded.neurons, WIDTH):
        lanes |= bits(splittable(folded, dual, j))
    return lanes != 0


@linked
def is_candidate(folded: Folded, dual: Dual, neuron: int) -> bool:
    return bits(splittable(folded, dual, neuron - neuron % WIDTH)) >> neuron % WIDTH & 1 != 0


@routine
def bound_side(
    folded: Folded, objective: Objective, scratch: Scratch, state: np.ndarray, neuron: int, side: int, iterations: int,
    rate: float,
) -> float:  # fmt: skip
    """Keep one side of a candidate in a copy of the parent's state, and go on from the parent's multipliers."""
    dual = unpack(folded, pointer(state, 0), scratch.meter)
    narrow(folded, dual, neuron, side)
    bound = settle(folded, objective, scratch, state, iterations, rate)
    # A gap that the relaxations cannot account for is the optimiser's own, and no split would close it.
    if iterations and _all_intercepts(folded, dual) < -bound:
        return settle(folded, objective, scratch, state, _RESCUE_ITERATIONS, rate)
    return bound


@linked
def bound_again(folded: Folded, objective: Objective, scratch: Scratch, state: np.ndarray) -> float:
    """For a state whose intervals, α, β or tangents were set from outside."""
    dual = unpack(folded, pointer(state, 0), scratch.meter)
    for j in range(0, folded.neurons, WIDTH):
        enclose(folded, dual, j)
    return settle(folded, objective, scratch, state, 1, 0.1)  # one iteration gives the state its primal point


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
    for j in range(0, folded.neurons, WIDTH):
        lanes = bits(splittable(folded, dual, j))
        for lane in range(WIDTH):
            mask[j + lane] = lanes >> lane & 1


def candidate_mask(folded: Folded, state: np.ndarray) -> np.ndarray:
    """It reads only the intervals, with which a state begins."""
    mask = np.empty(folded.neurons, bool)
    _mark_candidates.call(folded, state, mask, METER.counts)
    return mask
