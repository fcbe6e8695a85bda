"""The layers that a graph has emitted so far."""

import math
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

import numpy as np

from rsb.operators import operator_named
from rsb.support import Deadline

from ..convolution import PADDING, Convolution, SharedWeights
from ..layers import Affine, Layer, Products
from ..rounding import Multiples, Neurons, Sums
from .formulas import Formula
from .limits import MULTIPLICATIONS, NEURONS, TENSOR_ELEMENTS, WEIGHTS
from .recording import exactly, is_recording, is_rounding, record, recorder
from .roundings import as_product, by_a_library, known_as
from .tensor import Computed, Value, as_computed, join_flat

OUTWARD = 1 + 1e-9  # a factor that leaves room for the rounding of a limit, and of the weights that it speaks of


MOST_UNROLLED = 2_000_000  # weights; a network with more keeps its convolutions as operators


class TooLargeToUnroll(Exception):
    """The import starts again."""


class Builder:
    def __init__(
        self,
        input_size: int,
        deadline: Deadline,
        unrolls: bool = True,
        is_literal: bool = False,
        takes_lowest: bool = True,
    ) -> None:
        self.deadline, self.unrolls, self.is_literal = deadline, unrolls, is_literal
        self.takes_lowest, self.took_lowest = takes_lowest, False  # the lowest float32, for minus infinity
        self._multiplications = 0
        self.layers: list[Layer] = []
        self.formulas: WeakKeyDictionary[Computed, dict[Computed, Formula]] = WeakKeyDictionary()  # see forms.py
        self.gates: dict[tuple[bytes, ...], Computed] = {}  # see gates.py
        self._input_size = input_size
        self._variables = input_size
        self._weights = 0
        self._firsts, self._shifts = [0], [0]  # each layer's first variable, and how much further its slots lie
        self._names: WeakKeyDictionary[Computed, Computed] = WeakKeyDictionary()
        self._own_names: WeakSet[Computed] = WeakSet()

    def activate(self, tensor: Computed, activation: str, limits: tuple[float, float] | None = None) -> Computed:
        """Emit a layer with one neuron for each element, and return the neurons.

        `limits` are ends that the tensor keeps to on any input. Bounds rely on them, so rounding voids them.
        """
        self.deadline.check()
        if tensor.is_constant:
            results = as_computed(operator_named(activation).exact(tensor.bias).reshape(tensor.shape))
        else:
            results = self._emit(Layer, tensor, activation=activation, limits=None if is_rounding() else limits)
        return by_a_library(results, activation, tensor)

    def named(self, tensor: Computed, limits: tuple[float, float] | None = None) -> Computed:
        """The same values as variables of their own, so that each of many readers needs only one weight for each."""
        limits = None if is_rounding() else limits
        if tensor.is_constant or (tensor in self._own_names and not limits):
            return tensor
        if limits or tensor not in self._names:
            self._names[tensor] = self._emit(Layer, tensor, activation="identity", limits=limits)
            self._own_names.add(self._names[tensor])
        return self._names[tensor]

    def product(self, left: Computed, right: Computed) -> Computed:
        """Of elements, with the two broadcast."""
        if left.is_constant or right.is_constant:
            constant, other = (left, right) if left.is_constant else (right, left)
            return other * constant.bias.reshape(constant.shape)
        if left is right:
            return self.activate(left, "square")
        return self.product_of_names(self.named(left), self.named(right))

    def product_of_names(self, left: Computed, right: Computed) -> Computed:
        """`product`, for tensors whose elements come from `named`."""
        TENSOR_ELEMENTS.check_shape(shape := np.broadcast_shapes(left.shape, right.shape))
        left, right = left.broadcast_to(shape), right.broadcast_to(shape)
        return as_product(self._emit(Products, join_flat([left, right])).take(left.positions()))

    def expect_unrolled(self, weights: int) -> None:
        if self.unrolls and not self.is_literal and self._weights + weights > MOST_UNROLLED:
            raise TooLargeToUnroll

    def plain(self, tensor: Computed) -> Computed:
        """The same values, each a variable or zero."""
        weight = tensor.weight
        is_plain = np.diff(weight.indptr).max() <= 1 and (weight.data == 1).all() and not tensor.bias.any()
        if is_plain and tensor.slots is not None:
            is_variable, tape = np.diff(weight.indptr) > 0, recorder().tape
            is_plain = np.array_equal(tensor.slots[is_variable], self._slots(weight.indices))
            is_plain = is_plain and tape is not None and tape.is_constant(tensor.slots[~is_variable])
        return tensor if is_plain else self.named(tensor)

    def variables(self, shape: tuple[int, ...], first: int) -> Computed:
        slots = self._slots(first + np.arange(math.prod(shape), dtype=np.int32)) if is_recording() else None
        return Computed.variables(shape, first, slots)

    def _slots(self, variables: np.ndarray) -> np.ndarray:
        return variables + np.array(self._shifts, np.int32)[np.searchsorted(self._firsts, variables, "right") - 1]

    def latest(self, value: Value) -> Value:
        """In a large network, a tensor's name if it has one. So a residual sum has two terms, however deep it lies."""
        return value if self.unrolls or not isinstance(value, Computed) else self._names.get(value, value)

    def convolve(self, tensor: Computed, taps: np.ndarray, filters: np.ndarray) -> Computed:
        """[batch, window, filter], of a `plain` tensor [batch, channel, pixel] and filters [filter, channel, *kernel].

        `taps` is [window, tap]: pixels, or PADDING.
        """
        (batch, channels, _), count, weight = tensor.shape, len(filters), tensor.weight
        self._weights += batch * channels * taps.size + filters.size
        self._multiplications += batch * len(taps) * filters.size
        WEIGHTS.check(self._weights)
        MULTIPLICATIONS.check(self._multiplications)
        TENSOR_ELEMENTS.check_shape(shape := (batch, len(taps), count))
        variables = np.full(tensor.size, PADDING, np.int32)
        variables[np.diff(weight.indptr) > 0] = weight.indices
        planes = np.pad(variables.reshape(tensor.shape), ((0, 0), (0, 0), (0, 1)), constant_values=PADDING)
        sources = np.ascontiguousarray(planes[:, :, taps].swapaxes(1, 2)).reshape(batch * len(taps), -1)
        data, repeats = np.ascontiguousarray(filters.reshape(count, -1).T), np.bincount(weight.indices).max(initial=0)
        shared = SharedWeights(sources, data, self._variables, filters.shape[2:], int(repeats))
        slots = None
        if is_recording():
            entry = Sums(shared, recorder().precision, shared.indices)
            slots = record(entry, shared.shape[0], self._slots(shared.indices))
        return self._added(Convolution(shared, np.zeros(shared.shape[0]), slots=slots), shape)

    def relu(self, tensor: Computed) -> Computed:
        return self.activate(tensor, "relu")

    @exactly()
    def maximum(self, a: Computed, b: Computed) -> Computed:
        """a + relu(b - a). The layer remembers a, which lets interval arithmetic see the maximum."""
        layers, variables = len(self.layers), self._variables
        excess = self.relu(b - a)
        if len(self.layers) > layers and not self.is_literal:
            base = Affine(a.widened(variables).copy(), a.bias.copy())
            self.layers[-1] = replace(self.layers[-1], base=base)
        return known_as(a + excess, "maximum", a, b)

    def _emit(self, kind: type[Layer], tensor: Computed, **fields: Any) -> Computed:
        affine = self.finish(tensor)
        return self._added(kind(affine.weight, affine.bias, slots=affine.slots, **fields), tensor.shape)

    def _added(self, layer: Layer, shape: tuple[int, ...]) -> Computed:
        NEURONS.check(self._variables - self._input_size + len(layer.bias))
        if layer.slots is not None and (tape := recorder().tape):
            self._firsts.append(self._variables)
            self._shifts.append(tape.size - self._variables)
            slots, layer = layer.slots, replace(layer, lines=(len(tape.lines),))
            record(Multiples() if isinstance(layer, Products) else Neurons(layer.activation), len(slots), slots)
        self.layers.append(layer)
        neurons = self.variables(shape, self._variables)
        self._variables += neurons.size
        return neurons

    def finish(self, tensor: Computed) -> Affine:
        """The tensor as a canonical map over all of the variables so far, with arrays of its own."""
        self._weights += tensor.weight.nnz
        WEIGHTS.check(self._weights)
        weight = tensor.widened(self._variables).copy()
        weight.sum_duplicates()
        weight.eliminate_zeros()
        weight.indices = weight.indices.astype(np.int32, copy=False)
        weight.indptr = weight.indptr.astype(np.int32, copy=False)
        return Affine(weight, tensor.bias.copy(), slots=tensor.recorded() if is_recording() else None)
