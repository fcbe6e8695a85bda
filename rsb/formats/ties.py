"""Goals that compare the results of a softmax, said of its scores."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .decisions import Ties
from .input_rows import rows_of, with_rows
from .property import Goal, Region


class Comparison(NamedTuple):
    """A row that says that one result is no higher than another."""

    row: int
    scores: range  # the columns of their group
    ties: Ties


def compares_two_outputs(goal: Goal) -> np.ndarray:
    """For each row, whether it is c·(y_i - y_j) against zero, which a softmax leaves as it is."""
    return names_only_outputs(goal, 2) & (goal.outputs.sum(axis=1) == 0) & (goal.limits == 0)


def names_only_outputs(goal: Goal, count: int) -> np.ndarray:
    named = np.count_nonzero(goal.outputs, axis=1) == count
    return named if goal.inputs is None else named & ~goal.inputs.any(axis=1)


def with_ties(regions: Sequence[Region], ties: Ties | None) -> list[Region]:
    """For a network whose outputs are the scores of its head."""
    if ties is None:
        return list(regions)

    def comparisons(goal: Goal) -> list[Comparison]:
        scores = range(goal.outputs.shape[1])
        return [Comparison(row, scores, ties) for row in np.flatnonzero(compares_two_outputs(goal)).tolist()]

    groups = dict.fromkeys(region.goals for region in regions)
    goals = {group: tied([(goal, comparisons(goal)) for goal in group]) for group in groups}
    return [replace(region, goals=goals[region.goals]) for region in regions]


def tied(goals: Sequence[tuple[Goal, list[Comparison]]]) -> tuple[Goal, ...]:
    """Goals that the scores meet wherever a run's results meet one of these, whose rows already read the scores.

    Either each comparison holds of the scores to within a margin, or both of its results have underflowed.
    """
    near = [_within_margins(*one) for one in goals]
    alone = {_sides(goal, 0) for goal, comparisons in goals if len(goal.limits) == len(comparisons) == 1}
    far: dict[tuple[int, int, int, Goal | None], Goal] = {}
    for goal, comparisons in goals:
        pairs = {_sides(goal, comparison.row) for comparison in comparisons}
        for row, scores, ties in comparisons:
            low, high = _sides(goal, row)
            for top in scores:
                # The highest score has a result that is far from zero.
                is_possible = ties.depth < 1 or pairs.isdisjoint({(top, low), (top, high)})
                if is_possible and top not in (low, high) and (low, top) not in alone:
                    key = min(low, high), max(low, high), top, goal if len(comparisons) < len(goal.limits) else None
                    if key not in far:
                        far[key] = _underflowing(goal, comparisons, (low, high), top, ties.depth)
    return (*near, *far.values())


def _sides(goal: Goal, row: int) -> tuple[int, int]:
    """The column that the row asks to be lower, and the other."""
    return int(goal.outputs[row].argmax()), int(goal.outputs[row].argmin())


def _within_margins(goal: Goal, comparisons: list[Comparison]) -> Goal:
    limits, strict = goal.limits.copy(), goal.strict.copy()
    for row, _, ties in comparisons:
        limits[row], strict[row] = goal.outputs[row].max() * ties.margin, False
    return replace(goal, limits=limits, strict=strict) if comparisons else goal


def _underflowing(goal: Goal, comparisons: list[Comparison], sides: tuple[int, int], top: int, depth: float) -> Goal:
    rest = rows_of(goal, ~np.isin(np.arange(len(goal.limits)), [comparison.row for comparison in comparisons]))
    rows = np.zeros((2, goal.outputs.shape[1]))
    rows[[0, 1], sides], rows[:, top] = 1, -1
    return with_rows(rest, rows, 1 - depth, False)
