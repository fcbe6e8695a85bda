"""The search for counterexamples: projected gradient descent on the input box, from many starts."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from rsb.formats import Case, Goal, Witness
from rsb.memo import recalled
from rsb.support import NEVER, Deadline

from .landscape import Landscape
from .strategy import around, explore, glance

_ROUNDING = 1e-5  # a loss this small in float32 may be met in the file's own arithmetic
_REPLAYS = 3


def attack(
    case: Case,
    goals: Sequence[Goal],
    level: int,
    deadline: Deadline = NEVER,
    seed: int = 0,
    box: tuple[np.ndarray, np.ndarray] | None = None,
    start: np.ndarray | None = None,
) -> Witness | None:
    """Look for a point that meets one of the goals. The same arguments give the same answer.

    Level 0 costs about 25 gradients, level 1 about 200, and each further level three times the one before.
    `box` confines it to a part of the case's, and `start` is a point to descend from before all others.
    """
    if not goals:
        return None
    found: list[Witness] = []

    def failure() -> np.ndarray | None:
        found.extend(filter(None, [_attack(case, goals, level, deadline, seed, box, start)]))
        return None if found else np.zeros(0)

    def inputs() -> tuple[object, ...]:
        network, region = case.network, case.region
        affines = [(one.weight.data, one.weight.indices, one.bias) for one in (*network.layers, network.output)]
        aims = [(goal.outputs, goal.inputs, goal.limits, goal.strict) for goal in (*goals, *region.goals)]
        kinds = [layer.operator.name for layer in network.layers], [str(port.dtype) for port in network.inputs]
        ball = region.ball and (region.ball.centre, region.ball.weight, region.ball.order)
        return affines, kinds, aims, region.lower, region.upper, ball, case.integer, level, seed, box, start

    _ = recalled(failure, inputs) if level else failure()
    return found[0] if found else None


def _attack(
    case: Case, goals: Sequence[Goal], level: int, deadline: Deadline, seed: int,
    box: tuple[np.ndarray, np.ndarray] | None, start: np.ndarray | None,
) -> Witness | None:  # fmt: skip
    # What overflows float32 gives a loss that is never the best, or a point that does not replay.
    with np.errstate(all="ignore"):
        landscape, random = Landscape(case, goals, deadline, box), np.random.default_rng([level, seed])
        rounds = explore(landscape, random, level) if level else glance(landscape, random)
        for found in rounds if start is None else chain([around(landscape, random, start)], rounds):
            for index in np.argsort(found.loss, kind="stable")[:_REPLAYS]:
                # A descent only circles an equality, so its best points are put on it whatever their loss.
                if not (found.loss[index] <= _ROUNDING or case.snappers):
                    break
                deadline.check()
                if witness := case.replay(found.position[:, index].astype(np.float64)):
                    return witness
    return None
