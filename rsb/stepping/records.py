"""Many structs as arrays."""

import ctypes
from functools import cache
from typing import Annotated, Any

import numpy as np

from rsb.compiled import Pointer, Row, Struct, kernel, struct_at

from .trials import View


class _Words(Struct):
    words: Annotated[Pointer, Row(int, 1)]


@kernel
def _read(addresses: np.ndarray, table: np.ndarray) -> None:
    for place in range(len(addresses)):
        for word in range(table.shape[1]):
            table[place, word] = struct_at(_Words, addresses[place]).words[word] if addresses[place] else 0


@cache
def _dtype_of(kind: Any) -> np.dtype:
    names, formats = zip(*kind._fields_, strict=True)
    offsets = [kind.layout.fields[name].offset for name in names]
    return np.dtype({"names": names, "formats": formats, "offsets": offsets, "itemsize": ctypes.sizeof(kind)})


def records(kind: type[Struct], addresses: np.ndarray) -> np.ndarray:
    """A copy of the structs at flat addresses, with a field for each that their class adds. Address zero has zeros."""
    dtype = _dtype_of(kind)
    _read.call(addresses, table := np.empty((len(addresses), dtype.itemsize // 8), np.int64))
    return table.view(dtype)[:, 0]


@kernel
def write_rows(views: np.ndarray, starts: np.ndarray, omega: np.ndarray, features: np.ndarray) -> None:
    """Those of each view, from its start on. An address of zero is passed over."""
    for place in range(len(views)):
        view = struct_at(View, views[place])
        for k in range(view.count if views[place] else 0):
            source, target = view.features[k], features[starts[place] + k]
            omega[starts[place] + k] = view.omega[k]
            for column in range(len(source)):
                target[column] = source[column]
