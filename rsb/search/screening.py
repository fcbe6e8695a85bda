"""Settling the easy ones among many small boxes together, as a root of its own would cost each of them far more."""

from collections.abc import Sequence

import numpy as np

from rsb.bounds import BatchedBounds, Forms
from rsb.formats import Case, Witness
from rsb.support import Deadline

from .domain_parts import FEW_INPUTS

MANY_BOXES = 16
_NUMBERS_AT_ONCE = 1 << 17
_FEWEST_AT_ONCE = 16
_MOST_ROUNDS = 8
_USEFUL_SHARE = 0.25  # of the parts, that a round must close to earn the next
_ROUNDING = 2.0**-51


def has_few_inputs(case: Case) -> bool:
    return int((case.region.lower < case.region.upper).sum()) <= FEW_INPUTS


def screened(cases: Sequence[Case], deadline: Deadline) -> Witness | list[Case]:
    """A counterexample, or the cases that are left. They must have few free inputs, and share one network."""
    network, goals = cases[0].network, _Goals(cases)
    lower, upper = np.array([(case.region.lower, case.region.upper) for case in cases]).transpose(1, 0, 2)
    free = np.argsort(lower == upper, axis=1, kind="stable")[:, : max((lower < upper).sum(axis=1).max(), 1)]
    bounds, owner, whole = BatchedBounds(network), np.arange(len(cases)), np.take_along_axis(upper - lower, free, 1)
    step = max(_NUMBERS_AT_ONCE // network.output.weight.shape[1], _FEWEST_AT_ONCE)
    for _ in range(_MOST_ROUNDS):
        is_open = np.empty(len(owner), bool)
        for own in (slice(first, first + step) for first in range(0, len(owner), step)):
            deadline.check()
            is_open[own], is_promising = goals.judged(bounds.of(lower[own], upper[own], free[owner[own]]), owner[own])
            for part in own.start + np.flatnonzero(is_promising)[:1]:
                if witness := cases[owner[part]].replay(lower[part] / 2 + upper[part] / 2):
                    return witness
        lower, upper, owner = lower[is_open], upper[is_open], owner[is_open]
        if not len(owner) or is_open.mean() > 1 - _USEFUL_SHARE:
            break
        shares = np.take_along_axis(upper - lower, free[owner], 1) / np.maximum(whole[owner], 1e-300)
        is_halved = np.arange(lower.shape[1]) == free[owner, shares.argmax(axis=1), None]
        middle = np.clip(lower / 2 + upper / 2, lower, upper)
        lower, upper = (
            np.vstack([lower, np.where(is_halved, middle, lower)]),
            np.vstack([np.where(is_halved, middle, upper), upper]),
        )
        owner = np.tile(owner, 2)
    return [cases[index] for index in np.unique(owner)]


class _Goals:
    """The rows of every case's goals in one table, over the outputs and then the inputs."""

    def __init__(self, cases: Sequence[Case]) -> None:
        goals, network = [goal for case in cases for goal in case.region.goals], cases[0].network
        self._rows = np.vstack([np.zeros((0, network.output_size))] + [goal.outputs for goal in goals])
        if any(goal.inputs is not None for goal in goals):
            inputs = [
                np.zeros((len(goal.limits), network.input_size)) if goal.inputs is None else goal.inputs
                for goal in goals
            ]
            self._rows = np.hstack([self._rows, np.vstack(inputs)])
        self._limits = np.concatenate([np.zeros(0)] + [goal.limits for goal in goals])
        self._first_goal = np.cumsum([0] + [len(case.region.goals) for case in cases])
        self._first_row = np.cumsum([0] + [len(goal.limits) for goal in goals])

    def judged(self, forms: Forms, owner: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each box, whether some goal of its owner may be met on it, and whether its centre seems to meet one."""
        box_of_goal, goal = _members(self._first_goal, owner)
        goal_of_row, row = _members(self._first_row, goal)
        rows, limits, box, width = self._rows[row], self._limits[row], box_of_goal[goal_of_row], self._rows.shape[1]
        with np.errstate(all="ignore"):
            rest = (forms.rest + _ROUNDING * (width + 16) * forms.size)[:width, box]
            terms = np.einsum("rv,vtr->rt", rows, forms.terms[:width, :, box])
            excess = Forms(
                terms[..., None], np.einsum("rv,vr->r", np.abs(rows), rest)[:, None] * (1 + _ROUNDING * width)
            )
            fails_everywhere, fails_in_the_middle = terms[:, 0] - excess.reach[:, 0] > limits, ~(terms[:, 0] <= limits)

        def has_goal_with_no(failing_row: np.ndarray) -> np.ndarray:
            return np.bincount(box_of_goal, np.bincount(goal_of_row, failing_row, len(goal)) == 0, len(owner)) > 0

        return has_goal_with_no(fails_everywhere), has_goal_with_no(fails_in_the_middle)


def _members(starts: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For every member of each of the groups, the place of its group in the list, and its own index."""
    counts = np.diff(starts)[groups]
    place = np.repeat(np.arange(len(groups)), counts)
    return place, np.arange(len(place)) + (starts[groups] - (counts.cumsum() - counts))[place]
