"""The product of two sparse matrices, by the cheapest route and within the limits."""

from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array, vstack

from rsb.support import Deadline

from .limits import WEIGHTS

_DENSE_SHARE = 0.25
_MULTIPLICATIONS_PER_BLOCK = 20_000_000
_DENSE_SPEEDUP = 50


def multiply(left: csr_array, right: csr_array, deadline: Deadline) -> csr_array:
    row_lengths = np.diff(right.indptr)
    if (row_lengths == 1).all():
        # Inputs or neurons, at most moved and scaled: the product only renames the columns of `left`.
        if right.nnz and (right.data == 1).all() and (np.diff(right.indices) == 1).all():  # a whole layer as it is
            data, columns = left.data.copy(), left.indices + right.indices[0]
        else:
            data, columns = left.data * right.data[left.indices], right.indices[left.indices]
        product = csr_array((data, columns, left.indptr.copy()), shape=(left.shape[0], right.shape[1]))
        product.sum_duplicates()
        return product
    used = np.flatnonzero(np.bincount(right.indices, minlength=right.shape[1])).astype(np.int32)
    dense = _is_dense(left.nnz, *left.shape) and _is_dense(right.nnz, right.shape[0], len(used))
    if dense:
        WEIGHTS.check(left.shape[0] * len(used))
        dense_right = right[:, used].toarray()

    # Working in blocks of rows lets the limit and the deadline stop a product that turns out huge.
    work_before = np.concatenate([[0], np.cumsum(row_lengths[left.indices], dtype=np.int64)])[left.indptr[:-1]]
    block_of_row = work_before // (_MULTIPLICATIONS_PER_BLOCK * (_DENSE_SPEEDUP if dense else 1))
    blocks, weights = [], 0
    for start, stop in pairwise([0, *np.flatnonzero(np.diff(block_of_row)) + 1, left.shape[0]]):
        deadline.check()
        if dense:
            narrow = csr_array(left[start:stop].toarray() @ dense_right)
            block = csr_array((narrow.data, used[narrow.indices], narrow.indptr), shape=(stop - start, right.shape[1]))
        else:
            block = left[start:stop] @ right
            block.sort_indices()
        weights += block.nnz
        WEIGHTS.check(weights)
        blocks.append(block)
    return blocks[0] if len(blocks) == 1 else vstack(blocks, format="csr")


def _is_dense(nonzeros: int, rows: int, columns: int) -> bool:
    return nonzeros > _DENSE_SHARE * rows * columns
