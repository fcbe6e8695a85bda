"""A network in whole numbers: each neuron sums its products, shifts the sum right, and adds its bias."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rsb.formats import Affine, Network

from ..batches import Undecidable
from ..networks import Encoding

WEIGHTS = 4_000_000
_DEFAULT_FRACTION, _DEFAULT_FLOAT_BITS, _MOST_BITS = 16, 48, 512

whole = np.frompyfunc(round, 1, 1)  # to the nearest Python integer, which has no largest


class WholeLayer(NamedTuple):
    weight: np.ndarray  # [rows, inputs and earlier neurons]
    bias: np.ndarray
    exponents: np.ndarray  # a neuron's word stands for itself times two to this


class Quantised:
    """`fixed` gives all words one exponent. `float` gives each its own, as low as its range on the box allows."""

    def __init__(self, network: Network, encoding: Encoding, lower: np.ndarray, upper: np.ndarray) -> None:
        if others := {layer.activation for layer in network.layers} - {"relu"}:
            raise Undecidable(f"it has neurons that are no ReLUs ({', '.join(sorted(others))}); use the encoding table")
        affines = [*network.layers, network.output]
        if sum(math.prod(layer.weight.shape) for layer in affines) > WEIGHTS:
            raise Undecidable(f"its layers span more than {WEIGHTS:,} pairs of neurons")
        self.is_float = encoding.kind == "float"
        self.total = encoding.total or (_DEFAULT_FLOAT_BITS if self.is_float else None)
        fraction = _DEFAULT_FRACTION if encoding.fraction is None else encoding.fraction
        self.shift = (self.total or 0) // 2 if self.is_float else fraction
        if not 0 <= self.shift < (self.total or _MOST_BITS) <= _MOST_BITS:
            raise Undecidable(f"a word needs more bits than its fraction, and at most {_MOST_BITS}")

        self.input_exponents = exponents = self._exponents(np.maximum(-lower, upper))
        self.layers = []
        for layer in affines:
            low, high = _ends_with_room(layer, lower, upper)
            sizes = np.maximum(
                np.maximum(-low, high) + np.abs(layer.bias), abs(layer.weight) @ np.maximum(-lower, upper)
            )
            own = self._exponents(np.full_like(sizes, sizes.max()) if layer is network.output else sizes)
            scales = exponents[None, :] - own[:, None] + self.shift
            weight = np.ldexp(layer.weight.toarray() * (np.maximum(-lower, upper) > 0), scales)
            self.layers.append(WholeLayer(whole(weight), whole(np.ldexp(layer.bias, -own)), own))
            lower, upper = np.append(lower, low.clip(0)), np.append(upper, high.clip(0))
            exponents = np.append(exponents, own)

    def inputs(self, values: np.ndarray) -> np.ndarray:
        """Whole, but still of type float."""
        return np.rint(np.ldexp(values, -self.input_exponents))

    def reach(self, lower: np.ndarray, upper: np.ndarray) -> int:
        """A bound on the magnitude of every word on the box, sums included."""
        low, high = whole(self.inputs(lower)), whole(self.inputs(upper))
        most = max(*abs(low), *abs(high))
        for weight, bias, _ in self.layers:
            rising, falling = np.maximum(weight, 0), np.minimum(weight, 0)
            sums = rising @ low + falling @ high, rising @ high + falling @ low
            ends = [(total >> self.shift) + bias for total in sums]
            most = max(most, *(abs(part).max() for part in (*sums, *ends)))
            low, high = np.append(low, np.maximum(ends[0], 0)), np.append(high, np.maximum(ends[1], 0))
        return max(most, self.largest_constant)

    @property
    def largest_constant(self) -> int:
        return max(abs(part).max() for weight, bias, _ in self.layers for part in (weight, bias))

    def words(self, values: np.ndarray, dtype: type) -> Iterator[np.ndarray]:
        """All words that the rows give rise to, [rows, words] at a time. The outputs come last."""
        inputs = self.inputs(values)
        yield (variables := whole(inputs) if dtype is object else inputs.astype(dtype))
        for weight, bias, _ in self.layers:
            used = np.flatnonzero(weight.any(0))
            yield (sums := variables[:, used] @ weight[:, used].T.astype(dtype))
            yield (z := (sums >> self.shift) + bias.astype(dtype))
            variables = np.hstack([variables, np.maximum(z, 0)])

    def _exponents(self, sizes: np.ndarray) -> np.ndarray:
        if not self.is_float:
            return np.full(len(sizes), -self.shift)
        assert self.total
        return np.frexp(sizes)[1].astype(int) - (self.total - self.shift - 2)  # a bit for the sign, and one to spare


def _ends_with_room(layer: Affine, lower: np.ndarray, upper: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """They only choose the exponents. `reach` is what shows that no word overflows."""
    middle, magnitude = layer.weight @ ((lower + upper) / 2) + layer.bias, abs(layer.weight)
    size = magnitude @ np.maximum(-lower, upper) + np.abs(layer.bias)
    radius = magnitude @ ((upper - lower) / 2) + 1e-3 * size + 1e-5
    return middle - radius, middle + radius
