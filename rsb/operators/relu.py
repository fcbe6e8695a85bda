"""max(z, 0). Its upper line is the chord, and the slope α of its lower line is learned."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rsb.compiled import Lanes, inlined, load, maximum, minimum, splat, sqrt, store, where

from .contract import Code, Line, Operator, State

_ALPHA_STEP = 0.15


def _exact(z: np.ndarray) -> np.ndarray:
    return np.maximum(z, 0)


def _linearised(lower: np.ndarray, upper: np.ndarray) -> tuple[np.ndarray, ...]:
    return (upper > 0).astype(float), np.zeros_like(lower), np.zeros_like(lower)


def _batched_lines(own: Mapping[str, Any]) -> tuple[Line, Line]:
    alpha = own["low_slope"].where((own["lower"] < 0) & (own["upper"] > 0), own["high_slope"])
    return (alpha, alpha.new_zeros(())), (own["high_slope"], own["high_shift"])


@inlined
def _value(z: Lanes) -> Lanes:
    return maximum(z, 0)


@inlined
def _derivative(z: Lanes, value: Lanes) -> Lanes:
    return where(value > 0, 1, 0)


@inlined
def _blurred_derivative(z: Lanes, reach: Lanes) -> Lanes:
    return 0.5 + 0.5 * z / sqrt(z * z + reach * reach + 1e-36)


@inlined
def _split_point(lower: Lanes, upper: Lanes) -> Lanes:
    return splat(np.float32(0))


@inlined
def _allowed(slope: Lanes, lower: Lanes, upper: Lanes) -> Lanes:
    return where(upper > 0, where(lower < 0, minimum(maximum(slope, 0), 1), 1), 0)


@inlined
def _enclose(state: State, j: int) -> None:
    lower, upper = load(state.lower, j), load(state.upper, j)
    slope = _allowed(upper / (upper - lower), lower, upper)
    store(state.high_slope, j, slope)
    store(state.high_shift, j, slope * maximum(-lower, 0))
    store(state.low_slope, j, _allowed(load(state.low_slope, j), lower, upper))


@inlined
def _place_lines(state: State, j: int) -> None:
    """α is the lower line."""


@inlined
def _line_gradient(state: State, j: int, coefficient: Lanes, z: Lanes) -> Lanes:
    return maximum(coefficient, 0) * z


@inlined
def _turn_lines(state: State, j: int, step: float, direction: Lanes) -> None:
    alpha = load(state.low_slope, j) + step * _ALPHA_STEP * direction
    store(state.low_slope, j, _allowed(alpha, load(state.lower, j), load(state.upper, j)))


@inlined
def _least_term(a: Lanes, multiplier: Lanes, lower: Lanes, upper: Lanes) -> Lanes:
    kink = minimum(maximum(lower, 0), upper)
    at_ends = minimum(a * maximum(lower, 0) - multiplier * lower, a * maximum(upper, 0) - multiplier * upper)
    return minimum(at_ends, a * maximum(kink, 0) - multiplier * kink)


@inlined
def _exact_value(z: float) -> float:
    return max(z, 0.0)


@inlined
def _gap(lower: float, upper: float) -> float:
    return -lower * upper / (upper - lower)


RELU = Operator(
    "relu", is_rectifier=True, is_never_negative=True, narrowest=0.0, runtime_error=0.0, exact=_exact,
    image=lambda lower, upper: (_exact(lower), _exact(upper)), linearised=_linearised, batched_lines=_batched_lines,
)  # fmt: skip
CODE = Code(
    _value, _derivative, _blurred_derivative, _split_point, _enclose, _place_lines, _line_gradient, _turn_lines,
    _least_term, _exact_value, _gap,
)  # fmt: skip
