"""One thread against two, and the serial share: how much of a search on one thread holds the interpreter's lock."""

import argparse
import ctypes
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numba
import numpy as np

from rsb import load_kernels
from rsb.formats.queries import read_query
from rsb.instances import in_arithmetic, load_suite
from rsb.search import Strategy, Verification
from rsb.strategies import default_strategy, method_named
from rsb.support import Deadline

INSTANCES = {
    "cifar_deep_kw img2399": ("vnncomp/oval21", "cifar_deep_kw.onnx", "cifar_deep_kw-img2399-*"),
    "256x2 prop_1_0.03": ("vnncomp/mnistfc", "mnist-net_256x2.onnx", "prop_1_0.03.*"),
}
SAFENLP, LONGEST = "vnncomp2024/safenlp", 3  # of its searches, so many are taken
LEAST_SECONDS = 1.0  # a shorter search is repeated
SAMPLE_SECONDS = 0.0005


intrinsic: Any = numba.extending.intrinsic


@intrinsic
def _integers_at(typing: Any, address: Any) -> Any:
    kind = numba.types.CPointer(numba.int64)
    return kind(address), lambda context, builder, _, values: builder.inttoptr(values[0], context.get_value_type(kind))


class LockSampler:
    """A timer interrupts the search, and a compiled handler asks whether the thread holds the lock just then."""

    def __init__(self) -> None:
        self._counts = np.zeros(2, np.int64)  # without the lock, and with it
        holds_the_lock = ctypes.CFUNCTYPE(ctypes.c_int)(("PyGILState_Check", ctypes.pythonapi))
        address = self._counts.ctypes.data

        def count(_: int) -> None:
            _integers_at(address)[holds_the_lock()] += 1

        self._handler = numba.cfunc("void(int32)")(count)
        ctypes.CDLL(None).signal(signal.SIGALRM, self._handler.ctypes)

    @contextmanager
    def sampling(self) -> Iterator[None]:
        self._counts[:] = 0
        signal.setitimer(signal.ITIMER_REAL, SAMPLE_SECONDS, SAMPLE_SECONDS)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)

    @property
    def share(self) -> float:
        return self._counts[1] / self._counts.sum()


def rate(verification: Verification, strategy: Strategy, max_work: float) -> float:
    """Work in a second of search. Under a cap, two threads search other parts of the tree than one does."""
    work = seconds = 0.0
    while seconds < LEAST_SECONDS:
        result = verification.run(strategy, Deadline(), max_work=max_work)
        work, seconds = work + result.work, seconds + result.branching_seconds
    return work / seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a folder with vnncomp/ and vnncomp2024/")
    parser.add_argument("--methods", nargs="+", default=["fsb", "schedule", "learned"])
    parser.add_argument("--max-work", type=float, default=4e10)
    flags = parser.parse_args()
    load_kernels()
    sampler = LockSampler()
    print("| Instance | Method | Serial share | Two threads against one |\n| --- | --- | --- | --- |")
    questions = {}
    for name, (folder, network, pattern) in INSTANCES.items():
        (specification,) = (flags.data / folder / "vnnlib").glob(pattern)
        query = read_query(flags.data / folder / "onnx" / network, specification, arithmetic="exact")
        questions[name] = query.network, query.prop
    loaded = {one.name: one.load() for one in in_arithmetic(load_suite(flags.data / SAFENLP), "exact")}
    runs = {
        name: Verification(*own).run(default_strategy(), Deadline(), None, flags.max_work)
        for name, own in loaded.items()
    }
    for name in sorted(runs, key=lambda name: -runs[name].work)[:LONGEST]:
        questions[f"safenlp {name.rpartition('/')[2]}, {runs[name].branching_seconds:.2f} s"] = loaded[name]
    for name, question in questions.items():
        one, two = (Verification(*question, threads=count, share_roots=True) for count in (1, 2))
        for method in flags.methods:
            strategy = method_named(method)
            alone, together = rate(one, strategy, flags.max_work), rate(two, strategy, flags.max_work)
            with sampler.sampling():  # the root is made by now, so this is the search alone
                rate(one, strategy, flags.max_work)
            print(f"| {name} | `{method}` | {sampler.share:.0%} | {together / alone:.2f} |", flush=True)


if __name__ == "__main__":
    main()
