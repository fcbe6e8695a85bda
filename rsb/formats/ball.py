"""A ball in the L1 or L2 norm, which confines the inputs of a region further than its box."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

_ROUNDING = 1e-8  # of a norm: a proof covers so much more than the ball, and a witness keeps so far inside


@dataclass(frozen=True, eq=False)
class Ball:
    """The points x at which the norm of `weight * (x - centre)` is at most 1."""

    centre: np.ndarray  # float64 [input_size]
    weight: np.ndarray  # zero for an input that the ball leaves alone
    order: Literal[1, 2]

    def norms(self, points: np.ndarray) -> np.ndarray:
        """Of points [..., input_size]."""
        return self.lengths(points - self.centre)

    def lengths(self, steps: np.ndarray) -> np.ndarray:
        return np.linalg.norm(self.weight * steps, self.order, axis=-1)

    def holds(self, point: np.ndarray) -> bool:
        return bool(self.norms(point) <= 1 - _ROUNDING)

    def misses(self, lower: np.ndarray, upper: np.ndarray) -> bool:
        return bool(self.norms(self.centre.clip(lower, upper)) > 1 + _ROUNDING)

    def hull(self) -> tuple[np.ndarray, np.ndarray]:
        with np.errstate(divide="ignore"):
            reach = (1 + _ROUNDING) / self.weight
        return np.nextafter(self.centre - reach, -np.inf), np.nextafter(self.centre + reach, np.inf)

    def widened(self, steps: np.ndarray) -> "Ball":
        """It also holds each of its points after that has moved by up to so much."""
        return replace(self, weight=self.weight / (1 + self.lengths(steps)))

    def pulled_in(self, points: np.ndarray, anchor: np.ndarray, margin: float = 0.0) -> np.ndarray:
        """Each moved towards a point of the ball, until its norm is `margin` short of 1."""
        norms, least, most = self.norms(points)[..., None], self.norms(anchor), 1 - 2 * _ROUNDING - margin
        share = (most - least) / np.maximum(norms - least, 1e-300)  # as a norm is convex
        return np.where((norms > most) & (self.weight > 0), anchor + share.clip(0, 1) * (points - anchor), points)

    def packed(self, origin: np.ndarray, unit: np.ndarray, free: np.ndarray, width: int) -> np.ndarray:
        """As kernels take it, in variables v with `x[free] = origin[free] + unit[free] * v`, padded to `width`.

        The other inputs stay at the origin.
        """
        offsets, packed = self.centre - origin, np.zeros(2 * width + 2)
        packed[: len(free)] = offsets[free] / unit[free]
        packed[width : width + len(free)] = (self.weight * unit)[free]
        spent = np.delete(np.abs(self.weight * offsets), free) ** self.order
        packed[-2:] = 1 + 4 * _ROUNDING - spent.sum() * (1 - _ROUNDING), self.order
        return packed
