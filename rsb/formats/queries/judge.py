"""Where the competition's judge rejects a true counterexample, and the property that leaves those out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..network import Port, spans
from ..property import Goal, Property, Region
from ..witness import Witness

Test = Callable[[np.ndarray, np.ndarray], bool]


@dataclass(frozen=True, eq=False)
class Judge:
    prop: Property
    inputs: Sequence[Port]  # as the search numbers them
    outputs: Sequence[Port]
    asserts_hold: Test | None  # for VNN-LIB 2.0

    def accepts(self, witness: Witness) -> bool:
        inputs, outputs = witness.inputs, witness.outputs
        if self.asserts_hold:
            return self.asserts_hold(inputs, outputs)
        return bool(np.isfinite(outputs).all()) or any(
            _reads_each_infinity(goal.outputs, inputs, outputs) and goal.is_met(inputs, outputs)
            for region in self.prop.regions
            if (_rounded(region.lower, self.inputs) <= inputs).all()
            and (inputs <= _rounded(region.upper, self.inputs)).all()
            for goal in region.goals
        )

    def stricter(self) -> Property:
        """It accepts each witness of this. A proof of it says nothing of the property as it is written."""
        goals = {goal: goal for region in self.prop.regions for goal in region.goals}
        goals = {goal: self._stricter_goal(goal) for goal in goals}
        regions = (
            self._stricter_box(region, tuple(map(goals.__getitem__, region.goals))) for region in self.prop.regions
        )
        return replace(self.prop, regions=tuple(filter(None, regions)))

    def _stricter_goal(self, goal: Goal) -> Goal:
        if not self.asserts_hold:
            return replace(goal, confirm=partial(_reads_each_infinity, goal.outputs))
        # It compares an output with a constant in the output's type.
        limits, is_plain = goal.limits.copy(), goal.strict & (np.count_nonzero(goal.outputs, axis=1) == 1)
        if goal.inputs is not None:
            is_plain &= ~goal.inputs.any(axis=1)
        for port, span in spans(self.outputs):
            own = is_plain & (np.abs(goal.outputs[:, span]) == 1).any(axis=1)
            limits[own] = np.minimum(limits[own], _in_type(limits[own], port))
        return replace(goal, limits=limits, confirm=self.asserts_hold)

    def _stricter_box(self, region: Region, goals: tuple[Goal, ...]) -> Region | None:
        if not self.asserts_hold:
            return replace(region, goals=goals)
        lower_open, upper_open = region.open_ends
        lower = np.where(lower_open, np.maximum(region.lower, _rounded(region.lower, self.inputs)), region.lower)
        upper = np.where(upper_open, np.minimum(region.upper, _rounded(region.upper, self.inputs)), region.upper)
        is_empty = np.where(lower_open | upper_open, lower >= upper, lower > upper).any()
        return None if is_empty else replace(region, lower=lower, upper=upper, goals=goals)


def _reads_each_infinity(rows: np.ndarray, inputs: np.ndarray, outputs: np.ndarray) -> bool:
    """For VNN-LIB 1.0 it multiplies whole rows by the outputs, and zero times an infinity fails the row."""
    return bool(rows[:, ~np.isfinite(outputs)].all())


def _rounded(values: np.ndarray, ports: Sequence[Port]) -> np.ndarray:
    return np.concatenate([_in_type(values[span], port) for port, span in spans(ports)])


def _in_type(values: np.ndarray, port: Port) -> np.ndarray:
    if port.dtype.kind != "f":
        return values
    with np.errstate(over="ignore"):
        rounded = port.rounded(values)
    return np.where(np.isfinite(rounded), rounded, values)
