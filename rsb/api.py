"""The verifier for Python programs."""

from collections.abc import Callable, Sequence
from numbers import Integral, Real
from pathlib import Path
from typing import get_args

from numpy.typing import ArrayLike
from onnx import ModelProto

from rsb.formats.onnx import read_network
from rsb.formats.vnnlib import read_property

from .formats import Network, Property, box_property
from .search import Result, Splitting, Verification
from .strategies import SHIPPED, branching_named
from .support import Deadline, InputError, OutOfTime
from .warm_up import compile_if_needed, load_kernels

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
    return _verify(network, lambda read, _: box_property(read, lower, upper, unsafe, integer), *options)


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
    rule = branching_named(SHIPPED if branching is None else branching)
    torch_device = checked_device(device)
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
