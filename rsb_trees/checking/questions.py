"""A specification in terms of a machine's gates."""

from dataclasses import dataclass, field

from ..circuit import Gate
from ..machine import Machine
from ..model import Expression, Specification
from .formulas import Formula, normal_form


@dataclass
class Question:
    """An invariant has `broken`, and any other specification `formula`."""

    specification: Specification
    fault: Gate  # of working out the specification itself
    broken: Gate | None = None
    formula: Formula | None = None
    atoms: list[Gate] = field(default_factory=list)


def invariant_of(specification: Specification) -> Expression | None:
    """What must be true in every tick, if that is all that it says."""
    formula = specification.formula
    if formula.operator in ("always_globally", "globally") and not formula.arguments[0].temporal:
        return formula.arguments[0]
    return formula if specification.logic == "INVARSPEC" else None


def question_of(machine: Machine, specification: Specification) -> Question:
    circuit = machine.circuit
    question = Question(specification, circuit.false)

    def atom(expression: Expression) -> Gate:
        value, fault = machine.claim(specification, expression)
        question.fault = circuit.any(question.fault, fault)
        question.atoms.append(value)
        return value

    if invariant := invariant_of(specification):
        holds = atom(invariant)
        question.broken = circuit.negated(circuit.any(holds, question.fault, machine.tick.fault))
    else:
        question.formula = normal_form(specification.formula, atom)
    return question


def watched_for(machine: Machine, questions: list[Question]) -> list[Gate]:
    return list(dict.fromkeys([machine.tick.fault, *(g for q in questions for g in (q.fault, q.broken) if g)]))
