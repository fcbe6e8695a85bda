"""All that it takes to play an episode again."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, get_args

import numpy as np

from rsb import VERIFIER_VERSION
from rsb.compiled import WIDTH
from rsb.formats import Arithmetic
from rsb.search import Move, Problem
from rsb.support import InputError

_FORMAT = 2
_UNRECORDED = -1  # in format 1, each choice of an input
_BIT_GENERATORS = {name: getattr(np.random, name) for name in ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")}
_ANY_SEED = np.random.SeedSequence(0)
_MOVES = {kind.__name__: kind for kind in get_args(Move)}


@dataclass
class Recording:
    instance: str = ""
    index: int = 0  # of the instance in its suite
    random: dict[str, Any] = field(default_factory=dict)  # the generator's state once the instance was drawn
    actions: list[int] = field(default_factory=list)
    moves: list[Move] | None = None
    choices: list[int] | None = None  # format 1 has these in place of the moves: places in the verifier's own arrays
    arithmetic: Arithmetic = "exact"  # which format 1 leaves out
    verifier: int = VERIFIER_VERSION
    work: int | None = None  # of the whole episode, in place of the moves

    @property
    def difference(self) -> str:
        """Why a replay may stray."""
        if self.verifier == VERIFIER_VERSION:
            return "had other env arguments"
        return f"was made by version {self.verifier} of the verifier; this is version {VERIFIER_VERSION}"

    def has(self, step: int, problem: Problem, choice: int, move: Move) -> bool:
        if self.choices is not None:
            return self.choices[step] in (_UNRECORDED, choice, _with_first_layer_folded(problem, choice))
        return self.moves is not None and _plain(self.moves[step]) == _plain(move)

    def stored(self) -> dict[str, Any]:
        entries = {name: value for name, value in vars(self).items() if name not in ("moves", "choices", "work")}
        check = {"work": self.work} if self.moves is None else {"moves": list(map(_plain, self.moves))}
        return (
            entries
            | check
            | {"random": json.loads(json.dumps(self.random, default=np.ndarray.tolist)), "format": _FORMAT}
        )

    @classmethod
    def read(cls, stored: Mapping[str, Any]) -> tuple["Recording", np.random.Generator]:
        try:
            entries = dict(stored)
            if (version := entries.pop("format")) == 1:
                steps = list(entries.pop("choices"))
                recording = cls(**entries, choices=steps, verifier=1, work=None)
            elif "moves" in entries:
                steps = [_MOVES[(own := dict(move)).pop("move")](**own) for move in entries.pop("moves")]
                recording = cls(**entries, moves=steps, choices=None, work=None)
            else:
                steps, work = entries["actions"], int(entries.pop("work"))
                recording = cls(**entries, choices=None, work=work)
            known = version in (1, _FORMAT) and recording.arithmetic in get_args(Arithmetic)
            if (
                known
                and type(recording.index) is type(recording.verifier) is int
                and len(recording.actions) == len(steps)
            ):
                return recording, generator_from(recording.random)
        except (InputError, TypeError, ValueError, LookupError, OverflowError):
            pass
        raise InputError(f"not the recording of an episode in format 1 or {_FORMAT}")


def generator_from(state: Mapping[str, Any]) -> np.random.Generator:
    bits = _BIT_GENERATORS[state["bit_generator"]](_ANY_SEED)
    bits.state = state
    return np.random.Generator(bits)


def _with_first_layer_folded(problem: Problem, choice: int) -> int:
    """The place that format 1 gave a neuron: its branching rules kept none of the first layer's active neurons."""
    relaxation = problem.relaxation
    if problem.splits == "inputs" or not relaxation.effort.keeps_first:
        return choice
    ids = relaxation.origin[: relaxation.layer_start[1]]
    is_unstable = relaxation.intervals[0][ids[ids >= 0] - problem.case.network.input_size, 0] < 0
    if choice < len(ids):
        return int(is_unstable[:choice].sum())
    return choice - len(ids) + math.ceil(is_unstable.sum() / WIDTH) * WIDTH


def _plain(move: Move) -> dict[str, Any]:
    return {"move": type(move).__name__} | {
        one.name: np.asarray(getattr(move, one.name)).tolist() for one in fields(move) if one.compare
    }
