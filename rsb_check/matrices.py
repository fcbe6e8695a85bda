"""Matrices that are dense or sparse, whichever is quicker, and the rounding of float64."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array, vstack

from .rejection import MOST_NUMBERS, require_room

Matrix = Any  # an ndarray or a csr_array
UNDERFLOW = 1e-250  # more than a whole sum can lose by it
_FEW_CELLS = 1 << 16


def error_rate(roundings: Any) -> Any:
    """A sum whose terms are each rounded so often is off by at most this times their magnitudes, in any order."""
    return 1.01 * 2.0**-53 * roundings


def compact(matrix: Matrix) -> Matrix:
    cells = matrix.shape[0] * matrix.shape[1]
    return dense(matrix) if isinstance(matrix, np.ndarray) or cells <= max(_FEW_CELLS, 8 * matrix.nnz) else matrix


def dense(matrix: Matrix) -> np.ndarray:
    require_room(matrix.shape[0] * matrix.shape[1])
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def most_entries(left: Matrix, right: Matrix) -> int:
    """Of their product."""
    cells = left.shape[0] * right.shape[1]
    is_dense = isinstance(left, np.ndarray) or isinstance(right, np.ndarray) or cells <= MOST_NUMBERS
    return cells if is_dense else min(cells, np.diff(right.indptr)[left.indices].sum())


def magnitudes(matrix: Matrix) -> Matrix:
    if isinstance(matrix, np.ndarray):
        return np.abs(matrix)
    return csr_array((np.abs(matrix.data), matrix.indices, matrix.indptr), matrix.shape)  # `abs` would sort them


def widened(matrix: Matrix, columns: int) -> Matrix:
    if matrix.shape[1] == columns:
        return matrix
    if isinstance(matrix, np.ndarray):
        return np.hstack([matrix, np.zeros((len(matrix), columns - matrix.shape[1]))])
    return csr_array((matrix.data, matrix.indices, matrix.indptr), (matrix.shape[0], columns))


def stacked(matrices: list[Matrix], columns: int) -> Matrix:
    parts = [widened(matrix, columns) for matrix in matrices]
    if all(isinstance(part, np.ndarray) for part in parts):
        return np.vstack(parts)
    return compact(vstack(list(map(csr_array, parts)), "csr"))


def entries(shape: tuple[int, int], rows: np.ndarray, columns: np.ndarray, values: Any, is_dense: bool) -> Matrix:
    """No two may lie in one place."""
    if not is_dense:
        return csr_array((np.zeros(len(rows)) + values, (rows, columns)), shape)
    require_room(shape[0] * shape[1])
    (matrix := np.zeros(shape))[rows, columns] = values
    return matrix


def moved(array: Matrix, rows: np.ndarray, places: np.ndarray, count: int) -> Matrix:
    """Some of its rows, at these places among `count` rows of zeros."""
    if not isinstance(array, np.ndarray):
        return entries((count, array.shape[0]), places, rows, 1.0, False) @ array
    require_room(count * array[:1].size)
    (result := np.zeros((count, *array.shape[1:])))[places] = array[rows]
    return result
