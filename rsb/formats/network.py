"""The one form that every imported network takes."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .arithmetic import Arithmetic
from .convolution import Convolution
from .decisions import Decisions, Ties
from .layers import Affine, Layer
from .rounding import Allowances, Tape


@dataclass(frozen=True)
class Port:
    """One of the file's input or output tensors."""

    name: str
    shape: tuple[int, ...]  # as in onnxruntime, with a symbolic batch axis as 1
    dtype: np.dtype

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_whole(self) -> bool:
        """Whether its type is an integer or a Boolean."""
        return self.dtype.kind in "biu"

    @property
    def extent(self) -> tuple[float, float]:
        """The least and the greatest value of a whole type that float64 holds too. Other types have no ends."""
        if self.dtype.kind not in "iu":
            return (0.0, 1.0) if self.is_whole else (-math.inf, math.inf)
        least, most = np.iinfo(self.dtype).min, np.iinfo(self.dtype).max
        return float(least), float(most) if float(most) == most else math.nextafter(most, 0)

    def rounded(self, values: np.ndarray) -> np.ndarray:
        """The nearest values of its type, in float64."""
        return np.clip(np.rint(values), *self.extent) if self.is_whole else values.astype(self.dtype).astype(float)


def spans(ports: Sequence[Port]) -> Iterator[tuple[Port, slice]]:
    """Each tensor, with its place in the flat numbering."""
    stop = 0
    for port in ports:
        start, stop = stop, stop + port.size
        yield port, slice(start, stop)


@dataclass(frozen=True, eq=False)
class Rounding:
    """How a run of the file differs from the layers."""

    tape: Tape
    is_whole: np.ndarray  # bool [inputs]: whole numbers may add up exactly
    ties: Ties | None = None  # of the head
    folded_share: float = 3e-3  # active neurons are folded out while their errors are at most this of their widths

    def on(self, lower: np.ndarray, upper: np.ndarray) -> Allowances:
        """The ends are [inputs] or [boxes, inputs]."""
        return Allowances(self.tape, np.atleast_2d(lower).T, np.atleast_2d(upper).T, self.is_whole)


@dataclass(frozen=True, eq=False)
class Network:
    inputs: tuple[Port, ...]  # in the graph's order, in which their elements are numbered
    outputs: tuple[Port, ...]
    layers: tuple[Layer, ...]
    output: Affine  # before the softmax, if there is one
    softmax: bool  # the file ends in a head that keeps only the order of `output`
    replay: Callable[[np.ndarray], np.ndarray]  # flat inputs to the file's flat outputs, in onnxruntime
    decisions: Decisions | None = None
    write_head: "Callable[[Network], Network] | None" = None  # with `softmax`: gives a network that ends after it
    source: str = "the network"  # how messages name it
    rounding: Rounding | None = None  # None in exact arithmetic
    is_literal: bool = False  # its layers are the file's own, as a certificate needs them

    @property
    def arithmetic(self) -> Arithmetic:
        return "rounded" if self.rounding else "exact"

    @property
    def input_shape(self) -> tuple[int, ...]:
        """Several inputs count as one vector."""
        return self.inputs[0].shape if len(self.inputs) == 1 else (self.input_size,)

    @property
    def input_size(self) -> int:
        return sum(port.size for port in self.inputs)

    @property
    def output_size(self) -> int:
        return len(self.output.bias)

    @property
    def labels(self) -> dict[int, np.ndarray]:
        """For each output that is a label, the values that it can take, in order."""
        labels = self.decisions.labels if self.decisions else {}
        return {output: np.unique(label.values) for output, label in labels.items()}

    @cached_property
    def weights(self) -> int:
        """In its layers, with convolutions unrolled."""
        return sum(layer.weight.nnz for layer in self.layers)

    @cached_property
    def is_large(self) -> bool:
        """Whether it keeps its convolutions as operators."""
        return any(isinstance(layer, Convolution) for layer in self.layers)

    def rounded(self, inputs: np.ndarray) -> np.ndarray:
        """Inputs [..., input_size], each moved to the nearest value of its own type."""
        return np.concatenate([port.rounded(inputs[..., span]) for port, span in spans(self.inputs)], axis=-1)

    def variables(self, inputs: np.ndarray) -> np.ndarray:
        """Map inputs [batch, input_size] to all variables [inputs + neurons, batch] in float64."""
        variables = np.empty((self.output.weight.shape[1], len(inputs)))
        variables[: self.input_size] = np.transpose(inputs)
        for layer in self.layers:
            count, first = layer.weight.shape
            variables[first : first + count] = layer.apply(layer.weight @ variables[:first] + layer.bias[:, None])
        return variables

    def evaluate(self, inputs: np.ndarray) -> np.ndarray:
        """Map inputs [batch, input_size] to `output` [batch, output_size] in float64."""
        return (self.output.weight @ self.variables(inputs)).T + self.output.bias
