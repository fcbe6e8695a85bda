"""Reading a certificate, one step at a time."""

import struct
from collections.abc import Iterator
from enum import IntEnum
from typing import BinaryIO, NamedTuple

import numpy as np

from .rejection import require, require_room

MAGIC, VERSION = b"RSB certificate\n", 1
_MOST_BYTES, _LONGEST_AXIS = 1 << 28, 1 << 22  # of one step, and of an array
_FOUR = struct.Struct("<4I")
_TYPES = {1: "u1", 4: "<f4", 8: "<f8"}


class Kind(IntEnum):
    END, REGION, SPLIT, PART, JOIN, FOLD, LAYER, ENDS, KEEP, ASSUME, CUT, NARROW, CHORDS, ALLOW = range(14)


_ARRAYS = 0, 3, 1, 1, 0, 2, 1, 3, 2, 1, 3, 2, 2, 0  # in a step of each kind


class Record(NamedTuple):
    kind: Kind
    subject: int  # the label of a subproblem
    other: int
    arrays: list[np.ndarray]  # finite, float64, and with two axes


def read_header(file: BinaryIO) -> bool:
    """Whether it speaks of the network as it runs."""
    require(file.read(len(MAGIC)) == MAGIC, "it is not a certificate")
    version, is_rounded, *_ = _FOUR.unpack(_read(file, _FOUR.size))
    require(version == VERSION, f"its format is {version}, not {VERSION}")
    require(is_rounded <= 1, "it names no known arithmetic")
    return bool(is_rounded)


def read_records(file: BinaryIO) -> Iterator[Record]:
    """Up to the last step, which it leaves out."""
    while (header := _FOUR.unpack(_read(file, _FOUR.size)))[0] != Kind.END:
        kind, subject, other, length = header
        require(kind < len(Kind), "it is of no known kind")
        require(length <= _MOST_BYTES, "it is longer than 256 MiB")
        body, arrays, at = _read(file, length), list[np.ndarray](), 0
        while at < length:
            size, rows, columns, _ = _FOUR.unpack_from(body, at)
            require(size in _TYPES and len(arrays) < 3, "it holds an array that the format does not have")
            require(max(rows, columns) <= _LONGEST_AXIS, "an array has more than 4 million rows or columns")
            require_room(rows * columns)
            array = np.frombuffer(body, _TYPES[size], rows * columns, at + _FOUR.size).astype(float)
            require(np.isfinite(array.sum()), "a number is not finite")
            arrays.append(array.reshape(rows, columns))
            at += _FOUR.size + -(-size * rows * columns // 8) * 8
        require(len(arrays) == _ARRAYS[kind], "it has the wrong number of arrays")
        yield Record(Kind(kind), subject, other, arrays)
    require(not file.read(1), "the file goes on after its last step")


def _read(file: BinaryIO, count: int) -> bytes:
    require(len(content := file.read(count)) == count, "the file is cut off")
    return content


def shaped(array: np.ndarray, rows: int | None, columns: int | None) -> np.ndarray:
    """numpy would broadcast a wrong shape without a word."""
    require(rows in (None, len(array)) and columns in (None, array.shape[1]), "an array has the wrong shape")
    return array


def indices(values: np.ndarray, count: int, least: int = 0) -> np.ndarray:
    """numpy would take a negative one from the end."""
    whole = values.astype(np.intp)
    require(((whole == values) & (whole >= least) & (whole < count)).all(), "an index is out of range")
    return whole


def distinct(array: np.ndarray, count: int, least: int = 0) -> np.ndarray:
    """One row of indices, of which only -1 may occur twice."""
    whole = indices(shaped(array, 1, None)[0], count, least)
    require(np.bincount(whole + 1)[1:].max(initial=0) <= 1, "an index occurs twice")
    return whole
