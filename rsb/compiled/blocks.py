"""Sparse rows stored as blocks of one vector each, which serves dense layers and convolutions alike."""

from typing import NamedTuple

import numpy as np

from .jit import inlined, kernel
from .lanes import WIDTH, Lanes, Pointer, aligned_empty, aligned_zeros, bits, load, lowest_bit, store
from .work import BLOCK, EXACT_BLOCK, FAR_BLOCK, FAR_EXACT_BLOCK, ROW, charge


class Blocks(NamedTuple):
    start: np.ndarray  # int32 [rows + 1]: row r has the blocks start[r] to start[r + 1]
    column: np.ndarray  # int32 [blocks]: the first column of each block, a multiple of WIDTH
    values: np.ndarray  # [blocks * WIDTH]


_CACHED_BYTES = 1 << 19  # a larger matrix does not stay in a core's own cache beside its transpose


@inlined
def charge_rows(matrix: Blocks, rows: int, blocks: int, meter: Pointer) -> None:
    size = matrix.values.itemsize
    charge(meter, ROW, rows)
    if len(matrix.values) * size > _CACHED_BYTES:
        charge(meter, FAR_BLOCK if size == 4 else FAR_EXACT_BLOCK, blocks)
    else:
        charge(meter, BLOCK if size == 4 else EXACT_BLOCK, blocks)


@inlined
def add_row(matrix: Blocks, row: int, scale: float, target: Pointer) -> int:
    """Returns the number of blocks."""
    first, end = np.intp(matrix.start[row]), np.intp(matrix.start[row + 1])
    _add_blocks(matrix, first, end, scale, target)
    return end - first  # type: ignore[return-value]


@inlined
def _add_blocks(matrix: Blocks, first: np.intp, end: np.intp, scale: float, target: Pointer) -> None:
    for block in range(first, end):
        column = matrix.column[np.uintp(block)]
        store(target, column, load(target, column) + scale * load(matrix.values, block * WIDTH))


@inlined
def _add_two_rows(matrix: Blocks, row: int, scale: float, other_row: int, other_scale: float, target: Pointer) -> int:
    """Rounds as one row after the other does, but reads and writes the target once where they share their columns."""
    block, end = np.intp(matrix.start[row]), np.intp(matrix.start[row + 1])
    other, other_end = np.intp(matrix.start[other_row]), np.intp(matrix.start[other_row + 1])
    blocks, stop = end - block + other_end - other, block + min(end - block, other_end - other)
    while block < stop:
        column = matrix.column[np.uintp(block)]
        if column != matrix.column[np.uintp(other)]:
            break
        summed = load(target, column) + scale * load(matrix.values, block * WIDTH)
        store(target, column, summed + other_scale * load(matrix.values, other * WIDTH))
        block, other = block + 1, other + 1
    _add_blocks(matrix, block, end, scale, target)
    _add_blocks(matrix, other, other_end, other_scale, target)
    return blocks  # type: ignore[return-value]


@inlined
def add_rows(matrix: Blocks, first: int, scales: Lanes, target: Pointer, meter: Pointer) -> None:
    """Add WIDTH rows from `first` on, each times its scale. Most scales are zero and cost nothing."""
    pending, rows, blocks = bits(scales != 0), 0, 0
    while pending:
        lane = lowest_bit(pending)
        pending &= pending - 1
        if pending:
            other = lowest_bit(pending)
            pending &= pending - 1
            blocks += _add_two_rows(matrix, first + lane, scales[lane], first + other, scales[other], target)
            rows += 2
        else:
            blocks += add_row(matrix, first + lane, scales[lane], target)
            rows += 1
    if rows:
        charge_rows(matrix, rows, blocks, meter)


@inlined
def copy(source: Pointer, target: Pointer, count: int) -> None:
    for i in range(0, count, WIDTH):
        store(target, i, load(source, i))


@inlined
def clear(target: Pointer, count: int) -> None:
    for i in range(0, count, WIDTH):
        store(target, i, 0)


def no_rows(dtype: type) -> Blocks:
    return Blocks(np.zeros(1, np.int32), np.zeros(0, np.int32), np.zeros(0, dtype))


def stack(parts: list[Blocks], dtype: type) -> Blocks:
    offsets = np.cumsum([0] + [len(part.column) for part in parts])
    values = aligned_empty(offsets[-1] * WIDTH, dtype)
    np.concatenate([part.values for part in parts], out=values, casting="same_kind")
    start = np.concatenate([[0]] + [part.start[1:] + offset for part, offset in zip(parts, offsets, strict=False)])
    return Blocks(start.astype(np.int32), np.concatenate([part.column for part in parts]), values)


def select(matrix: Blocks, rows: np.ndarray, count: int) -> Blocks:
    """The given rows, followed by empty ones up to `count`."""
    lengths = np.zeros(count, np.int32)
    lengths[: len(rows)] = np.diff(matrix.start)[rows]
    start = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)
    taken = np.arange(start[-1]) + np.repeat(matrix.start[rows] - start[: len(rows)], lengths[: len(rows)])
    return Blocks(start, matrix.column[taken], matrix.values.reshape(-1, WIDTH).take(taken, 0).ravel())


def densify(matrix: Blocks, columns: int) -> np.ndarray:
    lengths = np.diff(matrix.start)
    dense = np.zeros((len(lengths), columns // WIDTH, WIDTH), matrix.values.dtype)
    dense[np.repeat(np.arange(len(lengths)), lengths), matrix.column // WIDTH] = matrix.values.reshape(-1, WIDTH)
    return dense.reshape(len(lengths), columns)


def transpose(matrix: Blocks, columns: int) -> Blocks:
    counts, latest = np.zeros(columns, np.int32), np.full(columns, -1, np.int32)
    scatter.call(matrix, 0, counts, latest, no_rows(np.float32), False)
    start = np.concatenate([[0], np.cumsum(counts)]).astype(np.int32)
    result = Blocks(start, np.zeros(start[-1], np.int32), aligned_zeros(int(start[-1]) * WIDTH))
    scatter.call(matrix, 0, start[:-1].copy(), np.full(columns, -1, np.int32), result, True)
    return result


@kernel
def scatter(matrix: Blocks, first_row: int, ends: np.ndarray, latest: np.ndarray, result: Blocks, fill: bool) -> None:
    """Count the blocks of each column in `ends`, and with `fill` write them too."""
    for row in range(first_row, len(matrix.start) - 1):
        first = row - row % WIDTH
        for block in range(matrix.start[row], matrix.start[row + 1]):
            pending = bits(load(matrix.values, block * WIDTH) != 0)
            while pending:
                lane = lowest_bit(pending)
                pending &= pending - 1
                column = matrix.column[block] + lane
                if latest[column] != first:
                    latest[column] = first
                    ends[column] += 1
                if fill:
                    result.column[ends[column] - 1] = first
                    result.values[(ends[column] - 1) * WIDTH + row - first] = matrix.values[block * WIDTH + lane]
