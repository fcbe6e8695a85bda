"""The attack."""

from collections.abc import Sequence

from .._deadline import NEVER, Deadline
from ..formats._property import Goal
from ._witness import Case, Witness


def attack(case: Case, goals: Sequence[Goal], level: int, deadline: Deadline = NEVER) -> Witness | None:
    return case.replay(case.region.lower / 2 + case.region.upper / 2)
