"""Formulas in one tensor x: polynomials with rational coefficients in x, constant arrays and functions of formulas.

Arithmetic is exact, so two formulas that compare equal are the same function.
"""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

REDUCTIONS = ("max", "mean")


class Span(NamedTuple):
    """What a reduction merges. The axes stay, with length 1."""

    axes: tuple[int, ...]
    size: int


@dataclass(frozen=True, order=True)
class Atom:
    text: str  # all that is compared
    function: str = field(compare=False)
    argument: "Formula" = field(compare=False)
    details: tuple[Any, ...] = field(compare=False)

    def is_level_along(self, span: Span) -> bool:
        if self.function in REDUCTIONS:
            return self.details == (span,)
        return self.function not in ("x", "array") and all(one.is_level_along(span) for one in self.argument.atoms())


Term = tuple[Atom, ...]  # a product, sorted


class Formula:
    def __init__(self, terms: Iterable[tuple[Term, Fraction]] = ()) -> None:
        sums: dict[Term, Fraction] = {}
        for term, coefficient in terms:
            sums[term] = sums[term] + coefficient if term in sums else coefficient
        self.terms = {term: sums[term] for term in sorted(sums) if sums[term]}

    @cached_property
    def text(self) -> str:
        return "+".join("*".join([str(factor), *(atom.text for atom in term)]) for term, factor in self.terms.items())

    def atoms(self) -> Iterator[Atom]:
        return iter(dict.fromkeys(atom for term in self.terms for atom in term))

    def share_of(self, other: "Formula") -> Fraction:
        """The coefficient of the other's last term, over its coefficient there."""
        term, coefficient = next(reversed(other.terms.items()))
        return self.terms.get(term, 0) / coefficient

    def __add__(self, other: "Formula | Fraction | float") -> "Formula":
        return Formula([*self.terms.items(), *_formula(other).terms.items()])

    def __sub__(self, other: "Formula | Fraction | float") -> "Formula":
        return self + -other

    def __neg__(self) -> "Formula":
        return self * -1

    def __mul__(self, other: "Formula | Fraction | float") -> "Formula":
        others = _formula(other).terms.items()
        return Formula((tuple(sorted(a + b)), p * q) for a, p in self.terms.items() for b, q in others)

    def __truediv__(self, divisor: Fraction | float) -> "Formula":
        return self * (1 / Fraction(divisor))


def _formula(value: Formula | Fraction | float) -> Formula:
    return value if isinstance(value, Formula) else Formula([((), Fraction(value))])


def product_of(atoms: Iterable[Atom]) -> Formula:
    return Formula([(tuple(sorted(atoms)), Fraction(1))])


def call(function: str, argument: Formula, *details: Any) -> Formula:
    return product_of([Atom(f"{function}({argument.text};{details})", function, argument, details)])


ONE = product_of([])
X = product_of([Atom("x", "x", Formula(), ())])


def constant(array: np.ndarray) -> Formula:
    """Of finite numbers."""
    if (array == array.flat[0]).all():
        return ONE * array.item(0)
    numbers = np.ascontiguousarray(array, np.float64)
    return product_of(
        [Atom(f"{numbers.shape}{hashlib.sha256(numbers.data).hexdigest()}", "array", Formula(), (numbers,))]
    )


def _lead(formula: Formula) -> Fraction:
    """What is taken out of an argument, so that its multiples lead to one atom."""
    return next(reversed(formula.terms.values()), Fraction(1))


def reciprocal(formula: Formula) -> Formula:
    return call("reciprocal", formula / _lead(formula)) / _lead(formula)


def variance(span: Span) -> Formula:
    return mean(X * X, span) - mean(X, span) * mean(X, span)


def is_a_variance(formula: Formula) -> bool:
    return any(formula.text == variance(*atom.details).text for atom in formula.atoms() if atom.function == "mean")


def relu(formula: Formula) -> Formula:
    if is_a_variance(formula):  # Keras guards one against rounding
        return formula
    lead = _lead(formula)
    argument = formula / lead
    match list(argument.terms.items()):
        case [((), shift), ((Atom(function="relu") as inner,), _)] if shift < 0:
            rise = relu(inner.argument + shift)
        case _:
            rise = call("relu", argument)
    return rise * lead if lead > 0 else formula - rise * lead


def is_above_zero(formula: Formula, is_strictly: bool) -> Formula:
    lead = _lead(formula)
    return call("step", formula / lead, is_strictly) if lead > 0 else ONE - is_above_zero(-formula, not is_strictly)


def mean(formula: Formula, span: Span) -> Formula:
    total = Formula()
    for term, coefficient in formula.terms.items():
        level = product_of(atom for atom in term if atom.is_level_along(span)) * coefficient
        varying = [atom for atom in term if not atom.is_level_along(span)]
        total += level * call("mean", product_of(varying), span) if varying else level
    return total
