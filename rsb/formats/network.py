"""The one form that every imported network takes."""

from collections.abc import Callable
from dataclasses import dataclass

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


@dataclass(frozen=True, eq=False)
class Layer(Affine):
    """One neuron for each row: the activation of its affine function."""

    activation: str  # the name of an operator
    base: Affine | None = None  # an a for ReLUs that were made for maxima: max(a, a + z) = a + relu(z)

    def __post_init__(self) -> None:
        operator_named(self.activation)  # an unknown one is an error here, and never taken for another later

    @property
    def operator(self) -> Operator:
        return operator_named(self.activation)


@dataclass(frozen=True, eq=False)
class Network:
    input_shape: tuple[int, ...]  # as fed to onnxruntime, with a symbolic batch axis as 1
    input_dtype: np.dtype
    layers: tuple[Layer, ...]
    output: Affine  # before the softmax, if there is one
    softmax: bool  # the file ends in a head that keeps only the order of `output`
    replay: Callable[[np.ndarray], np.ndarray]  # flat inputs to the file's flat outputs, in onnxruntime

    @property
    def input_size(self) -> int:
        return int(np.prod(self.input_shape))

    @property
    def output_size(self) -> int:
        return len(self.output.bias)

    def evaluate(self, inputs: np.ndarray) -> np.ndarray:
        """Map inputs [batch, input_size] to `output` [batch, output_size] in float64."""
        variables = np.asarray(inputs, np.float64).T
        for layer in self.layers:
            z = layer.weight @ variables + layer.bias[:, None]
            variables = np.vstack([variables, layer.operator.exact(z)])
        return (self.output.weight @ variables).T + self.output.bias
