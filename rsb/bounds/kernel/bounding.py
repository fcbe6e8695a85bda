"""Bounding a root and the two children of a split."""

import math

import numpy as np

from rsb.compiled import WIDTH, Pointer, bits, copy, kernel, pointer, routine, splat, total

from .confirm import certified_state
from .dual import backward, initialise, optimise, reweigh
from .layout import Dual, Folded, Objective, unpack
from .lines import enclose, intercepts, narrow, splittable
from .scratch import Scratch

_RESCUE_ITERATIONS = 60


@kernel
def prepare(folded: Folded, state: np.ndarray) -> None:
    initialise(folded, unpack(folded, pointer(state, 0)))


@routine
def _settle(folded: Folded, objective: Objective, scratch: Scratch, iterations: int, pace: float) -> float:
    """Bound the scratch state. The result is finite, and positive only if float64 confirms it."""
    state = pointer(scratch.state, 0)
    bound = optimise(folded, objective, unpack(folded, state), pointer(scratch.optimiser, 0), iterations, pace, 0.0)
    if not bound <= 0:
        bound = certified_state(folded, objective, state, scratch.exact)
    return bound if math.isfinite(bound) else -1e30


@routine
def _all_intercepts(folded: Folded, dual: Dual) -> float:
    summed = splat(np.float32(0))
    for j in range(0, folded.neurons, WIDTH):
        summed += intercepts(folded, dual, j)
    return total(summed)


@kernel
def bound_root(folded: Folded, objective: Objective, scratch: Scratch, state: np.ndarray, iterations: int) -> float:
    """Give a prepared state its objective, and bound it in place."""
    working, rows = pointer(scratch.state, 0), len(objective.bias)
    copy(pointer(state, 0), working, len(state))
    for row in range(rows):
        reweigh(objective, unpack(folded, working), row, 1 / rows)
    bound = _settle(folded, objective, scratch, iterations, 1.0)
    copy(working, pointer(state, 0), len(state))
    return bound


@kernel
def bound_children(
    folded: Folded,
    objective: Objective,
    scratch: Scratch,
    parent: np.ndarray,
    neuron: int,
    iterations: int,
    pace: float,
    children: np.ndarray,
) -> tuple[float, float]:
    """Split a neuron and bound both sides, starting from the parent's multipliers. `children` is [2, state]."""
    working, size = pointer(scratch.state, 0), len(parent)
    above = below = 0.0
    for side in range(2):
        copy(pointer(parent, 0), working, size)
        narrow(folded, unpack(folded, working), neuron, side)
        above, below = below, _settle(folded, objective, scratch, iterations, pace)
        # A gap that the relaxations cannot account for is the optimiser's own, and no split would close it.
        if iterations and _all_intercepts(folded, unpack(folded, working)) < -below:
            below = _settle(folded, objective, scratch, _RESCUE_ITERATIONS, pace)
        copy(working, pointer(children, side * size), size)
    return above, below


@kernel
def bound_again(
    folded: Folded, objective: Objective, scratch: Scratch, state: np.ndarray, weights: np.ndarray
) -> float:
    """Bound in place a state whose α, β and tangents were set from outside, with these weights of the rows."""
    working = pointer(scratch.state, 0)
    copy(pointer(state, 0), working, len(state))
    dual = unpack(folded, working)
    for j in range(0, folded.neurons, WIDTH):
        enclose(folded, dual, j)
    for row in range(len(weights)):
        reweigh(objective, dual, row, weights[row])
    bound = _settle(folded, objective, scratch, 1, 0.1)  # one iteration gives the state its primal point
    copy(working, pointer(state, 0), len(state))
    return bound


@routine
def estimate_child(
    folded: Folded, objective: Objective, scratch: Scratch, parent: Pointer, size: int, neuron: int, side: int
) -> float:
    """FSB's lookahead: the child's bound after one backward pass with the parent's multipliers."""
    working = pointer(scratch.state, 0)
    copy(parent, working, size)
    dual = unpack(folded, working)
    narrow(folded, dual, neuron, side)
    return backward(folded, objective, dual)


@kernel
def mark_candidates(folded: Folded, state: np.ndarray, mask: np.ndarray) -> None:
    dual = unpack(folded, pointer(state, 0))
    for j in range(0, folded.neurons, WIDTH):
        lanes = bits(splittable(folded, dual, j))
        for lane in range(WIDTH):
            mask[j + lane] = lanes >> lane & 1


@kernel
def any_candidate(folded: Folded, state: np.ndarray) -> bool:
    dual, lanes = unpack(folded, pointer(state, 0)), 0
    for j in range(0, folded.neurons, WIDTH):
        lanes |= bits(splittable(folded, dual, j))
    return lanes != 0


@kernel
def is_candidate(folded: Folded, state: np.ndarray, neuron: int) -> bool:
    lane = neuron % WIDTH
    return bits(splittable(folded, unpack(folded, pointer(state, 0)), neuron - lane)) >> lane & 1 != 0
