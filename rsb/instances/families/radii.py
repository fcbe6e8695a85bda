"""The radius at which a box around one input is as hard as a tier asks."""

import math
from collections.abc import Callable

import numpy as np

from rsb.formats import Case

from ..selection import smallest_broken
from .references import Reference, estimated_work

CaseAt = Callable[[float], Case]

TIER_WORK = {"1": 1.2e9, "2": 1.2e10, "3": 1.2e11}  # of the reference's search
SMALL_TIER_WORK = {"1": 2e7, "2": 6e7, "3": 2e8}
JITTER = 0.005  # of the radius, either way; it takes away what the last steps learned of the reference's luck
_OCTAVES = 9  # below the task's largest radius
_ATTACK_STEPS, _STEPS = 6, 9
_NEAR, _FAR = 1.5, 4.0  # factors off a tier's work at which the search stops, and at which it has failed


def tier_radius(
    case_at: CaseAt, largest: float, work: float, reference: Reference, random: np.random.Generator
) -> float | None:
    """None if no radius comes near that work before the property breaks."""
    if (high := least_broken(case_at, largest)) is None:
        return None
    low, tried = high / 6, []
    for _ in range(_STEPS):
        radius = math.sqrt(low * high)
        found = estimated_work(case_at(radius), reference, random, _FAR * work)
        tried.append((abs(math.log(max(found, 1) / work)), radius))
        if tried[-1][0] < math.log(_NEAR):
            break
        low, high = (radius, high) if found < work else (low, radius)
    miss, radius = min(tried)
    return radius * (1 + random.uniform(-JITTER, JITTER)) if miss < math.log(_FAR) else None


def least_broken(case_at: CaseAt, largest: float) -> float | None:
    """None if the input lies on the edge of its class, or if nothing breaks it."""
    broken = smallest_broken(case_at, largest / 2**_OCTAVES, largest, _ATTACK_STEPS)
    return None if broken == largest else broken
