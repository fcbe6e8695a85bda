"""Running methods under a protocol."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple

from rsb.instances import Instance, load_suite
from rsb.jobs import Workers
from rsb.support import InputError, replace_file

from .. import table
from ..plan import Method, Plan
from ..report import drawn, report_on
from ..results import LEADERBOARD_FILES, Row
from ..running import run_plan
from ..summary import baseline_among, group_of
from .leaderboard import Leaderboard, leaderboard_of
from .performance_profiles import profiles
from .protocol import Protocol

PUBLIC_FOLDER = "public"


class Scoring(NamedTuple):
    rows: list[Row]  # of this run
    shipped: list[Row]
    leaderboards: list[Leaderboard]  # the protocol's own, and then any of public suites


def score_methods(
    protocol: Protocol,
    methods: Mapping[str, Method],
    public: dict[str, Sequence[Instance]],
    limit: int | None,
    baseline: str | None,
    out: Path,
    open_pool: Callable[[], AbstractContextManager[Workers]],
    overwrite: bool,
    certify: bool = False,
) -> Scoring:
    """With no methods and no public suites, nothing runs and nothing is written."""
    suite = load_suite(protocol.suite, protocol.arithmetic)
    names = {instance.name for instance in suite[:limit]}
    shipped = [row for row in protocol.shipped_rows() if row.instance in names]
    labels = [*methods, *(row.method for row in shipped)]
    baseline = baseline_among(list(map(group_of, labels)), baseline or protocol.baseline)  # a leaderboard joins seeds
    if protocol.suite in public:
        raise InputError(f"the benchmark runs {protocol.suite} by itself; name only further suites")
    title = f"Benchmark {protocol.name}"
    if len(names) < len(suite):
        title = f"The first {len(names)} of {len(suite)} instances: a trial, and no score of {protocol.name}"
    if not (methods or public):
        return Scoring([], shipped, [leaderboard_of(protocol, title, [], shipped, baseline)])

    def run(suites: dict[str, Sequence[Instance]], methods: Mapping[str, Method], folder: Path) -> list[Row]:
        plan = Plan(suites, methods, max_work=protocol.max_work, max_whole_work=protocol.max_work, certify=certify)
        rows = run_plan(plan, folder, pool, overwrite)
        report_on(plan, rows, baseline_among(list(methods)), folder)
        return rows

    with open_pool() as pool:
        rows = run({protocol.suite: suite[:limit]}, methods, out) if methods else []
        leaderboards = [leaderboard_of(protocol, title, rows, shipped, baseline)]
        if methods:  # or else it would replace that of an earlier run with the shipped rows alone
            _write(leaderboards[0], out)
        if public:  # no rows are shipped for these, so the protocol's baseline runs too
            others = run(public, {protocol.baseline: protocol.baseline, **methods}, out / PUBLIC_FOLDER)
            title, own = f"Other suites, scored as in {protocol.name}", {group_of(row.method) for row in others}
            leaderboards.append(leaderboard_of(protocol, title, others, [], baseline if baseline in own else None))
            _write(leaderboards[1], out / PUBLIC_FOLDER)
            rows += others
    return Scoring(rows, shipped, leaderboards)


def _write(leaderboard: Leaderboard, folder: Path) -> None:
    cells = leaderboard.cells()
    markdown = f"{leaderboard.title}\n\n{table.as_markdown(cells)}\n{leaderboard.note}\n"
    latex = f"% {leaderboard.title}\n% {leaderboard.note}\n{table.as_latex(cells)}"
    contents: list[str | bytes] = [markdown, latex, *drawn(lambda: profiles(leaderboard), "pdf")]
    for name, content in zip(LEADERBOARD_FILES, contents, strict=True):
        replace_file(folder / name, content)
