"""An evaluation's folder: `results.csv`, which grows as instances finish, and the plan that it belongs to."""

import csv
import json
import platform
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from rsb import VERIFIER_VERSION
from rsb.support import InputError, append_to_file, csv_lines, csv_records, replace_file

RESULTS_FILE, PLAN_FILE = "results.csv", "evaluation.json"
LEADERBOARD_FILES = ("leaderboard.md", "leaderboard.tex", "profiles.pdf")
_REPORTS = ("report.html", "table.md", "table.tex", "cactus.pdf", "scatter.pdf", *LEADERBOARD_FILES)
_FORMAT = 3
_COLUMNS_OF_2 = ("work", "root_work", "tightened", "cuts")  # format 1 lacks them, and the plan's `max_work`
_COLUMNS_OF_3 = {"arithmetic": "exact", "late_verdict": "", "verifier_version": 1, "thinking": "", "certified": ""}
UNCOUNTED, PASSED, FAILED = "uncounted", "passed", "failed"

Contents = dict[str, dict[str, str]]  # a digest for each suite and instance


class Row(NamedTuple):
    suite: str
    instance: str
    method: str
    verdict: str
    error: str = ""
    lookaheads: int = 0
    branching_seconds: float = 0.0
    seconds: float = 0.0
    subproblems: int = 0
    work: int | None = None  # None where it was not counted: in an error, or in a row that format 1 left
    root_work: int | None = None
    tightened: int | None = None
    cuts: int | None = None
    arithmetic: str = "exact"
    late_verdict: str = ""  # one that came after a benchmark's budget, so that `verdict` is timeout
    verifier_version: int = VERIFIER_VERSION
    thinking: str = ""  # `uncounted` where the work leaves out arithmetic of the method's own
    certified: str = ""  # if the verdict was to be confirmed: `passed`, or `failed` or `not covered` with the cause

    @property
    def found(self) -> str:
        """The verdict, in time or not."""
        return self.late_verdict or self.verdict

    @property
    def is_decided(self) -> bool:
        return self.found in ("sat", "unsat")

    def within(self, max_whole_work: float | None) -> "Row":
        """The row as it counts under a cap on the root and the search together, which only stops the search."""
        is_over = max_whole_work is not None and (self.work or 0) + (self.root_work or 0) > max_whole_work
        if is_over and self.is_decided:
            return self._replace(verdict="timeout", late_verdict=self.found)
        return self._replace(verdict=self.found, late_verdict="")


def common_version(rows: Iterable[Row]) -> int:
    """The version of the verifier that made the rows. Those of different versions cannot be compared."""
    first, *others = sorted({row.verifier_version for row in rows}) or [VERIFIER_VERSION]
    if others:
        raise InputError(f"rows of the verifier's versions {first} and {others[-1]} cannot be compared")
    return first


def refuted(rows: Iterable[Row]) -> list[str]:
    """A line for each verdict that failed its check."""
    return [f"{row.instance}, {row.method}: {row.certified}" for row in rows if row.certified.startswith(FAILED)]


def open_folder(
    folder: Path, identity: dict[str, Any], overwrite: bool, extend: bool, contents: Contents | None = None
) -> list[Row]:
    """Start a folder, or return the rows that an earlier run of the same plan left there.

    Errors and instances whose `contents` have changed are left out. With `extend`, the plan may have other methods and
    instances than the earlier one. A kill between any two writes leaves no row under a plan that is not its own.
    """
    plan_file, rows, contents = folder / PLAN_FILE, [], contents or {}
    if overwrite:
        discard_results(folder)
    if not plan_file.exists():
        if taken := [name for name in (RESULTS_FILE, *_REPORTS) if _holds_something(folder / name)]:
            raise InputError(f"{folder}: already holds {', '.join(taken)}; change --out or pass --overwrite")
    elif (earlier := read_plan(folder)) and (folder / RESULTS_FILE).exists():
        if (held := earlier["verifier_version"]) != VERIFIER_VERSION:
            raise InputError(
                f"{folder}: holds results of the verifier's version {held}, which cannot go on under version "
                f"{VERIFIER_VERSION}; move it aside, change --out or pass --overwrite"
            )
        differing = [key for key in identity if key != "arithmetic" and earlier.get(key, ...) != identity[key]]
        if refused := [key for key in differing if not (extend and key in ("methods", "suites"))]:
            raise InputError(
                f"{folder}: holds results with other {' and '.join(refused)}; change --out or pass --overwrite"
            )
        _check_arithmetic(folder, earlier["arithmetic"], identity.get("arithmetic", {}))
        if "methods" in differing:
            identity = identity | {"methods": earlier["methods"] | identity["methods"]}
        plan = identity | {"contents": contents}
        rows = [row for row in read_rows(folder) if _still_holds(row, earlier, plan)]
        write_rows(folder, rows)  # stale rows must be gone before the new plan vouches for them
    folder.mkdir(parents=True, exist_ok=True)
    versions = {name: version(name) for name in ("rsb", "numba", "numpy", "onnxruntime")}
    about = {
        "verifier_version": VERIFIER_VERSION,
        "versions": versions | {"python": platform.python_version()},
        "machine": f"{platform.system()} {platform.machine()}",
        "contents": contents,
    }
    replace_file(plan_file, json.dumps({"format": _FORMAT, **identity, **about}, indent=1) + "\n")
    if not _holds_something(folder / RESULTS_FILE):  # a bare header may be that of an earlier format
        write_rows(folder, [])
    return rows


def discard_results(folder: Path) -> None:
    for name in RESULTS_FILE, *_REPORTS, PLAN_FILE:  # the plan last, as it says that the others are ours
        (folder / name).unlink(missing_ok=True)


def _check_arithmetic(folder: Path, earlier: dict[str, str], wanted: dict[str, str]) -> None:
    for suite, arithmetic in wanted.items():
        if (held := earlier.get(suite, arithmetic)) != arithmetic:
            raise InputError(
                f"{folder}: holds results of {suite} in {held} arithmetic, not {arithmetic}; "
                "change --arithmetic or --out, or pass --overwrite"
            )


def _still_holds(row: Row, earlier: dict[str, Any], plan: dict[str, Any]) -> bool:
    def basis(of: dict[str, Any]) -> tuple[object, object]:
        return of.get("methods", {}).get(row.method), of.get("contents", {}).get(row.suite, {}).get(row.instance)

    return row.verdict != "error" and basis(earlier) == basis(plan)


def _holds_something(path: Path) -> bool:
    """A folder that was killed at its start may hold our header and no plan."""
    ends = None, Row._fields.index("arithmetic"), Row._fields.index("work")
    headers = [csv_lines([Row._fields[:end]]).encode() for end in ends]
    return path.exists() and (path.stat().st_size > len(headers[0]) or path.read_bytes() not in headers)


def read_plan(folder: Path) -> dict[str, Any]:
    try:
        plan = json.loads((folder / PLAN_FILE).read_bytes())
        known = plan["format"] in (1, 2, _FORMAT)
        earlier_formats = {"max_work": None, "arithmetic": dict.fromkeys(plan.get("suites", ()), "exact")}
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{folder / PLAN_FILE}: damaged, or not the plan of an evaluation") from None
    if not known:
        raise InputError(f"{folder / PLAN_FILE}: its format is {plan['format']!r}, not 1 to {_FORMAT}")
    return {"verifier_version": 1} | earlier_formats | plan


def read_rows(folder: Path) -> list[Row]:
    path = folder / RESULTS_FILE
    reader = csv_records(path)
    try:
        return [Row(*(_value(record, name) for name in Row._fields)) for record in reader]
    except (ValueError, KeyError, AttributeError, csv.Error):
        raise InputError(f"{path}, line {reader.line_num}: not a row of the columns {', '.join(Row._fields)}") from None


def _value(record: dict[str, str], name: str) -> Any:
    if name in _COLUMNS_OF_3 and name not in record:
        return _COLUMNS_OF_3[name]
    if name in _COLUMNS_OF_2:
        return int(text) if (text := record.get(name, "").strip()) else None
    return Row.__annotations__[name](record[name].removeprefix("'"))


def write_rows(folder: Path, rows: Iterable[Row]) -> None:
    replace_file(folder / RESULTS_FILE, csv_lines([Row._fields, *rows]))


def append_rows(folder: Path, rows: Iterable[Row]) -> None:
    append_to_file(folder / RESULTS_FILE, csv_lines(rows))
