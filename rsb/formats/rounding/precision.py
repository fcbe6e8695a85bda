"""What each element type does to a result."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

BFLOAT16 = np.dtype(np.float32, metadata={"bfloat16": True})  # numpy has no such type, and float32 holds all of it

WIDEST_WHOLE = 2.0**53 - 1  # the importer holds int64 in float64, and so do some of onnxruntime's kernels
LEAST = 1e-150  # no end that is not zero is smaller, so that no product of two is lost in float64

_SINGLE = np.finfo(np.float32)
_FINEST_UNIT = 2.0**-51  # four times that of float64, in which the importer and the enclosures round as well
_LONGEST_UNROUNDED = 36  # bits; a longer float64 may be the importer's rounding of a quotient


@dataclass(frozen=True)
class Format:
    """One floating-point or integer type."""

    unit: float  # the largest relative error of one rounding
    bits: int  # a multiple of a power of two is held exactly, up to 2**bits times that power
    tiny: float  # the smallest normal number; anything smaller may be flushed to zero
    largest: float
    dtype: type | None = None  # rounds as it does, where numpy has such a type


@dataclass(frozen=True)
class Precision:
    """The arithmetic of one node: it computes in `inner` and stores its results in `stored`."""

    stored: Format
    inner: Format
    doubt: float = 0.0  # the relative error of its constants, where a run computes those too
    offset: float = 0.0  # and their absolute error

    @property
    def is_exact(self) -> bool:
        return self.inner is _REAL

    @property
    def is_narrow(self) -> bool:
        return self.stored is not self.inner

    @property
    def is_certain(self) -> bool:
        return not (self.doubt or self.offset)

    def doubting(self, doubt: float, offset: float = 0.0) -> "Precision":
        return replace(self, doubt=self.doubt + doubt, offset=self.offset + offset)


_REAL = Format(_FINEST_UNIT, 53, 0.0, np.inf)  # only the importer rounds
_DOUBLE = Format(_FINEST_UNIT, _LONGEST_UNROUNDED, LEAST, float(np.finfo(float).max))
_FLOAT = Format(2.0**-24, 24, float(_SINGLE.tiny), float(_SINGLE.max), np.float32)
_HALF = Format(2.0**-11, 11, 2.0**-14, 65504.0, np.float16)
_BRAIN = Format(2.0**-8, 8, _FLOAT.tiny, 2.0**128 - 2.0**120)

EXACT = Precision(_REAL, _REAL)
"""Of an operator that only moves, compares or chooses numbers."""


def is_bfloat16(dtype: np.dtype) -> bool:
    return bool(dtype.metadata)


def precision_of(dtype: np.dtype) -> Precision:
    if dtype.kind in "iu":
        return _whole(float(np.iinfo(dtype).max))
    if dtype.kind != "f":
        return EXACT
    if dtype == np.float64:
        return Precision(_DOUBLE, _DOUBLE)
    return Precision(_BRAIN if is_bfloat16(dtype) else _HALF if dtype == np.float16 else _FLOAT, _FLOAT)


@cache
def _whole(largest: float) -> Precision:
    whole = Format(_FINEST_UNIT, 53, 0.0, min(largest, WIDEST_WHOLE))
    return Precision(whole, whole)
