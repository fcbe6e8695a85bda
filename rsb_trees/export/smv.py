"""A whole model as SMV that NuSMV 2.5 reads. One SMV state is one tick: the values at its start, with its choices."""

import math
import re
from collections.abc import Callable

import numpy as np

from rsb.support import InputError

from ..batches import Undecidable
from ..circuit import Gate, needed_for
from ..intervals import is_point
from ..machine import Machine
from ..model import BOOLEAN, ENUM, INT, REAL, Expression, Model, Specification
from ..networks import FAILS, Encoding
from .neurons import Neurons
from .starts import check_starts
from .tables import Grid, measured
from .temporal import TooLong, formula_text

_FORMS = {
    "not": "!{}", "and": "{} & {}", "or": "{} | {}", "eq": "{} = {}", "lt": "{} < {}", "lte": "{} <= {}",
    "neg": "0 - {}", "add": "{} + {}", "sub": "{} - {}", "mult": "{} * {}", "idiv": "{} / {}", "mod": "{} mod {}",
    "floor": "{}", "ite": "case {} : {}; TRUE : {}; esac", "abs": "case {0} < 0 : 0 - {0}; TRUE : {0}; esac",
    "min": "case {0} < {1} : {0}; TRUE : {1}; esac", "max": "case {0} < {1} : {1}; TRUE : {0}; esac",
}  # fmt: skip
_LARGEST = 2**31 - 1  # of NuSMV's integers
_MOST_DIVISORS = 100_000


def smv_text(model: Model, encoding: str | None = None) -> tuple[str, list[str]]:
    """The text, and notes for its user. `encoding` takes the place of each network's own."""
    try:
        writer = _Writer(Machine(model, measure=measured, keeps_first_choices=True), encoding)
        return writer.text(), writer.notes
    except Undecidable as reason:
        raise InputError(f"{model.path}: cannot be SMV: {reason}") from None


class _Writer:
    def __init__(self, machine: Machine, encoding: str | None) -> None:
        self._machine, self._encoding, self.notes = machine, encoding, list[str]()
        self._taken, self._defines, self._names = set[str](), list[str](), dict[Gate, str]()
        self._enumerations = [self._fresh(f"e_{name}") for name in machine.circuit.enumerations]

    def text(self) -> str:
        machine, start, tick = self._machine, self._machine.start, self._machine.tick
        sections = self._variables()
        check_starts(machine, {}, 1)  # one that fails would be left out, and all could then hold
        atoms = [gate for one in machine.model.specifications for gate in self._atoms(one, one.formula)]
        statuses = [gate for pair in machine.nodes.values() for gate in pair]
        self._gates([*start.following, start.fault, *tick.following, tick.fault, *atoms, *statuses])
        names = self._names
        for node, (active, status) in machine.nodes.items():
            self.define(names[active], f"active_{node}")
            self.define(names[status], f"status_{node}")
        fault = self.define(names[tick.fault], "fault")
        initial = [
            f"{names[state]} = {names[value]}" for state, value in zip(machine.states, start.following, strict=True)
        ]
        moves = [
            f"  next({names[state]}) := case {fault} : {names[state]}; TRUE : {names[value]}; esac;"
            for state, value in zip(machine.states, tick.following, strict=True)
            if state.kind == BOOLEAN or not is_point(state.ends)  # NuSMV takes such a variable for a constant
        ]
        return "\n".join(
            [
                "-- A state is one tick. A status is 0 for failure, 1 for success and 2 for running.",
                "-- A tick that fails sets `fault` and changes nothing.",
                "MODULE main",
                *([f"CONSTANTS {', '.join(self._enumerations)};"] if self._enumerations else []),
                *sections,
                "DEFINE",
                *self._defines,
                *(f"INIT {condition}" for condition in initial),
                *(["ASSIGN", *moves] if moves else []),
                *map(self._specification, machine.model.specifications),
                "",
            ]
        )

    def define(self, text: str, name: str = "") -> str:
        name = self._fresh(name or f"d{len(self._defines)}")
        self._defines.append(f"  {name} := {text};")
        return name

    def table(self, grid: Grid, values: np.ndarray, literal: Callable[[float], str]) -> str:
        return grid.lookup(values, literal, self._among, self.define)

    def _fresh(self, wanted: str) -> str:
        """Only letters and digits of a user's name are kept."""
        name = re.sub(r"[^A-Za-z0-9]", "_", wanted)
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name

    def _variables(self) -> list[str]:
        machine, lines = self._machine, []
        for place, state in enumerate(machine.states):
            slot = machine.slots[place] if place < len(machine.slots) else None
            if slot and (slot.kind == REAL or not math.isfinite(state.ends[0])):
                raise Undecidable(f"{slot.name} is {'REAL' if slot.kind == REAL else 'an INT with no range'}")
            self._names[state] = self._fresh(f"v_{slot.name}" if slot else f"memory{place}")
            listed = (
                slot
                and isinstance(slot.domain, list)
                and [self._literal(machine.circuit.code(v), slot.kind).strip("()") for v in slot.domain]
            )
            domain = "boolean" if state.kind == BOOLEAN else f"{{{', '.join(listed)}}}" if listed else self._span(state)
            lines.append(f"VAR {self._names[state]} : {domain};")
            if (first := machine.start.following[place]).operator == "choice" and first not in self._names:
                self._names[first] = self._fresh(f"first_{self._names[state]}")
                lines.append(f"FROZENVAR {self._names[first]} : {self._span(first)};")  # beside it, for small BDDs
        for section, step in ("VAR", machine.tick), ("FROZENVAR", machine.start):
            for gate in (choice.gate for choice in step.choices if choice.gate not in self._names):
                if gate.kind == REAL:
                    raise Undecidable("the model chooses real numbers")
                self._names[gate] = self._fresh(f"choice{len(self._names)}")
                lines.append(f"{section} {self._names[gate]} : {self._span(gate)};")
        return lines

    def _span(self, gate: Gate) -> str:
        return "..".join(self._literal(end, INT).strip("()") for end in gate.ends)

    def _literal(self, code: float, kind: str) -> str:
        if kind == INT and abs(code) > _LARGEST:
            raise Undecidable("an integer can pass 32 bits")
        if kind == INT:
            return str(int(code)) if code >= 0 else f"({int(code)})"
        return self._enumerations[int(code)] if kind == ENUM else "TRUE" if code else "FALSE"

    def _among(self, gate: Gate, first: int, last: int) -> str:
        """Given that it is no less than the first."""
        if gate.kind == INT:
            return f"{self._names[gate]} <= {self._literal(last, INT)}"
        return " | ".join(f"{self._names[gate]} = {self._literal(code, gate.kind)}" for code in range(first, last + 1))

    def _gates(self, outputs: list[Gate]) -> None:
        order, calls = needed_for(outputs, self._names), dict[object, Neurons]()
        nets = [gate for gate in order if gate.operator == "net" and gate.value[1] != FAILS]
        in_words = dict.fromkeys(gate for gate in nets if self._encoding_of(gate).kind != "table")
        for gate in order:
            if gate in in_words:
                network = gate.value[0]
                try:
                    if (call := (network, gate.arguments)) not in calls:
                        own = [one for one in in_words if (one.value[0], one.arguments) == call]
                        calls[call] = Neurons(own, self._encoding_of(gate), self, f"net{len(calls)}")
                    self._names[gate] = self.define(calls[call].result(gate))
                except Undecidable as reason:
                    raise Undecidable(f"{network.path.name}: {reason}") from None
            elif gate.kind != REAL and gate not in self._names:
                self._names[gate] = self._gate(gate)

    def _encoding_of(self, gate: Gate) -> Encoding:
        own, shared = gate.value[0].encoding, self._machine.model.encoding
        widths = own if own.total else shared
        if (kind := self._encoding or own.kind) == "real":
            raise Undecidable("NuSMV has no reals; choose another --encoding")
        return widths._replace(kind=kind)

    def _gate(self, gate: Gate) -> str:
        if gate.operator == "const":
            return self._literal(gate.value, gate.kind)
        if gate.operator == "net" or gate.on_reals:
            grid = Grid(gate.arguments)
            return self.table(grid, grid.values(gate), lambda code: self._literal(code, gate.kind))
        if gate.kind == INT and math.isfinite(most := max(-gate.ends[0], gate.ends[1])):
            self._literal(most, INT)
        elif gate.operator in ("add", "sub", "mult"):
            raise Undecidable("an integer can pass 32 bits")
        first, *rest = names = [self._names[argument] for argument in gate.arguments]
        if gate.operator == "select":
            lines = "".join(f"{first} <= {place} : {name}; " for place, name in enumerate(rest[:-1]))
            return self.define(f"case {lines}TRUE : {rest[-1]}; esac")
        if gate.operator in ("idiv", "mod"):
            names[1] = self._divisor(gate.arguments[1])
        return self.define(_FORMS[gate.operator].format(*names))

    def _divisor(self, gate: Gate) -> str:
        """NuSMV stops at a zero in any branch of a divisor, even one that cannot be taken, so its values are listed."""
        lower, upper = gate.ends
        if gate.operator == "const" or upper - lower > _MOST_DIVISORS:
            return self._names[gate]
        values = (self._literal(value, INT) for value in range(int(lower), int(upper) + 1) if value)
        return self.define(f"case {''.join(f'{self._names[gate]} = {one} : {one}; ' for one in values)}TRUE : 1; esac")

    def _atoms(self, specification: Specification, formula: Expression) -> list[Gate]:
        if not formula.temporal:
            return [self._atom(specification, formula)]
        return [gate for part in formula.arguments for gate in self._atoms(specification, part)]

    def _atom(self, specification: Specification, formula: Expression) -> Gate:
        circuit, (value, fault) = self._machine.circuit, self._machine.claim(specification, formula)
        note = f"line {specification.line}: a term counts as false wherever working it out would fail"
        if fault is not circuit.false and note not in self.notes:
            self.notes.append(note)
        return circuit.all(value, circuit.negated(fault))

    def _specification(self, specification: Specification) -> str:
        try:
            text = formula_text(specification.formula, lambda atom: self._names[self._atom(specification, atom)])
            return f"{specification.logic} {text}"
        except TooLong:
            self.notes.append(f"line {specification.line}: left out, as its bounds are too far to write tick by tick")
            return f"-- {self.notes[-1]}"
