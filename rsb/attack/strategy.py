"""Where descents start, which of them go on, and how much each level spends."""

from collections.abc import Iterator

import numpy as np

from rsb.compiled import STREAM, WIDTH, spend

from .landscape import Gait, Landscape, Points

_LANES = np.arange(WIDTH)
_OVERSHOOT = (2 + 2 * (_LANES / 8) ** 2).astype(np.float32)
_STEPS_OF_A_DRAW = 60
_LEAST_PASS_WORK = 100_000  # a smaller network gets more rounds for the same level
_MOST_EXTRA_ROUNDS = 6
_SAMPLING_WORK = 4_000_000
_FEW_INPUTS = 32  # with more, random points all lie far from the extremes


def glance(landscape: Landscape, random: np.random.Generator) -> Iterator[Points]:
    """Level 0: a few steps towards each of the nearest goals, then some more from the best points."""
    starts = _samples(landscape, random, 1)
    starts[0, :, :1] = landscape.place(np.zeros((starts.shape[1], 1), np.float32))
    losses = landscape.losses(starts)[0]
    goal = np.resize(np.argsort(losses.min(axis=1), kind="stable")[:WIDTH], WIDTH)
    lane = np.where(landscape.goal_count > _LANES, losses[goal].argmin(axis=1), _LANES)
    found = landscape.descend(starts[0][:, lane], goal, Gait(1, 0.1, 0.3), 6, 0.3)
    yield found
    found = found.best(4).take(_LANES % 4)
    yield landscape.descend(found.position, found.goal, Gait(0.7, 0.1 * (_LANES // 4), 0.5), 18, 0.03)


def around(landscape: Landscape, random: np.random.Generator, start: np.ndarray) -> Points:
    """Descents from one point, each with a gait of its own."""
    position = np.repeat(start.astype(np.float32).clip(landscape.box.lower, landscape.box.upper)[:, None], WIDTH, 1)
    return landscape.descend(position, _LANES % landscape.goal_count, _gait(random, 0.5), 12, 0.1)


def explore(landscape: Landscape, random: np.random.Generator, level: int) -> Iterator[Points]:
    """Level 1 and up: rounds of fresh starts, in which the goals that came nearest get the most lanes."""
    rounds = 3 ** (level - 1) * min(max(_LEAST_PASS_WORK // landscape.pass_work, 1), _MOST_EXTRA_ROUNDS)
    nearest = np.full(landscape.goal_count, np.inf, np.float32)
    for _ in range(rounds):
        found = _sampled(landscape, random, nearest)
        yield found
        found = landscape.descend(found.position, found.goal, _gait(random, 1), 20, 0.1)
        for _ in range(4):
            np.minimum.at(nearest, found.goal, found.loss)
            goal = _likely_goals(nearest, random)
            found = found.joined(landscape.descend(_scattered(landscape, random), goal, _gait(random, 1), 20, 0.1))
        yield found
        found = found.best(WIDTH)
        found = found.joined(landscape.descend(found.position, found.goal, _gait(random, 0.4), 50, 0.05))
        yield found
        found = found.best(4).take(_LANES % 4)
        found = landscape.descend(found.position, found.goal, _gait(random, 0.05), 40, 0.02)
        np.minimum.at(nearest, found.goal, found.loss)
        yield found


def _samples(landscape: Landscape, random: np.random.Generator, batches: int) -> np.ndarray:
    """Random points [batches, inputs, WIDTH]. Later lanes overshoot the box more, to land on faces and corners."""
    offsets = random.random((batches, len(landscape.box.lower), WIDTH), np.float32)
    spend(STREAM, _STEPS_OF_A_DRAW * offsets.size // WIDTH)
    offsets -= 0.5
    offsets *= _OVERSHOOT
    return landscape.place(offsets)


def _sampled(landscape: Landscape, random: np.random.Generator, nearest: np.ndarray) -> Points:
    """Good random points for the goals that they come nearest to, noting each goal's loss in `nearest`."""
    few = np.count_nonzero(landscape.box.radius) <= _FEW_INPUTS
    points = _samples(landscape, random, min(max(_SAMPLING_WORK // landscape.measuring_work, 1), 256) if few else 1)
    losses = landscape.losses(points)
    least = losses.min(axis=(0, 2))
    np.minimum(nearest, least, out=nearest)
    goal = np.resize(np.argsort(least, kind="stable")[:WIDTH], WIDTH)
    own, rank = _LANES % landscape.goal_count, _LANES // landscape.goal_count
    by_goal = losses[:, goal[: own.max() + 1]].transpose(1, 0, 2).reshape(own.max() + 1, -1)
    batch, lane = np.divmod(np.argpartition(by_goal, rank.max(), axis=1)[own, rank], WIDTH)
    return Points(points[batch, :, lane].T, goal, losses[batch, goal, lane])


def _scattered(landscape: Landscape, random: np.random.Generator) -> np.ndarray:
    sizes = np.diff(landscape.weights.first_variable)
    layer = int(random.integers(len(sizes) // 2, len(sizes)))
    pull = random.standard_normal((sizes[layer], WIDTH), np.float32)
    return landscape.scatter(_samples(landscape, random, 1)[0], _gait(random, 1), layer, pull, 3)


def _likely_goals(nearest: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Draw goals with odds that fall as one over their rank."""
    ranks = ((len(nearest) + 1) ** random.random(WIDTH)).astype(np.int64) - 1
    return np.argsort(nearest, kind="stable")[np.minimum(ranks, len(nearest) - 1)]


def _gait(random: np.random.Generator, stride: float) -> Gait:
    """No one setting suits every network, so each lane draws its own."""
    draws = random.random((3, WIDTH))
    return Gait(stride * 1.5 * 0.2 ** draws[0], stride * 2 * 0.01 ** draws[1], 0.3 + 0.5 * draws[2])
