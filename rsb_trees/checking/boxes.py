"""Cutting a box of states and choices into parts, on each of which some gates have one value.

A box gives intervals to states, choices and networks' results. Where a cut cannot decide a gate, the box assumes an
interval for the gate itself. The parts may so hold points that cannot occur, but they never lose one.
"""

import math
import struct
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rsb.support import Deadline

from ..batches import Undecidable
from ..circuit import SYMBOLS, Gate, needed_for, net_ends
from ..intervals import Interval, interval_of, is_point
from ..model import BOOLEAN, INT, LARGEST_INTEGER, REAL
from .contracts import Contracts

FEW_VALUES = 32
_CUTS_FOR_A_GATE = 2 * FEW_VALUES

Box = dict[Gate, Interval]


class Part(NamedTuple):
    values: Box  # of every gate that was needed
    examples: dict[Gate, float]  # of networks' input gates, from the verifier's counterexamples


def evaluated(order: Sequence[Gate], box: Box) -> Box | None:
    """None if the box contradicts itself."""
    values: Box = {}
    for gate in order:
        if gate.operator in ("const", "state", "choice"):
            ends = gate.ends
        elif gate.operator == "net":
            ends = _net(gate, [values[argument] for argument in gate.arguments[:-1]])
        else:
            ends = interval_of(
                gate.operator, gate.kind, [values[argument] for argument in gate.arguments], gate.on_reals
            )
        if gate in box:
            ends = max(ends[0], box[gate][0]), min(ends[1], box[gate][1])
            if ends[0] > ends[1]:
                return None
        values[gate] = ends
    return values


def parts(box: Box, decided: Sequence[Gate], others: Sequence[Gate], contracts: Contracts) -> Iterator[Part]:
    """The parts on which the first of `decided` is true and the rest have one value. `others` get intervals."""
    order, waiting = needed_for([*decided, *others]), [(box, dict[Gate, int]())]
    while waiting:
        contracts.deadline.check()
        box, cuts = waiting.pop()
        if (values := evaluated(order, box)) is None or not values[decided[0]][1]:
            continue
        if (gate := next((gate for gate in decided if not is_point(values[gate])), None)) is None:
            if (examples := _examples(box, values, contracts)) is not None:
                yield Part(values, examples)
            continue
        gate, symbols = _cause(gate, values)
        cuts = cuts | {gate: cuts.get(gate, 0) + 1}
        cut, last = _cut(gate, symbols if cuts[gate] <= _CUTS_FOR_A_GATE else [], box, values, contracts.deadline)
        waiting += [(box | {cut: ends}, cuts) for ends in halves(cut, values[cut], last)[::-1]]


def halves(gate: Gate, ends: Interval, last: float) -> list[Interval]:
    return [(ends[0], last), (math.nextafter(last, math.inf) if gate.kind == REAL else last + 1, ends[1])]


def middle(gate: Gate, ends: Interval) -> float:
    """Below the upper end, unless both are one."""
    low, high = (min(max(end, -1e300), 1e300) if gate.kind == REAL else min(max(end, -1e15), 1e15) for end in ends)
    value = low / 2 + high / 2 if gate.kind == REAL else (low + high) // 2
    return value if ends[0] <= value < ends[1] else ends[0]


def free_symbols(gate: Gate, values: Box) -> list[Gate]:
    return _under(gate, values)[1]


def last_where(gate: Gate, ends: Interval, holds: Callable[[float], bool]) -> float:
    """By bisection over all float64 numbers, from a lower end where it holds to an upper one where it does not."""

    def number(rank: int) -> float:
        value = math.copysign(struct.unpack("d", struct.pack("q", abs(rank)))[0], rank)
        return value if gate.kind == REAL else value // 1

    low, high = (struct.unpack("q", struct.pack("d", abs(end)))[0] * (1 if end > 0 else -1) for end in ends)
    while high - low > 1:
        half = (low + high) // 2
        is_good = number(half) == number(low) or (number(half) != number(high) and holds(number(half)))
        low, high = (half, high) if is_good else (low, half)
    return number(low)


def _net(gate: Gate, inputs: list[Interval]) -> Interval:
    network, output = gate.value
    if not all(map(is_point, inputs)):
        return net_ends(network, output, gate.kind, inputs)
    value = float(network.evaluate(np.array(inputs)[:, :1].T, output, gate.kind == INT)[0])
    if math.isnan(value):
        value = float(np.clip(0.0, *gate.ends))  # the gate for its failures reports this one
    if not abs(value) < (LARGEST_INTEGER if gate.kind == INT else math.inf):
        raise Undecidable(f"{network.path.name} can give a value that is too large")
    return value, value


def _under(gate: Gate, values: Box) -> tuple[Gate | None, list[Gate]]:
    """An open condition or index that the gate's value hangs on, if any, and the symbols that leave it open."""
    waiting, seen, symbols, control = [(gate, True)], set(), list[Gate](), None
    while waiting:
        if (entry := waiting.pop()) in seen or (is_point(values[entry[0]]) and entry[0].operator != "net"):
            continue
        seen.add(entry)
        (one, counts), arguments = entry, entry[0].arguments
        if one.operator in SYMBOLS:
            symbols += [one] * (counts and not is_point(values[one]))
            arguments, counts = arguments[:-1], False  # a network's inputs bear on it only through contracts
        elif one.operator in ("ite", "select"):
            if is_point(index := values[arguments[0]]):
                place = 2 - index[0] if one.operator == "ite" else min(max(index[0] + 1, 1), len(arguments) - 1)
                arguments = (arguments[int(place)],)
            else:
                control = control or arguments[0]
        waiting += [(argument, counts) for argument in arguments]
    return control, symbols


def _cause(gate: Gate, values: Box) -> tuple[Gate, list[Gate]]:
    while True:
        if gate.arguments and gate.arguments[0].kind == BOOLEAN and gate.operator in ("not", "and", "or", "eq"):
            gate = next(argument for argument in gate.arguments if not is_point(values[argument]))
            continue
        control, symbols = _under(gate, values)
        if control is None:
            return gate, symbols
        gate = control


def _cut(gate: Gate, symbols: list[Gate], box: Box, values: Box, deadline: Deadline) -> tuple[Gate, float]:
    """What to cut, and the last value of its lower part."""
    if len(symbols) == 1:
        order, (symbol,) = needed_for([gate]), symbols
        low, high = values[symbol]
        limit = 1e300 if symbol.kind == REAL else LARGEST_INTEGER - 2

        def decides(last: float) -> bool:
            deadline.check()
            found = evaluated(order, box | {symbol: (low, last)})
            return found is None or is_point(found[gate])

        if (first := max(low, -limit)) < min(high, limit) and decides(first):
            return symbol, last_where(symbol, (first, min(high, limit)), decides)
    few = (one for one in symbols if one.kind != REAL and values[one][1] - values[one][0] < FEW_VALUES)
    cut = next(few, gate)
    if not math.isfinite(last := middle(cut, values[cut])) or abs(last) >= LARGEST_INTEGER - 1:
        raise Undecidable("an integer can pass 2^53")
    return cut, last


def _examples(box: Box, values: Box, contracts: Contracts) -> dict[Gate, float] | None:
    """None if a contract rules the box out."""
    calls: dict[object, Box] = {}
    for gate in box:
        if gate.operator == "net" and not all(is_point(values[argument]) for argument in gate.arguments):
            calls.setdefault((gate.value[0], gate.arguments), {})[gate] = box[gate]
    examples: dict[Gate, float] = {}
    for results in calls.values():
        inputs = next(iter(results)).arguments[:-1]
        if (found := contracts.example(results, [values[gate] for gate in inputs])) is False:
            return None
        if found is not True:
            examples.update(zip(inputs, found.tolist(), strict=True))
    return examples
