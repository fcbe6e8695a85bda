"""All that it takes to play an episode again."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, get_args

import numpy as np

from rsb.formats import Arithmetic
from rsb.support import InputError

_FORMAT = 2
UNRECORDED = -1  # stands for each choice of an input in the recordings of release 0.1.0


@dataclass
class Recording:
    instance: str = ""
    index: int = 0  # of the instance in its suite
    random: dict[str, Any] = field(default_factory=dict)  # the generator's state once the instance was drawn
    actions: list[int] = field(default_factory=list)
    choices: list[int] = field(default_factory=list)  # what the actions split, to notice a replay that strays
    arithmetic: Arithmetic = "exact"  # which format 1 leaves out
    format: int = _FORMAT

    def copy(self) -> "Recording":
        return replace(self, actions=list(self.actions), choices=list(self.choices))

    @classmethod
    def read(cls, stored: Mapping[str, Any]) -> tuple["Recording", np.random.Generator]:
        random = np.random.default_rng()
        try:
            recording = cls(**stored)
            random.bit_generator.state = recording.random
            known = recording.format in (1, _FORMAT) and recording.arithmetic in get_args(Arithmetic)
            if known and type(recording.index) is int and len(recording.actions) == len(recording.choices):
                return recording, random
        except (TypeError, ValueError, KeyError, OverflowError):
            pass
        raise InputError(f"not the recording of an episode in format 1 or {_FORMAT}")
