"""Which columns of a table are the network's inputs, and which are labels."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from rsb.formats import Network
from rsb.support import InputError

from .dataset import Dataset, Labels
from .reading import Reading
from .table import LABEL_NAME, Column, Table, read_table

_PANDAS_INDEX = re.compile(r"|unnamed: ?\d+(\.\d+)?", re.IGNORECASE)
# A feature may have one of these names too, so they count only where the table has columns to spare.
_INDEX_NAME = re.compile(r"id|index|row|#", re.IGNORECASE)
_LIKELY_LABEL_NAME = re.compile(r"(class|outcome|output|y)[ _]?\d*", re.IGNORECASE)


def read_csv(path: Path, network: Network, reading: Reading) -> Dataset:
    table = read_table(path)
    labels, left_out = _named(table, reading.labels), _named(table, reading.ignore)

    def others() -> list[Column]:
        return [column for column in table.columns if column not in labels and column not in left_out]

    def spare() -> int:
        return len(others()) - network.input_size

    left_out += _called(others()[: 1 if others() and not others()[0].name else 0], _PANDAS_INDEX)
    left_out += [column for column in _called(others(), _PANDAS_INDEX) if column.name][: max(spare(), 0)]
    labels = labels or _called(others(), LABEL_NAME)
    if spare() > 0:
        left_out += _called(others(), _INDEX_NAME)[:1] or [one for one in others()[:1] if _counts_the_rows(one)]
    if not labels and len(likely := _called(others(), _LIKELY_LABEL_NAME)) == spare():
        labels = likely
    misfit, doubt = _misfit(table, others(), [*labels, *left_out], network), ""
    if not labels and spare() == 1 and len(likely := _looking_like_classes(others(), network)) == 1:
        labels, doubt = likely, misfit
    if spare():
        raise InputError(misfit)

    is_text = len(labels) == 1 and labels[0].is_text
    numbers = table.numbers(others() + ([] if is_text else labels))
    values = table.words(labels[0])[:, None] if is_text else numbers[:, network.input_size :]
    named = Labels(values, _listed(labels), path, "" if is_text else doubt) if labels else None
    return Dataset(path, numbers[:, : network.input_size], named, left_out=tuple(map(str, left_out)))


def read_csv_labels(path: Path) -> np.ndarray:
    """A file that holds nothing else, but perhaps pandas' index."""
    table = read_table(path)
    return table.numbers([column for column in table.columns if column not in _called(table.columns, _PANDAS_INDEX)])


def _named(table: Table, names: Sequence[str]) -> list[Column]:
    """By their names in the header, or else by their places."""
    chosen = []
    for name in names:
        found = (
            [column for column in table.columns if column.name == name]
            or [column for column in table.columns if column.name and _plain(column.name) == _plain(name)]
            or [column for column in table.columns if str(column.place) == name]
        )
        if len(found) != 1:
            has = f"{len(found)} columns called" if found else "no column"
            raise InputError(f"{table.path}: has {has} {name!r} among {_listed(table.columns)}")
        chosen += found
    return list(dict.fromkeys(chosen))


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]+", "", name).casefold()


def _called(columns: Sequence[Column], pattern: re.Pattern[str]) -> list[Column]:
    return [column for column in columns if column.name is not None and pattern.fullmatch(column.name)]


def _counts_the_rows(column: Column) -> bool:
    """Whether it is an index in a table with no header."""
    if column.name is not None or len(column.cells) < 3 or column.cells[0] not in ("0", "1"):
        return False
    return all(cell == str(row) for row, cell in enumerate(column.cells, int(column.cells[0])))


def _looking_like_classes(columns: Sequence[Column], network: Network) -> list[Column]:
    def has_few_values(column: Column) -> bool:
        return (
            2
            <= len({cell.casefold() for cell in column.cells})
            <= max(network.output_size, 2, *map(len, network.labels.values()))
        )

    texts = [column for column in columns if column.is_text]
    return list(filter(has_few_values, texts or (columns[0], columns[-1])))


def _misfit(table: Table, features: Sequence[Column], aside: Sequence[Column], network: Network) -> str:
    beside = f" beside {_listed(aside)}" if aside else ""
    advice = "name the others with --labels or --ignore" if len(features) > network.input_size else "it needs one each"
    if texts := [column for column in features if column.is_text]:
        advice += f" (there is text in {_listed(texts)})"
    return (
        f"{table.path}: has {len(features)} columns{beside}, but the network has {network.input_size} inputs; {advice}"
    )


def _listed(columns: Sequence[Column]) -> str:
    names = [str(column).removeprefix("column ") for column in columns]
    shown = names if len(names) <= 6 else [*names[:3], "...", *names[-2:]]
    return f"column{'s' * (len(names) > 1)} {', '.join(shown)}"
