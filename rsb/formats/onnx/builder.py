"""The layers that a graph has emitted so far."""

from dataclasses import replace

import numpy as np

from rsb.operators import operator_named
from rsb.support import Deadline

from ..layers import Affine, Layer
from .limits import NEURONS, WEIGHTS
from .tensor import Computed, as_computed


class Builder:
    def __init__(self, input_size: int, deadline: Deadline) -> None:
        self.deadline = deadline
        self.layers: list[Layer] = []
        self._input_size = input_size
        self._variables = input_size
        self._weights = 0

    def activate(self, tensor: Computed, activation: str) -> Computed:
        """Emit a layer with one neuron for each element, and return the neurons."""
        self.deadline.check()
        if tensor.weight.nnz == 0:
            constant = operator_named(activation).exact(tensor.bias)
            return as_computed(constant.reshape(tensor.shape))
        NEURONS.check(self._variables - self._input_size + tensor.size)
        affine = self.finish(tensor)
        self.layers.append(Layer(affine.weight, affine.bias, activation))
        neurons = Computed.variables(tensor.shape, self._variables)
        self._variables += tensor.size
        return neurons

    def relu(self, tensor: Computed) -> Computed:
        return self.activate(tensor, "relu")

    def maximum(self, a: Computed, b: Computed) -> Computed:
        """a + relu(b - a). The layer remembers a, which lets interval arithmetic see the maximum."""
        layers, variables = len(self.layers), self._variables
        excess = self.relu(b - a)
        if len(self.layers) > layers:
            base = Affine(a.widened(variables).copy(), a.bias.copy())
            self.layers[-1] = replace(self.layers[-1], base=base)
        return a + excess

    def finish(self, tensor: Computed) -> Affine:
        """The tensor as a canonical map over all of the variables so far, with arrays of its own."""
        self._weights += tensor.weight.nnz
        WEIGHTS.check(self._weights)
        weight = tensor.widened(self._variables).copy()
        weight.sum_duplicates()
        weight.eliminate_zeros()
        weight.indices = weight.indices.astype(np.int32, copy=False)
        weight.indptr = weight.indptr.astype(np.int32, copy=False)
        return Affine(weight, tensor.bias.copy())
