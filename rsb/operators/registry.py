"""The list of operators, and compiled functions that take a kind first and then call that operator's own."""

from typing import Any

from rsb.compiled import inlined
from rsb.support import InputError

from .contract import Operator
from .relu import RELU
from .sigmoid import SIGMOID

OPERATORS = (RELU, SIGMOID)  # a kind is a place in this list


def kind_of(name: str) -> int:
    for kind, known in enumerate(OPERATORS):
        if known.name == name:
            return kind
    raise InputError(f"no operator {name!r}; there are {', '.join(known.name for known in OPERATORS)}")


def operator_named(name: str) -> Operator:
    return OPERATORS[kind_of(name)]


def _dispatch(member: str, first: int = 0) -> Any:
    """Kinds come from `kind_of` alone, so the last operator needs no test."""
    own = getattr(OPERATORS[first], member)
    if first == len(OPERATORS) - 1:
        return inlined(lambda kind, *arguments: own(*arguments))
    rest = _dispatch(member, first + 1)
    return inlined(lambda kind, *arguments: own(*arguments) if kind == first else rest(kind, *arguments))


def _constant(member: str) -> Any:
    values = tuple(getattr(known, member) for known in OPERATORS)
    return inlined(lambda kind: values[kind])


is_rectifier, stake_of, narrowest_of = map(_constant, ("is_rectifier", "stake", "narrowest"))
value_at, derivative_at, blurred_derivative_at = map(_dispatch, ("value", "derivative", "blurred_derivative"))
split_point_of, fit_lines, place_lines = map(_dispatch, ("split_point", "enclose", "place_lines"))
line_gradient, turn_lines = map(_dispatch, ("line_gradient", "turn_lines"))
least_term, exact_value_at, gap_of = map(_dispatch, ("least_term", "exact_value", "gap"))
