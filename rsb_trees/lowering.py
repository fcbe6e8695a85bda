"""Expressions and statements as gates. Each value comes with a gate that says whether the runner would fail on it."""

import math
from dataclasses import dataclass, field
from functools import reduce
from typing import NamedTuple

from .circuit import Circuit, Gate
from .intervals import LARGEST_EXPONENT, LARGEST_REAL
from .language import Mistake
from .model import BOOLEAN, INT, REAL, STATUSES, Assign, CellWrite, Expression, Slot, Statement, Write
from .networks import FAILS

_MIRRORED = {"gt": "lt", "gte": "lte"}


class Lowered(NamedTuple):
    value: Gate
    fault: Gate


class Choice(NamedTuple):
    gate: Gate  # its argument says whether the runner makes this choice
    value: Gate  # what a trace notes of it


@dataclass
class Lowering:
    """One pass through statements, in the runner's order."""

    circuit: Circuit
    stages: dict[Slot, list[Gate]]  # a slot's value at first, and after each statement that can write it
    lazy_networks: bool  # run a network only in states whose tick uses it
    choices: list[Choice] = field(default_factory=list)
    faults: list[Gate] = field(default_factory=list)
    nodes: dict[str, tuple[Gate, Gate]] = field(default_factory=dict)  # whether each was ticked, and its status
    line: int = 0
    _known: dict[object, Lowered] = field(default_factory=dict)  # of formulas, until the next write

    def run(self, statement: Statement, active: Gate) -> None:
        if isinstance(statement, Write):
            self._store({slot: self.checked(assign, active) for slot, assign in statement.assigns.items()}, active)
        elif isinstance(statement, CellWrite):
            cells = [(self._place(place, active), self.checked(assign, active)) for place, assign in statement.cells]
            self._store_cells(statement.array, cells, active)
        else:
            was_read = self.checked(statement.condition, active)
            if outcome := statement.outcome:
                self._store_cells(outcome.array, [(self._place(outcome.place, active), was_read)], active)
            for write in statement.writes:
                self.run(write, self.circuit.all(active, was_read))

    def checked(self, assign: Assign, active: Gate) -> Gate:
        value, fault = self._assign(assign, active, None)
        self.faults.append(self.circuit.all(active, fault))
        return value

    def expression(self, expression: Expression, active: Gate, at: int | None = None) -> Lowered:
        circuit, operator, value, kind = self.circuit, expression.operator, expression.value, expression.kind
        at = at if expression.at is None else expression.at
        match operator:
            case "const":
                return Lowered(circuit.number(circuit.code(value), kind), circuit.false)
            case "slot":
                stages = self.stages[value]
                if expression.at is not None and not -len(stages) <= expression.at < len(stages):
                    raise Mistake(
                        self.line, f"{value.name} has no stage {at}: {len(stages) - 1} statements can write it"
                    )
                return Lowered(stages[-1 if at is None else min(max(at, -len(stages)), len(stages) - 1)], circuit.false)
            case "define":
                if (key := (value, active, at)) not in self._known:
                    self._known[key] = self._assign(value.assign, active, at)
                return self._known[key]
            case "status":
                ticked, status = self.nodes[value[1]]
                has_it = circuit.true if value[0] == "active" else circuit.equals(status, STATUSES.index(value[0]))
                return Lowered(circuit.all(ticked, has_it), circuit.false)
        parts = [self.expression(argument, active, at) for argument in expression.arguments]
        if operator in ("if", "and", "or", "implies"):
            return self._short_circuit(operator, parts)
        values, fault = [part.value for part in parts], circuit.any(*(part.fault for part in parts))
        if operator == "net":
            (network, output), used = value, active if self.lazy_networks else circuit.true
            fault = circuit.any(fault, circuit.equals(circuit.net(network, FAILS, INT, values, used), 1))
            return Lowered(circuit.net(network, output, kind, values, used), fault)
        result, own_fault = self._operation(operator, kind, values)
        return Lowered(result, circuit.any(fault, own_fault))

    def _short_circuit(self, operator: str, parts: list[Lowered]) -> Lowered:
        circuit, (value, fault) = self.circuit, parts[0]
        if operator == "if":
            taken, its_fault = (circuit.ite(value, *pair) for pair in zip(*parts[1:], strict=True))
            return Lowered(taken, circuit.any(fault, its_fault))
        value = circuit.negated(value) if operator == "implies" else value
        for part in parts[1:]:
            fault = circuit.any(fault, circuit.all(value if operator == "and" else circuit.negated(value), part.fault))
            value = circuit.all(value, part.value) if operator == "and" else circuit.any(value, part.value)
        return Lowered(value, fault)

    def _operation(self, operator: str, kind: str, values: list[Gate]) -> Lowered:
        circuit, fault, last = self.circuit, self.circuit.false, values[-1]
        match operator:
            case "index":
                fault, operator = circuit.negated(circuit.within(values[0], 0, len(values) - 2)), "select"
            case "place":
                return Lowered(values[0], circuit.negated(circuit.within(values[0], 0, last.value - 1)))
            case "idiv" | "mod" | "rdiv" | "ln":
                fault = circuit.apply("lte" if operator == "ln" else "eq", BOOLEAN, last, circuit.number(0, last.kind))
                values[-1] = circuit.ite(fault, circuit.number(1, last.kind), last)
            case "exp":
                fault = circuit.negated(circuit.within(last, -math.inf, LARGEST_EXPONENT))
                values[-1] = circuit.ite(fault, circuit.number(0, last.kind), last)
            case "sin" | "cos" | "tan" | "floor" if last.kind == REAL:
                fault = circuit.negated(circuit.within(last, -LARGEST_REAL, LARGEST_REAL))
            case "neq" | "xor":
                return Lowered(circuit.negated(circuit.apply("eq", BOOLEAN, *values)), fault)
            case "xnor" | "equivalent":
                operator = "eq"
            case "gt" | "gte":
                operator, values = _MIRRORED[operator], values[::-1]
            case "count":
                operator, values = "add", [circuit.ite(v, circuit.number(1), circuit.number(0)) for v in values]
        if operator in ("add", "mult", "min", "max"):
            return Lowered(reduce(lambda a, b: circuit.apply(operator, kind, a, b), values), fault)
        return Lowered(circuit.apply(operator, kind, *values), fault)

    def _assign(self, assign: Assign, active: Gate, at: int | None) -> Lowered:
        circuit, cases, fault, reached = self.circuit, [], self.circuit.false, self.circuit.true
        for condition, options in assign.cases:
            holds = self.expression(condition, active, at)
            taken = circuit.all(reached, holds.value)
            result = self._offered(options, active, circuit.all(active, taken), at)
            fault = circuit.any(fault, circuit.all(reached, holds.fault), circuit.all(taken, result.fault))
            reached = circuit.all(reached, circuit.negated(holds.value))
            cases.append((holds.value, result.value))
        _, value = cases.pop()
        for test, then in reversed(cases):
            value = circuit.ite(test, then, value)
        return Lowered(value, fault)

    def _offered(self, options: tuple[Expression, ...], active: Gate, taken: Gate, at: int | None) -> Lowered:
        circuit, first = self.circuit, options[0]
        if first.operator == "between":
            low, high = (end.value for end in first.arguments)
            gate = circuit.symbol("choice", first.kind, (low, high), taken)
            self.choices.append(Choice(gate, gate))
            return Lowered(gate, circuit.false)
        parts = [self.expression(option, active, at) for option in options]
        if len(parts) == 1:
            return parts[0]
        gate = circuit.symbol("choice", INT, (0, len(parts) - 1), taken)
        self.choices.append(Choice(gate, circuit.apply("select", first.kind, gate, *(part.value for part in parts))))
        return Lowered(self.choices[-1].value, circuit.any(*(part.fault for part in parts)))

    def _store(self, values: dict[Slot, Gate], active: Gate) -> None:
        circuit = self.circuit
        self._known.clear()
        for slot, value in values.items():
            self.faults.append(circuit.all(active, circuit.negated(self._fits(value, slot))))
            stages = self.stages.setdefault(slot, [])
            stages.append(circuit.ite(active, value, stages[-1]) if stages else value)

    def _place(self, place: Expression, active: Gate) -> Gate:
        return self.checked(Assign.of(place), active)

    def _store_cells(self, array: list[Slot], cells: list[tuple[Gate, Gate]], active: Gate) -> None:
        """Every cell gets a stage, so that `at` counts the statements that can write the array."""
        circuit, written = self.circuit, dict[int, tuple[Gate, Gate]]()  # whether each is named, and its value if so
        for place, value in reversed(cells):
            low, high = (int(min(max(end, 0), len(array) - 1)) for end in place.ends)
            for cell in range(low, high + 1):
                here, (later, otherwise) = circuit.equals(place, cell), written.get(cell, (circuit.false, value))
                written[cell] = circuit.any(here, later), circuit.ite(here, value, otherwise)
        for cell, slot in enumerate(array):
            if cell in written:
                self._store({slot: written[cell][1]}, circuit.all(active, written[cell][0]))
            else:
                self.stages[slot].append(self.stages[slot][-1])

    def _fits(self, value: Gate, slot: Slot) -> Gate:
        circuit = self.circuit
        if isinstance(slot.domain, tuple):
            return circuit.within(value, *slot.domain)
        codes = sorted(map(circuit.code, slot.domain))
        low, high = value.ends
        if value.kind != "REAL" and high - low < len(codes) and {*range(int(low), int(high) + 1)} <= {*codes}:
            return circuit.true
        return circuit.any(*(circuit.equals(value, code) for code in codes))
