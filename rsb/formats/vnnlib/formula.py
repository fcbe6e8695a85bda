"""The formula that both versions of VNN-LIB are read into: `and` and `or` over linear constraints."""

import math
from array import array
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from ..ball import Ball
from . import limits
from .declarations import DeclaredNetwork
from .expressions import Expression
from .linear import Linear, rounded
from .products import Factor
from .refusal import Refusal

# A bound's code is `BOUND_KINDS * input + BOUND_KIND[relation]`, as a large file holds millions of them.
UPPER, STRICT, BOUND_KINDS = 1, 2, 4
BOUND_KIND = {">=": 0, "<=": UPPER, ">": STRICT, "<": UPPER | STRICT}
MIRRORED = {"<=": ">=", "<": ">", ">=": "<=", ">": "<"}
_NEGATED = {"<=": ">", "<": ">=", ">=": "<", ">": "<="}


class Row(NamedTuple):
    """`coefficients @ variables <= limit + slack`, or `<`. Variables are numbered as in Linear."""

    variables: tuple[int, ...]
    coefficients: tuple[float, ...]
    limit: float
    strict: bool
    slack: float = 0.0  # for the rounding of a typed comparison

    @property
    def relaxed_limit(self) -> float:
        return math.nextafter(self.limit + self.slack, math.inf) if self.slack else self.limit


class Conjunction:
    """Met where all bounds, all rows and one branch of every choice are met."""

    __slots__ = ("bound_codes", "bound_values", "cases", "choices", "rows")

    def __init__(self) -> None:
        self.bound_codes = array("i")
        self.bound_values = array("d")
        self.rows: list[Row] = []
        self.choices: list[list[Conjunction]] = []
        self.cases = 1  # disjuncts after expansion; 0 if it is plainly false

    def require_one_of(self, branches: "list[Conjunction]") -> None:
        branches = [branch for branch in branches if branch.cases]
        self.cases *= sum(branch.cases for branch in branches)
        if self.cases > limits.MAX_DISJUNCTS:
            raise Refusal(f"the asserts expand to more than {limits.MAX_DISJUNCTS:,} disjuncts")
        if len(branches) == 1:
            self.bound_codes += branches[0].bound_codes
            self.bound_values += branches[0].bound_values
            self.rows += branches[0].rows
            self.choices += branches[0].choices
        elif branches:
            self.choices.append(branches)


@dataclass(frozen=True)
class Specification:
    formula: Conjunction
    integer: np.ndarray  # bool [input_size]
    output_size: int  # as declared, so without the products
    declaration: Callable[[int], tuple[str, int]]  # the name and line of an input, for messages
    products: tuple[tuple[Factor, Factor], ...]
    networks: tuple[DeclaredNetwork, ...] = ()  # none in version 1.0
    sides: tuple[tuple[Expression, np.dtype], ...] = ()  # of comparisons, computed in their type as further outputs
    rounded_asserts: tuple[Expression, ...] = ()  # that a witness must meet in floating point too
    judged_asserts: tuple[Expression, ...] = ()  # in real numbers, which the competition's judge may read otherwise
    ball: Ball | None = None  # that holds the inputs of every disjunct
    source: str = ""  # how messages name the file

    @property
    def first_product(self) -> int:
        """The declared outputs come first, then the sides, and then the products."""
        return self.output_size + len(self.sides)

    @property
    def columns(self) -> int:
        """The width of a goal's rows over the outputs."""
        return self.first_product + len(self.products)


class FormulaBuilder:
    """Takes connectives and comparisons in file order, and pushes `not` down to the comparisons."""

    def __init__(self) -> None:
        self.formula = Conjunction()
        self.negated = False
        # Where the next operand goes: into a conjunction, or among the branches of a disjunction.
        self._target: Conjunction | list[Conjunction] = self.formula
        self._enclosing: list[tuple[Conjunction | list[Conjunction], bool]] = []
        self._branches = 0
        self._coefficients = 0

    def open(self, connective: str) -> None:
        self._enclosing.append((self._target, self.negated))
        if connective == "not":
            self.negated = not self.negated
        elif (connective == "and") != self.negated:
            self._target = self._conjunction()
        elif isinstance(self._target, Conjunction):
            self._target = []

    def close(self) -> None:
        inner = self._target
        self._target, self.negated = self._enclosing.pop()
        if isinstance(inner, list) and isinstance(self._target, Conjunction):
            self._target.require_one_of(inner)

    def add_truth(self, value: bool) -> None:
        conjunction = self._conjunction()
        if value == self.negated:
            conjunction.cases = 0

    def add_bounds(self, codes: Iterable[int], values: Iterable[float]) -> None:
        """Many bounds at once, where they must all hold and no `not` applies."""
        conjunction = self._conjunction()
        conjunction.bound_codes.extend(codes)
        conjunction.bound_values.extend(values)

    def compare_variable(self, variable: int, relation: str, value: float) -> None:
        """An inequality between a variable and a constant, which needs no arithmetic."""
        if variable < 0:
            self._add_row((variable,), (1.0,), relation, value)
            return
        conjunction = self._conjunction()
        kind = BOUND_KIND[_NEGATED[relation] if self.negated else relation]
        conjunction.bound_codes.append(BOUND_KINDS * variable + kind)
        conjunction.bound_values.append(value)

    def compare(self, left: Linear, relation: str, right: Linear, slack: float = 0.0) -> None:
        """A slack is added to the right of `<=` or `<`, where no `not` applies."""
        if relation == "=":
            self.open("and")
            self.compare(left, "<=", right)
            self.compare(left, ">=", right)
            self.close()
            return
        difference = left.copy()
        difference.add(right, -1)
        terms, limit = difference.coefficients, -difference.constant
        if not terms:
            limit += Fraction(slack)
            self.add_truth({"<=": limit >= 0, "<": limit > 0, ">=": limit <= 0, ">": limit < 0}[relation])
        elif len(terms) == 1 and min(terms) >= 0:
            [(variable, factor)] = terms.items()
            relation = relation if factor > 0 else MIRRORED[relation]
            end = rounded((limit + Fraction(slack)) / abs(Fraction(factor)))
            end = math.nextafter(end, math.inf) if slack else end
            self.compare_variable(variable, relation, end if factor > 0 else -end)
        else:
            self._add_row(tuple(terms), tuple(map(rounded, terms.values())), relation, rounded(limit), slack)

    def _add_row(
        self, variables: tuple[int, ...], factors: tuple[float, ...], relation: str, limit: float, slack: float = 0.0
    ) -> None:
        self._coefficients += len(variables)
        if self._coefficients > limits.MAX_COEFFICIENTS:
            raise Refusal(f"the constraints have more than {limits.MAX_COEFFICIENTS:,} coefficients")
        kind = BOUND_KIND[_NEGATED[relation] if self.negated else relation]
        if not kind & UPPER:
            factors, limit = tuple(-factor for factor in factors), -limit
        self._conjunction().rows.append(Row(variables, factors, limit + 0.0, bool(kind & STRICT), slack))

    def _conjunction(self) -> Conjunction:
        if isinstance(self._target, Conjunction):
            return self._target
        self._branches += 1
        if self._branches > limits.MAX_DISJUNCTS:
            raise Refusal(f"there are more than {limits.MAX_DISJUNCTS:,} disjuncts")
        self._target.append(Conjunction())
        return self._target[-1]
