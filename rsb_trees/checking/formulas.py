"""Temporal formulas in terms of not, and, EX, EU and EG. Their paths are made of ticks."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from ..circuit import Gate
from ..model import Expression


@dataclass(frozen=True, eq=False)
class Formula:
    operator: str  # atom, true, not, and, next, until or globally; the last three on some path
    parts: tuple["Formula", ...] = ()
    atom: Gate | None = None


def as_ctl(expression: Expression) -> Expression | None:
    """The CTL formula that an LTL formula equals, where `always_` can simply be put before each operator."""
    operator, temporal = expression.operator, [argument.temporal for argument in expression.arguments]
    if not expression.temporal:
        return expression
    if not (
        operator in ("and", "globally", "next")
        or (operator == "or" and sum(temporal) == 1)
        or (operator == "implies" and not temporal[0])
        or (operator in ("finally", "until") and not any(temporal))
    ):
        return None
    parts = [part for argument in expression.arguments if (part := as_ctl(argument))]
    name = operator if operator in ("and", "or", "implies") else f"always_{operator}"
    return replace(expression, operator=name, arguments=tuple(parts)) if len(parts) == len(temporal) else None


def normal_form(expression: Expression, atom: Callable[[Expression], Gate]) -> Formula:
    if not expression.temporal:
        return Formula("atom", atom=atom(expression))
    parts = [normal_form(argument, atom) for argument in expression.arguments]
    a, b, true = parts[0], parts[-1], Formula("true")
    match expression.operator:
        case "not":
            return _not(a)
        case "and":
            return _and(*parts)
        case "or":
            return _not(_and(*map(_not, parts)))
        case "implies":
            return _not(_and(a, _not(b)))
        case "xor":
            return _and(_not(_and(a, b)), _not(_and(_not(a), _not(b))))
        case "xnor" | "equivalent":
            return _and(_not(_and(a, _not(b))), _not(_and(_not(a), b)))
        case "exists_finally":
            return Formula("until", (true, a))
        case "always_next":
            return _not(Formula("next", (_not(a),)))
        case "always_globally":
            return _not(Formula("until", (true, _not(a))))
        case "always_finally":
            return _not(Formula("globally", (_not(a),)))
        case "always_until":
            return _and(
                _not(Formula("until", (_not(b), _and(_not(a), _not(b))))), _not(Formula("globally", (_not(b),)))
            )
    return Formula(expression.operator.removeprefix("exists_"), tuple(parts))


def _not(formula: Formula) -> Formula:
    return Formula("not", (formula,))


def _and(*parts: Formula) -> Formula:
    return Formula("and", parts)
