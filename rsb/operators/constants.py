"""The numbers of each `Operator`, for compiled code, by kind."""

from collections.abc import Sequence
from typing import Any

from rsb.compiled import Table, inlined

from .contract import Operator

RELU_KIND, SIGMOID_KIND, FIRST_LINKED_KIND = range(3)
_COLUMNS = 4
_TABLE = Table("rsb_operator_constants")
_start = _TABLE.start


def publish(operators: Sequence[Operator]) -> None:
    rows = ((one.stake, one.narrowest, one.price, one.jumps_within is not None) for one in operators)
    _TABLE.provide([number for row in rows for number in row])


def _column(column: int, kind_of_number: type) -> Any:
    return inlined(lambda kind: kind_of_number(_start()[_COLUMNS * kind + column]))


stake_of, narrowest_of, price_of, has_jumps = map(_column, range(_COLUMNS), (float, float, int, bool))
is_rectifier = inlined(lambda kind: kind == RELU_KIND)
is_linked = inlined(lambda kind: kind >= FIRST_LINKED_KIND)
