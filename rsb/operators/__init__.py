"""The nonlinearities. Each is one file that gives its value, lines, split points and float64 check."""

from .contract import Operator
from .registry import (
    OPERATORS,
    blurred_derivative_at,
    derivative_at,
    exact_value_at,
    fit_lines,
    gap_of,
    is_rectifier,
    kind_of,
    least_term,
    line_gradient,
    narrowest_of,
    operator_named,
    place_lines,
    split_point_of,
    stake_of,
    turn_lines,
    value_at,
)

__all__ = [
    "OPERATORS",
    "Operator",
    "blurred_derivative_at",
    "derivative_at",
    "exact_value_at",
    "fit_lines",
    "gap_of",
    "is_rectifier",
    "kind_of",
    "least_term",
    "line_gradient",
    "narrowest_of",
    "operator_named",
    "place_lines",
    "split_point_of",
    "stake_of",
    "turn_lines",
    "value_at",
]
