"""One step on the tape."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np

from .enclosure import Enclosure, Numbers

SLACK = 1 + 2.0**-20  # on each rounding, for the second-order terms and for the importer's merging of weights


class Enclosed(NamedTuple):
    """The step's own rounding is at most `rate` times the sum of its terms' magnitudes, plus `floor`."""

    numbers: Enclosure
    rate: Numbers = 0.0
    floor: Numbers = 0.0
    is_lost: np.ndarray | bool = False  # where it may overflow, wrap around or be undefined


class Entry(ABC):
    is_linear: ClassVar[bool] = False  # so `spread` says how magnitudes and errors pass through it

    @abstractmethod
    def enclose(self, *operands: Enclosure) -> Enclosed: ...

    def spread(self, *magnitudes: np.ndarray) -> np.ndarray:
        """Its linear function with all weights made positive, on arrays [numbers, columns]."""
        return magnitudes[0]
