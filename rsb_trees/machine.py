"""A model as two circuits: its start, and one tick. The tick mirrors what py_trees does, and tests hold it to that."""

from dataclasses import dataclass
from functools import reduce

from rsb.support import NEVER, Deadline, InputError

from .batches import Values
from .circuit import Circuit, Gate, Measure
from .language import Mistake
from .lowering import Choice, Lowered, Lowering
from .model import (
    BOOLEAN,
    FAILURE,
    INT,
    RUNNING,
    SUCCESS,
    Assign,
    Expression,
    Model,
    Node,
    Slot,
    Specification,
    Statement,
    Value,
)


@dataclass(frozen=True)
class Step:
    following: list[Gate]  # the value of each state afterwards
    fault: Gate
    choices: list[Choice]


class Machine:
    """Its states are the model's slots, and then what composites and decorators remember."""

    def __init__(
        self,
        model: Model,
        lazy_networks: bool = False,
        deadline: Deadline = NEVER,
        measure: Measure | None = None,
        keeps_first_choices: bool = False,
    ) -> None:
        """If the caller keeps the start's choices, static definitions are read from those, and are no states."""
        self.model, self.circuit = model, Circuit(model.enumerations, measure, deadline)
        circuit, self.slots = self.circuit, [slot for slot in model.slots if not (slot.static and keeps_first_choices)]
        start = Lowering(circuit, {}, lazy_networks)
        for first in model.start:
            start.run(first, circuit.true)

        self.states = [self._state(slot, start.stages[slot][0]) for slot in self.slots]
        stages = start.stages | {slot: [state] for slot, state in zip(self.slots, self.states, strict=True)}
        self._tick = tick = Lowering(circuit, stages, lazy_networks)
        self._ticks = tick.checked(Assign.of(model.prerequisite), circuit.true)
        self._deferred: list[tuple[Statement, Gate]] = []
        self._memories: dict[Node, list[tuple[Gate, Gate]]] = {}  # each with its value if the node goes on running
        self._remembered: dict[Gate, Gate] = {}
        for write in model.before:
            tick.run(write, self._ticks)
        self._node(model.root, self._ticks)
        self._remember(model.root, circuit.true)
        for write, active in (*self._deferred, *((write, self._ticks) for write in model.after)):
            tick.run(write, active)

        self.start, self.tick = (
            Step(
                [lowering.stages[slot][-1] for slot in self.slots] + memory,
                circuit.any(*lowering.faults),
                lowering.choices,
            )
            for lowering, memory in (
                (start, [circuit.number(0)] * len(self._remembered)),
                (tick, [*self._remembered.values()]),
            )
        )
        self.states += self._remembered
        self.nodes = tick.nodes

    def claim(self, specification: Specification, formula: Expression) -> Lowered:
        """A part of a specification that has no temporal operator."""
        self._tick.line = specification.line
        try:
            return self._tick.expression(formula, self.circuit.true)
        except Mistake as mistake:
            raise InputError(f"{self.model.path}, {mistake}") from None

    def _state(self, slot: Slot, first: Gate) -> Gate:
        if slot.static and slot.kind == INT:  # it declares no range, and a small one packs into a few bits
            return self.circuit.symbol("state", INT, first.ends)
        codes = [self.circuit.code(value) for value in slot.domain] or [0]
        return self.circuit.symbol("state", slot.kind, (min(codes), max(codes)))

    def _memory(self, most: int) -> Gate:
        return self.circuit.symbol("state", INT, (0, most))

    def _node(self, node: Node, active: Gate) -> Gate:
        """Its status, which means something only where it is active."""
        if node.kind == "leaf":
            for statement in node.setting.before:
                self._tick.run(statement, active)
            status = self._tick.checked(node.setting.status, active)
            for statement in node.setting.after:
                self._tick.run(statement, active)
            self._deferred += [(write, active) for write in node.setting.deferred]
        elif node.kind in ("sequence", "selector"):
            status = self._in_turn(node, active)
        elif node.kind.startswith("success_on"):
            status = self._parallel(node, active)
        else:
            status = self._decorator(node, active)
        self._tick.nodes[node.name] = active, status
        return status

    def _in_turn(self, node: Node, active: Gate) -> Gate:
        circuit, passing = self.circuit, SUCCESS if node.kind == "sequence" else FAILURE
        first = self._memory(len(node.children) - 1) if node.setting else circuit.number(0)
        going, status, stopped_at = circuit.true, circuit.number(passing), circuit.number(0)
        for place, child in enumerate(node.children):
            runs = circuit.all(going, circuit.apply("lte", BOOLEAN, first, circuit.number(place)))
            its = self._node(child, circuit.all(active, runs))
            stops = circuit.all(runs, circuit.negated(circuit.equals(its, passing)))
            status, stopped_at = circuit.ite(stops, its, status), circuit.ite(stops, circuit.number(place), stopped_at)
            going = circuit.all(going, circuit.negated(stops))
        if node.setting:
            self._memories[node] = [(first, stopped_at)]
        return status

    def _parallel(self, node: Node, active: Gate) -> Gate:
        circuit, needs_all, failed, succeeded = self.circuit, node.kind == "success_on_all", [], []
        for child in node.children:
            done = self._memory(1) if node.setting and needs_all else circuit.number(0)
            runs = circuit.equals(done, 0)
            its = self._node(child, circuit.all(active, runs))
            failed.append(circuit.all(runs, circuit.equals(its, FAILURE)))
            succeeded.append(circuit.any(circuit.negated(runs), circuit.equals(its, SUCCESS)))
            if done.operator == "state":
                self._memories.setdefault(node, []).append(
                    (done, circuit.ite(succeeded[-1], *map(circuit.number, (1, 0))))
                )
        cases = (circuit.all if needs_all else circuit.any)(*succeeded), SUCCESS, circuit.any(*failed), FAILURE
        return self._overridden(circuit.number(RUNNING), *zip(cases[::2], cases[1::2], strict=True))

    def _decorator(self, node: Node, active: Gate) -> Gate:
        circuit, (child,) = self.circuit, node.children
        if node.kind == "one_shot":
            final = self._memory(2)  # 0, or one more than its status for ever
            is_new = circuit.equals(final, 0)
            its = self._node(child, circuit.all(active, is_new))
            ended = [(circuit.all(active, is_new, circuit.equals(its, status)), status + 1) for status in node.setting]
            self._remembered[final] = self._overridden(final, *ended)
            return self._overridden(
                its, *((circuit.equals(final, status + 1), status) for status in (FAILURE, SUCCESS))
            )
        its = self._node(child, active)
        succeeds = circuit.equals(its, SUCCESS)
        if node.kind == "repeat":
            count = self._memory(node.setting - 1)
            too_few = circuit.all(succeeds, circuit.negated(circuit.equals(count, node.setting - 1)))
            self._memories[node] = [
                (count, circuit.ite(too_few, circuit.apply("add", INT, count, circuit.number(1)), count))
            ]
            return self._overridden(its, (too_few, RUNNING))
        if node.kind == "inverter":
            return self._overridden(its, (succeeds, FAILURE), (circuit.equals(its, FAILURE), SUCCESS))
        return self._overridden(its, (circuit.equals(its, node.setting[0]), node.setting[1]))

    def _overridden(self, value: Gate, *cases: tuple) -> Gate:
        """Later cases win."""
        return reduce(
            lambda so_far, case: self.circuit.ite(case[0], self.circuit.number(case[1]), so_far), cases, value
        )

    def _remember(self, node: Node, parent_runs_on: Gate) -> None:
        """py_trees resets a node unless it and all above it end the tick running."""
        circuit, (active, status) = self.circuit, self._tick.nodes[node.name]
        running = circuit.all(active, circuit.equals(status, RUNNING))
        runs_on = circuit.all(parent_runs_on, running)
        changes, keeps = (active, running) if node.setting == "with_true_memory" else (self._ticks, runs_on)
        for state, value in self._memories.get(node, []):
            self._remembered[state] = circuit.ite(changes, circuit.ite(keeps, value, circuit.number(0)), state)
        for child in node.children:
            self._remember(child, runs_on)


def outputs_of(step: Step) -> list[Gate]:
    return [*step.following, step.fault, *(g for c in step.choices for g in (c.gate, c.gate.arguments[0], c.value))]


def choices_in(machine: Machine, step: Step, values: Values, row: int) -> list[Value]:
    made = [choice.value for choice in step.choices if values[choice.gate.arguments[0]][row]]
    return [machine.circuit.decoded(values[gate][row], gate.kind) for gate in made]
