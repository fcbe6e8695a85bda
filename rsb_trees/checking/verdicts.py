"""From a model to a verdict on each specification."""

import math
from dataclasses import dataclass, field
from typing import Any, Literal

from threadpoolctl import threadpool_limits

from rsb.support import Deadline, OutOfTime
from rsb_trees.export import program_of

from ..batches import Undecidable
from ..circuit import Gate
from ..machine import Machine
from ..model import REAL, Expression, Model, Specification
from ..runtime import TRACE_FORMAT, Fault, play
from .contracts import Contracts
from .ctl import TickGraph
from .exploration import STATE_WORDS, Exploration, Script, Sighting
from .formulas import Formula, as_ctl, normal_form
from .regions import Regions

Method = Literal["auto", "states", "contracts"]
Verdict = dict[str, Any]

_FOR_STATES = 0.8  # of the time; contracts may decide at once what takes long to list
_OUT_OF_TIME = "the time ran out"
_NO_RUN = "the contracts leave a violation open, but no run was found that shows one"


@dataclass
class _Question:
    """An invariant has `broken`, and a CTL formula `formula`. One with neither cannot be decided."""

    specification: Specification
    fault: Gate  # of working out the specification itself
    broken: Gate | None = None
    formula: Formula | None = None
    atoms: list[Gate] = field(default_factory=list)


def verify_model(model: Model, method: Method = "auto", timeout: float | None = None) -> list[Verdict]:
    deadline, verdicts = Deadline(timeout), list[Verdict]()
    machine = Machine(model, lazy_networks=True)
    with threadpool_limits(1):
        reason = _too_large(machine) if method == "auto" else None
        if method != "contracts" and not reason:
            verdicts = _by_states(
                machine, Deadline(timeout * _FOR_STATES) if timeout and method == "auto" else deadline
            )
        if method != "states":
            verdicts = _by_contracts(Machine(model), deadline, verdicts, reason or "contracts were asked for")
    return [
        {"line": specification.line, "logic": specification.logic} | verdict
        for specification, verdict in zip(model.specifications, verdicts, strict=True)
    ]


def _too_large(machine: Machine) -> str | None:
    choices = [choice.gate for choice in (*machine.start.choices, *machine.tick.choices)]
    if any(gate.kind == REAL for gate in choices):
        return "the model chooses real numbers"
    always = [gate for gate in choices if gate.arguments[0] is machine.circuit.true]
    if sum(math.log(gate.ends[1] - gate.ends[0] + 1) for gate in always) > math.log(10 * STATE_WORDS):
        return "the model has too many states to list"
    return None


def _question(machine: Machine, specification: Specification) -> _Question:
    circuit = machine.circuit
    question = _Question(specification, circuit.false)

    def atom(expression: Expression) -> Gate:
        value, fault = machine.claim(specification, expression)
        question.fault = circuit.any(question.fault, fault)
        question.atoms.append(value)
        return value

    formula = as_ctl(specification.formula) if specification.logic == "LTLSPEC" else specification.formula
    if formula is None:
        return question
    is_global = formula.operator == "always_globally" and not formula.arguments[0].temporal
    if specification.logic == "INVARSPEC" or is_global:
        holds = atom(formula.arguments[0] if is_global else formula)
        question.broken = circuit.negated(circuit.any(holds, question.fault, machine.tick.fault))
    else:
        question.formula = normal_form(formula, atom)
    return question


def _watched(machine: Machine, questions: list[_Question]) -> list[Gate]:
    return list(dict.fromkeys([machine.tick.fault, *(g for q in questions for g in (q.fault, q.broken) if g)]))


def _by_states(machine: Machine, deadline: Deadline) -> list[Verdict]:
    questions = [_question(machine, specification) for specification in machine.model.specifications]
    labels = list(dict.fromkeys(atom for question in questions if question.formula for atom in question.atoms))
    exploration, obstacle = Exploration(machine, watched := _watched(machine, questions), labels), None
    try:
        if any(question.broken or question.formula for question in questions):
            exploration.run(deadline, [] if labels else [question.broken for question in questions if question.broken])
    except (Undecidable, OutOfTime) as error:
        obstacle = str(error) or _OUT_OF_TIME
    sightings = {gate: seen for gate in watched if (seen := exploration.sighting(gate))}
    verdicts = []
    for question in questions:
        verdict = _verdict(machine, question, sightings, obstacle)
        if question.formula and verdict["verdict"] == "holds":
            verdict = _by_ctl(machine, question.formula, exploration, labels, deadline)
        verdicts.append(verdict | ({"states": exploration.states.count} if exploration.finished else {}))
    return verdicts


def _by_ctl(
    machine: Machine, formula: Formula, exploration: Exploration, labels: list[Gate], deadline: Deadline
) -> Verdict:
    try:
        deadline.check()
        sources, targets, *values = exploration.ticks()
    except (Undecidable, OutOfTime) as error:
        return {"verdict": "unknown", "reason": str(error) or _OUT_OF_TIME}
    graph = TickGraph(exploration.states.count, sources, targets, dict(zip(labels, values, strict=True)))
    if (path := graph.counterexample(formula, exploration.initial)) is None:
        return {"verdict": "holds"}
    places = [graph.place_of(tick) for tick in path.ticks]
    script = [*exploration.script_to(places[0][0]), *(exploration.choices_of(*place) for place in places)]
    return _replayed(machine.model, script, None if path.loop is None else path.loop + 1)


def _by_contracts(machine: Machine, deadline: Deadline, earlier: list[Verdict], why: str) -> list[Verdict]:
    """Goes on with the invariants that listing the states left open."""
    questions = [_question(machine, specification) for specification in machine.model.specifications]
    verdicts = earlier or [
        {"verdict": "skipped", "reason": f"CTL needs a list of all states, and {why}"}
        if question.formula
        else _verdict(machine, question, {}, why)
        for question in questions
    ]
    left = {
        place: question
        for place, (question, verdict) in enumerate(zip(questions, verdicts, strict=True))
        if question.broken and verdict["verdict"] == "unknown" and "trace" not in verdict
    }
    if not left:
        return verdicts
    contracts = Contracts(deadline)
    regions, obstacle = Regions(machine, _watched(machine, [*left.values()]), contracts), _NO_RUN
    try:
        regions.run()
    except (Undecidable, OutOfTime) as error:
        obstacle = str(error) or _OUT_OF_TIME
    for place, question in left.items():
        is_open = not regions.doubtful.isdisjoint(_watched(machine, [question]))
        verdict = _verdict(machine, question, regions.sightings, obstacle if is_open else None)
        verdicts[place] = verdict | {"contracts": contracts.proven}
    return verdicts


def _verdict(machine: Machine, question: _Question, sightings: dict[Gate, Sighting], obstacle: str | None) -> Verdict:
    if not (question.broken or question.formula):
        reason = "this LTL formula has no plain equal in CTL; unless it is bounded, export the tree to SMV"
        return {"verdict": "skipped", "reason": reason}
    if question.broken and (seen := sightings.get(question.broken)):
        counted = {} if seen.states is None else {"violating_states": int(seen.states)}
        return _replayed(machine.model, seen.script) | counted
    if seen := sightings.get(machine.tick.fault):
        verdict = _replayed(machine.model, seen.script)
        return verdict | {"verdict": "unknown", "reason": verdict.get("reason", "a tick can fail")}
    if seen := sightings.get(question.fault):
        reason = "the specification itself can divide by zero, or give a function or an array a value outside its range"
        return _replayed(machine.model, seen.script) | {"verdict": "unknown", "reason": reason}
    return {"verdict": "unknown", "reason": obstacle} if obstacle else {"verdict": "holds"}


def _replayed(model: Model, script: Script, loop: int | None = None) -> Verdict:
    """The trace is the runner's own account of these choices."""
    ticks: list[dict[str, Any]] = []
    trace = {"format": TRACE_FORMAT, "ticks": ticks} | ({} if loop is None else {"repeats_from": loop})
    try:
        for record in play(program_of(model), 0, 0, script):
            ticks.append(record)
    except Fault as fault:
        ticks.append({"tick": len(ticks), "choices": script[len(ticks)]})
        return {"verdict": "unknown", "reason": f"the tree can fail: {fault}", "trace": trace}
    return {"verdict": "violated", "trace": trace}
