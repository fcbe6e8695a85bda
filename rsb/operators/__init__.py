"""The nonlinearities. Each gives its value, lines, split points and float64 check."""

from .constants import FIRST_LINKED_KIND, has_jumps, is_linked, is_rectifier, narrowest_of, price_of, stake_of
from .contract import Operator
from .registry import (
    OPERATORS,
    blurred_derivative_at,
    derivative_at,
    exact_value_at,
    fit_lines,
    gap_of,
    kind_of,
    least_term,
    line_gradient,
    operator_named,
    place_lines,
    split_point_of,
    turn_lines,
    value_at,
)
from .requests import SERVICE
