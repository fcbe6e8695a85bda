"""Products of variables. Each is a further output, so that every constraint stays linear."""

from dataclasses import dataclass
from fractions import Fraction

from . import limits
from .linear import Exact, Linear, Operation, rounded
from .refusal import Refusal

NO_BALL = "'abs' is not supported outside a ball of real inputs with a radius above 0, as in (<= (abs (- X_0 1)) 2)"
OPERATOR_OF = {"Plus": "+", "Minus": "-", "Negate": "-", "Multiply": "*"}  # by the kind of an expression's step
_FIRST = limits.MAX_VARIABLES  # the number of outputs is not known until the whole file has been read


@dataclass(frozen=True, order=True)
class Factor:
    """`coefficients @ variables + constant`. The variables may be earlier products."""

    variables: tuple[int, ...]
    coefficients: tuple[float, ...]
    constant: float

    @property
    def is_of_one_input(self) -> bool:
        return len(self.variables) == 1 and self.variables[0] >= 0


MAGNITUDE = Factor((), (), 0.0)  # in the place of a second factor: the magnitude of the first


class ProductTable:
    def __init__(self) -> None:
        self._numbers: dict[tuple[Factor, Factor], int] = {}
        self._coefficients = self._counted = 0

    @property
    def products(self) -> tuple[tuple[Factor, Factor], ...]:
        return tuple(self._numbers)

    def operate(self, kind: str, operands: list[Linear]) -> Linear:
        operation = Operation(OPERATOR_OF[kind], self.multiply)
        for operand in operands:
            operation.take(operand)
        return operation.result()

    def multiply(self, left: Linear, right: Linear) -> Linear:
        (first, first_scale), (second, second_scale) = _factor(left), _factor(right)
        return self._product(min(first, second), max(first, second), first_scale).scaled(second_scale)

    def magnitude(self, term: Linear) -> Linear:
        if not term.coefficients:
            return Linear({}, abs(Fraction(term.constant)))
        factor, scale = _factor(term)
        if not factor.is_of_one_input:
            raise Refusal(NO_BALL)
        return self._product(factor, MAGNITUDE, abs(Fraction(scale)))

    def _product(self, first: Factor, second: Factor, scale: Exact) -> Linear:
        if (pair := (first, second)) not in self._numbers:
            if second not in (first, MAGNITUDE) or not first.is_of_one_input:  # the terms of a ball cost nothing
                self._coefficients += len(first.variables) + len(second.variables)
                self._counted += 1
            if self._counted > limits.MAX_PRODUCTS or len(self._numbers) == limits.MAX_OPERANDS:
                raise Refusal(f"there are more than {limits.MAX_PRODUCTS:,} products of variables")
            if self._coefficients > limits.MAX_FACTOR_COEFFICIENTS:
                raise Refusal(f"the factors of products have more than {limits.MAX_FACTOR_COEFFICIENTS:,} coefficients")
            self._numbers[pair] = len(self._numbers)
        return Linear({~(_FIRST + self._numbers[pair]): scale})


def output_column(variable: int, first_product: int) -> int:
    """The place of an output or a product, where the products follow all other outputs."""
    return ~variable if ~variable < _FIRST else ~variable - _FIRST + first_product


def _factor(term: Linear) -> tuple[Factor, Exact]:
    """A term in one variable gives up its coefficient, so that x·y and 2x·y are one product, unless that rounds."""
    variables, coefficients = zip(*sorted(term.coefficients.items()), strict=True)
    if len(variables) == 1:
        shift = Fraction(term.constant) / coefficients[0]
        if rounded(shift) == shift or any(rounded(number) != number for number in (term.constant, *coefficients)):
            return Factor(variables, (1.0,), rounded(shift)), coefficients[0]
    return Factor(variables, tuple(map(rounded, coefficients)), rounded(term.constant)), 1
