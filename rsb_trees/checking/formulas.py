"""Temporal formulas in terms of few operators: EX, EU and EG for CTL, and until and since for LTL."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from ..circuit import Gate
from ..model import Expression

Window = tuple[int, float]  # the least and the most ticks from this one
_ALWAYS, _ONE_TICK = (0, math.inf), (1, 1)
_LTL = {  # each as until or since, and whether it is the dual of that
    "next": ("until", False), "finally": ("until", False), "until": ("until", False),
    "globally": ("until", True), "release": ("until", True),
    "previous": ("since", False), "once": ("since", False), "since": ("since", False),
    "not_previous_not": ("since", True), "historically": ("since", True), "triggered": ("since", True),
}  # fmt: skip


@dataclass(frozen=True, eq=False)
class Formula:
    operator: str  # atom, true, not, and; in CTL next, until or globally, on some path; in LTL until or since
    parts: tuple["Formula", ...] = ()
    atom: Gate | None = None
    window: Window = _ALWAYS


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
        case "exists_next" | "exists_globally" | "exists_until":
            return Formula(expression.operator.removeprefix("exists_"), tuple(parts))
    operator, is_dual = _LTL[name := expression.operator.removesuffix("_bounded")]
    window = _ONE_TICK if name in ("next", "previous", "not_previous_not") else expression.value or _ALWAYS
    *meanwhile, goal = map(_not, parts) if is_dual else parts
    formula = Formula(operator, (*(meanwhile or [true]), goal), window=window)
    return _not(formula) if is_dual else formula


def _not(formula: Formula) -> Formula:
    return Formula("not", (formula,))


def _and(*parts: Formula) -> Formula:
    return Formula("and", parts)
