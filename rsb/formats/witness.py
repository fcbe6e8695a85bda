"""Turning a promising point into a counterexample that onnxruntime confirms."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from .input_rows import equalities
from .network import Network, spans
from .property import Goal, Region

if TYPE_CHECKING:
    from .snapping import Snapper

_NEAR = 1e-5  # of a row's terms: a point that misses by more is not worth snapping
_STEPS = (2.0**-16, -(2.0**-16), 2.0**-8, -(2.0**-8), 1 / 8, -1 / 8, 1, 1.5)  # of the way to the centre of the box


@dataclass(frozen=True, eq=False)
class Witness:
    """A counterexample.

    Attributes:
        inputs: The flat inputs. Each is exact in its tensor's type.
        outputs: The flat outputs, as onnxruntime computed them. One that overflowed is infinite.
    """

    inputs: np.ndarray
    outputs: np.ndarray


@dataclass(frozen=True, eq=False)
class Case:
    """A network on one region of a property."""

    network: Network
    region: Region
    integer: np.ndarray  # bool [inputs]
    written: Region | None = None  # as the property has it, if `region` has restated goals or a wider box

    @property
    def written_goals(self) -> tuple[Goal, ...]:
        return (self.written or self.region).goals

    @cached_property
    def snappers(self) -> "tuple[Snapper, ...]":
        """With these, a replay also tries points nearby that meet a goal's equalities exactly."""
        unrelaxed = (
            goal if goal.written_limits is None else replace(goal, limits=goal.written_limits)
            for goal in self.written_goals
            if goal.inputs is not None
        )
        if not (goals := [goal for goal in unrelaxed if len(equalities(goal))]):
            return ()
        from .snapping import Snapper  # few properties need what it loads

        return tuple(Snapper(goal, self.written or self.region, self.integer, self.network.rounded) for goal in goals)

    def replay(self, point: np.ndarray) -> Witness | None:
        """The witness at the nearest admissible inputs, if onnxruntime's outputs there meet a goal."""
        if not np.isfinite(point).all():
            return None
        witness = self._witness_at(point, may_step=True)
        for snapper in self.snappers:
            witness = witness or self._snapped_witness(snapper, point)
        return witness

    def _snapped_witness(self, snapper: "Snapper", point: np.ndarray) -> Witness | None:
        with np.errstate(all="ignore"):
            goal, point = snapper.goal, snapper.projected(point)
            rows = np.hstack([goal.outputs, goal.inputs])  # type: ignore[list-item]
            values = np.append(self.network.replay(self.admissible(point)), point)
            if not (rows @ values - goal.limits <= _NEAR * (np.abs(rows) @ (np.abs(values) + 1))).all():
                return None
            return next(filter(None, map(self._witness_at, snapper.snapped(point))), None)

    def _witness_at(self, point: np.ndarray, may_step: bool = False) -> Witness | None:
        inputs, ball = self.admissible(point), (self.written or self.region).ball
        if ball and not ball.holds(inputs := self.admissible(self.within_ball(inputs))):
            return None
        outputs = self.network.replay(inputs)
        if not np.isfinite(inputs).all() or np.isnan(outputs).all():  # a run that fails gives only NaN
            return None
        met = [goal for goal in self.written_goals if goal.rows_hold(inputs, outputs)]
        if any(goal.confirm is None or goal.confirm(inputs, outputs) for goal in met):
            return Witness(inputs, outputs)
        if not (met and may_step):
            return None
        # Searches end on the edge of a constraint, which is where the rounding of an assert decides it.
        inwards = self.region.lower / 2 + self.region.upper / 2 - inputs
        return next(filter(None, (self._witness_at(inputs + share * inwards) for share in _STEPS)), None)

    def within_ball(self, points: np.ndarray) -> np.ndarray:
        """Points [..., inputs] of the box, each pulled so far in that no rounding to its type takes it out."""
        region = self.written or self.region
        if (ball := region.ball) is None:
            return points
        with np.errstate(over="ignore", invalid="ignore"):
            size = self.network.rounded(np.maximum(-region.lower, region.upper))
            steps = np.where(ball.weight > 0, self._next(size, np.inf) - size, 0)
        anchor = ball.centre.clip(region.lower, region.upper)
        pulled = ball.pulled_in(points, anchor, float(ball.lengths(steps)))
        return points if points.ndim == 1 and ball.holds(points) else pulled

    def admissible(self, point: np.ndarray) -> np.ndarray:
        """Round into the box. Where an interval holds no number of the input type, take the nearest."""
        region = self.written or self.region
        point = np.clip(np.where(self.integer, np.rint(point), point), region.lower, region.upper)
        with np.errstate(over="ignore"):
            ends = self.network.rounded(
                np.stack([region.lower, region.upper, point, region.lower / 2 + region.upper / 2])
            )
            least, most, rounded, nearest = ends
            lower_open, upper_open = region.open_ends
            is_low = (least < region.lower) | (lower_open & (least == region.lower))
            is_high = (most > region.upper) | (upper_open & (most == region.upper))
            least, most = (
                np.where(is_low, self._next(least, np.inf), least),
                np.where(is_high, self._next(most, -np.inf), most),
            )
        return np.where(least <= most, np.clip(rounded, least, most), nearest)

    def _next(self, inputs: np.ndarray, towards: float) -> np.ndarray:
        """The neighbouring values of each floating-point type. A whole input's ends are whole already."""
        return np.concatenate(
            [
                inputs[span] if port.is_whole else np.nextafter(inputs[span].astype(port.dtype), towards)
                for port, span in spans(self.network.inputs)
            ]
        )
