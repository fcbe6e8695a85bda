"""Which arithmetic the verdicts on some instances speak of."""

from collections.abc import Iterable, Sequence
from copy import copy

from rsb.formats import Arithmetic, checked_arithmetic

from .instance import Instance


def in_arithmetic(instances: Sequence[Instance], arithmetic: Arithmetic | None) -> Sequence[Instance]:
    """Copies that speak of it, among which one that is listed twice is still one object. None changes nothing."""
    if arithmetic is None:
        return instances
    arithmetic, twins = checked_arithmetic(arithmetic), {id(instance): copy(instance) for instance in instances}
    for twin in twins.values():
        twin.arithmetic = arithmetic
    return [twins[id(instance)] for instance in instances]


def joined_arithmetics(names: Iterable[str]) -> str:
    """For a figure that sums up several verdicts: `exact`, `rounded` or `exact+rounded`."""
    return "+".join(sorted(set(names)))
