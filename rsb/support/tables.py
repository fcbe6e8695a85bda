"""CSV files that grow by a row at a time, and that people open in spreadsheets."""

import csv
import io
from collections.abc import Iterable
from pathlib import Path

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")


def csv_lines(rows: Iterable[Iterable[object]]) -> str:
    """A spreadsheet would run a name such as `=1+1`; a leading quote keeps it text."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_as_text, row) for row in rows)
    return text.getvalue()


def csv_records(path: Path) -> "csv.DictReader[str]":
    """Text keeps its leading quote."""
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    return csv.DictReader(io.StringIO(text[: text.rfind("\n") + 1]))  # a kill may have cut the last line short


def _as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell
