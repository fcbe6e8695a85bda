"""The lines that enclose each activation on its interval, and how a split narrows them.

Only the search uses these. A closed subproblem is confirmed against the activations themselves.
"""

import numpy as np

from rsb.compiled import WIDTH, Lanes, inlined, load, routine, where
from rsb.operators import fit_lines, narrowest_of, split_point_of, value_at

from .layout import Dual, Folded, kind_at


@inlined
def activation(folded: Folded, first: int, z: Lanes) -> Lanes:
    return value_at(kind_at(folded, first), z)


@routine
def enclose(folded: Folded, dual: Dual, first: int) -> None:
    """Fit the lines of one vector of neurons to their intervals."""
    fit_lines(kind_at(folded, first), dual, first)


@inlined
def split_points(folded: Folded, dual: Dual, first: int) -> Lanes:
    return split_point_of(kind_at(folded, first), load(dual.lower, first), load(dual.upper, first))


@inlined
def splittable(folded: Folded, dual: Dual, first: int) -> Lanes:
    lower, upper, at = load(dual.lower, first), load(dual.upper, first), split_points(folded, dual, first)
    return (lower < at) & (at < upper) & (upper - lower > narrowest_of(kind_at(folded, first)))


@inlined
def intercepts(folded: Folded, dual: Dual, j: int) -> Lanes:
    """What each neuron's line costs the bound: its distance from the activation, times the coefficient."""
    a = load(dual.coefficient, folded.inputs + j)
    at = split_points(folded, dual, j)
    below = load(dual.low_slope, j) * at + load(dual.low_shift, j)
    above = load(dual.high_slope, j) * at + load(dual.high_shift, j)
    return abs(a * (activation(folded, j, at) - where(a >= 0, below, above)))


@routine
def narrow(folded: Folded, dual: Dual, neuron: int, side: int) -> None:
    """Keep the part of a neuron's interval above its split point (side 0) or below it (side 1)."""
    lane = neuron % WIDTH
    at = np.float32(split_points(folded, dual, neuron - lane)[lane])
    if side == 0:
        dual.lower[neuron] = max(at, dual.lower[neuron])
    else:
        dual.upper[neuron] = min(at, dual.upper[neuron])
    enclose(folded, dual, neuron - lane)
