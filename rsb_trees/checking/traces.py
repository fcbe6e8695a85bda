"""Counterexamples as the runner plays them."""

from functools import cached_property
from typing import Any

from rsb.support import Deadline
from rsb_trees.export import program_of

from ..circuit import Gate
from ..model import Model
from ..runtime import TRACE_FORMAT, Fault, Program, play
from .scripts import Script

Verdict = dict[str, Any]


class Runner:
    def __init__(self, model: Model, deadline: Deadline) -> None:
        self._model, self._deadline = model, deadline

    def replayed(self, script: Script, loop: int | None = None) -> Verdict:
        """The trace is the runner's own account of these choices."""
        ticks: list[dict[str, Any]] = []
        trace = {"format": TRACE_FORMAT, "ticks": ticks} | ({} if loop is None else {"repeats_from": loop})
        try:
            for record in play(self._program, 0, 0, script):
                self._deadline.check()
                ticks.append(record)
        except Fault as fault:
            ticks.append({"tick": len(ticks), "choices": script[len(ticks)]})
            return {"verdict": "unknown", "reason": f"the tree can fail: {fault}", "trace": trace}
        return {"verdict": "violated", "trace": trace}

    @cached_property
    def _program(self) -> Program:
        return program_of(self._model)


class Sightings(dict[Gate, Verdict]):
    """For a gate, a run in whose last tick it is true. It is played at once, as no time may be left for that later."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner

    def add(self, gate: Gate, script: Script) -> None:
        self[gate] = self._runner.replayed(script)
