"""Asserts evaluated in floating point, where the rounding may decide them otherwise than exact arithmetic does."""

import math
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import vnnlib

# NumPy rounds each step to the type of the variables in it, and casts a constant to that type when the two meet.
_OPERATIONS: dict[str, Callable[[list[Any]], Any]] = {
    "And": all,
    "Or": any,
    "Plus": sum,
    "Multiply": math.prod,
    "Minus": lambda values: values[0] - sum(values[1:]),
    "Negate": lambda values: -values[0],
}
_COMPARISONS = {
    "LessEqual": operator.le,
    "LessThan": operator.lt,
    "GreaterEqual": operator.ge,
    "GreaterThan": operator.gt,
    "Equal": operator.eq,
    "NotEqual": operator.ne,
}


class _Element(NamedTuple):
    tensor: str
    indices: tuple[int, ...]


class _Step(NamedTuple):
    kind: str
    operands: int


@dataclass(frozen=True)
class RoundedAssert:
    """In postfix order, so that depth costs no recursion. Unlike a syntax tree, it can go to another process."""

    steps: tuple[_Element | _Step | float, ...]

    @classmethod
    def of(cls, formula: Any) -> "RoundedAssert":
        steps: list[_Element | _Step | float] = []
        pending = [formula]
        while pending:
            node = pending.pop()
            if isinstance(node, vnnlib.Var):
                steps.append(_Element(node.name, tuple(node.indices)))
            elif isinstance(node, vnnlib.Literal):
                steps.append(float(node.lexeme))
            else:
                operands = node.children()
                steps.append(_Step(type(node).__name__, len(operands)))
                pending += operands
        return cls(tuple(reversed(steps)))

    def holds(self, tensors: Mapping[str, np.ndarray]) -> bool:
        values: list[Any] = []
        with np.errstate(all="ignore"):
            for step in self.steps:
                if isinstance(step, _Step):
                    operands = values[-step.operands :]
                    compare = _COMPARISONS.get(step.kind)
                    values[-step.operands :] = [compare(*operands) if compare else _OPERATIONS[step.kind](operands)]
                elif isinstance(step, _Element):
                    value = tensors[step.tensor][step.indices]
                    values.append(value if isinstance(value, np.floating) else int(value))
                else:
                    values.append(step)
        return bool(values[0])
