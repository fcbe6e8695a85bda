"""A convolution that is not unrolled: a table of the variables in each window, and one matrix of filters for all."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from .layers import Layer

PADDING = -1
_GATHERED_AT_ONCE = 1 << 21
_FREQUENCIES_FOR_EACH_TAP = 4  # past the first; the gain between them is then at most 8% higher, along each axis


@dataclass(frozen=True, eq=False)
class SharedWeights:
    """Row w·C + c is filter c on window w. It stands in for a sparse matrix wherever rows need not be listed."""

    sources: np.ndarray  # int32 [windows, terms]: variables, or PADDING
    data: np.ndarray  # [terms, C]; the terms run over the input's channels, and within each over the kernel
    columns: int
    kernel: tuple[int, ...]
    repeats: int  # how often one variable may occur in the input tensor

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.sources) * self.data.shape[1], self.columns

    @property
    def nnz(self) -> int:
        return len(self.sources) * self.data.size

    @cached_property
    def indices(self) -> np.ndarray:
        """The variables that it reads."""
        is_read = np.zeros(self.columns + 1, bool)
        is_read[self.sources] = True
        return np.flatnonzero(is_read[:PADDING])

    @cached_property
    def gain(self) -> float:
        """At least its spectral norm.

        With any stride, dilation or padding it is a part of an endless convolution, whose norm is the largest of its
        filters' Fourier transform. That is a trigonometric polynomial, so a grid of frequencies bounds it.
        """
        spectrum, between = self.data.reshape(-1, *self.kernel, self.data.shape[1]), 1.0
        for axis, taps in enumerate(self.kernel, 1):
            count = max(_FREQUENCIES_FOR_EACH_TAP * (taps - 1), 1)
            spectrum = (np.fft.rfft if axis == 1 else np.fft.fft)(spectrum, count, axis)
            between *= math.cos(math.pi * (taps - 1) / 2 / count)
        matrices = np.moveaxis(spectrum, 0, -2).reshape(-1, len(spectrum), self.data.shape[1])
        matrices = np.ascontiguousarray(matrices if len(spectrum) > self.data.shape[1] else matrices.swapaxes(1, 2))
        largest = np.linalg.eigvalsh(matrices.conj().swapaxes(1, 2) @ matrices).max()
        return 1.001 * math.sqrt(largest * self.repeats) / between

    def __abs__(self) -> "SharedWeights":
        return replace(self, data=np.abs(self.data))

    def power(self, exponent: int) -> "SharedWeights":
        return replace(self, data=self.data**exponent)

    def __matmul__(self, values: np.ndarray) -> np.ndarray:
        return self.times(values, len(self.data))

    def times(self, values: np.ndarray, run: int) -> np.ndarray:
        """The product with [columns] or [columns, batch], whose terms are summed in runs, so that they round less."""
        batch = np.zeros((values.size // self.columns, self.columns + 1))  # the last column is for the padding
        batch[:, :-1] = values.reshape(self.columns, -1).T
        result = np.zeros((len(batch), len(self.sources), self.data.shape[1]))
        step = max(_GATHERED_AT_ONCE // (len(batch) * len(self.data)), 1)
        for first in range(0, len(self.sources), step):
            gathered = batch.take(self.sources[first : first + step], axis=1)
            for term in range(0, len(self.data), run):
                result[:, first : first + step] += gathered[..., term : term + run] @ self.data[term : term + run]
        return result.reshape(len(batch), -1).T.reshape(-1, *values.shape[1:])

    def __getitem__(self, rows: np.ndarray | list[int]) -> csr_array:
        window, channel = np.divmod(rows, self.data.shape[1])
        sources = self.sources[window]
        row, term = np.nonzero(sources != PADDING)
        return csr_array((self.data[term, channel[row]], (row, sources[row, term])), (len(window), self.columns))

    def tocsr(self) -> csr_array:
        return self[np.arange(self.shape[0])]


@dataclass(frozen=True, eq=False)
class Convolution(Layer):
    """Its variables are the filters' sums, with no bias and no activation."""

    weight: SharedWeights
    activation: str = "identity"

    @property
    def magnitude(self) -> SharedWeights:
        return abs(self.weight)

    @property
    def terms(self) -> np.ndarray:
        return np.full(len(self.bias), len(self.weight.data))
