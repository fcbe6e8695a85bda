"""The two questions that a verdict can answer."""

from typing import Literal, get_args

from rsb.support import InputError

Arithmetic = Literal["rounded", "exact"]
"""`rounded` speaks of the network as it runs, in its own element types. `exact` speaks of real numbers alone."""


def checked_arithmetic(name: object) -> Arithmetic:
    for known in get_args(Arithmetic):
        if name == known:
            return known
    raise InputError(f"arithmetic must be {' or '.join(get_args(Arithmetic))}, not {name!r}")
