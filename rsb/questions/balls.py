"""The balls of every radius around one input, in a user's units."""

import math
from dataclasses import dataclass, replace

import numpy as np

from rsb.formats import Ball, Goal, Region

_ROUNDING = 2.0**-49  # of the few float64 operations between the user's numbers and an end
_LEAST_REACH = 1e-100  # so that the square of a weight is finite


@dataclass(frozen=True, eq=False)
class Balls:
    """The points of [least, most] at which the norm of `(x - centre) / scale` is at most the radius.

    All arrays are in the network's units.
    """

    centre: np.ndarray
    order: float
    scale: np.ndarray  # 0 fixes an input
    least: np.ndarray
    most: np.ndarray
    shift: np.ndarray | float = 0.0  # the size of what normalising took away, with which its rounding grows

    def distance(self, point: np.ndarray) -> float:
        moves = self.scale > 0
        return float(np.linalg.norm((point - self.centre)[moves] / self.scale[moves], self.order))

    def covering_radius(self) -> float:
        """One at which only `least` and `most` confine the inputs."""
        farthest = np.where(self.most - self.centre > self.centre - self.least, self.most, self.least)
        return 2 * self.distance(farthest)

    def region(self, radius: float, goals: tuple[Goal, ...]) -> Region:
        """Rounded outward, so a proof covers the whole ball. A witness from the margin does not count."""
        moves = (self.scale > 0) & (radius > 0)
        reach = np.where(moves, np.maximum(radius * self.scale, _LEAST_REACH), 0)
        slack = np.where(moves, _ROUNDING * (np.abs(self.centre) + self.shift + reach), 0)
        least, most = (
            end + side * np.where(moves, _ROUNDING * (np.abs(end) + self.shift), 0)
            for end, side in ((self.least, -1), (self.most, 1))
        )
        lower, upper = np.maximum(self.centre - reach - slack, least), np.minimum(self.centre + reach + slack, most)

        def is_inside(point: np.ndarray, _: np.ndarray) -> bool:
            return self.distance(point) <= radius and ((self.least <= point) & (point <= self.most))[moves].all().item()

        region = Region(lower, upper, tuple(replace(goal, confirm=is_inside) for goal in goals))
        if self.order == math.inf or not moves.any():
            return region
        weight = np.divide(1, reach, out=np.zeros_like(reach), where=moves)
        return replace(region, ball=Ball(self.centre, weight, 1 if self.order == 1 else 2).widened(slack))
