"""Products as squares. With x and y centred on their intervals and scaled to [-1, 1], xy = ((x + y)² - (x - y)²) / 4.

The identity holds for any centres and scales. These make its squares as flat as they can be, and keep float32 from
losing the product among large terms that cancel.
"""

import numpy as np
from scipy.sparse import csr_array

from rsb.formats import Affine, Products

from .expressions import ROUNDING

_SMALLEST_RADIUS = 1e-100


class Squares:
    """A layer of n products on one box. Of those in `curved`, product i has the squares i and i + n."""

    def __init__(self, layer: Products, intervals: np.ndarray, curved: np.ndarray) -> None:
        """`intervals` are the factors', and `curved` is a mask of the products in which both vary."""
        self._first, self._factors = layer.weight.shape[1], layer.weight.indices.reshape(2, -1)
        lower, upper = intervals.T.reshape(2, 2, -1)
        self._centre = lower / 2 + upper / 2
        self._radius = np.maximum(upper - self._centre, self._centre - lower) * (1 + 2 * ROUNDING)
        self._curved = curved & (self._radius > _SMALLEST_RADIUS).all(axis=0)
        own = np.flatnonzero(self._curved)
        self.variables = self._first + np.concatenate([own, own + len(curved)])

    def arguments(self) -> Affine:
        """The sums and then the differences. Each lies in [-2, 2], to within its rounding."""
        scales = 1 / self._radius[:, self._curved]
        scales, factors = np.hstack([scales, scales * [[1], [-1]]]), np.tile(self._factors[:, self._curved], 2)
        bias = -(scales * np.tile(self._centre[:, self._curved], 2)).sum(axis=0)
        return Affine(_rows(scales, factors, self._first), bias)

    def products(self) -> Affine:
        """In the factors and the squares, which must by now be the layer's variables."""
        count = len(self._curved)
        quarter, own = np.where(self._curved, self._radius.prod(axis=0) / 4, 0), self._first + np.arange(count)
        weights, columns = (
            np.vstack([self._centre[::-1], quarter, -quarter]),
            np.vstack([self._factors, own, own + count]),
        )
        return Affine(_rows(weights, columns, self._first + 2 * count), -self._centre.prod(axis=0))

    def left_out(self) -> np.ndarray:
        """How far each of `products` can be from the truth, besides the rounding of its weights."""
        return np.where(self._curved, 0, self._radius.prod(axis=0) * (1 + 2 * ROUNDING))


def _rows(weights: np.ndarray, columns: np.ndarray, width: int) -> csr_array:
    """From arrays [terms, rows]."""
    terms, count = weights.shape
    starts = np.arange(count + 1, dtype=np.int32) * terms
    return csr_array((weights.T.ravel(), columns.T.ravel().astype(np.int32), starts), (count, width))
