"""Products of variables. Each is a further output, so that every constraint stays linear."""

from dataclasses import dataclass

from . import limits
from .linear import Exact, Linear, Operation, rounded
from .refusal import Refusal

OPERATOR_OF = {"Plus": "+", "Minus": "-", "Negate": "-", "Multiply": "*"}  # by the kind of an expression's step
_FIRST = limits.MAX_VARIABLES  # the number of outputs is not known until the whole file has been read


@dataclass(frozen=True, order=True)
class Factor:
    """`coefficients @ variables + constant`. The variables may be earlier products."""

    variables: tuple[int, ...]
    coefficients: tuple[float, ...]
    constant: float


class ProductTable:
    def __init__(self) -> None:
        self._numbers: dict[tuple[Factor, Factor], int] = {}
        self._coefficients = 0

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
        pair = min(first, second), max(first, second)
        if pair not in self._numbers:
            self._coefficients += len(first.variables) + len(second.variables)
            if len(self._numbers) == limits.MAX_PRODUCTS:
                raise Refusal(f"there are more than {limits.MAX_PRODUCTS:,} products of variables")
            if self._coefficients > limits.MAX_FACTOR_COEFFICIENTS:
                raise Refusal(f"the factors of products have more than {limits.MAX_FACTOR_COEFFICIENTS:,} coefficients")
            self._numbers[pair] = len(self._numbers)
        return Linear({~(_FIRST + self._numbers[pair]): first_scale}).scaled(second_scale)


def output_column(variable: int, first_product: int) -> int:
    """The place of an output or a product, where the products follow all other outputs."""
    return ~variable if ~variable < _FIRST else ~variable - _FIRST + first_product


def _factor(term: Linear) -> tuple[Factor, Exact]:
    """A multiple of one variable gives up its coefficient, so that x·y and 2x·y are one product."""
    variables, coefficients = zip(*sorted(term.coefficients.items()), strict=True)
    if len(variables) == 1 and not term.constant:
        return Factor(variables, (1.0,), 0.0), coefficients[0]
    return Factor(variables, tuple(map(rounded, coefficients)), rounded(term.constant)), 1
