"""The command line of evaluate.py."""

import argparse
import sys
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from rsb.jobs import declare_workers, open_workers
from rsb.support import Parser, exit_status, locked, one_line, positive_number, whole_number

from .flags import declare_arithmetic

if TYPE_CHECKING:
    from rsb_agents.evaluation import Row

_SUITES = ["fnn", "cnn", "sigmoid"]
_METHODS = ["polarity", "upb", "fsb", "rsb"]
_METHODS_HELP = (
    "what --branching takes, schedule, learned, or strategy: and then what --strategy takes; "
    "each may follow LABEL=, and seeds are LABEL#1=, LABEL#2="
)


def evaluate_main(arguments: Sequence[str] | None = None) -> int:
    parser = Parser(description="Compare strategies inside the verifier, on the same instances and budget.")
    add = parser.add_argument
    add("--policy", type=Path, metavar="DIR", help="a run folder or policy file, which is then the method rsb")
    add("--benchmark", metavar="v1", help="score the methods under this protocol, beside the shipped baselines")
    add("--suites", nargs="+", help="names, or paths of instances.csv files; default: fnn cnn sigmoid")
    add("--methods", nargs="+", help=_METHODS_HELP)
    add("--baseline", metavar="LABEL", help="the method that ratios are taken to; default: fsb, or else the first")
    add("--limit", type=whole_number(1), metavar="N", help="the first N instances of each suite")
    add("--timeout", type=positive_number, metavar="S", help="default: the suite's own, or none under a cap")
    add("--max-subproblems", type=whole_number(1), metavar="N", help="a cap that all methods share")
    add("--max-work", type=positive_number, metavar="W", help="a cap on the work of the search that all methods share")
    add("--by-verdict", action="store_true", help="also show true and false properties apart")
    add("--certify", action="store_true", help="check a certificate of each unsat, and replay each sat")
    declare_arithmetic(parser)
    declare_workers(parser)
    add("--out", type=Path, metavar="DIR", help="default: a new folder in runs/. The same command resumes there")
    add("--overwrite", action="store_true", help="discard the results that --out holds")
    flags = parser.parse_args(arguments)
    if flags.benchmark is not None and (flags.timeout or flags.max_subproblems or flags.max_work):
        parser.error("--benchmark fixes the budget, so it takes no --timeout, --max-subproblems or --max-work")
    if flags.benchmark is not None and flags.by_verdict:
        parser.error("--benchmark fixes the table, so it takes no --by-verdict")
    flags.out = flags.out or Path(time.strftime("runs/evaluation-%Y%m%d-%H%M%S"))
    change = "without --overwrite" if flags.overwrite else f"with --out {flags.out}"
    return exit_status(parser.prog, lambda: _run_alone(flags), f"the same command {change} goes on")


def _run_alone(flags: argparse.Namespace) -> int:
    with locked(flags.out):
        return _compare(flags) if flags.benchmark is None else _score(flags)


def _compare(flags: argparse.Namespace) -> int:
    from rsb_agents.evaluation import plan, report, running, summary, table

    methods = plan.named_methods(flags.methods or _METHODS, flags.policy)
    suites = plan.named_suites(flags.suites or _SUITES, flags.limit, flags.arithmetic)
    baseline = summary.baseline_among(list(methods), flags.baseline)
    with open_workers(flags.workers, flags.ray) as workers:
        wanted = plan.Plan(suites, methods, flags.timeout, flags.max_subproblems, flags.max_work, certify=flags.certify)
        rows = running.run_plan(wanted, flags.out, workers, flags.overwrite)
    cells = table.cells(report.report_on(wanted, rows, baseline, flags.out), baseline)
    print(table.as_plain_text(cells), end="\n\n")
    if flags.by_verdict and (solved := summary.by_verdict(rows)):
        lines = summary.summarise(solved, flags.max_subproblems, baseline=baseline, max_work=flags.max_work)
        apart = [line for line in lines if line.suite != summary.ALL_SUITES]
        print(table.as_plain_text(table.cells(apart, baseline)), end="\n\n")
    print(table.legend(flags.max_subproblems, flags.max_work))
    return _closing_status(rows, flags.out)


def _score(flags: argparse.Namespace) -> int:
    from rsb_agents.evaluation import plan, protocol_named, score_methods

    protocol = protocol_named(flags.benchmark)
    protocol.check_arithmetic(flags.arithmetic, has_further_suites=bool(flags.suites))
    methods = plan.named_methods(flags.methods or (["rsb"] if flags.policy else []), flags.policy)
    public, open_pool = (
        plan.named_suites(flags.suites or [], flags.limit, flags.arithmetic),
        partial(open_workers, flags.workers, flags.ray),
    )
    rows, shipped, leaderboards = score_methods(
        protocol, methods, public, flags.limit, flags.baseline, flags.out, open_pool, flags.overwrite, flags.certify
    )
    print(*leaderboards, protocol.legend, sep="\n\n")
    return _closing_status(rows, flags.out if methods else flags.out / "public", shipped) if rows else 0


def _closing_status(rows: Sequence["Row"], out: Path, shipped: Sequence["Row"] = ()) -> int:
    from rsb_agents.evaluation import report, results, summary

    errors = sum(row.verdict == "error" for row in rows)
    print(f"Results: {out / results.RESULTS_FILE}" + (f", with {errors} rows of errors" if errors else ""))
    print(f"Report: {out / report.REPORT_FILE}")
    if checked := [row.certified for row in rows if row.certified]:
        print(f"Certified: {checked.count(results.PASSED)} of {len(checked)} verdicts")
    for line in (failed := results.refuted(rows)):
        print(one_line(line), file=sys.stderr)
    if contradictions := summary.contradictions([*rows, *shipped]):
        print(f"both sat and unsat: {one_line(', '.join(contradictions))}", file=sys.stderr)
    return int(bool(contradictions or failed) or errors == len(rows))
