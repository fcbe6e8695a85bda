"""What every operator but the ReLU learns: the point of its interval at which its lines touch its envelopes."""

from rsb.compiled import Lanes, inlined, load, maximum, minimum, store

from .contract import State

_TANGENT_STEP = 0.1  # in widths of the interval


@inlined
def tangent_gradient(state: State, j: int, coefficient: Lanes, z: Lanes) -> Lanes:
    return abs(coefficient) * (z - load(state.tangent, j))


@inlined
def move_tangent(state: State, j: int, step: float, direction: Lanes) -> None:
    lower, upper = load(state.lower, j), load(state.upper, j)
    tangent = load(state.tangent, j) + step * _TANGENT_STEP * (upper - lower) * direction
    store(state.tangent, j, minimum(maximum(tangent, lower), upper))
