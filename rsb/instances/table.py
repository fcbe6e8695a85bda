"""A CSV file as people save it: its separator, its header, and its columns of cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rsb.support import InputError

from .dataset import LARGEST_VALUE, check_size
from .numerals import Mark, is_number, number, only_mark

MAX_BYTES = 1 << 26
LABEL_NAME = re.compile(r"(class[ _]?)?(label|target)s?[ _]?\d*", re.IGNORECASE)
_SEPARATORS = "\t;|, "  # a cell may hold one of the later ones
_SAMPLE = 100  # rows, from which the table's form is told
_TOTALS = re.compile(r"(grand |sub-?)?(totals?|sum|mean|average):?", re.IGNORECASE)
_MISSING = ("", "nan", "na", "n/a", "#n/a", "<na>", "null", "?")


class _Row(NamedTuple):
    line: int
    cells: list[str]  # without empty ones at the end


@dataclass(frozen=True, eq=False)
class Column:
    place: int  # from 1, as in the file
    name: str | None  # None in a table with no header
    cells: Sequence[str]

    def __str__(self) -> str:
        return f"column {self.name!r}" if self.name else f"column {self.place}"

    @property
    def is_text(self) -> bool:
        filled = [cell for cell in self.cells[:_SAMPLE] if cell.lower() not in _MISSING]
        return 2 * sum(map(is_number, filled)) < len(filled)


@dataclass(frozen=True, eq=False)
class Table:
    path: Path
    separator: str
    lines: list[int]  # of each row of data
    columns: list[Column]

    def numbers(self, columns: Sequence[Column]) -> np.ndarray:
        """float64 [rows, columns]. They share one decimal mark."""
        mark, values = self._decimal_mark(columns), np.empty((len(self.lines), len(columns)))
        for place, column in enumerate(columns):
            known = {cell: number(cell, mark) for cell in dict.fromkeys(column.cells)}
            for cell, value in known.items():
                if value is None or abs(value) > LARGEST_VALUE:
                    raise self._refusal(column, cell, _why_no_number(column, cell))
            values[:, place] = [known[cell] for cell in column.cells]
        return values

    def words(self, column: Column) -> np.ndarray:
        for cell in dict.fromkeys(column.cells):
            if cell.lower() in _MISSING:
                raise self._refusal(column, cell, _why_no_number(column, cell))
        return np.array(column.cells, object)

    def _decimal_mark(self, columns: Sequence[Column]) -> Mark:
        # Where the separator is a semicolon, a point often groups thousands.
        doubtful = ",." if self.separator == ";" else ","
        in_doubt = None
        for column in columns:
            for cell in column.cells:
                if "." in cell or "," in cell:
                    if mark := only_mark(cell):
                        return mark
                    if not in_doubt and any(sign in cell for sign in doubtful) and is_number(cell):
                        in_doubt = column, cell
        if in_doubt:
            cause = "may have decimals or thousands; save the file with commas between columns and decimal points"
            raise self._refusal(*in_doubt, f"{in_doubt[1]!r} {cause}")
        return "."

    def _refusal(self, column: Column, cell: str, cause: str) -> InputError:
        return InputError(f"{self.path}, line {self.lines[column.cells.index(cell)]}, {column}: {cause}")


def _why_no_number(column: Column, cell: str) -> str:
    if cell.lower() in _MISSING:
        return f"the value is missing{cell and f' ({cell!r})'}; fill it in or remove the row"
    if not is_number(cell):
        advice = "; encode the column as the network takes it, or pass --ignore" if column.is_text else ""
        return f"{cell[:40]!r} is not a number{advice}"
    if any((value := number(cell, mark)) and abs(value) > LARGEST_VALUE for mark in (".", ",")):
        return f"{cell[:40]!r} is too large for float32"
    return f"{cell!r} has another decimal mark than the first numbers of the file"


def read_table(path: Path) -> Table:
    check_size(path, MAX_BYTES, "keep a few thousand rows, or save them as .npy")
    text = _read_text(path)
    separator = _separator_of(text)
    rows = list(_rows_of(path, text, separator))
    header, rows = _without_heading(path, rows)
    width = Counter(len(row.cells) for row in rows).most_common(1)[0][0]
    if header and len(header) == width - 1 and header[0]:
        header = ["", *header]  # R gives the column of row names no cell in the header
    width = len(header) if header else width
    for line, cells in rows:
        if len(cells) > width:
            raise InputError(f"{path}, line {line}: has {len(cells)} cells, but the table has {width} columns")
    if _TOTALS.fullmatch(first := next(filter(None, rows[-1].cells))) and first not in rows[len(rows) // 2].cells:
        raise InputError(f"{path}, line {rows[-1].line}: {first!r} seems to start a row of totals; remove that row")
    cells_by_column = zip_longest(*(row.cells for row in rows), fillvalue="")
    names: Sequence[str | None] = header if header else [None] * width
    columns = [
        Column(place, name, cells or [""] * len(rows))
        for place, (name, cells) in enumerate(zip_longest(names, cells_by_column), 1)
        if name or any(cells or ())
    ]
    return Table(path, separator, [row.line for row in rows], columns)


def _read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; save it as CSV in UTF-8") from None


def _separator_of(text: str) -> str:
    """The first that most lines hold, outside quotes."""
    lines = [
        re.sub(r'"[^"]*"', "x", line).strip(" \n") for line in islice(filter(str.strip, io.StringIO(text)), _SAMPLE)
    ]
    return next((sign for sign in _SEPARATORS if 2 * sum(sign in line for line in lines) > len(lines)), ",")


def _rows_of(path: Path, text: str, separator: str) -> Iterator[_Row]:
    reader, line = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True), 1
    try:
        for fields in reader:
            cells = [field.strip() for field in fields]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield _Row(line, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: {error}; a quote may be left open") from None


def _without_heading(path: Path, rows: list[_Row]) -> tuple[list[str] | None, list[_Row]]:
    """The header, if there is one, and the rows below it and any titles."""
    body = rows[:_SAMPLE][len(rows[:_SAMPLE]) // 2 :]
    counts = Counter(place for row in body for place, cell in enumerate(row.cells) if is_number(cell))
    numeric = {place for place, count in counts.items() if 2 * count >= max(counts.values())}

    def is_data(cells: list[str]) -> bool:
        telling = [cell for place, cell in enumerate(cells) if place in numeric and cell]
        is_named = any(LABEL_NAME.fullmatch(cell) for cell in telling)
        return 2 * sum(map(is_number, telling)) > len(telling) and not is_named

    first = next((place for place, row in enumerate(rows) if is_data(row.cells)), None)
    if first is None:
        raise InputError(f"{path}: holds no row of numbers")
    if _numbers_the_columns(rows[first].cells) and first + 1 < len(rows):
        first += 1
    top = max(range(first), key=lambda place: sum(map(bool, rows[place].cells)), default=None)
    if top is None or len(rows[top].cells) < max(len(rows[first].cells) - 1, min(len(rows[first].cells), 2)):
        return None, rows[first:]
    header = rows[top].cells
    if header[0].startswith("#") and header != ["#"]:  # as numpy.savetxt writes it
        header = header[1:] if header[0] == "#" and len(header) > len(rows[first].cells) else header
        header = [header[0].removeprefix("# "), *header[1:]]
    return header, [row for row in rows[top + 1 :] if row.cells != rows[top].cells]  # joined files repeat it


def _numbers_the_columns(cells: list[str]) -> bool:
    """pandas calls columns that have no names 0, 1, 2 and so on."""
    numerals = [cell for cell in cells if is_number(cell)]
    return len(numerals) > 2 and numerals == [str(place) for place in range(len(numerals))]
