"""Terms and formulas as they are written, for the readings in which the order of their operations matters."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np

from rsb.support import NEVER, Deadline

# Operands are taken from left to right. NumPy rounds each step to their type.
_OPERATIONS: dict[str, Callable[[list[Any]], Any]] = {
    "Plus": lambda values: reduce(operator.add, values),
    "Multiply": lambda values: reduce(operator.mul, values),
    "Minus": lambda values: values[0] - reduce(operator.add, values[1:]) if values[1:] else -values[0],
    "Negate": lambda values: -values[0],
    "And": all,
    "Or": any,
    "LessEqual": lambda values: values[0] <= values[1],
    "LessThan": lambda values: values[0] < values[1],
    "GreaterEqual": lambda values: values[0] >= values[1],
    "GreaterThan": lambda values: values[0] > values[1],
    "Equal": lambda values: values[0] == values[1] and abs(values[0]) != np.inf,  # the judge subtracts them
    "NotEqual": lambda values: values[0] < values[1] or values[0] > values[1],  # a NaN meets nothing
}


@dataclass(frozen=True, slots=True)
class Constant:
    lexeme: str
    dtype: np.dtype | None  # of its comparison; None for real numbers

    def typed(self) -> Any:
        """As the standard reads it. A whole number that its type cannot hold is left as it is."""
        if self.dtype is None or self.dtype.kind == "f":
            return float(self.lexeme) if self.dtype is None else self.dtype.type(float(self.lexeme))
        value, ends = int(self.lexeme), np.iinfo(self.dtype)
        return self.dtype.type(value) if ends.min <= value <= ends.max else value

    def untyped(self) -> Any:
        """As the competition's judge reads it: NumPy gives it a type only once it meets a variable."""
        return float(self.lexeme) if self.dtype is None or self.dtype.kind == "f" else self.typed()


@dataclass(frozen=True, slots=True)
class Step:
    kind: str  # the name of the `vnnlib` package's class
    operands: int


def operated(kind: str, operands: list[Any]) -> Any:
    return _OPERATIONS[kind](operands)


@dataclass(frozen=True)
class Expression:
    """In postfix order, so that depth costs no recursion. Unlike a syntax tree, it can go to another process."""

    steps: tuple[int | Constant | Step, ...]  # a variable is its number, as in Linear

    @cached_property
    def variables(self) -> tuple[int, ...]:
        """Each as often as it occurs."""
        return tuple(step for step in self.steps if isinstance(step, int))

    @cached_property
    def operations(self) -> int:
        """Its sums and products of two operands."""
        return sum(step.operands - 1 for step in self.steps if isinstance(step, Step))

    def renamed(self, rename: Callable[[int], int]) -> "Expression":
        return Expression(tuple(rename(step) if isinstance(step, int) else step for step in self.steps))

    def value(
        self,
        variable: Callable[[int], Any],
        constant: Callable[[Constant], Any] = Constant.typed,
        operate: Callable[[str, list[Any]], Any] = operated,
        deadline: Deadline = NEVER,
    ) -> Any:
        values: list[Any] = []
        with np.errstate(all="ignore"):
            for step in self.steps:
                deadline.check()
                if isinstance(step, Step):
                    values[-step.operands :] = [operate(step.kind, values[-step.operands :])]
                else:
                    values.append(variable(step) if isinstance(step, int) else constant(step))
        return values[0]
