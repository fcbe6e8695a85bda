"""The list of operators, and compiled functions that take a kind first and then call that operator's own."""

from functools import cache
from typing import Any

from rsb.compiled import inlined
from rsb.support import InputError

from . import asking, relu, sigmoid
from .constants import RELU_KIND, SIGMOID_KIND, publish
from .contract import Operator
from .linked import LINKED

OPERATORS = (relu.RELU, sigmoid.SIGMOID, *LINKED)  # a kind is a place in this list
publish(OPERATORS)


@cache
def kind_of(name: str) -> int:
    for kind, known in enumerate(OPERATORS):
        if known.name == name:
            return kind
    raise InputError(f"no operator {name!r}; there are {', '.join(known.name for known in OPERATORS)}")


def operator_named(name: str) -> Operator:
    return OPERATORS[kind_of(name)]


def _dispatch(member: str) -> Any:
    of_relu, of_sigmoid, linked = (getattr(module.CODE, member) for module in (relu, sigmoid, asking))

    def dispatch(kind: int, *arguments: Any) -> Any:
        if kind == RELU_KIND:
            return of_relu(*arguments)
        return of_sigmoid(*arguments) if kind == SIGMOID_KIND else linked(kind, *arguments)

    return inlined(dispatch)


value_at, derivative_at, blurred_derivative_at = map(_dispatch, ("value", "derivative", "blurred_derivative"))
split_point_of, fit_lines, place_lines = map(_dispatch, ("split_point", "enclose", "place_lines"))
line_gradient, turn_lines = map(_dispatch, ("line_gradient", "turn_lines"))
least_term, exact_value_at, gap_of = map(_dispatch, ("least_term", "exact_value", "gap"))
