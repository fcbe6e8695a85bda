"""Comparisons in an element type, as constraints that hold wherever they do: in that type or in exact arithmetic.

The constraints may allow more, so a witness is checked against the asserts as well.
"""

import math
from fractions import Fraction

import numpy as np

from rsb.support import Deadline

from . import limits
from .comparisons import Comparison
from .enclosures import Enclosure
from .expressions import Constant, Expression, Step
from .formula import FormulaBuilder, Specification
from .linear import Linear, rounded
from .products import ProductTable
from .refusal import Refusal
from .regions import derive_missing_ends, hull


class TypedComparisons:
    """Some need the range of the inputs. Without `ends` they are left out, and the file must be read once more."""

    def __init__(
        self, builder: FormulaBuilder, table: ProductTable, outputs: int, ends: np.ndarray | None, deadline: Deadline
    ) -> None:
        """`ends` has minus the lower end of input i at 2i, and its upper end at 2i + 1."""
        self._builder, self._table, self._outputs, self._ends, self._deadline = builder, table, outputs, ends, deadline
        self._sides: dict[tuple[Expression, np.dtype], int] = {}
        self._operations = 0
        self._certain: list[Comparison] = []  # of those left out, the ones that every disjunct has
        self.has_left_out = False

    @property
    def sides(self) -> tuple[tuple[Expression, np.dtype], ...]:
        return tuple(self._sides)

    def add(self, comparison: Comparison, is_certain: bool) -> None:
        if comparison.dtype.kind != "f":
            self._add_whole(comparison)
        elif len(comparison.variables) == 1 and self._add_threshold(comparison):
            pass
        elif (slack := self._slack_of_one_rounding(comparison)) is not None:
            self._add_exact(comparison, slack)
        elif min(comparison.variables) < 0 or not comparison.is_linear:
            self._add_computed(comparison)
        elif self._ends is None:
            self._leave_out()
            self._certain += [comparison] * is_certain
        elif (slack := sum(self._enclosure(side, comparison.dtype).error for side in comparison.sides)) < math.inf:
            self._add_exact(comparison, slack)
        else:
            self._add_computed(comparison)

    def input_ends(self, specification: Specification) -> np.ndarray:
        """From the first reading. An input may have an end only through a comparison that was left out."""
        ends, missing = hull(specification, self._deadline), math.inf
        while 0 < (left := int(np.isposinf(ends).sum())) < missing:
            missing = left
            for comparison in self._certain:
                self._derive(comparison, ends)
            derive_missing_ends(ends, specification.formula.rows, self._deadline)
        return ends

    def _derive(self, comparison: Comparison, ends: np.ndarray) -> None:
        difference = self._difference(comparison)
        if len(difference.coefficients) < len(comparison.variables) or any(map(_combines_constants, comparison.sides)):
            return  # it may not be monotone in each input, or rounding may change the sign of a coefficient
        best = {variable: 2 * variable + (factor < 0) for variable, factor in difference.coefficients.items()}
        for variable, slot in best.items():
            if ends[slot ^ 1] == np.inf:
                others = {one: float(ends[own] if own % 2 else -ends[own]) for one, own in best.items() if own != slot}
                if all(map(math.isfinite, others.values())) and (
                    end := comparison.end(difference, variable, others, self._deadline)
                ):
                    ends[slot ^ 1] = math.nextafter(end[0], math.inf)

    def _leave_out(self) -> None:
        self.has_left_out = True
        self._builder.add_truth(True)

    def _add_threshold(self, comparison: Comparison) -> bool:
        [variable], difference = comparison.variables, self._difference(comparison)
        if not difference.coefficients or not (found := comparison.end(difference, variable, {}, self._deadline)):
            return False
        (end, is_excluded), is_upper = found, difference.coefficients[variable] > 0
        relation = ("<" if is_upper else ">") + "=" * (not is_excluded)
        self._builder.compare_variable(variable, relation, end if is_upper else -end)
        return True

    def _slack_of_one_rounding(self, comparison: Comparison) -> float | None:
        """Rounding keeps order, so where it comes last it makes only ties."""
        if max(side.operations for side in comparison.sides) > 1:
            return None
        if comparison.strict:
            limit = self._difference(comparison).constant
            return rounded(2 * abs(Fraction(rounded(limit)) - limit))
        for term, limit_side in comparison.sides, comparison.sides[::-1]:
            if not (limit_side.variables or limit_side.operations):
                size = abs(limit_side.value(float))
                if size == 0 and Step("Multiply", 2) not in term.steps:
                    return 0.0  # a sum that is not zero does not round to it
                if size < np.finfo(comparison.dtype).max:
                    return max(float(np.spacing(size)) / 2, math.ulp(0))
        return None

    def _add_exact(self, comparison: Comparison, slack: float) -> None:
        self._builder.compare(self._difference(comparison), comparison.relation, Linear({}), slack)

    def _add_computed(self, comparison: Comparison) -> None:
        """Each side becomes a further output, whose rounding is bounded with that of the network."""
        self._builder.open("or")
        small, large = (self._computed(side, comparison.dtype) for side in comparison.sides)
        self._builder.compare(small, comparison.relation, large)
        if any(map(_combines_constants, comparison.sides)):  # the nodes have only the rounded result
            self._add_exact(comparison, 0.0)
        self._builder.close()

    def _computed(self, side: Expression, dtype: np.dtype) -> Linear:
        if not side.operations:
            return self._exact(side)
        if side.variables:
            return Linear({self._output_of(side, dtype): 1})
        if not np.isfinite(value := side.value(float)):
            raise Refusal(f"a computed number is not finite in {dtype}")
        return Linear({}, Fraction(float(value)))

    def _output_of(self, side: Expression, dtype: np.dtype) -> int:
        if (side, dtype) not in self._sides:
            self._operations += len(side.steps)
            if self._operations > limits.MAX_COMPUTED_STEPS or self._outputs + len(self._sides) >= limits.MAX_VARIABLES:
                cause = f"the terms that round have more than {limits.MAX_COMPUTED_STEPS:,} operands and operators"
                raise Refusal(f"{cause}; declare the tensors as real, or ask for exact arithmetic")
            self._sides[side, dtype] = len(self._sides)
        return ~(self._outputs + self._sides[side, dtype])

    def _add_whole(self, comparison: Comparison) -> None:
        """Wrapping helps only where it brings the small side down, or the large one up."""
        if self._ends is None:
            self._leave_out()
            return
        small, large, numbers = comparison.small, comparison.large, np.iinfo(comparison.dtype)
        self._builder.open("or")
        self._add_exact(comparison, 0.0)
        if _computes(small) and self._enclosure(small, comparison.dtype).upper > numbers.max:
            self._builder.compare(self._exact(small), ">=", Linear({}, numbers.max + 1))
        if _computes(large) and self._enclosure(large, comparison.dtype).lower < numbers.min:
            self._builder.compare(self._exact(large), "<=", Linear({}, numbers.min - 1))
        self._builder.close()

    def _enclosure(self, side: Expression, dtype: np.dtype) -> Enclosure:
        number = float if dtype.kind == "f" else int

        def variable(index: int) -> Enclosure:
            assert self._ends is not None
            if index < 0:  # only whole outputs come here
                return Enclosure(np.iinfo(dtype).min, np.iinfo(dtype).max, dtype)
            return Enclosure(number(-self._ends[2 * index]), number(self._ends[2 * index + 1]), dtype)

        def constant(written: Constant) -> Enclosure:
            return Enclosure(value := number(written.typed()), value, dtype)

        found: Enclosure = side.value(variable, constant, deadline=self._deadline)
        return found

    def _exact(self, side: Expression) -> Linear:
        def constant(written: Constant) -> Linear:
            return Linear({}, Fraction(np.asarray(written.typed()).item()))

        found: Linear = side.value(
            lambda variable: Linear({variable: 1}), constant, self._table.operate, self._deadline
        )
        return found

    def _difference(self, comparison: Comparison) -> Linear:
        difference = self._exact(comparison.small)
        difference.add(self._exact(comparison.large), -1)
        return difference


def _computes(side: Expression) -> bool:
    return len(side.steps) > 1


def _combines_constants(side: Expression) -> bool:
    found: list[bool] = []

    def has_variable(kind: str, operands: list[bool]) -> bool:
        found.append(operands.count(False) > 1)
        return any(operands)

    side.value(lambda _: True, lambda _: False, has_variable)
    return any(found)
