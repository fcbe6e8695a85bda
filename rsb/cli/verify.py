"""`rsb verify`."""

import argparse
import gc
import json
import os
import re
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from rsb.formats import Arithmetic, named_networks, write_result
from rsb.support import Deadline, InputError, is_plugin, positive_number, whole_number

from . import standard

if TYPE_CHECKING:
    import numpy as np

    from rsb.search import Result

_GRACE_SECONDS = 0.3  # after the timeout, before a phase that cannot be interrupted is abandoned
_LONGEST_WAIT = 1e9
_NAMED_FILE = re.compile(r"([A-Za-z]\w*)=(.+)")


def declare(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> None:
    """`--network` selects the form of VNN-LIB 2.0. argparse cannot hold the positionals of both forms at once."""
    add = parser.add_argument
    is_standard = any(argument.partition("=")[0] == "--network" for argument in arguments)
    if is_standard:
        add("--network", action="append", dest="networks", metavar="NAME=FILE", help="for each that is not equal-to")
        add(
            "--serialise-assignments", "--assignments", type=Path, dest="folder", help="write a NAME.pb for each tensor"
        )
    else:
        add(
            "networks", nargs="+", metavar="NETWORK", help="an .onnx or .onnx.gz file, or NAME=FILE for each of several"
        )
        parser.epilog = (
            "In the form of VNN-LIB 2.0: rsb verify QUERY --network NAME=FILE [--serialise-assignments FOLDER]"
        )
    add("specification", type=Path, metavar="SPECIFICATION", help="a .vnnlib or .vnnlib.gz file")
    add("--timeout", type=positive_number, metavar="S", help="seconds; default: no limit")
    add("--max-subproblems", type=whole_number(0), metavar="N", help="default: no limit")
    add("--max-work", type=positive_number, metavar="W", help="of the search, such as 1e10; default: no limit")
    chooser = parser.add_mutually_exclusive_group()
    chooser.add_argument(
        "--strategy", metavar="NAME_OR_FUNCTION", help="learned (default), schedule, a policy, or FILE.py:FUNCTION"
    )
    chooser.add_argument(
        "--branching",
        metavar="NAME_OR_POLICY",
        help="only split, by rsb, polarity, upb, babsr, fsb, strong, random, or a path",
    )
    add("--threads", type=whole_number(1, 256), default=1, metavar="N", help="default: 1")
    add("--splitting", choices=("auto", "neurons", "inputs"), default="auto", help="auto: inputs where they are few")
    add("--device", choices=("cpu", "cuda"), default="cpu", help="cuda optimises large batches of bounds in torch")
    add("--arithmetic", choices=get_args(Arithmetic), default="rounded", help="rounded: as the network runs")
    declare_shape(parser)
    add("--judged", action="store_true", help="report no counterexample that VNN-COMP's judge would reject")
    add("--result", type=Path, metavar="FILE", help="write a VNN-COMP result file")
    add("--certificate", type=Path, metavar="FILE", help="write the proof of an unsat, for rsb-check")
    add("--json", action="store_true", help="print the result as JSON")
    parser.set_defaults(run=_run, is_standard=is_standard, folder=None)


def _run(flags: argparse.Namespace) -> None:
    start = time.perf_counter()
    if flags.result:
        _claim_result_file(flags)
    networks = _networks(flags.networks)
    if flags.is_standard and isinstance(networks, Path):
        raise InputError(f"--network {networks}: name the network as the query does, as in --network f={networks}")
    if flags.folder:
        flags.folder.mkdir(parents=True, exist_ok=True)  # fail before the work and not after it
    gc.disable()  # what loading makes lives to the end, so collecting it is time lost, at exit too
    from rsb.search import Result

    from ..api import verify

    gc.freeze()
    gc.enable()

    report = _report_as_standard if flags.is_standard else _report

    def give_up() -> None:
        report(Result("timeout", time.perf_counter() - start, 0.0, 0, 0, arithmetic=flags.arithmetic), flags)

    def left(grace: float = 0.0) -> float | None:
        return max(flags.timeout - (time.perf_counter() - start), 1e-9) + grace if flags.timeout else None

    with _watchdog(left(_GRACE_SECONDS), give_up):
        if flags.is_standard and isinstance(networks, dict):
            standard.check_query(flags.specification, networks, flags.arithmetic)
            if flags.certificate and len(networks) == 1:
                [networks] = networks.values()  # certificates speak of version 1.0, which names no network
        result = verify(
            networks,
            flags.specification,
            timeout=left(),
            max_subproblems=flags.max_subproblems,
            max_work=flags.max_work,
            strategy=flags.strategy,
            branching=flags.branching,
            threads=flags.threads,
            splitting=flags.splitting,
            device=flags.device,
            arithmetic=flags.arithmetic,
            judged=flags.judged,
            certificate=flags.certificate,
            shape=shape_of(flags.shape),
        )
    gc.freeze()  # the kernels were loaded meanwhile
    report(result, flags)


def declare_shape(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--shape", type=_shape, action="append", metavar="[INPUT=]1,4,2", help="where the file leaves axes symbolic")


def _shape(text: str) -> tuple[str, tuple[int, ...]]:
    name, _, lengths = text.rpartition("=")
    return name, tuple(whole_number(1)(length.strip()) for length in re.split("[,xX]", lengths.strip("[]() ,")))


def shape_of(given: list[tuple[str, tuple[int, ...]]] | None) -> tuple[int, ...] | dict[str, tuple[int, ...]] | None:
    shapes = dict(given or [])
    if len(shapes) < len(given or []) or ("" in shapes and len(shapes) > 1):
        raise InputError("--shape: each of several shapes needs an input of its own, as in x=1,4 mask=1,4")
    return shapes.get("") or shapes or None


def _networks(arguments: list[str]) -> Path | dict[str, Path]:
    named: dict[str, Path] = {}
    for argument in arguments:
        files = _named_files(argument)
        if not files and len(arguments) == 1:
            return Path(argument)
        if not files or not named.keys().isdisjoint(files):
            raise InputError(f"{argument}: each of several networks needs a name of its own, as in f=a.onnx g=b.onnx")
        named |= files
    return named


def _named_files(argument: str) -> dict[str, Path]:
    if os.path.exists(argument):
        return {}
    if named := _NAMED_FILE.fullmatch(argument):
        return {named[1]: Path(named[2])}
    try:
        return named_networks(argument, Path()) or {}
    except ValueError as error:
        raise InputError(f"{argument}: {error}") from None


def _claim_result_file(flags: argparse.Namespace) -> None:
    """Fail before the work and not after it, and let no earlier verdict outlive an error."""
    networks = list(flags.networks)
    for argument in flags.networks:
        with suppress(InputError):  # told once the file says `error`
            networks += _named_files(argument).values()
    for source in *networks, flags.specification, *map(_file_in, (flags.branching, flags.strategy)):
        if source and os.path.exists(source) and flags.result.exists() and flags.result.samefile(source):
            raise InputError(f"{flags.result}: the result file would overwrite an input")
    if flags.certificate and flags.certificate.resolve() == flags.result.resolve():
        raise InputError(f"{flags.result}: the result and the certificate each need a file of their own")
    if flags.result.is_file() or not flags.result.exists():  # a pipe can be written only once
        write_result(flags.result, "error")


def _file_in(name: str | None) -> str | None:
    return name.rpartition(":")[0] if name and is_plugin(name) else name


@contextmanager
def _watchdog(seconds: float | None, give_up: Callable[[], None]) -> Iterator[None]:
    """End the process if the block overruns, as it can inside another library's call."""
    finished, is_over, deadline = threading.Lock(), threading.Event(), Deadline(seconds)

    def watch() -> None:
        while (left := deadline.remaining()) > 0:  # it stands still while kernels are compiled
            if is_over.wait(min(left, _LONGEST_WAIT)):
                return
        if finished.acquire(blocking=False):
            status = 1
            try:
                give_up()
                status = 0
            finally:
                os._exit(status)

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        finished.acquire()
        is_over.set()


def listed(values: "np.ndarray") -> Any:
    """JSON has no infinity and no NaN, so they become the strings "Infinity", "-Infinity" and "NaN"."""
    return json.loads(json.dumps(values.tolist()), parse_constant=str)


def _print_verdict(result: "Result") -> None:
    cost = f"{result.seconds:.2f} s, {result.subproblems} subproblems"
    print(f"{result.verdict}\n{cost}, {result.arithmetic} arithmetic", flush=True)
    if result.reason:
        print(result.reason, flush=True)


def _report_as_standard(result: "Result", flags: argparse.Namespace) -> None:
    if result.witness and flags.folder:
        standard.serialise(result.witness, flags.folder)  # first, so that whoever reads `sat` finds the files
    _report(result, flags, partial(standard.print_answer, with_assignment=not flags.folder))


def _report(
    result: "Result", flags: argparse.Namespace, print_text: Callable[["Result"], None] = _print_verdict
) -> None:
    from rsb.formats import Assignment

    assignment = result.witness if isinstance(result.witness, Assignment) else None
    witness = {"inputs": result.witness.inputs, "outputs": result.witness.outputs} if result.witness else {}
    if flags.json:
        fields = {name: value for name, value in vars(result).items() if name != "witness"}
        lists = {"witness": {name: listed(values) for name, values in witness.items()}} if witness else {}
        if assignment:
            lists["witness"]["tensors"] = {name: listed(values) for name, values in assignment.tensors.items()}
        print(json.dumps(fields | lists), flush=True)
    else:
        print_text(result)
    if flags.result:
        write_result(flags.result, result.verdict, **witness, assignment=assignment)
