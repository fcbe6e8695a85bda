"""Closing in on a threshold, with proofs from below and witnesses from above."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Context

from rsb.formats import Witness
from rsb.search import Result
from rsb.support import Deadline

_FIRST_WORK, _MORE_WORK = 1e9, 4
_STRIDE, _FARTHEST = 4, 1e6  # outward, while an end is infinite: the growth of a step, and its limit in first steps
_DIGITS = 7


@dataclass(frozen=True)
class Bracket:
    """Two ends, between which the true value lies. It prints with them rounded outward.

    Attributes:
        proved: The end that a proof vouches for.
        witnessed: The end that a run in onnxruntime reached. It is infinite if none did.
        witness: That run.
        searches: How many verifications it took.
        reason: Why the ends are further apart than the tolerance. It is None if they are not.
    """

    proved: float
    witnessed: float
    witness: Witness | None = field(default=None, repr=False)
    searches: int = 0
    reason: str | None = None

    def __str__(self) -> str:
        ways = (ROUND_FLOOR, ROUND_CEILING)[:: 1 if self.proved <= self.witnessed else -1]
        proved, witnessed = (
            f"{float(Context(_DIGITS, way).create_decimal(end + 0.0)):.{_DIGITS}g}"
            for end, way in zip((self.proved, self.witnessed), ways, strict=True)
        )
        return f"proved {proved}, witnessed {witnessed}{f' ({self.reason})' if self.reason else ''}"


def narrowed(
    bracket: Bracket, search: Callable[[float, float], Result], valued: Callable[[Witness], tuple[float, Witness]],
    step: float, tolerance: float, deadline: Deadline, max_work: float | None,
) -> Bracket:  # fmt: skip
    """`search(point, work)` asks for a witness whose value is at most the point. `step` leads away from a finite end.

    A search near the threshold may never end. So the first round has only the root's bounds and attack, each later one
    has more work, and a round goes on beside the points that it could not decide.
    """
    origin = next(filter(math.isfinite, (bracket.proved, bracket.witnessed, 0.0)))
    work, most_work = 0.0, math.inf if max_work is None else max_work
    undecided: dict[float, Result] = {}
    while bracket.witnessed - bracket.proved > tolerance:
        if deadline.remaining() <= 0:
            return replace(bracket, reason="the time limit was reached")
        undecided = {at: result for at, result in undecided.items() if bracket.proved < at < bracket.witnessed}
        unknown = {at: result for at, result in undecided.items() if result.verdict == "unknown"}
        may_go_on = len(unknown) < len(undecided) and work < most_work
        least, most = min(undecided, default=bracket.witnessed), max(undecided, default=math.nan)
        # While more work is to come, a gap need only be narrow beside what is undecided and beside the answer.
        finest = max(tolerance / 4, min(most - least, abs(least - origin)) / 4 if may_go_on else 0)
        gaps = [(bracket.proved, least), *[(most, bracket.witnessed)] * bool(undecided)]
        points = [(high - low, _between(low, high, origin, step)) for low, high in gaps if high - low > finest]
        if points := [(width, point) for width, point in points if not math.isnan(point)]:
            result, bracket = search(point := max(points)[1], work), replace(bracket, searches=bracket.searches + 1)
            if result.verdict == "unsat":
                bracket = replace(bracket, proved=point)
            elif result.witness:
                value, witness = valued(result.witness)
                bracket = replace(bracket, witnessed=value, witness=witness)
            else:
                undecided[point] = result
        elif may_go_on:
            work, undecided = min(max(_MORE_WORK * work, _FIRST_WORK), most_work), unknown
        elif len(unknown) < len(undecided):
            return replace(bracket, reason="the limit on work was reached")
        else:
            reasons = (result.reason for result in unknown.values())
            return replace(bracket, reason=next(filter(None, reasons), "no further search can move an end"))
    return bracket


def _between(low: float, high: float, origin: float, step: float) -> float:
    """NaN if no point is worth a search."""
    if math.isfinite(low) and math.isfinite(high):
        point = low / 2 + high / 2
    elif math.isfinite(low) or math.isfinite(high):
        near, side = (low, 1) if math.isfinite(low) else (high, -1)
        reach = max(step, _STRIDE * side * (near - origin))
        point = origin + side * reach if reach <= _FARTHEST * step else math.nan
    else:
        point = origin
    return point if low < point < high else math.nan
