"""A comparison in an element type, and how far one of its variables can go."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from rsb.support import Deadline

from .expressions import Constant, Expression
from .linear import Exact, Linear, rounded


@dataclass(frozen=True)
class Comparison:
    """`small <= large`, or `<`."""

    small: Expression
    large: Expression
    strict: bool
    dtype: np.dtype

    @property
    def sides(self) -> tuple[Expression, Expression]:
        return self.small, self.large

    @property
    def variables(self) -> tuple[int, ...]:
        return self.small.variables + self.large.variables

    @property
    def relation(self) -> str:
        return "<" if self.strict else "<="

    @property
    def is_linear(self) -> bool:
        return all(side.value(lambda _: 1, lambda _: 0, _degree) <= 1 for side in self.sides)

    def end(
        self, difference: Linear, variable: int, others: Mapping[int, float], deadline: Deadline
    ) -> tuple[float, bool] | None:
        """How far a variable can go against the comparison in either arithmetic, and whether that end is excluded.

        The variable occurs once, so both readings are monotone in it, unless a NaN arises: then there is no answer.
        `difference` is the exact `small - large`. The end is times the sign of the variable's coefficient there.
        """
        factor, most = difference.coefficients[variable], float(np.finfo(self.dtype).max)
        rest: Exact = sum(difference.coefficients[other] * Fraction(value) for other, value in others.items())
        exact = rounded(Fraction(-difference.constant - rest) / abs(Fraction(factor)))
        number = self.dtype.type
        values = {other: number(min(max(value, -most), most)) for other, value in others.items()}

        def sides_at(value: float) -> list[Any]:
            values[variable] = number(value if factor > 0 else -value)
            return [side.value(values.__getitem__, Constant.typed, deadline=deadline) for side in self.sides]

        def holds(value: float) -> bool:
            small, large = sides_at(value)
            return bool(small < large if self.strict else small <= large)

        if any(map(math.isnan, sides_at(-most) + sides_at(most))):
            return None
        if holds(most):
            return max(exact, most), False
        first = _rank(number(min(max(exact, -most), most)))
        nearest = _ranked(first, self.dtype)
        first += nearest < exact or (nearest == exact and not self.strict)  # the first that exact arithmetic excludes
        if exact >= most or not holds(_ranked(first, self.dtype)):
            return exact, self.strict
        last = _last(lambda rank: holds(_ranked(rank, self.dtype)), first, _rank(number(most)))
        return _ranked(last, self.dtype), False


def _degree(kind: str, operands: list[int]) -> int:
    return sum(operands) if kind == "Multiply" else max(operands)


def _rank(value: np.floating) -> int:
    """The place of a number among those of its type, counted from zero."""
    place = int(abs(value).view(f"i{value.itemsize}"))
    return place if value > 0 else -place


def _ranked(rank: int, dtype: np.dtype) -> float:
    return math.copysign(float(np.array(abs(rank), f"i{dtype.itemsize}").view(dtype)), rank)


def _last(holds: Callable[[int], bool], good: int, bad: int) -> int:
    """Steps double from the good end, as the answer is usually close to it."""
    step = 1
    while bad - good > 1:
        middle = min(good + step, (good + bad) // 2)
        good, bad, step = (middle, bad, 2 * step) if holds(middle) else (good, middle, step)
    return good
