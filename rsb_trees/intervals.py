"""The range of a gate's value, from its arguments' ranges. False is 0 and true is 1.

Rounding keeps order, so the same float64 operation on the ends encloses what the runner computes inside.
"""

import math
import sys
from collections.abc import Callable, Sequence

from .model import BOOLEAN, INT, LARGEST_INTEGER
from .runtime import idiv, mod

Interval = tuple[float, float]
EVERYTHING, EITHER = (-math.inf, math.inf), (0.0, 1.0)
LARGEST_REAL, LARGEST_EXPONENT = sys.float_info.max, math.log(sys.float_info.max)
FUNCTIONS: dict[str, Callable[[float], float]] = {
    "sin": math.sin,
    "cos": math.cos,
    "tan": math.tan,
    "ln": math.log,
    "exp": lambda x: math.exp(x) if x <= LARGEST_EXPONENT else math.inf,
}


def is_point(interval: Interval) -> bool:
    return interval[0] == interval[1]


def hull(intervals: Sequence[Interval]) -> Interval:
    return min(low for low, _ in intervals), max(high for _, high in intervals)


def interval_of(operator: str, kind: str, arguments: Sequence[Interval], on_reals: bool) -> Interval:
    a, *rest = arguments
    if operator == "ite":
        return rest[not a[0]] if is_point(a) else hull(rest)
    if operator == "select":  # an index out of range is a fault, and takes the nearest element meanwhile
        first, last = (int(min(max(end, 0), len(rest) - 1)) for end in a)
        return hull(rest[first : last + 1])
    if on_reals and not all(math.isfinite(end) for interval in arguments for end in interval):
        return EITHER if kind == BOOLEAN else EVERYTHING  # it may be NaN, which has no order
    low, high = _plain(operator, a, rest[0] if rest else a)
    if kind == INT:  # past this size float64 rounds, and the runner does not
        low = min(low, LARGEST_INTEGER) if low > -LARGEST_INTEGER else -math.inf
        high = max(high, -LARGEST_INTEGER) if high < LARGEST_INTEGER else math.inf
    return float(low), float(high)


def _plain(operator: str, a: Interval, b: Interval) -> Interval:
    match operator:
        case "not":
            return 1 - a[1], 1 - a[0]
        case "and" | "min":
            return min(a[0], b[0]), min(a[1], b[1])
        case "or" | "max":
            return max(a[0], b[0]), max(a[1], b[1])
        case "eq":
            return is_point(a) and a == b, a[0] <= b[1] and b[0] <= a[1]
        case "lt":
            return a[1] < b[0], a[0] < b[1]
        case "lte":
            return a[1] <= b[0], a[0] <= b[1]
        case "real":
            return a if max(-a[0], a[1]) < math.inf else EVERYTHING
        case "neg":
            return -a[1], -a[0]
        case "abs":
            return max(a[0], -a[1], 0), max(-a[0], a[1])
        case "add":
            return a[0] + b[0], a[1] + b[1]
        case "sub":
            return a[0] - b[1], a[1] - b[0]
        case "mult":
            return _ends([x * y if x and y else 0 for x in a for y in b])
        case "rdiv":
            return EVERYTHING if b[0] <= 0 <= b[1] else _ends([x / y for x in a for y in b])
        case "floor":
            return (a[0] // 1, a[1] // 1) if max(-a[0], a[1]) < math.inf else a
        case "idiv" | "mod":
            return _divided(operator, a, b)
    return _curved(operator, a)


def _ends(values: list[float]) -> Interval:
    return min(values), max(values)


def _divided(operator: str, a: Interval, b: Interval) -> Interval:
    is_plain = not b[0] <= 0 <= b[1] and all(map(math.isfinite, (*a, *b)))
    quotients = _ends([idiv(int(x), int(y)) for x in a for y in b]) if is_plain else None
    if operator == "idiv":
        return quotients or (-max(-a[0], a[1]), max(-a[0], a[1]))
    if quotients and is_point(quotients) and is_point(b):
        return _ends([mod(int(x), int(b[0])) for x in a])
    most = max(-b[0], b[1], 1) - 1
    return max(min(a[0], 0), -most), min(max(a[1], 0), most)


def _curved(operator: str, a: Interval) -> Interval:
    function = FUNCTIONS[operator]
    if operator == "ln" and a[0] <= 0:
        return EVERYTHING
    low, high = _ends([function(end) for end in a])
    if is_point(a):
        return (low, high) if math.isfinite(low) else EVERYTHING
    width = a[1] - a[0]
    if operator == "tan" and not (width < 1.5 and math.cos(a[0]) * math.cos(a[1]) > 0):
        return EVERYTHING
    if operator in ("sin", "cos"):  # they stray from a chord by at most an eighth of its squared width
        room = width * width / 8 + 1e-15
        return max(low - room, -1), min(high + room, 1)
    if not math.isfinite(high):
        return EVERYTHING
    return low - 4 * math.ulp(low), high + 4 * math.ulp(high)  # a library's functions need not keep order exactly
