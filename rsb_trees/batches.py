"""Working out a circuit on many states at once, with a row for each way to make its choices."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from rsb.support import NEVER, Deadline

from .circuit import Gate, needed_for
from .intervals import FUNCTIONS
from .model import BOOLEAN, INT, LARGEST_INTEGER, REAL

ROWS = 1 << 15

_OPERATIONS: dict[str, Callable[..., Any]] = {
    "not": np.logical_not, "and": np.logical_and, "or": np.logical_or, "eq": np.equal, "lt": np.less,
    "lte": np.less_equal, "neg": np.negative, "abs": np.abs, "min": np.minimum, "max": np.maximum, "add": np.add,
    "sub": np.subtract, "mult": np.multiply, "rdiv": np.divide, "floor": np.floor, "mod": np.fmod, "ite": np.where,
    "idiv": lambda a, b: (a - np.fmod(a, b)) / b, "real": lambda a: a,
    **{name: np.vectorize(function, [float]) for name, function in FUNCTIONS.items()},  # numpy's own round otherwise
}  # fmt: skip

Values = dict[Gate, Any]


class Undecidable(Exception):
    """The reason why a way of checking stops short."""


class Plan:
    """Gives `outputs` from the gates that are `given`. Any other choice is made in all ways, in the rows' order."""

    def __init__(self, outputs: Sequence[Gate], given: Sequence[Gate], deadline: Deadline = NEVER) -> None:
        self._outputs, self._deadline, known = outputs, deadline, set(given)
        self._order = [gate for gate in needed_for(outputs, known) if gate not in known]
        last_reader = {argument: gate for gate in self._order for argument in gate.arguments}
        self._spent: dict[Gate, list[Gate]] = {}
        for argument in last_reader.keys() - set(outputs):
            self._spent.setdefault(last_reader[argument], []).append(argument)
        self._tables = {
            gate: np.array([_constant(element) for element in gate.arguments[1:]])
            for gate in self._order
            if gate.operator == "select" and all(element.operator == "const" for element in gate.arguments[1:])
        }

    def run(self, given: Mapping[Gate, np.ndarray], rows: int) -> Iterator[tuple[np.ndarray, Values]]:
        """Batches of at most ROWS: which given row each came from, and the outputs."""
        waiting: list[Iterator[tuple[int, np.ndarray, Values]]] = [iter([(0, np.arange(rows), dict(given))])]
        while waiting:
            self._deadline.check()
            if (batch := next(waiting[-1], None)) is None:
                waiting.pop()
                continue
            first, origin, values = batch
            for place in range(first, len(self._order)):
                if (gate := self._order[place]).operator == "choice":
                    waiting.append(_branched(gate, place, origin, values))
                    break
                self._deadline.check()
                with np.errstate(all="ignore"):
                    values[gate] = self._value(gate, values, len(origin))
                for spent in self._spent.get(gate, ()):
                    del values[spent]
            else:
                yield origin, {gate: np.broadcast_to(values[gate], len(origin)) for gate in self._outputs}

    def _value(self, gate: Gate, values: Values, rows: int) -> Any:
        if gate.operator == "const":
            return _constant(gate)
        if gate.operator == "select":
            index = np.clip(values[gate.arguments[0]], 0, len(gate.arguments) - 2).astype(np.intp)
            if gate in self._tables:
                return self._tables[gate][index]
            return np.stack([np.broadcast_to(values[e], rows) for e in gate.arguments[1:]])[index, np.arange(rows)]
        arguments = [values[argument] for argument in gate.arguments]
        if gate.operator == "net":
            *inputs, used = (np.broadcast_to(argument, rows) for argument in arguments)
            (network, output), unused = gate.value, np.clip(0.0, *gate.ends)
            value = np.full(rows, unused)
            fed = np.column_stack([one[used] for one in inputs])
            value[used] = network.evaluate(fed, output, gate.kind == INT, self._deadline)
            value[np.isnan(value)] = unused  # the gate for its failures reports these
        else:
            value = _OPERATIONS[gate.operator](*arguments)
        limit = LARGEST_INTEGER if gate.kind == INT else np.inf
        if max(-gate.ends[0], gate.ends[1]) >= limit and not (np.abs(value) < limit).all():
            raise Undecidable("an integer can pass 2^53" if gate.kind == INT else "a real number can overflow")
        return value


def _constant(gate: Gate) -> Any:
    return np.bool_(gate.value) if gate.kind == BOOLEAN else np.float64(gate.value)


def _branched(choice: Gate, place: int, origin: np.ndarray, values: Values) -> Iterator[tuple[int, np.ndarray, Values]]:
    low, high = choice.ends
    is_made = np.broadcast_to(values[choice.arguments[0]], len(origin))
    if is_made.any() and (choice.kind == REAL or high - low > 1e12):
        raise Undecidable("a choice has too many values to list")
    for rows, ranks in spread(np.where(is_made, int(min(high - low, 1e12)) + 1, 1)):
        taken = {gate: value[rows] if np.ndim(value) else value for gate, value in values.items()}
        yield place + 1, origin[rows], taken | {choice: low + ranks}


def spread(counts: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each row as often as its count says, with the rank of each copy, in batches of at most ROWS."""
    ends = counts.cumsum()
    starts = ends - counts
    for first in range(0, int(ends[-1]), ROWS):
        places = np.arange(first, min(first + ROWS, ends[-1]))
        rows = np.searchsorted(ends, places, "right")
        yield rows, places - starts[rows]
