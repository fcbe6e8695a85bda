"""Properties with a counterexample that the root's attacks miss. No strategy has a say in them."""

from dataclasses import replace

import numpy as np

from rsb.attack import attack
from rsb.formats import Case, Region, Witness
from rsb.search import cheap_rounds, roots_of

from .radii import CaseAt, least_broken

_WIDENING = 2.0, 5.0  # near the least radius that breaks, a short attack misses next to nothing
_SMALL_WIDENING = 1.1, 1.6  # or all neurons are unstable, and each move is dear
_STEPS = 9


def hidden_counterexample(
    case_at: CaseAt, largest: float, random: np.random.Generator, is_small: bool
) -> Region | None:
    """A wide box, whose goals ask for a larger violation than a short attack finds, but a long attack does."""
    if (radius := least_broken(case_at, largest)) is None:
        return None
    short, long, opening = (0, 1, None) if is_small else (1, 3, cheap_rounds)  # level 1 sweeps a small network
    wide = case_at(radius * random.uniform(*_SMALL_WIDENING if is_small else _WIDENING))

    def asking_for(margin: float) -> Case:
        goals = tuple(replace(goal, limits=goal.limits - margin) for goal in wide.region.goals)
        return replace(wide, region=replace(wide.region, goals=goals))

    def breaks(margin: float, level: int, seed: int = 0) -> bool:
        return attack(case := asking_for(margin), case.region.goals, level, seed=seed) is not None

    found, missed = 0.0, 0.25
    while breaks(missed, short):
        found, missed = missed, 2 * missed
    for _ in range(_STEPS):
        middle = (found + missed) / 2
        found, missed = (middle, missed) if breaks(middle, short) else (found, middle)
    if not breaks(missed, long, int(random.integers(2**30, 2**31))):
        return None
    return None if isinstance(roots_of(case := asking_for(missed), opening), Witness) else case.region
