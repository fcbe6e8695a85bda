"""The layers of a network. Each has one variable for each row of its affine function."""

from dataclasses import dataclass, field

import numpy as np
from scipy.sparse import csr_array

from rsb.operators import Operator, operator_named


@dataclass(frozen=True, eq=False)
class Affine:
    """`weight @ variables + bias` in float64.

    The variables are the flat inputs followed by the neurons of each earlier layer, so a skip is only more columns.
    """

    weight: csr_array  # [rows, inputs + earlier neurons]
    bias: np.ndarray  # [rows]
    slots: np.ndarray | None = field(default=None, kw_only=True)  # of the rows on the network's tape, if it has one

    @property
    def magnitude(self) -> csr_array:
        return csr_array((np.abs(self.weight.data), self.weight.indices, self.weight.indptr), self.weight.shape)

    @property
    def terms(self) -> np.ndarray:
        """In each row."""
        return np.diff(self.weight.indptr)


@dataclass(frozen=True, eq=False)
class Layer(Affine):
    """One neuron for each row: the activation of its affine function."""

    activation: str  # the name of an operator
    base: Affine | None = None  # an a for ReLUs that were made for maxima: max(a, a + z) = a + relu(z)
    limits: tuple[float, float] | None = None  # that every row keeps to on any input, by what the rows stand for
    lines: tuple[int, ...] = field(default=(), kw_only=True)  # of its variables on the tape

    def __post_init__(self) -> None:
        operator_named(self.activation)  # an unknown one is an error here, and never taken for another later

    @property
    def operator(self) -> Operator:
        return operator_named(self.activation)

    @property
    def is_never_negative(self) -> bool:
        return self.operator.is_never_negative

    def apply(self, z: np.ndarray) -> np.ndarray:
        """The variables, given the rows' values along the first axis."""
        return self.operator.exact(z)

    def image(self, lower: np.ndarray, upper: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The variables' ranges, given the rows', to within a rounding."""
        return self.operator.image(lower, upper)


@dataclass(frozen=True, eq=False)
class Products(Layer):
    """Variable i is row i times row i + n, for 2n rows that each read one variable. The last n variables are zero.

    The bounds write each product with two squares that suit the box. Those are the neurons i and i + n of a search.
    """

    activation: str = "square"

    def __post_init__(self) -> None:
        weight, count = self.weight, len(self.bias)
        if count % 2 or (np.diff(weight.indptr) != 1).any() or (weight.data != 1).any() or self.bias.any():
            raise ValueError("the factors of products must be pairs of variables")

    @property
    def is_never_negative(self) -> bool:
        return False

    def apply(self, z: np.ndarray) -> np.ndarray:
        left, right = np.split(z, 2)
        return np.concatenate([left * right, np.zeros_like(left)])

    def image(self, lower: np.ndarray, upper: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        left, right = np.split(np.stack([lower, upper]), 2, axis=1)
        corners, zeros = (left[:, None] * right).reshape(4, -1), np.zeros(left.shape[1])
        return np.append(corners.min(axis=0), zeros), np.append(corners.max(axis=0), zeros)
