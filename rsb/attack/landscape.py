"""The loss of each goal over one box, and the ways to move on it. A loss at or below zero is a counterexample."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from rsb.compiled import METER, PRODUCT, WIDTH, aligned_zeros, spend
from rsb.formats import Case, Goal, Network
from rsb.support import Deadline

from .descent import Box, Tape, Walkers, descend, measure, scatter
from .packing import BLOCK, pack_goals, weights_of

_WORK_BETWEEN_CHECKS = 30_000_000  # some 10 to 30 ms
_WORK_OF_A_VARIABLE = 20  # in multiplications
_WORK_OF_A_PRICE = 10  # for a neuron of a linked operator, which is evaluated one lane at a time
_LARGEST = float(np.finfo(np.float32).max)


class Points(NamedTuple):
    position: np.ndarray  # float32 [inputs, count]
    goal: np.ndarray  # [count]
    loss: np.ndarray  # [count]

    def take(self, chosen: np.ndarray) -> "Points":
        return Points(self.position[:, chosen], self.goal[chosen], self.loss[chosen])

    def best(self, count: int) -> "Points":
        return self.take(np.argsort(self.loss, kind="stable")[:count])

    def joined(self, other: "Points") -> "Points":
        return Points(*(np.concatenate(pair, axis=-1) for pair in zip(self, other, strict=True)))


class Gait(NamedTuple):
    """How each lane moves; see `Walkers`."""

    stride: np.ndarray | float
    blur: np.ndarray | float
    inertia: np.ndarray | float


class Landscape:
    def __init__(
        self, case: Case, goals: Sequence[Goal], deadline: Deadline, box: tuple[np.ndarray, np.ndarray] | None = None
    ) -> None:
        self.weights = weights_of(case.network)
        self.goals, self.goal_count = pack_goals(goals, self.weights), len(goals)
        lower, upper = np.clip(box or (case.region.lower, case.region.upper), -_LARGEST, _LARGEST).astype(np.float32)
        self._ball, size = (case.written or case.region).ball, len(lower)
        packed = self._ball.packed(np.zeros(size), np.ones(size), np.arange(size), size) if self._ball else np.zeros(0)
        self.box = Box(lower, upper, upper / 2 - lower / 2, np.ascontiguousarray(case.integer), packed, METER.counts)
        variables = int(self.weights.first_variable[-1]) + 1
        self.tape = Tape(*aligned_zeros(3 * variables * WIDTH).reshape(3, variables, WIDTH))
        products = BLOCK * int((self.weights.end_column - self.weights.first_column).sum())
        self.pass_work = products + _WORK_OF_A_VARIABLE * variables + _linked_work(case.network)
        self.measuring_work = self.pass_work + len(self.goals.entries) + _WORK_OF_A_VARIABLE * len(goals)
        judging_work = WIDTH * len(self.goals.entries) // len(goals)
        self._steps_between_checks = max(1, _WORK_BETWEEN_CHECKS // (self.pass_work + judging_work))
        self._deadline = deadline

    def place(self, offsets: np.ndarray) -> np.ndarray:
        """Turn `offsets` [..., inputs, count] from the centre, in radii, into points that are clipped to the region."""
        lower, upper, radius = self.box.lower[:, None], self.box.upper[:, None], self.box.radius[:, None]
        offsets *= radius
        offsets += lower + radius
        offsets.clip(lower, upper, out=offsets)
        if ball := self._ball:
            points = offsets.swapaxes(-1, -2)
            points[...] = ball.pulled_in(points, ball.centre.clip(self.box.lower, self.box.upper))
        return offsets

    def losses(self, points: np.ndarray) -> np.ndarray:
        """Map points [batches, inputs, WIDTH] to losses [batches, goals, WIDTH]."""
        self._deadline.check()
        losses = np.empty((len(points), self.goal_count, WIDTH), np.float32)
        self._spend(len(points) * self.measuring_work)
        measure(self.weights, self.goals, self.box, self.tape, points, losses)
        return losses

    def descend(self, position: np.ndarray, goal: np.ndarray, gait: Gait, steps: int, last_stride: float) -> Points:
        """The best point on each of WIDTH descents, whose strides shrink to `last_stride` times the first."""
        walkers, schedule = self._walkers(position, goal, gait), _schedule(steps, last_stride)
        for first in range(0, steps, self._steps_between_checks):
            self._deadline.check()
            part = schedule[first : first + self._steps_between_checks]
            self._spend(2 * len(part) * self.pass_work)
            descend(self.weights, self.goals, self.box, self.tape, walkers, part)
        return Points(walkers.best_position, walkers.goal, walkers.best_loss)

    def scatter(self, position: np.ndarray, gait: Gait, layer: int, pull: np.ndarray, steps: int) -> np.ndarray:
        """Points that lie far apart as a layer sees them; random inputs all look alike to it."""
        walkers = self._walkers(position, np.zeros(WIDTH, np.int64), gait)
        for _ in range(steps):
            self._deadline.check()
            self._spend(2 * self.pass_work)
            scatter(self.weights, self.box, self.tape, walkers, layer, pull)
        return walkers.position

    def _spend(self, products: int) -> None:
        spend(PRODUCT, products)

    def _walkers(self, position: np.ndarray, goal: np.ndarray, gait: Gait) -> Walkers:
        current, momentum, best = aligned_zeros(3 * position.size).reshape(3, *position.shape)
        current[:] = best[:] = position
        loss, stride, blur, inertia = np.empty((4, WIDTH), np.float32)
        loss[:], stride[:], blur[:], inertia[:] = np.inf, *gait
        return Walkers(current, momentum, best, loss, goal, stride, blur, inertia)


def _linked_work(network: Network) -> int:
    linked = (layer for layer in network.layers if layer.operator.is_linked and not layer.operator.is_identity)
    return _WORK_OF_A_PRICE * sum(layer.operator.price * len(layer.bias) for layer in linked)


@lru_cache
def _schedule(steps: int, last_stride: float) -> np.ndarray:
    progress = np.linspace(0, 1, steps)
    return np.column_stack([last_stride**progress, np.maximum(1 - 1.25 * progress, 0) ** 2]).astype(np.float32)
