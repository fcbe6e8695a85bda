"""The Euclidean length of each layer's rounding errors.

Bounded row by row, an error grows by the sum of a row's magnitudes in every layer, and after ten wide convolutions it
says nothing. Its length grows only by each layer's spectral norm, which is about ten times smaller.
"""

import numpy as np
from scipy.sparse import csr_array

from rsb.compiled import PRODUCT, spend
from rsb.formats import Affine, Convolution

_NEGLIGIBLE = 1e-9  # no spectral norm is worth computing for errors below this
_SLACK = 1.001
_UNDERFLOW = 1e-140  # more than a norm can lose where the squares of weights underflow


class ErrorNorms:
    """The variables come in parts, of which each layer adds one. `lengths` bounds the errors in each."""

    def __init__(self) -> None:
        self._firsts, self._lengths = [0], [0.0]

    def add(self, first: int, errors: np.ndarray, length: float) -> None:
        """A part from the variable `first` on, given a bound on each of its errors and one on their length."""
        self._firsts.append(first)
        self._lengths.append(min(length, _length(errors)))

    def passed_on(self, affine: Affine, errors: np.ndarray, own: np.ndarray) -> tuple[np.ndarray, float]:
        """Better bounds on the errors that the variables leave in the rows, and one on their length with the `own`."""
        if not errors.max(initial=0) > _NEGLIGIBLE:
            return errors, _length(errors + own)
        lengths = np.array(self._lengths)
        if isinstance(affine, Convolution):
            incoming, weight = _length(lengths[np.unique(self._parts(affine.weight.indices))]), affine.weight
            by_row = np.tile(np.linalg.norm(weight.data, axis=0), len(weight.sources)) * weight.repeats**0.5 * incoming
            length = weight.gain * incoming
            spend(PRODUCT, weight.data.size * min(weight.data.shape))
        else:
            weight = affine.magnitude.copy()
            weight.sum_duplicates()  # a square's row reads its factor twice; `power` would sum those in place
            by_row, length, part = np.zeros(len(errors)), 0.0, self._parts(weight.indices)
            for one in np.flatnonzero(np.bincount(part)):
                piece = csr_array((weight.data * (part == one), weight.indices, weight.indptr), weight.shape)
                by_row += np.sqrt(piece.power(2).sum(axis=1)) * lengths[one]
                length += np.sqrt(piece.sum(axis=0).max() * piece.sum(axis=1).max()) * lengths[one]
        lost = _UNDERFLOW * lengths.sum()
        errors = np.minimum(errors, _SLACK * by_row + lost)
        return errors, min(_SLACK * length + lost + _length(own), _length(errors + own))

    def _parts(self, variables: np.ndarray) -> np.ndarray:
        return np.searchsorted(self._firsts, variables, "right") - 1


def _length(errors: np.ndarray) -> float:
    largest = errors.max(initial=0)  # their squares could underflow
    return float(_SLACK * largest * np.linalg.norm(errors / largest)) if largest else 0.0
