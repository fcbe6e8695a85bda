"""The search for counterexamples that only a run has. The imported network cannot see those, so onnxruntime guides."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rsb.compiled import BLOCK, WIDTH, spend
from rsb.formats import Affine, Case, Goal, Witness
from rsb.support import Deadline

from .landscape import Landscape
from .strategy import glance

_IN_A_ROUND, _MOST_ROUNDS, _FEWEST_ROUNDS = 64, 48, 2
_MOST_PRODUCTS = 4e9  # of all runs
_SMALLEST_STEP = -9  # a power of ten, against the box
_MOST_ROWS = 4
_FAR = 1e5


class Replays(NamedTuple):
    witness: Witness | None
    undefined: np.ndarray | None  # inputs at which an output that the property reads is NaN or infinite


def by_replays(case: Case, starts: np.ndarray, deadline: Deadline) -> Replays:
    """Try the `starts` [points, inputs] and corners, and then points at every distance from the best so far."""
    region, network, random = case.written or case.region, case.network, np.random.default_rng(0)
    least, most = case.admissible(region.lower), case.admissible(region.upper)
    is_read = np.any([goal.outputs.any(axis=0) for goal in region.goals], axis=0)
    shape, seen, undefined = (_IN_A_ROUND, len(least)), set[bytes](), None
    best, lowest = case.admissible(starts[0]), np.inf
    points = np.vstack([starts, least, most, np.zeros_like(least), np.where(random.random(shape) < 0.5, least, most)])
    for _ in range(int(np.clip(_MOST_PRODUCTS / _IN_A_ROUND / (network.weights + 1), _FEWEST_ROUNDS, _MOST_ROUNDS))):
        deadline.check()
        with np.errstate(all="ignore"):
            points = network.rounded(np.where(case.integer, np.rint(points), points).clip(least, most))
            points = network.rounded(case.within_ball(points))
            fresh = {
                key: point for point in points if (key := point.tobytes()) not in seen and np.isfinite(point).all()
            }
            seen.update(fresh)
            if fresh:
                points = np.array(list(fresh.values()))
                outputs = np.array([network.replay(point) for point in points])
                spend(BLOCK, len(points) * network.weights // WIDTH)
                excess = np.min([_excess(goal, points, outputs) for goal in region.goals], axis=0)
                for point in points[np.argsort(excess, kind="stable")[: np.count_nonzero(excess <= 0)]]:
                    if witness := case.replay(point):
                        return Replays(witness, None)
                if undefined is None and len(lost := np.flatnonzero(~np.isfinite(outputs[:, is_read]).all(axis=1))):
                    undefined = points[lost[0]]
                if excess.min() <= lowest:
                    best, lowest = points[excess.argmin()], excess.min()
            steps = 10 ** random.uniform(_SMALLEST_STEP, 0.5, (_IN_A_ROUND, 1)) * (most - least)
            steps[::4] = most - least
            points = best + steps * random.uniform(-1, 1, shape)
    return Replays(None, undefined)


def _excess(goal: Goal, inputs: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """How far each point is from meeting the goal."""
    values = np.nan_to_num(outputs, posinf=1e200, neginf=-1e200) @ goal.outputs.T - goal.limits
    if goal.inputs is not None:
        values += inputs @ goal.inputs.T
    is_nan = np.isnan(outputs[:, goal.outputs.any(axis=0)]).any(axis=1)
    return np.where(is_nan, np.inf, values.max(axis=1, initial=-np.inf))


def extremes(case: Case, layer: int, rows: np.ndarray, deadline: Deadline) -> np.ndarray:
    """Points [points, inputs] at which some rows of a layer are high or low. The outputs count as one more layer."""
    network, rows = case.network, rows[:_MOST_ROWS]
    affine = (*network.layers, network.output)[layer]
    shorter = replace(network, layers=network.layers[:layer], output=Affine(affine.weight[rows], affine.bias[rows]))

    def found() -> Iterator[np.ndarray]:
        yield case.region.lower / 2 + case.region.upper / 2
        for row in np.vstack([np.eye(len(rows)), -np.eye(len(rows))]):
            goal = Goal(row[None], np.array([-_FAR]), np.zeros(1, bool))
            landscape = Landscape(Case(shorter, case.region, case.integer), [goal], deadline, None)
            for descent in glance(landscape, np.random.default_rng(0)):
                yield descent.position[:, np.argsort(descent.loss, kind="stable")[0]].astype(float)

    with np.errstate(all="ignore"):
        return np.array(list(found()))
