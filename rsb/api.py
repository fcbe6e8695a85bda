"""The verifier for Python programs."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from numbers import Integral, Real
from pathlib import Path
from typing import Any, get_args

from numpy.typing import ArrayLike

from rsb.formats.onnx import Shape
from rsb.formats.queries import Query, Source, box_query, read_query

from .certificates import Certificate
from .formats import Arithmetic, checked_arithmetic
from .from_torch import Model, as_array, as_source, is_module
from .search import Result, Splitting, Strategy, Subproblem, Verification
from .strategies import branching_named, default_strategy, strategy_named
from .support import Deadline, InputError, OutOfTime

MAX_THREADS = 256
_SECOND_LOOK = 10_000  # subproblems
_COSTS = "branching_seconds", "subproblems", "lookaheads", "work", "root_work", "tightened", "cuts"
_REJECTED = "There is a counterexample, but the competition's judge would reject each one that was found."


def verify(
    network: "Model | Mapping[str, Model]",
    specification: str | Path,
    *,
    timeout: float | None = None,
    max_subproblems: int | None = None,
    max_work: float | None = None,
    strategy: str | Path | Strategy | None = None,
    branching: str | Path | Callable[[Subproblem], Any] | None = None,
    threads: int = 1,
    splitting: Splitting = "auto",
    device: str = "cpu",
    arithmetic: Arithmetic = "rounded",
    judged: bool = False,
    certificate: str | Path | None = None,
    shape: Shape | None = None,
) -> Result:
    """Decide a VNN-LIB file on a network.

    Args:
        network: An `.onnx` or `.onnx.gz` file, a model in memory, or a torch module, which needs `shape`. For a query
            on several networks, a mapping from their declared names to these.
        specification: A `.vnnlib` or `.vnnlib.gz` file, which describes the unsafe inputs and outputs.
        timeout: The limit in seconds. It is checked between steps, so one long call into a library can overrun it.
        max_subproblems: The limit on subproblems. A split makes two.
        max_work: The limit on the work of the search. It is checked before each move, so the last one may pass it.
        strategy: A function from a `Subproblem` to a move, or a name as `strategy_named` takes it. The default is
            `learned`.
        branching: A branching rule in place of a strategy: a name or a path as `--branching` takes it, or a function
            from a `Subproblem` to the id of the candidate to split.
        threads: Threads for the root bounds and the search. With several, a strategy is called from all of them.
        splitting: `neurons` or `inputs` allows only that kind of split; `auto` starts with the kind that suits.
        device: `cpu`, or `cuda` to optimise the ends of many intervals at once in torch. That has
            not been run on a GPU.
        arithmetic: With `rounded`, `unsat` holds for the network as it runs, in its own element types. With `exact` it
            holds for real numbers alone.
        judged: Answer `unknown`, and not `sat`, where VNN-COMP's judge would reject every counterexample found.
        certificate: A file to write the proof to, for `rsb_check.check`. It is written only if the verdict is `unsat`.
        shape: The lengths of the input's axes, where the file leaves them symbolic and the specification does not tell.
            For several inputs, a mapping from their names.

    Raises:
        InputError: For a file or an argument that cannot be used, and as `IllegalMove` for a move that cannot be made.
    """
    options = timeout, max_subproblems, max_work, strategy, branching, threads, splitting, device, arithmetic
    sources: Source | dict[str, Source]
    if isinstance(network, Mapping):
        sources = {name: as_source(one, shape) for name, one in network.items()}
    else:
        sources, shape = as_source(network, shape), None if is_module(network) else shape
    if certificate is None:
        return _verify(
            lambda deadline: read_query(sources, specification, deadline, arithmetic=arithmetic, shape=shape),
            *options,
            judged,
        )
    from .certifying import read_certifiable  # the checker takes a while to load

    if shape is not None:
        raise InputError("a certificate needs a network whose file has its shape")
    if device != "cpu":
        raise InputError(f"a certificate needs the device cpu, not {device!r}")
    with closing(Certificate(Path(certificate), arithmetic == "rounded")) as file:
        with file.noting():
            result = _verify(
                lambda deadline: read_certifiable(sources, specification, deadline, arithmetic), *options, judged
            )
        if result.verdict == "unsat":
            file.finish()
    return result


def verify_box(
    network: Model,
    lower: ArrayLike,
    upper: ArrayLike,
    unsafe: Sequence[tuple[ArrayLike, ArrayLike]],
    *,
    integer: ArrayLike = False,
    timeout: float | None = None,
    max_subproblems: int | None = None,
    max_work: float | None = None,
    strategy: str | Path | Strategy | None = None,
    branching: str | Path | Callable[[Subproblem], Any] | None = None,
    threads: int = 1,
    splitting: Splitting = "auto",
    device: str = "cpu",
    arithmetic: Arithmetic = "rounded",
    shape: Shape | None = None,
) -> Result:
    """Look between `lower` and `upper` for inputs whose outputs y have `A @ y <= b` for some pair (A, b) of `unsafe`.

    `lower`, `upper` and `integer`, which marks inputs that take whole values only, hold one value or one for each.
    A torch module takes inputs of their shape, unless `shape` is given. The other arguments are those of `verify`.
    """
    lower, upper = as_array("lower", lower), as_array("upper", upper)
    source = as_source(network, shape, max(lower.shape, upper.shape, key=len))
    read = partial(box_query, source, lower, upper, unsafe, integer, arithmetic=arithmetic, shape=shape)
    return _verify(
        read, timeout, max_subproblems, max_work, strategy, branching, threads, splitting, device, arithmetic
    )


def _verify(
    read: Callable[[Deadline], Query],
    timeout: float | None,
    max_subproblems: int | None,
    max_work: float | None,
    strategy: str | Path | Strategy | None,
    branching: str | Path | Callable[[Subproblem], Any] | None,
    threads: int,
    splitting: Splitting,
    device: str,
    arithmetic: Arithmetic,
    judged: bool = False,
) -> Result:
    check_options(timeout, max_work, threads, arithmetic)
    if not (max_subproblems is None or (isinstance(max_subproblems, Integral) and max_subproblems >= 0)):
        raise InputError(f"max_subproblems must be a whole number of at least 0, not {max_subproblems!r}")
    if splitting not in get_args(Splitting):
        raise InputError(f"splitting must be one of {', '.join(get_args(Splitting))}, not {splitting!r}")
    torch_device, chosen = checked_device(device), chosen_strategy(strategy, branching)
    deadline = Deadline(timeout)
    try:
        query = read(deadline)
    except OutOfTime:
        return Result("timeout", deadline.elapsed(), 0.0, 0, 0, arithmetic=arithmetic)
    verification = Verification(query.network, query.prop, splitting, threads, torch_device)
    result = verification.run(chosen, deadline, max_subproblems, max_work)
    if result.witness and query.judge and not query.judge.accepts(result.witness):
        stricter = Verification(query.network, query.judge.stricter(), splitting, threads, torch_device)
        subproblems = None if max_subproblems is None else max(max_subproblems - result.subproblems, 0)
        if not judged:  # the verdict is known, so a better witness is worth only a short search
            subproblems = _SECOND_LOOK if subproblems is None else min(subproblems, _SECOND_LOOK)
        work = None if max_work is None else max(max_work - result.work, 0)
        result = _after_second_look(result, stricter.run(chosen, deadline, subproblems, work), judged)
    return replace(result, witness=result.witness and query.as_declared(result.witness))


def _after_second_look(first: Result, second: Result, judged: bool) -> Result:
    """The judge rejects the first search's witness, and the second looked for one that it accepts."""
    costs = {name: getattr(first, name) + getattr(second, name) for name in _COSTS}
    result = replace(second if second.witness else first, seconds=second.seconds, **costs)
    if second.witness or not judged:
        return result
    if second.verdict == "timeout":
        return replace(result, verdict="timeout", witness=None)
    return replace(result, verdict="unknown", witness=None, reason=_REJECTED)


def check_options(timeout: float | None, max_work: float | None, threads: int, arithmetic: Arithmetic) -> None:
    if not (timeout is None or (isinstance(timeout, Real) and timeout > 0)):
        raise InputError(f"timeout must be a number of seconds above 0, not {timeout!r}")
    if not (isinstance(threads, Integral) and 1 <= threads <= MAX_THREADS):
        raise InputError(f"threads must be a whole number from 1 to {MAX_THREADS}, not {threads!r}")
    if not (max_work is None or (isinstance(max_work, Real) and max_work >= 0)):
        raise InputError(f"max_work must be a number of at least 0, not {max_work!r}")
    checked_arithmetic(arithmetic)


def chosen_strategy(
    strategy: str | Path | Strategy | None, branching: str | Path | Callable[[Subproblem], Any] | None = None
) -> Strategy:
    if branching is None:
        return default_strategy() if strategy is None else strategy_named(strategy)
    if strategy is not None:
        raise InputError("give a strategy or a branching rule, not both")
    return branching_named(branching)


def checked_device(device: str) -> str | None:
    """The torch device that takes the large batches, or None for the kernel alone."""
    if device == "cpu":
        return None
    if device != "cuda":
        raise InputError(f"device must be cpu or cuda, not {device!r}")
    import torch

    if not torch.cuda.is_available():
        raise InputError("device cuda: torch finds no CUDA GPU on this machine")
    return device
