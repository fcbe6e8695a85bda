"""The operators of the language: what each takes and gives, and its value on constants."""

import math
import operator
from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

from ..model import BOOLEAN, INT, REAL
from ..runtime import idiv, mod

NUMBER, ALIKE = "number", "alike"  # as a result, NUMBER is REAL if any argument is


class Operator(NamedTuple):
    arity: int | None  # None for any number
    takes: str
    gives: str
    apply: Callable[..., Any]


OPERATORS = {
    "not": Operator(1, BOOLEAN, BOOLEAN, operator.not_),
    "and": Operator(None, BOOLEAN, BOOLEAN, lambda *values: all(values)),
    "or": Operator(None, BOOLEAN, BOOLEAN, lambda *values: any(values)),
    "xor": Operator(2, BOOLEAN, BOOLEAN, operator.ne),
    "xnor": Operator(2, BOOLEAN, BOOLEAN, operator.eq),
    "equivalent": Operator(2, BOOLEAN, BOOLEAN, operator.eq),
    "implies": Operator(2, BOOLEAN, BOOLEAN, operator.le),
    "count": Operator(None, BOOLEAN, INT, lambda *values: sum(values)),
    "eq": Operator(2, ALIKE, BOOLEAN, operator.eq),
    "neq": Operator(2, ALIKE, BOOLEAN, operator.ne),
    "lt": Operator(2, NUMBER, BOOLEAN, operator.lt),
    "lte": Operator(2, NUMBER, BOOLEAN, operator.le),
    "gt": Operator(2, NUMBER, BOOLEAN, operator.gt),
    "gte": Operator(2, NUMBER, BOOLEAN, operator.ge),
    "neg": Operator(1, NUMBER, NUMBER, operator.neg),
    "abs": Operator(1, NUMBER, NUMBER, abs),
    "min": Operator(None, NUMBER, NUMBER, lambda *values: min(values)),
    "max": Operator(None, NUMBER, NUMBER, lambda *values: max(values)),
    "add": Operator(None, NUMBER, NUMBER, lambda *values: reduce(operator.add, values)),
    "mult": Operator(None, NUMBER, NUMBER, lambda *values: reduce(operator.mul, values)),
    "sub": Operator(2, NUMBER, NUMBER, operator.sub),
    "idiv": Operator(2, INT, INT, idiv),
    "mod": Operator(2, INT, INT, mod),
    "rdiv": Operator(2, NUMBER, REAL, operator.truediv),
    "floor": Operator(1, NUMBER, INT, math.floor),
    "sin": Operator(1, NUMBER, REAL, math.sin),
    "cos": Operator(1, NUMBER, REAL, math.cos),
    "tan": Operator(1, NUMBER, REAL, math.tan),
    "exp": Operator(1, NUMBER, REAL, math.exp),
    "ln": Operator(1, NUMBER, REAL, math.log),
}

_LTL = dict.fromkeys(("next", "globally", "finally", "previous", "not_previous_not", "historically", "once"), 1)
_LTL |= dict.fromkeys(("until", "release", "since", "triggered"), 2)
TEMPORAL = {  # the arity of each, by the logic that has it
    "INVARSPEC": {},
    "CTLSPEC": {
        f"{paths}_{name}": _LTL[name]
        for paths in ("always", "exists")
        for name in ("next", "globally", "finally", "until")
    },
    "LTLSPEC": _LTL
    | {f"{name}_bounded": arity for name, arity in _LTL.items() if name != "next" and "previous" not in name},
}
