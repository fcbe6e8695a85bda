"""Linear terms, in exact arithmetic so that `(+ 0.1 0.2)` and `0.3` round to the same float."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction

from . import limits
from .refusal import Refusal, quoted

OPERATORS = ("+", "-", "*", "/", "abs")
NUMBER = re.compile(r"[-+]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?")

Exact = Fraction | int


@dataclass(slots=True)
class Linear:
    """`sum(coefficient * variable) + constant`. Input i is variable `i` and output j is variable `~j`."""

    coefficients: dict[int, Exact]  # none is zero
    constant: Exact = 0

    def copy(self) -> "Linear":
        return Linear(self.coefficients.copy(), self.constant)

    def add(self, other: "Linear", sign: int) -> None:
        for variable, coefficient in other.coefficients.items():
            total = self.coefficients.get(variable, 0) + (coefficient if sign > 0 else -coefficient)
            if total:
                self.coefficients[variable] = _bounded(total)
            else:
                del self.coefficients[variable]
        if other.constant:
            self.constant = _bounded(self.constant + (other.constant if sign > 0 else -other.constant))

    def scaled(self, factor: Exact) -> "Linear":
        if not factor:
            return Linear({})
        coefficients = {variable: _bounded(value * factor) for variable, value in self.coefficients.items()}
        return Linear(coefficients, _bounded(self.constant * factor))


class Operation:
    """An arithmetic operation that takes its operands one at a time, and owns them from then on."""

    def __init__(self, operator: str, multiply: Callable[[Linear, Linear], Linear]) -> None:
        self.operator = operator
        self._multiply = multiply  # for two terms that both have variables
        self._value = Linear({})
        self._operands = 0

    def take(self, operand: Linear) -> None:
        self._operands += 1
        if self._operands == 1:
            self._value = operand
        elif self.operator == "abs":
            raise Refusal("'abs' takes one operand")
        elif self.operator == "-":
            self._value.add(operand, -1)
        elif self.operator == "/":
            if operand.coefficients:
                raise Refusal("division by a variable is not supported")
            if not operand.constant:
                raise Refusal("division by zero")
            self._value = self._value.scaled(1 / Fraction(operand.constant))
        else:
            # Folding the smaller side into the larger keeps nested sums linear in time.
            small, large = sorted((operand, self._value), key=lambda term: len(term.coefficients))
            if self.operator == "+":
                large.add(small, 1)
                self._value = large
            elif small.coefficients:
                self._value = self._multiply(small, large)
            else:
                self._value = large.scaled(small.constant)

    def result(self) -> Linear:
        if self._operands < (2 if self.operator == "/" else 1):
            raise Refusal(f"'{self.operator}' has too few operands")
        return self._value.scaled(-1) if self.operator == "-" and self._operands == 1 else self._value


def read_float(number: str) -> float:
    """The value of a token that matches NUMBER."""
    if len(number) > limits.MAX_NUMBER_LENGTH:
        raise Refusal(f"the number {quoted(number)} is longer than {limits.MAX_NUMBER_LENGTH:,} characters")
    value = float(number)
    if math.isinf(value):
        raise Refusal(f"the number {quoted(number)} is not finite in float64")
    return value


def read_constant(number: str) -> Linear:
    # The float comes first, as an exponent such as e-999999999 would take minutes to expand.
    return Linear({}, Fraction(Decimal(number)) if read_float(number) else 0)


def rounded(value: Exact) -> float:
    try:
        nearest = float(value)
    except OverflowError:
        raise Refusal("a computed number is not finite in float64") from None
    if value and not nearest:
        raise Refusal("a computed number is too small for float64")
    return nearest


def _bounded(value: Exact) -> Exact:
    if max(value.numerator.bit_length(), value.denominator.bit_length()) > limits.MAX_EXACT_BITS:
        raise Refusal(f"a computed number needs more than {limits.MAX_EXACT_BITS:,} bits")
    return value
