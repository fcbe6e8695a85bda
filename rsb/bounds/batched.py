"""Bounds on many boxes at once, each with few free inputs, by affine arithmetic in float64.

On a box, each variable is a centre, plus a slope for each free input in [-1, 1], plus a rest within some radius.
"""

from typing import NamedTuple

import numpy as np

from rsb.compiled import PRODUCT, STREAM, WIDTH, spend
from rsb.formats import Affine, Convolution, Layer, Network, Products

from .expressions import ROUNDING, UNDERFLOW

_DENSE_SHARE = 0.15


class Forms(NamedTuple):
    terms: np.ndarray  # [rows, 1 + slopes, boxes]: the centre, and then the slopes
    rest: np.ndarray  # [rows, boxes]

    @property
    def reach(self) -> np.ndarray:
        """From the centre."""
        return (np.abs(self.terms[:, 1:]).sum(axis=1) + self.rest) * (1 + 16 * ROUNDING)

    @property
    def size(self) -> np.ndarray:
        return np.abs(self.terms[:, 0]) + self.reach


class _Map:
    """An affine function, on the columns that it reads."""

    def __init__(self, affine: Affine) -> None:
        weight, used, self._bias = affine.weight, affine.weight.indices, affine.bias[:, None]
        self._columns, self._products = slice(weight.shape[1]), weight.nnz
        if not isinstance(affine, Convolution):
            self._columns = slice(used.min(), used.max() + 1) if len(used) else slice(0, 0)
            weight = weight[:, self._columns]
            is_dense = weight.nnz > _DENSE_SHARE * weight.shape[0] * weight.shape[1]
            weight, self._products = weight.toarray() if is_dense else weight, weight.nnz * (1 if is_dense else 6)
        self._weight, self._magnitude, self._rounding = (
            weight,
            abs(weight),
            ROUNDING * (affine.terms.max(initial=0) + 4),
        )

    def __call__(self, variables: Forms, size: np.ndarray) -> Forms:
        terms, (_, count, boxes) = variables.terms[self._columns], variables.terms.shape
        mapped = (self._weight @ terms.reshape(len(terms), count * boxes)).reshape(-1, count, boxes)
        mapped[:, 0] += self._bias
        rest = self._magnitude @ (variables.rest[self._columns] + self._rounding * size[self._columns])
        spend(PRODUCT, 2 * self._products * (count + 1) * boxes // WIDTH)
        spend(STREAM, 60 * mapped.size // WIDTH)
        return Forms(mapped, rest * (1 + self._rounding) + (self._rounding * np.abs(self._bias) + UNDERFLOW))


class BatchedBounds:
    def __init__(self, network: Network) -> None:
        self._network, self._maps = network, [_Map(affine) for affine in (*network.layers, network.output)]

    def of(self, lower: np.ndarray, upper: np.ndarray, free: np.ndarray) -> Forms:
        """The outputs and then the inputs, for boxes [boxes, inputs] whose `free` inputs are [boxes, slopes].

        Where a function is undefined or overflows, the rests are not finite.
        """
        (boxes, inputs), count = lower.shape, self._network.output.weight.shape[1]
        variables = Forms(np.empty((count, 1 + free.shape[1], boxes)), np.empty((count, boxes)))
        size, centre = np.empty((count, boxes)), lower / 2 + upper / 2
        radius, each = np.maximum(upper - centre, centre - lower) * (1 + 2 * ROUNDING), np.arange(boxes)
        variables.terms[:inputs], variables.terms[:inputs, 0], variables.rest[:inputs] = 0, centre.T, radius.T
        for slope, chosen in enumerate(free.T, 1):
            variables.terms[chosen, slope, each], variables.rest[chosen, each] = variables.rest[chosen, each], 0
        size[:inputs], is_defined = (np.abs(centre) + radius).T, np.ones(boxes, bool)
        allowances = self._network.rounding and self._network.rounding.on(lower, upper)
        with np.errstate(all="ignore"):
            for layer, mapped in zip(self._network.layers, self._maps, strict=False):
                z, own = mapped(variables, size), slice(layer.weight.shape[1], sum(layer.weight.shape))
                if allowances and layer.slots is not None:
                    z = Forms(z.terms, z.rest + allowances.of(layer.slots, layer.lines).allowance)
                    reach = z.reach + 2 * ROUNDING * z.size
                    allowances.narrow(layer.slots, layer.lines, z.terms[:, 0] - reach, z.terms[:, 0] + reach)
                neurons = _products(z) if isinstance(layer, Products) else _activated(layer, z)
                variables.terms[own], variables.rest[own], size[own] = *neurons, neurons.size
                is_defined &= np.isfinite(size[own]).all(axis=0)
            outputs = self._maps[-1](variables, size)
            if allowances and (slots := self._network.output.slots) is not None:
                outputs = Forms(outputs.terms, outputs.rest + allowances.of(slots).allowance)
                is_defined &= np.isfinite(outputs.rest).all(axis=0)
        terms, rest = (np.concatenate([part, whole[:inputs]]) for part, whole in zip(outputs, variables, strict=True))
        return Forms(terms, np.where(is_defined, rest, np.inf))


def _activated(layer: Layer, z: Forms) -> Forms:
    if (operator := layer.operator).is_identity:
        return z
    centre, reach = z.terms[:, 0], z.reach
    size = np.abs(centre) + reach
    reach += 2 * ROUNDING * size
    lower, upper = centre - reach, centre + reach
    if operator.is_rectifier:
        slope = (upper / (upper - lower)).clip(0, 1)
        shift = miss = slope * np.maximum(-lower, 0) / 2
        largest = size
    else:
        (slope, shift, miss), (least, most) = operator.linearised(lower, upper), operator.image(lower, upper)
        is_flat, largest = ~(miss < most / 2 - least / 2), np.maximum(-least, most)
        slope, shift = np.where(is_flat, 0, slope), np.where(is_flat, least / 2 + most / 2, shift)
        miss = np.where(is_flat, most / 2 - least / 2, miss)
    terms, steepness = z.terms * slope[:, None], np.abs(slope)
    terms[:, 0] += shift
    return Forms(terms, steepness * z.rest + miss + 8 * ROUNDING * (steepness * size + largest))


def _products(z: Forms) -> Forms:
    x, y = map(Forms, np.split(z.terms, 2), np.split(z.rest, 2))
    terms = x.terms * y.terms[:, :1]
    terms[:, 1:] += y.terms[:, 1:] * x.terms[:, :1]
    rest = np.abs(x.terms[:, 0]) * y.rest + np.abs(y.terms[:, 0]) * x.rest + x.reach * y.reach
    rest += 8 * ROUNDING * x.size * y.size
    return Forms(np.concatenate([terms, np.zeros_like(terms)]), np.concatenate([rest, np.zeros_like(rest)]))
