"""Evaluation for Python programs."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass
from itertools import count
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from rsb.formats import Arithmetic
from rsb.instances import Instance, in_arithmetic
from rsb.jobs import Workers, open_workers
from rsb.support import InputError, locked, one_line

from . import table
from .agents import methods_of
from .benchmark import Leaderboard, protocol_named, score_methods
from .in_memory import InMemory
from .plan import Method, Plan, named_suites
from .report import report_on
from .results import RESULTS_FILE, Row, refuted
from .running import run_plan
from .summary import Line, baseline_among, contradictions, summarise
from .this_process import ThisProcess

Suites = str | Path | Sequence[str | Path] | Sequence[Instance] | Mapping[str, Sequence[Instance]]

_MOST_WORKERS = 1024


@dataclass(frozen=True, repr=False)
class Evaluation:
    """What `evaluate` measured. It prints as the table.

    Attributes:
        rows: A row for each instance and method, with the columns of `results.csv` as attributes.
        lines: A line of the table for each suite and method, in which the seeds of a method count as one.
        baseline: The method that the ratios are taken to.
        folder: Where the results and the report are.
        leaderboards: Under a benchmark, its leaderboard, and then one for any further suites. They print in place of
            the table.
    """

    rows: list[Row]
    lines: list[Line]
    baseline: str
    folder: Path
    leaderboards: Sequence[Leaderboard] = ()

    def __repr__(self) -> str:
        text = "\n\n".join(map(repr, self.leaderboards)) or table.as_plain_text(table.cells(self.lines, self.baseline))
        errors = sum(row.verdict == "error" for row in self.rows)
        return f"{text}\n{self.folder / RESULTS_FILE} has {errors} rows of errors" if errors else text


def evaluate(
    agents: Any,
    *,
    observation: Any = None,
    benchmark: str | None = None,
    suites: Suites | None = None,
    baselines: str | Sequence[str] | None = None,
    limit: int | None = None,
    timeout: float | None = None,
    max_subproblems: int | None = None,
    max_work: float | None = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    workers: int = 1,
    arithmetic: Arithmetic | None = None,
    certify: bool = False,
) -> Evaluation:
    """Runs agents inside the verifier beside the baselines, and writes the folder that `rsb-evaluate` writes.

    Args:
        agents: A function from an observation to an action, a Stable-Baselines3 model, one of our agents or policies,
            or a name as `--methods` takes it; or a mapping of labels to those. `NAME#1` and `NAME#2` are seeds.
        observation: What functions and Stable-Baselines3 models see: what the environment takes under this name, or
            an env with its wrappers. By default it is a model's own env, or else `shortlist`.
        benchmark: `v1` scores the agents under that protocol, which fixes the instances and the budget, beside the
            shipped results of the baselines.
        suites: Names or paths of suites, a list of instances, or a mapping of names to such lists. By default `fnn`,
            `cnn` and `sigmoid`. Under a benchmark they make a second table, and there are none by default.
        baselines: Names as `--methods` takes them. Ratios are taken to the first. By default `fsb` runs, or under a
            benchmark none.
        limit: Only so many instances of each suite run.
        timeout: The seconds for each run. By default it is the suite's own, or none under a cap.
        max_subproblems: A cap on subproblems that all methods share.
        max_work: A cap on the work of the search that all methods share.
        out: The folder, by default a new one in `runs/`. Named methods keep the rows that it holds, and objects run
            again.
        overwrite: Discard the results that `out` holds.
        workers: With more than 1, so many processes do the work, and the script needs `if __name__ == "__main__"`.
        arithmetic: `rounded` or `exact`, in place of what each instance names: `exact` in the built-in suites, and
            by default `rounded` for your own networks. A benchmark fixes that of its own suite.
        certify: Check a certificate of each `unsat` and replay each `sat`, for the column `certified`.

    Raises:
        InputError: For an argument that cannot be used, or if every row is an error.
        RuntimeError: If one method finds a counterexample to what another proves, or a verdict fails its check.
    """
    _check_budget(timeout, max_subproblems, max_work)
    _check_count("limit", limit)
    if baselines is None:
        baselines = () if benchmark else ("fsb",)
    methods = methods_of(agents, baselines, observation)
    baseline = baseline_among(list(methods_of({}, baselines) if baselines else methods)[:1])
    if benchmark is None:
        named = _suites_of(("fnn", "cnn", "sigmoid") if suites is None else suites, limit, arithmetic)
        plan = Plan(named, methods, timeout, max_subproblems, max_work, certify=certify)
        return _compare(plan, baseline, out, overwrite, workers)
    protocol = protocol_named(benchmark)
    if (timeout, max_subproblems, max_work) != (None, None, None):
        raise InputError(f"the benchmark {protocol.name} fixes the budget, so it takes no timeout and no cap")
    protocol.check_arithmetic(arithmetic, has_further_suites=suites is not None)
    public, open_pool = {} if suites is None else _suites_of(suites, limit, arithmetic), _pool_for(methods, workers)
    with locked(folder := _new_folder() if out is None else Path(out)):
        rows, shipped, leaderboards = score_methods(
            protocol, methods, public, limit, baseline if baselines else None, folder, open_pool, overwrite, certify
        )
    _check_verdicts(rows, folder, shipped)
    lines = summarise([row for row in rows if row.method in methods], None, None, baseline, protocol.max_work)
    return Evaluation(rows, lines, baseline, folder, leaderboards)


def _compare(plan: Plan, baseline: str, out: str | Path | None, overwrite: bool, workers: int) -> Evaluation:
    """Runs a plan in a folder, and writes its report there."""
    open_pool = _pool_for(plan.methods, workers)
    with locked(folder := _new_folder() if out is None else Path(out)):
        with open_pool() as pool:
            rows = run_plan(plan, folder, pool, overwrite)
        lines = report_on(plan, rows, baseline, folder)
    _check_verdicts(rows, folder)
    return Evaluation(rows, lines, baseline, folder)


def _pool_for(methods: Mapping[str, Method], workers: int) -> Callable[[], AbstractContextManager[Workers]]:
    if not (isinstance(workers, Integral) and 1 <= workers <= _MOST_WORKERS):
        raise InputError(f"workers must be a whole number from 1 to {_MOST_WORKERS}, not {workers!r}")
    for method in methods.values():
        if workers > 1 and isinstance(method, InMemory):
            method.packed()  # refuses before any work is done
    return lambda: closing(ThisProcess()) if workers == 1 else open_workers(workers)


def _check_verdicts(rows: Sequence[Row], folder: Path, shipped: Sequence[Row] = ()) -> None:
    if disputed := contradictions([*rows, *shipped]):
        raise RuntimeError(f"{folder / RESULTS_FILE}: both sat and unsat: {one_line(', '.join(disputed))}")
    if failed := refuted(rows):
        raise RuntimeError(f"{folder / RESULTS_FILE}: {one_line(failed[0])}")
    if all(row.verdict == "error" for row in rows):
        raise InputError(f"{folder / RESULTS_FILE}: every row is an error, such as {rows[0].error}")


def _suites_of(suites: Any, limit: int | None, arithmetic: Arithmetic | None) -> dict[str, Sequence[Instance]]:
    suites = [suites] if isinstance(suites, str | Path) else suites
    if not isinstance(suites, Mapping):
        if suites and all(isinstance(suite, str | Path) for suite in suites):
            return named_suites([str(suite) for suite in suites], limit, arithmetic)
        suites = {"instances": suites}
    for name, instances in suites.items() or [("suites", [])]:
        if not instances or not all(isinstance(instance, Instance) for instance in instances):
            raise InputError(f"{name}: a suite is a name, a path or a list of one or more instances")
        if len({instance.name for instance in instances}) < len(instances):
            raise InputError(f"{name}: two instances have the same name")
    return {name: in_arithmetic(list(instances)[:limit], arithmetic) for name, instances in suites.items()}


def _check_budget(timeout: float | None, max_subproblems: int | None, max_work: float | None) -> None:
    _check_count("max_subproblems", max_subproblems)
    for name, value in ("timeout", timeout), ("max_work", max_work):
        if not (value is None or (isinstance(value, Real) and math.isfinite(value) and value > 0)):
            raise InputError(f"{name} must be a finite number above 0, not {value!r}")


def _check_count(name: str, value: int | None) -> None:
    if not (value is None or (type(value) is int and value >= 1)):
        raise InputError(f"{name} must be a whole number of at least 1, not {value!r}")


def _new_folder() -> Path:
    name = time.strftime("runs/evaluation-%Y%m%d-%H%M%S")
    folders = (Path(name if number == 1 else f"{name}-{number}") for number in count(1))
    return next(folder for folder in folders if not folder.exists())
