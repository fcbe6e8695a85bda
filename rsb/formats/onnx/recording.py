"""Where the arithmetic on tensors is recorded, and in what precision.

Every sum and scaling of a tensor is recorded as rounded unless it runs `exactly`. So an operator that forgets to say
how it rounds is covered as it is spelt.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import NamedTuple

import numpy as np

from ..rounding import EXACT, Entry, Precision, Tape


class Recorder(NamedTuple):
    tape: Tape | None = None  # None in exact arithmetic
    precision: Precision = EXACT
    place: str = "the input"


_CURRENT = ContextVar("recorder", default=Recorder())  # noqa: B039 (it never changes)


def recorder() -> Recorder:
    return _CURRENT.get()


def is_recording() -> bool:
    return _CURRENT.get().tape is not None


def is_rounding() -> bool:
    return is_recording() and not _CURRENT.get().precision.is_exact


@contextmanager
def recording(changed: Recorder) -> Iterator[None]:
    token = _CURRENT.set(changed)
    try:
        yield
    finally:
        _CURRENT.reset(token)


def computing_in(precision: Precision) -> AbstractContextManager[None]:
    return recording(recorder()._replace(precision=precision))


@contextmanager
def exactly() -> Iterator[None]:
    """For sums that only spell what the file computes in another way. It also serves as a decorator."""
    with computing_in(EXACT):
        yield


def doubting(units: float, offset: float = 0.0) -> AbstractContextManager[None]:
    """For constants that a runtime works out for itself, to within so many roundings."""
    precision = recorder().precision
    return computing_in(precision.doubting(units * precision.inner.unit, offset) if is_rounding() else precision)


def record(entry: Entry, size: int, *operands: np.ndarray, rounds: bool | None = None) -> np.ndarray:
    tape, precision, place = _CURRENT.get()
    assert tape is not None
    return tape.record(entry, size, operands, place, not precision.is_exact if rounds is None else rounds)
