"""The rows of a goal that name inputs only. They constrain the box, whatever the network does."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .property import Goal, Region

_ROUNDS = 8
_ROUNDING = 2.0**-50


def is_input_row(goal: Goal) -> np.ndarray:
    if goal.inputs is None:
        return np.zeros(len(goal.limits), bool)
    return np.asarray(goal.inputs.any(axis=1) & ~goal.outputs.any(axis=1))


def rows_of(goal: Goal, chosen: np.ndarray) -> Goal:
    inputs = None if goal.inputs is None else goal.inputs[chosen]
    return Goal(goal.outputs[chosen], goal.limits[chosen], goal.strict[chosen], inputs)


def with_rows(goal: Goal, outputs: np.ndarray, limit: float, strict: np.ndarray | bool) -> Goal:
    """With further rows that name no input."""
    count = len(outputs)
    inputs = None if goal.inputs is None else np.pad(goal.inputs, ((0, count), (0, 0)))
    limits, strict = np.append(goal.limits, np.full(count, limit)), np.append(goal.strict, np.full(count, strict))
    return Goal(np.vstack([goal.outputs, outputs]), limits, strict, inputs)


def shared_input_rows(goals: Sequence[Goal]) -> list[np.ndarray]:
    """For each goal, a mask of its input rows that every other goal has too."""
    if any(goal.inputs is None for goal in goals):
        return [np.zeros(len(goal.limits), bool) for goal in goals]
    keys = [_keys(goal) for goal in goals]
    shared = set.intersection(*map(set, keys))
    return [is_input_row(goal) & [key in shared for key in own] for goal, own in zip(goals, keys, strict=True)]


def equalities(goal: Goal) -> np.ndarray:
    """One of each pair of input rows that are each other's opposites."""
    if not (is_own := is_input_row(goal)).any():
        return np.zeros(0, int)
    rows = _with_limits(goal)
    rows[is_own] /= np.abs(rows[is_own]).max(axis=1)[:, None]
    place = {(rows[row] + 0.0).tobytes(): row for row in np.flatnonzero(is_own)}
    return np.array([row for row in place.values() if place.get((0.0 - rows[row]).tobytes(), -1) > row], int)


def shrunk(region: Region) -> Region:
    """The hull of what the input rows leave of the box, with the goals that they leave anything to."""
    if all(goal.inputs is None for goal in region.goals):
        return region
    boxes = {goal: box for goal in region.goals if (box := _box_of(goal, region.lower, region.upper))}
    if not boxes:
        return replace(region, goals=())
    lower, upper = np.min([box[0] for box in boxes.values()], 0), np.max([box[1] for box in boxes.values()], 0)
    return replace(region.part(lower, upper), goals=tuple(boxes))


def _box_of(goal: Goal, lower: np.ndarray, upper: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    if goal.inputs is None or not (is_own := is_input_row(goal)).any():
        return lower, upper
    rows, limits = goal.inputs[is_own], goal.limits[is_own]
    with np.errstate(all="ignore"):  # what overflows gives NaN or an infinite room, which moves no end
        for _ in range(_ROUNDS):
            size = np.abs(rows) @ np.maximum(np.abs(lower), np.abs(upper)) + np.abs(limits)
            spare = limits - (rows * np.where(rows > 0, lower, upper)).sum(axis=1)
            spare += _ROUNDING * (len(lower) + 4) * size
            if (spare < 0).any():
                return None
            room, before = spare[:, None] / np.abs(rows), upper - lower
            lower, upper = (
                np.fmax(lower, upper - np.where(rows < 0, room, np.inf).min(axis=0)),
                np.fmin(upper, lower + np.where(rows > 0, room, np.inf).min(axis=0)),
            )
            if (lower > upper).any():
                return None
            if (upper - lower >= 0.99 * before).all():
                break
    return lower, upper


def _with_limits(goal: Goal) -> np.ndarray:
    assert goal.inputs is not None
    return np.column_stack([goal.inputs, goal.limits])


def _keys(goal: Goal) -> list[bytes | None]:
    rows = _with_limits(goal) + 0.0  # no negative zero
    return [row.tobytes() if is_own else None for row, is_own in zip(rows, is_input_row(goal), strict=True)]
