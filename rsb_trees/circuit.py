"""Straight-line computations as a graph of gates. Equal gates are one, and constant ones are folded."""

from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from rsb.support import NEVER, Deadline

from .intervals import EITHER, EVERYTHING, LARGEST_REAL, Interval, interval_of, is_point
from .model import BOOLEAN, ENUM, INT, REAL, Value
from .networks import LeafNetwork

SYMBOLS = ("state", "choice", "net")


@dataclass(frozen=True, eq=False, slots=True, repr=False)
class Gate:
    """A choice's argument, and a net's last, says whether it is used. An enumeration is its place in the list."""

    place: int  # after those of its arguments
    operator: str
    kind: str
    arguments: tuple["Gate", ...]
    value: Any  # of a net: the network and its output, or None for the class, or FAILS
    ends: Interval  # of its value in any state

    @property
    def on_reals(self) -> bool:
        return any(argument.kind == REAL for argument in self.arguments)


Measure = Callable[[Gate], Interval | None]


class Circuit:
    def __init__(self, enumerations: list[str], measure: Measure | None = None, deadline: Deadline = NEVER) -> None:
        """`measure` may narrow the range of a network's output, which intervals alone leave wide."""
        self._measure, self._deadline = measure, deadline
        self.enumerations, self._codes = enumerations, {name: code for code, name in enumerate(enumerations)}
        self._gates: dict[object, Gate] = {}
        self.true, self.false = self.number(1, BOOLEAN), self.number(0, BOOLEAN)

    def code(self, value: Value) -> float:
        return float(self._codes[value] if isinstance(value, str) else value)

    def decoded(self, code: float, kind: str) -> Value:
        return self.enumerations[int(code)] if kind == ENUM else {BOOLEAN: bool, INT: int, REAL: float}[kind](code)

    def number(self, code: float, kind: str = INT) -> Gate:
        return self._gate("const", kind, (), float(code), (float(code), float(code)))

    def symbol(self, operator: str, kind: str, ends: Interval, *arguments: Gate) -> Gate:
        """A new state or choice."""
        return self._gate(operator, kind, arguments, len(self._gates), (float(ends[0]), float(ends[1])))

    def net(self, network: LeafNetwork, output: int | None, kind: str, inputs: list[Gate], used: Gate) -> Gate:
        key = "net", kind, (*inputs, used), (network, output)
        if key not in self._gates:
            gate = self._gate(*key, net_ends(network, output, kind, [gate.ends for gate in inputs]))
            if self._measure and output is not None and not is_point(gate.ends):
                ends = self._measure(gate)
                self._gates[key] = replace(gate, ends=ends or gate.ends)
        return self._gates[key]

    def apply(self, operator: str, kind: str, *arguments: Gate) -> Gate:
        first, last = arguments[0], arguments[-1]
        if operator == "ite" and (is_point(first.ends) or arguments[1] is last):
            return arguments[1] if first.ends[0] else last
        if operator == "select" and is_point(first.ends):
            return arguments[int(min(max(first.ends[0] + 1, 1), len(arguments) - 1))]
        if operator in ("and", "or"):
            neutral = self.true if operator == "and" else self.false
            if first is last or neutral in arguments:
                return last if first is neutral else first
        if operator == "eq" and first.operator == "ite" and last.operator == "const":  # statuses are mostly such
            condition, *branches = first.arguments
            if all(branch.operator == "const" for branch in branches) and branches.count(last) == 1:
                return condition if branches[0] is last else self.negated(condition)
        on_reals = any(argument.kind == REAL for argument in arguments)
        ends = interval_of(operator, kind, [argument.ends for argument in arguments], on_reals)
        if is_point(ends) and np.isfinite(ends[0]):
            return self.number(ends[0], kind)
        return self._gate(operator, kind, arguments, None, ends)

    def negated(self, gate: Gate) -> Gate:
        return gate.arguments[0] if gate.operator == "not" else self.apply("not", BOOLEAN, gate)

    def all(self, *gates: Gate) -> Gate:
        return reduce(lambda a, b: self.apply("and", BOOLEAN, a, b), gates, self.true)

    def any(self, *gates: Gate) -> Gate:
        return reduce(lambda a, b: self.apply("or", BOOLEAN, a, b), gates, self.false)

    def ite(self, condition: Gate, then: Gate, otherwise: Gate) -> Gate:
        return self.apply("ite", then.kind, condition, then, otherwise)

    def equals(self, gate: Gate, code: float) -> Gate:
        return self.apply("eq", BOOLEAN, gate, self.number(code, gate.kind))

    def within(self, gate: Gate, low: float, high: float) -> Gate:
        above = self.apply("lte", BOOLEAN, self.number(low, gate.kind), gate) if low > -np.inf else self.true
        return self.all(
            above, self.apply("lte", BOOLEAN, gate, self.number(high, gate.kind)) if high < np.inf else self.true
        )

    def _gate(self, operator: str, kind: str, arguments: tuple[Gate, ...], value: Any, ends: Interval) -> Gate:
        self._deadline.check()
        key = operator, kind, arguments, value
        if key not in self._gates:
            self._gates[key] = Gate(
                len(self._gates),
                operator,
                kind,
                arguments,
                value,
                EITHER if kind == BOOLEAN and operator != "const" else ends,
            )
        return self._gates[key]


def net_ends(network: LeafNetwork, output: int | None, kind: str, inputs: list[Interval]) -> Interval:
    if output is None:
        return 0.0, network.outputs - 1.0
    low, high = network.output_range(np.array(inputs).T, output)
    if kind == REAL:  # a run that gives no finite number fails, and has no value
        return max(low, -LARGEST_REAL), min(high, LARGEST_REAL)
    return EVERYTHING if max(-low, high) > 1e15 else (float(np.trunc(low)), float(np.trunc(high)))


def needed_for(gates: Iterable[Gate], given: Container[Gate] = ()) -> list[Gate]:
    """The gates and all that they read, in an order in which they can be worked out."""
    found, waiting = set(), list(gates)
    while waiting:
        if (gate := waiting.pop()) not in found:
            found.add(gate)
            waiting += () if gate in given else gate.arguments
    return sorted(found, key=lambda gate: gate.place)
