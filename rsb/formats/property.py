"""A property, stored as its unsafe set: a union of boxes, each with a union of goals."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from .ball import Ball


@dataclass(frozen=True, eq=False)
class Goal:
    """What a counterexample must meet: `outputs @ y + inputs @ x <= limits` in every row, `<` where `strict`.

    A goal with no rows is met everywhere.
    """

    outputs: np.ndarray  # float64 [rows, output_size]
    limits: np.ndarray  # float64 [rows]
    strict: np.ndarray  # bool [rows]
    inputs: np.ndarray | None = None  # float64 [rows, input_size]; None where no row names an input
    confirm: Callable[[np.ndarray, np.ndarray], bool] | None = None  # what else a witness must pass; no proof reads it
    written_limits: np.ndarray | None = None  # where `limits` allow for the rounding of a typed query's own sums

    def is_met(self, inputs: np.ndarray, outputs: np.ndarray) -> bool:
        return self.rows_hold(inputs, outputs) and (self.confirm is None or self.confirm(inputs, outputs))

    def rows_hold(self, inputs: np.ndarray, outputs: np.ndarray) -> bool:
        """An infinite output decides each row that reads it. A NaN fails such a row, and so does inf - inf."""
        rows, values, limits, strict = self.outputs, outputs, self.limits, self.strict
        if self.inputs is not None:
            rows, values = np.hstack([rows, self.inputs]), np.append(values, inputs)
        if not (is_finite := np.isfinite(values)).all():
            signs = np.sign(rows[:, ~is_finite])
            if ((signs != 0) & (signs != -np.sign(values[~is_finite]))).any():
                return False
            rest = ~signs.any(axis=1)
            rows, values, limits, strict = rows[rest][:, is_finite], values[is_finite], limits[rest], strict[rest]
        with np.errstate(over="ignore", invalid="ignore"):
            excess = rows @ values - limits
            clear = np.abs(excess) > 1e-9 * (np.abs(rows) @ np.abs(values)) + 1e-300
        if (excess[clear] > 0).any():
            return False
        for row in np.flatnonzero(~clear):  # rounding must not decide
            left = sum(Fraction(rows[row, i]) * Fraction(float(values[i])) for i in np.flatnonzero(rows[row]))
            if left > Fraction(limits[row]) or (strict[row] and left == Fraction(limits[row])):
                return False
        return True


@dataclass(frozen=True, eq=False)
class Region:
    """A finite, non-empty box of inputs, in which any one of the goals makes a counterexample."""

    lower: np.ndarray  # float64 [input_size]
    upper: np.ndarray
    goals: tuple[Goal, ...]
    # bool [input_size], true where the end itself is excluded; None where all ends are included
    lower_open: np.ndarray | None = None
    upper_open: np.ndarray | None = None
    ball: Ball | None = None  # only the points of the box that lie in it count

    @property
    def open_ends(self) -> tuple[np.ndarray, np.ndarray]:
        """`lower_open` and `upper_open`, as masks even where they are None."""
        none = np.zeros(len(self.lower), bool)
        return (
            none if self.lower_open is None else self.lower_open,
            none if self.upper_open is None else self.upper_open,
        )

    def part(self, lower: np.ndarray, upper: np.ndarray) -> "Region":
        """The same goals on a box within this one."""
        lower_open = None if self.lower_open is None else self.lower_open & (lower == self.lower)
        upper_open = None if self.upper_open is None else self.upper_open & (upper == self.upper)
        return Region(lower, upper, self.goals, lower_open, upper_open, self.ball)


@dataclass(frozen=True, eq=False)
class Property:
    input_size: int
    output_size: int
    regions: tuple[Region, ...]  # none if the asserts contradict each other
    integer: np.ndarray  # bool [input_size], true for an input that takes whole values only
    source: str = "the property"  # how messages name it
