"""Checks of the arguments that the questions share."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np

from rsb.instances import checked_numbers
from rsb.support import InputError

from ..from_torch import as_array

_NORMS = {"1": 1, "1.0": 1, "2": 2, "2.0": 2, "inf": math.inf}


def order_of(norm: float | str) -> float:
    if (order := _NORMS.get(str(norm).lower().removeprefix("l"))) is None:
        raise InputError(f"norm must be 1, 2 or inf, not {norm!r}")
    return order


def numbers(name: str, values: Any) -> np.ndarray:
    """In float64, and in their own shape."""
    array = as_array(name, values)
    return checked_numbers(np.atleast_1d(array), name).astype(float).reshape(array.shape)


def size(name: str, value: Any, may_be_zero: bool = False) -> float:
    if not (isinstance(value, Real) and math.isfinite(value) and (float(value) > 0 or (may_be_zero and value == 0))):
        raise InputError(f"{name} must be a finite number {'of at least' if may_be_zero else 'above'} 0, not {value!r}")
    return float(value)


def whole(name: str, value: Any, least: int, most: float = math.inf) -> int:
    if not (isinstance(value, Integral) and least <= int(value) <= most):
        span = f"of at least {least}" if most == math.inf else f"from {least} to {most}"
        raise InputError(f"{name} must be a whole number {span}, not {value!r}")
    return int(value)
