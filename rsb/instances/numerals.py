"""Numbers as a table spells them, with a decimal point or a decimal comma."""

import re
from typing import Literal

Mark = Literal[".", ","]

_TRUTHS = {"true": 1.0, "false": 0.0}  # pandas writes one-hot columns so
_GROUPING = {".": ",' \u00a0\u202f", ",": ".' \u00a0\u202f"}
_NUMBER = {
    mark: re.compile(
        rf"[+\-−]?(?=[{mark}]?\d)(\d*|[1-9]\d{{0,2}}([{grouping}]\d{{3}})+)([{mark}]\d*)?(e[+\-−]?\d+)?", re.A | re.I
    )
    for mark, grouping in _GROUPING.items()
}
_PLAIN = {mark: str.maketrans(f"{mark}−", ".-", grouping) for mark, grouping in _GROUPING.items()}


def number(cell: str, mark: Mark) -> float | None:
    return float(cell.translate(_PLAIN[mark])) if _NUMBER[mark].fullmatch(cell) else _TRUTHS.get(cell.lower())


def is_number(cell: str) -> bool:
    return number(cell, ".") is not None or number(cell, ",") is not None


def only_mark(cell: str) -> Mark | None:
    """The decimal mark that the cell needs. None for 12, which needs none, and for 1,234, which may have either."""
    point, comma = (_NUMBER[mark].fullmatch(cell) for mark in ".,")
    return "." if point and not comma else "," if comma and not point else None
