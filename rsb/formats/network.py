"""The one form that every imported network takes."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .layers import Affine, Layer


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
            variables = np.vstack([variables, layer.apply(z)])
        return (self.output.weight @ variables).T + self.output.bias
