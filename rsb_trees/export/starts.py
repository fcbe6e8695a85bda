"""Finding a start that fails, and having the Python program say where and why."""

import numpy as np

from rsb.support import NEVER, Deadline

from ..batches import Plan, Undecidable, Values
from ..circuit import needed_for
from ..machine import Machine, choices_in, outputs_of
from ..runtime import Fault, play
from .python import program_of

_FAILS = "giving the variables their first values can fail"


def check_starts(machine: Machine, given: Values, rows: int, deadline: Deadline = NEVER) -> None:
    """Choices that are not `given` are made in all ways."""
    start = machine.start
    relevant = [gate for gate in needed_for([start.fault]) if gate.operator == "choice"]
    for _, values in Plan([start.fault, *relevant], [*given], deadline).run(given, rows):
        if values[start.fault].any():
            failing = {choice.gate: np.array(choice.gate.ends[:1]) for choice in start.choices}
            failing |= {gate: values[gate][values[start.fault]][:1] for gate in relevant}
            ((_, made),) = Plan(outputs_of(start), [*failing], deadline).run(failing, 1)
            try:
                next(play(program_of(machine.model), 0, 0, [choices_in(machine, start, made, 0)]))
            except Fault as fault:
                raise Undecidable(f"{_FAILS}: {fault}") from None
            raise Undecidable(_FAILS)
