"""The range of a term on a box, and how far rounding each of its operations can move it."""

import math
from dataclasses import dataclass

import numpy as np

_OWN_ROUNDING = 2.0**-50  # of this file's float64, and of the coefficients of the row that takes the error


@dataclass(frozen=True, slots=True)
class Enclosure:
    lower: float  # of the exact value; Python's whole numbers for a whole type
    upper: float
    dtype: np.dtype
    error: float = 0  # infinite where a step may overflow

    @property
    def size(self) -> float:
        return max(-self.lower, self.upper)

    def __neg__(self) -> "Enclosure":
        return Enclosure(-self.upper, -self.lower, self.dtype, self.error)

    def __add__(self, other: "Enclosure") -> "Enclosure":
        error = self.error + other.error
        if self.dtype.kind == "f":  # an end that cancels keeps the error of its parts
            error += _OWN_ROUNDING * (self.size + other.size)
        return self._rounded(self.lower + other.lower, self.upper + other.upper, error)

    def __sub__(self, other: "Enclosure") -> "Enclosure":
        return self + -other

    def __mul__(self, other: "Enclosure") -> "Enclosure":
        corners = [one * two for one in (self.lower, self.upper) for two in (other.lower, other.upper)]
        error = self.size * other.error + other.size * self.error + self.error * other.error
        return self._rounded(min(corners), max(corners), error)

    def _rounded(self, lower: float, upper: float, error: float) -> "Enclosure":
        if self.dtype.kind != "f":
            return Enclosure(lower, upper, self.dtype)
        numbers, size = np.finfo(self.dtype), max(-lower, upper) + error
        if not size < float(numbers.max):  # or NaN
            return Enclosure(-math.inf, math.inf, self.dtype, math.inf)
        error += (float(numbers.eps) / 2 + _OWN_ROUNDING) * size + float(numbers.smallest_subnormal)
        return Enclosure(lower, upper, self.dtype, error)
