"""What a certificate costs: the search that writes it, the check, and the file, on each instance that is proved."""

import argparse
import time
import tracemalloc
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from hard import PUBLISHED, published_instances

import rsb
import rsb_check
from rsb.certificates import Certificate
from rsb.certifying import read_certifiable
from rsb.formats import Arithmetic
from rsb.formats.queries import read_query
from rsb.instances import Instance, in_arithmetic, load_suite
from rsb.search import Verification
from rsb.strategies import strategy_named
from rsb.support import NEVER, Deadline

_MORE_WORK = 4  # with a certificate, as its search can take another course


def costs(instance: Instance, flags: argparse.Namespace, folder: Path) -> tuple[float, ...] | None:
    """In the processor's time, with the reading of the files. It is empty if the certificate fails."""
    (network, specification), file = instance.files(folder), folder / "certificate"
    how: dict[str, Any] = {"strategy": flags.strategy, "arithmetic": instance.arithmetic}
    times = [time.process_time()]
    if (plain := rsb.verify(network, specification, max_work=flags.max_work, **how)).verdict != "unsat":
        return None
    times.append(time.process_time())
    try:
        noted = rsb.verify(network, specification, max_work=_MORE_WORK * flags.max_work, certificate=file, **how)
        times.append(time.process_time())
        assert not isinstance(network, Mapping)
        rsb_check.check(network, specification, file)
    except (rsb.InputError, rsb_check.Rejected) as error:
        print(f"{instance.name}: {error}", flush=True)
        return ()
    solving, noting, checking = times[1] - times[0], times[2] - times[1], time.process_time() - times[2]
    is_same = (noted.subproblems, noted.work) == (plain.subproblems, plain.work)
    return (
        search_ratio(network, specification, flags, instance, file),
        noting / solving,
        checking / solving,
        file.stat().st_size / 1e6,
        is_same,
    )


def search_ratio(network: Any, specification: Path, flags: argparse.Namespace, instance: Instance, file: Path) -> float:
    """From the first bound to the verdict, and with a certificate to its whole file."""
    strategy, arithmetic = strategy_named(flags.strategy), instance.arithmetic
    plain = read_query(network, specification, arithmetic=arithmetic)
    literal = read_certifiable(network, specification, NEVER, arithmetic)
    times = [time.process_time()]
    Verification(plain.network, plain.prop).run(strategy, Deadline(None))
    times.append(time.process_time())
    with closing(Certificate(file, arithmetic == "rounded")) as certificate:
        with certificate.noting():
            Verification(literal.network, literal.prop).run(strategy, Deadline(None))
        certificate.finish()
    return (time.process_time() - times[1]) / (times[1] - times[0])


def memory(instance: Instance, folder: Path) -> None:
    """Of the checker, on a small and a large tree of one instance."""
    (network, specification), file = instance.files(folder), folder / "certificate"
    assert not isinstance(network, Mapping)
    for rule in "strong", "polarity":
        how: dict[str, Any] = {"branching": rule, "max_subproblems": 100_000, "arithmetic": instance.arithmetic}
        if (result := rsb.verify(network, specification, certificate=file, **how)).verdict != "unsat":
            return print(f"{rule}: {result.verdict}")
        tracemalloc.start()
        rsb_check.check(network, specification, file)
        print(f"{result.subproblems} subproblems: {tracemalloc.get_traced_memory()[1] / 1e6:.2f} MB")
        tracemalloc.stop()


def instances_of(suite: str, arithmetic: Arithmetic | None) -> Sequence[Instance]:
    if (path := Path(suite)).stem not in PUBLISHED:
        return load_suite(suite, arithmetic)
    return in_arithmetic(published_instances(path.parents[1], path.stem), arithmetic)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="+", help="or files of the published networks")
    parser.add_argument("--strategy", default="learned")
    parser.add_argument("--arithmetic", choices=("exact", "rounded"))
    parser.add_argument("--max-work", type=float, default=4e10)
    parser.add_argument("--every", type=int, default=1, help="only every so many instances")
    parser.add_argument("--memory", type=int, metavar="N", help="only the checker's memory, on instance N")
    flags = parser.parse_args()
    rsb.load_kernels()
    if flags.memory is not None:
        with TemporaryDirectory() as folder:
            return memory(instances_of(flags.suites[0], flags.arithmetic)[flags.memory], Path(folder))
    print("| Suite | Certified | Same search | The search | The whole run | Checking over solving | MB | Most MB |")
    for suite in flags.suites:
        with TemporaryDirectory() as folder:
            found = [costs(one, flags, Path(folder)) for one in instances_of(suite, flags.arithmetic)[:: flags.every]]
        if passed := list(filter(None, found)):
            *columns, is_same = zip(*passed, strict=True)
            counts = f"{len(passed)} of {len(found) - found.count(None)} | {sum(is_same)}"
            medians = " | ".join(f"{median(column):.2f}" for column in columns)
            print(f"| `{Path(suite).stem}` | {counts} | {medians} | {max(columns[3]):.0f} |", flush=True)


if __name__ == "__main__":
    main()
