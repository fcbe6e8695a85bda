"""Choosing instances that need branching. No branching rule has a say, so a suite favours none."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Protocol

import numpy as np

from rsb.attack import attack
from rsb.formats import Case, Network, Property, Witness, cases_of
from rsb.search import Opening, before_splits, cheap_open_goals, roots_of

_SMALLEST_RADIUS = 2.0**-16
_ATTACK_BISECTIONS = 10  # of 16 octaves, so to about 1%
_BOUND_BISECTIONS = 4  # of one octave; each costs far more than an attack
_RADIUS_DIGITS = 4
_FAILURES_IN_A_ROW = 50  # beyond one try for each image


class Around(Protocol):
    """A property for each radius, as `Neighbourhood` gives it."""

    def within(self, radius: float) -> Property: ...


@dataclass(frozen=True)
class Draw:
    """One try at an instance."""

    image: int
    position: float  # 0 where the root bounds stop proving, 1 where the attack starts to succeed


def draws(images: int, fraction: float, rng: np.random.Generator) -> Iterator[Draw]:
    """Every image in a random order, again and again, each time at a new position below `fraction`."""
    while True:
        for image in rng.permutation(images).tolist():
            yield Draw(image, rng.uniform(0, fraction))


def hard_instances(
    radii_of: Callable[[list[Draw]], Iterator[float | None]], tries: Iterator[Draw], count: int, images: int
) -> Iterator[tuple[int, float]]:
    """The image and radius of the first `count` distinct tries that succeed, or fewer if the images yield no more."""
    found: set[tuple[int, float]] = set()
    failures = 0
    while batch := list(islice(tries, count - len(found))):
        for draw, radius in zip(batch, radii_of(batch), strict=True):
            if radius is not None and (draw.image, radius) not in found:
                found.add((draw.image, radius))
                failures = 0
                yield draw.image, radius
            elif (failures := failures + 1) >= images + _FAILURES_IN_A_ROW:
                return


def hard_radius(
    network: Network,
    robustness: Around,
    position: float,
    opening: Opening | None = before_splits,
    largest: float = 1.0,
) -> float | None:
    """The radius at `position`, if both the attack and the root bounds fail there. It is at most `largest`."""

    def case_at(radius: float) -> Case:
        return cases_of(network, robustness.within(radius))[0]

    try:
        if (broken := smallest_broken(case_at, _SMALLEST_RADIUS, largest, _ATTACK_BISECTIONS)) is None:
            return None
        unproven = _smallest_unproven(case_at, broken)
        radius = float(f"{unproven + position * (broken - unproven):.{_RADIUS_DIGITS}g}")
        roots = roots_of(case_at(radius), opening)
    except OverflowError:
        return None
    return None if isinstance(roots, Witness) or not roots else radius


def smallest_broken(case_at: Callable[[float], Case], safe: float, broken: float, bisections: int) -> float | None:
    """The least radius between those two at which a short attack succeeds. None if it does at `safe` already."""
    if _breaks(case_at(safe)):
        return None
    for _ in range(bisections):
        middle = math.sqrt(safe * broken)
        safe, broken = (safe, middle) if _breaks(case_at(middle)) else (middle, broken)
    return broken


def _breaks(case: Case) -> bool:
    return attack(case, case.region.goals, 0) is not None


def _smallest_unproven(case_at: Callable[[float], Case], broken: float) -> float:
    goals = case_at(broken).region.goals

    def is_open(radius: float) -> bool:
        nonlocal goals  # every later radius is below an open one, so goals excluded there need no second look
        case = case_at(radius)
        still_open = cheap_open_goals(replace(case, region=replace(case.region, goals=goals)))
        goals = tuple(still_open) or goals
        return bool(still_open)

    unproven = broken
    while unproven > _SMALLEST_RADIUS and is_open(unproven / 2):
        unproven /= 2
    proven = unproven / 2
    for _ in range(_BOUND_BISECTIONS):
        middle = (proven + unproven) / 2
        proven, unproven = (proven, middle) if is_open(middle) else (middle, unproven)
    return (proven + unproven) / 2
