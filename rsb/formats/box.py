"""A property given as arrays, with no file."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from rsb.support import InputError

from .network import Network
from .property import Goal, Property, Region


def box_property(
    network: Network,
    lower: ArrayLike,
    upper: ArrayLike,
    unsafe: Sequence[tuple[ArrayLike, ArrayLike]],
    integer: ArrayLike,
) -> Property:
    size = network.input_size
    least, most, whole = (
        _one_for_each(name, values, size, "inputs")
        for name, values in (("lower", lower), ("upper", upper), ("integer", integer))
    )
    if len(crossed := np.flatnonzero(least > most)):
        raise InputError(f"lower is above upper for input {crossed[0]}")
    if not np.isin(whole, (0, 1)).all():
        raise InputError("integer must hold True or False, for all inputs or for each")
    if not len(unsafe):
        raise InputError("unsafe must hold at least one pair (A, b)")
    goals = tuple(_goal(f"unsafe[{index}]", pair, network.output_size) for index, pair in enumerate(unsafe))
    return Property(size, network.output_size, (Region(least, most, goals),), whole > 0, "unsafe")


def box_of_ends(lower: ArrayLike, upper: ArrayLike) -> np.ndarray:
    """[2, inputs], or [2, 1] where one number stands for all. It fixes nothing if they do not fit each other."""
    least, most = _numbers("lower", lower).ravel(), _numbers("upper", upper).ravel()
    does_fit = len(least) == len(most) or 1 in (len(least), len(most))
    return np.array(np.broadcast_arrays(least, most) if does_fit else [[-np.inf], [np.inf]])


def _goal(name: str, pair: tuple[ArrayLike, ArrayLike], outputs: int) -> Goal:
    if not (isinstance(pair, tuple | list) and len(pair) == 2):
        raise InputError(f"{name} must be a pair (A, b)")
    rows = np.atleast_2d(_numbers(f"A of {name}", pair[0]))
    if rows.ndim != 2 or rows.shape[1] != outputs:
        raise InputError(f"A of {name} has the shape {rows.shape}, but needs a column for each of {outputs} outputs")
    return Goal(rows, _one_for_each(f"b of {name}", pair[1], len(rows), "rows"), np.zeros(len(rows), bool))


def _one_for_each(name: str, values: ArrayLike, count: int, things: str) -> np.ndarray:
    numbers = _numbers(name, values).ravel()
    if len(numbers) not in (1, count):
        raise InputError(f"{name} has {len(numbers)} values, but there are {count} {things}")
    return np.resize(numbers, count)


def _numbers(name: str, values: ArrayLike) -> np.ndarray:
    try:
        numbers = np.array(values, float)
    except (TypeError, ValueError, OverflowError):
        numbers = np.array(math.nan)
    if not np.isfinite(numbers).all():
        raise InputError(f"{name} must be an array of finite numbers")
    return numbers
