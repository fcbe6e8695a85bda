"""The verifier for Python programs."""

import math
from collections.abc import Callable, Sequence
from numbers import Integral, Real
from pathlib import Path
from typing import get_args

import numpy as np
from numpy.typing import ArrayLike
from onnx import ModelProto

from ._deadline import Deadline, OutOfTime
from ._errors import InputError
from ._warm_up import compile_if_needed, load_kernels
from .branching._names import branching_named
from .formats._network import Network
from .formats._onnx import read_network
from .formats._property import Goal, Property, Region
from .formats._vnnlib import read_property
from .verifier._root import Splitting
from .verifier._run import Result, Verification

MAX_THREADS = 256


def verify(
    network: str | Path | ModelProto,
    specification: str | Path,
    *,
    timeout: float | None = None,
    max_subproblems: int | None = None,
    branching: str | Path | None = None,
    threads: int = 1,
    splitting: Splitting = "auto",
    device: str = "cpu",
) -> Result:
    """Decide a VNN-LIB file on a network. The options are those of `rsb verify`. Bad input raises InputError."""
    options = timeout, max_subproblems, branching, threads, splitting, device
    return _verify(network, lambda _, deadline: read_property(specification, deadline), *options)


def verify_box(
    network: str | Path | ModelProto,
    lower: ArrayLike,
    upper: ArrayLike,
    unsafe: Sequence[tuple[ArrayLike, ArrayLike]],
    *,
    integer: ArrayLike = False,
    timeout: float | None = None,
    max_subproblems: int | None = None,
    branching: str | Path | None = None,
    threads: int = 1,
    splitting: Splitting = "auto",
    device: str = "cpu",
) -> Result:
    """Look between `lower` and `upper` for inputs whose outputs y have `A @ y <= b` for some pair (A, b) of `unsafe`.

    `lower`, `upper` and `integer`, which marks inputs that take whole values only, hold one value or one for each.
    """
    options = timeout, max_subproblems, branching, threads, splitting, device
    return _verify(network, lambda read, _: _box_property(read, lower, upper, unsafe, integer), *options)


def _verify(
    source: str | Path | ModelProto,
    property_of: Callable[[Network, Deadline], Property],
    timeout: float | None,
    max_subproblems: int | None,
    branching: str | Path | None,
    threads: int,
    splitting: Splitting,
    device: str,
) -> Result:
    if not (timeout is None or (isinstance(timeout, Real) and timeout > 0)):
        raise InputError(f"timeout must be a number of seconds above 0, not {timeout!r}")
    if not (max_subproblems is None or (isinstance(max_subproblems, Integral) and max_subproblems >= 0)):
        raise InputError(f"max_subproblems must be a whole number of at least 0, not {max_subproblems!r}")
    if not (isinstance(threads, Integral) and 1 <= threads <= MAX_THREADS):
        raise InputError(f"threads must be a whole number from 1 to {MAX_THREADS}, not {threads!r}")
    if splitting not in get_args(Splitting):
        raise InputError(f"splitting must be one of {', '.join(get_args(Splitting))}, not {splitting!r}")
    rule, torch_device = branching_named(branching), checked_device(device)
    compile_if_needed()
    load_kernels()
    deadline = Deadline(timeout)
    try:
        network = read_network(source, deadline)
        prop = property_of(network, deadline)
    except OutOfTime:
        return Result("timeout", deadline.elapsed(), 0.0, 0, 0)
    return Verification(network, prop, splitting, threads, torch_device).run(rule, deadline, max_subproblems)


def checked_device(device: str) -> str | None:
    """The torch device that bounds the subproblems, or None for the kernel."""
    if device == "cpu":
        return None
    if device != "cuda":
        raise InputError(f"device must be cpu or cuda, not {device!r}")
    import torch

    if not torch.cuda.is_available():
        raise InputError("device cuda: torch finds no CUDA GPU on this machine")
    return device


def _box_property(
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
