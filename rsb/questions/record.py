"""The folder of a certified accuracy: `rows.csv`, which grows as rows finish, and the question that it answers."""

import csv
import io
import json
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np

from rsb.instances import read_npy
from rsb.support import InputError, append_to_file, csv_lines, csv_records, replace_file

from ..version import VERIFIER_VERSION

Status = Literal["certified", "broken", "misclassified", "timeout", "unknown", "error"]

_FORMAT = 1
_COLUMNS = "row", "label", "status", "seconds", "subproblems", "reason"
_ADVICE = "change --out or pass --overwrite"


@dataclass(frozen=True)
class Row:
    """What was found for one input.

    Attributes:
        row: Its place in the data, from 0.
        label: Its label, as text.
        status: `certified` if the whole ball is proved to keep the label, `broken` if a point of it does not, and
            `misclassified` if the input itself does not. `timeout`, `unknown` and `error` leave it open.
        seconds: The time of its search.
        subproblems: The subproblems of its search.
        reason: The cause of an `unknown` or an `error`.
        witness: For `broken`, the counterexample's flat inputs, as the network takes them.
    """

    row: int
    label: str
    status: Status
    seconds: float = 0.0
    subproblems: int = 0
    reason: str = ""
    witness: np.ndarray | None = field(default=None, repr=False, compare=False)


class Record:
    """Its caller holds the folder's lock."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._question, self._rows = folder, folder / "accuracy.json", folder / "rows.csv"

    def open(self, question: dict[str, Any], effort: str, overwrite: bool) -> list[Row]:
        """The rows that need no new search. A kill between any two writes leaves none under another question."""
        rows, version = [], VERIFIER_VERSION
        if overwrite:
            for path in self._rows, *self._folder.glob("witness-*.npy"):
                path.unlink(missing_ok=True)
        elif self._question.exists():
            earlier = self._read_question()
            if differing := [key for key, value in question.items() if earlier.get(key) != value]:
                raise InputError(f"{self._folder}: holds results with other {' and '.join(differing)}; {_ADVICE}")
            again = ("error",) if earlier.get("effort") == effort else ("error", "timeout", "unknown")
            rows = [row for row in self._read_rows() if row.status not in again]
            version = earlier.get("verifier_version", version)  # the oldest that gave any row
            self.write(rows)
        elif self._rows.exists():
            raise InputError(f"{self._folder}: already holds {self._rows.name}; {_ADVICE}")
        about = {"format": _FORMAT, **question, "effort": effort, "verifier_version": version}
        replace_file(self._question, json.dumps(about, indent=1) + "\n")
        if not rows:
            self.write([])
        return rows

    def add(self, row: Row) -> None:
        if row.witness is not None:
            np.save(content := io.BytesIO(), row.witness)
            replace_file(self._witness_file(row), content.getvalue())
        append_to_file(self._rows, csv_lines([_cells(row)]))

    def write(self, rows: list[Row]) -> None:
        replace_file(self._rows, csv_lines([_COLUMNS, *map(_cells, sorted(rows, key=lambda row: row.row))]))

    def _witness_file(self, row: Row) -> Path:
        return self._folder / f"witness-{row.row}.npy"

    def _read_question(self) -> dict[str, Any]:
        try:
            found = (question := json.loads(self._question.read_bytes()))["format"]
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{self._question}: damaged, or not of a certified accuracy; {_ADVICE}") from None
        if found != _FORMAT:
            raise InputError(f"{self._question}: its format is {found!r}, not {_FORMAT}")
        return question

    def _read_rows(self) -> list[Row]:
        """One whose witness is gone is left out, and so found again."""
        if not self._rows.exists():
            return []
        records = csv_records(self._rows)
        try:
            rows = list(map(_row_of, records))
        except (ValueError, KeyError, AttributeError, csv.Error):
            place = f"{self._rows}, line {records.line_num}"
            raise InputError(f"{place}: not a row of the columns {', '.join(_COLUMNS)}") from None
        return [
            replace(row, witness=read_npy(self._witness_file(row))) if row.status == "broken" else row
            for row in rows
            if row.status != "broken" or self._witness_file(row).exists()
        ]


def _cells(row: Row) -> list[object]:
    return [getattr(row, name) for name in _COLUMNS]


def _row_of(record: dict[str, Any]) -> Row:
    row, label, status, seconds, subproblems, reason = (record[name].removeprefix("'") for name in _COLUMNS)
    if status not in get_args(Status):
        raise ValueError(status)
    return Row(int(row), label, status, float(seconds), int(subproblems), reason)
