"""The lines that enclose each activation on its interval, and how a split narrows them.

Only the search uses these. A closed subproblem is confirmed against the activations themselves.
"""

import numpy as np

from rsb.compiled import STREAM, WIDTH, Lanes, charge, clear, inlined, linked, load, maximum, splat, where
from rsb.operators import fit_lines, has_jumps, is_linked, narrowest_of, split_point_of, value_at

from .layout import Dual, Folded, kind_at

# A split at a jump leaves out a stretch of at most so much, relative and absolute. A row's error includes it, so a
# neuron whose z falls in there counts as lying at the lower side's end, where it has the same value.
JUMP_GAP, LEAST_JUMP_GAP = 2.0**-22, 2e-30


@inlined
def activation(folded: Folded, first: int, z: Lanes) -> Lanes:
    return value_at(kind_at(folded, first), z)


@linked
def enclose(folded: Folded, dual: Dual, first: int) -> None:
    """Fit the lines of one vector of neurons to their intervals."""
    fit_lines(kind_at(folded, first), dual, first)


@inlined
def split_points(folded: Folded, dual: Dual, first: int) -> Lanes:
    return split_point_of(kind_at(folded, first), load(dual.lower, first), load(dual.upper, first))


@inlined
def splittable(folded: Folded, dual: Dual, first: int) -> Lanes:
    lower, upper, at = load(dual.lower, first), load(dual.upper, first), split_points(folded, dual, first)
    if has_jumps(kind_at(folded, first)):  # the jump itself belongs to the upper side
        return (lower < at) & (at <= upper)
    return (lower < at) & (at < upper) & (upper - lower > narrowest_of(kind_at(folded, first)))


@inlined
def _just_below(jump: Lanes) -> Lanes:
    """Where the lower side of a jump ends. The rows' errors cover what lies between; see `JUMP_GAP`."""
    return jump - maximum(abs(jump) * (JUMP_GAP / 2), LEAST_JUMP_GAP / 2)


@inlined
def looseness(kind: int, dual: Dual, j: int) -> Lanes:
    """How far apart a linked operator's lines lie, against a ReLU's on an interval as wide. For the others it is 1."""
    if not is_linked(kind):
        return splat(np.float32(1))
    lower, upper = load(dual.lower, j), load(dual.upper, j)
    apart = (load(dual.high_slope, j) - load(dual.low_slope, j)) * (lower + upper) * 0.5
    return 4 * maximum(apart + load(dual.high_shift, j) - load(dual.low_shift, j), 0) / (upper - lower + 1e-30)


@inlined
def intercepts(folded: Folded, dual: Dual, j: int) -> Lanes:
    """What each neuron's line costs the bound: its distance from the activation, times the coefficient."""
    a = load(dual.coefficient, folded.inputs + j) - load(dual.held, j)
    at = split_points(folded, dual, j)
    if has_jumps(kind_at(folded, j)):
        at = where(a >= 0, at, maximum(_just_below(at), load(dual.lower, j)))
    below = load(dual.low_slope, j) * at + load(dual.low_shift, j)
    above = load(dual.high_slope, j) * at + load(dual.high_shift, j)
    return abs(a * (activation(folded, j, at) - where(a >= 0, below, above)))


@linked
def narrow(folded: Folded, dual: Dual, neuron: int, side: int) -> None:
    """Keep the part of a neuron's interval above its split point (side 0) or below it (side 1)."""
    lane = neuron % WIDTH
    at = np.float32(split_points(folded, dual, neuron - lane)[lane])
    if side == 0:
        dual.lower[neuron] = max(at, dual.lower[neuron])
    else:
        if has_jumps(kind_at(folded, neuron)):
            at = max(_just_below(splat(at))[0], dual.lower[neuron])
        dual.upper[neuron] = min(at, dual.upper[neuron])
    enclose(folded, dual, neuron - lane)
    if dual.held[neuron] > 0:  # the neuron is linear now, which no cut can better
        first = folded.neurons - len(folded.cut_owner)
        for cut in range(len(folded.cut_owner)):
            if folded.cut_owner[cut] == neuron:
                dual.beta[first + cut] = 0


@inlined
def note_cuts(folded: Folded, dual: Dual) -> None:
    """Bring `held` up to date."""
    first = folded.neurons - len(folded.cut_owner)
    clear(dual.held, first if len(folded.cut_owner) else 0)
    for cut in range(len(folded.cut_owner)):
        if folded.cut_owner[cut] >= 0:
            dual.held[folded.cut_owner[cut]] += max(dual.beta[first + cut], 0)
    charge(dual.meter, STREAM, len(folded.cut_owner))
