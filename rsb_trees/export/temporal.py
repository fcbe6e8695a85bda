"""Temporal formulas in SMV. NuSMV 2.5 has no bounded operators, so those are written out tick by tick."""

from collections.abc import Callable

from ..model import Expression

_FORMS = {
    "not": "!{}", "implies": "{} -> {}", "xor": "{} xor {}", "xnor": "{} <-> {}", "equivalent": "{} <-> {}",
    "always_next": "AX {}", "always_globally": "AG {}", "always_finally": "AF {}", "always_until": "A [{} U {}]",
    "exists_next": "EX {}", "exists_globally": "EG {}", "exists_finally": "EF {}", "exists_until": "E [{} U {}]",
    "next": "X {}", "globally": "G {}", "finally": "F {}", "until": "{} U {}", "release": "{} V {}",
    "previous": "Y {}", "not_previous_not": "Z {}", "historically": "H {}", "once": "O {}", "since": "{} S {}",
    "triggered": "{} T {}",
}  # fmt: skip
_BOUNDED = {  # the step to the next tick of the window, and whether one tick of it is enough
    "finally": ("X", True), "until": ("X", True), "globally": ("X", False), "release": ("X", False),
    "once": ("Y", True), "since": ("Y", True), "historically": ("Z", False), "triggered": ("Z", False),
}  # fmt: skip
_MOST_TICKS, _MOST_CHARACTERS = 1000, 1_000_000


class TooLong(Exception):
    """A bounded operator cannot be written out."""


def formula_text(formula: Expression, atom: Callable[[Expression], str]) -> str:
    if not formula.temporal:
        return atom(formula)
    parts = [formula_text(argument, atom) for argument in formula.arguments]
    if formula.operator in ("and", "or"):
        return f"({(' & ' if formula.operator == 'and' else ' | ').join(parts)})"
    if formula.operator.endswith("_bounded"):
        return _written_out(formula.operator.removesuffix("_bounded"), parts, *formula.value)
    return f"({_FORMS[formula.operator].format(*parts)})"


def _written_out(operator: str, parts: list[str], low: int, high: int) -> str:
    if high > _MOST_TICKS or high * sum(map(len, parts)) > _MOST_CHARACTERS:
        raise TooLong
    step, one_is_enough = _BOUNDED[operator]
    within, meanwhile = "|&" if one_is_enough else "&|"
    text = parts[-1]
    for tick in reversed(range(high)):
        text = f"({step} {text})"
        if len(parts) == 2:
            text = f"({parts[0]} {meanwhile} {text})"
        if tick >= low:
            text = f"({parts[-1]} {within} {text})"
    return text
