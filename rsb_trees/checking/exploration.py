"""Every reachable state and every tick from it, breadth first and in batches."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from rsb.support import Deadline

from ..batches import ROWS, Plan, Undecidable, Values
from ..circuit import Gate
from ..machine import START_FAILS, Machine, Step
from ..model import Value
from .state_set import StateSet

STATE_WORDS = 20_000_000  # a state takes one word for every 62 bits
KEPT_TICKS = 30_000_000
_LONG_RUN = 3000  # batches; a counter with no end would otherwise take all of the time

Script = list[list[Value]]  # the choices of the start and of each tick


@dataclass
class Sighting:
    """Of a tick in which a watched gate is true."""

    script: Script
    states: int | None = None  # from which there is such a tick, where all were counted


def outputs_of(step: Step) -> list[Gate]:
    return [*step.following, step.fault, *(g for c in step.choices for g in (c.gate, c.gate.arguments[0], c.value))]


def choices_in(machine: Machine, step: Step, values: Values, row: int) -> list[Value]:
    made = [choice.value for choice in step.choices if values[choice.gate.arguments[0]][row]]
    return [machine.circuit.decoded(values[gate][row], gate.kind) for gate in made]


class Exploration:
    """With `labels`, it keeps each tick's source, target and the labels' values, in the order of the sources."""

    def __init__(self, machine: Machine, watched: Sequence[Gate], labels: Sequence[Gate]) -> None:
        self._machine, self._watched, self._labels = machine, watched, labels
        self._start = Plan(outputs_of(machine.start), [])
        self._tick = Plan([*outputs_of(machine.tick), *watched, *labels], machine.states)
        self.states, self.initial, self.finished = StateSet(machine.states), 0, False
        self._first_seen: dict[Gate, tuple[int, list[Value]]] = {}
        self._counts = dict.fromkeys(watched, (0, -1))  # with the last state that was counted
        self._ticks: list[list[np.ndarray]] = []
        self.tick_count = 0

    def run(self, deadline: Deadline, enough: Sequence[Gate] = ()) -> None:
        """A long run ends once all gates in `enough` are sighted, as only their counts are then left to find."""
        machine, states = self._machine, self.states
        for origin, values in self._start.run({}, 1):
            if values[machine.start.fault].any():
                raise Undecidable(START_FAILS)
            states.add(self._keys(machine.start, values, len(origin)), np.full(len(origin), -1))
            self._check_limits(deadline)
        self.initial, done, batches = states.count, 0, 0
        while done < states.count:
            first, done, batches = done, min(done + ROWS, states.count), batches + 1
            for origin, values in self._tick.run(states.values(first, done), done - first):
                self._take(first + origin, values)
                self._check_limits(deadline)
            if batches > _LONG_RUN and enough and all(gate in self._first_seen for gate in enough):
                return
            if batches > _LONG_RUN and not states.is_finite:
                raise Undecidable("the reachable states seem to have no end")
        self.finished = True

    def sighting(self, gate: Gate) -> Sighting | None:
        if gate not in self._first_seen:
            return None
        state, choices = self._first_seen[gate]
        return Sighting([*self.script_to(state), choices], self._counts[gate][0] if self.finished else None)

    def ticks(self) -> list[np.ndarray]:
        """The sources, the targets, and each label."""
        if self.tick_count > KEPT_TICKS:
            raise Undecidable(f"the model has more than {KEPT_TICKS:,} ticks")
        self._ticks = [[np.concatenate(column) for column in zip(*self._ticks, strict=True)]]
        return self._ticks[0]

    def script_to(self, state: int) -> Script:
        script = []
        while state >= 0:
            key, state = self.states.keys(state, state + 1)[0], self.states.parent(state)
            step = self._machine.tick if state >= 0 else self._machine.start
            for origin, values in self._steps_from(state):
                if len(rows := np.flatnonzero((self._keys(step, values, len(origin)) == key) & ~values[step.fault])):
                    script.append(choices_in(self._machine, step, values, rows[0]))
                    break
        return script[::-1]

    def choices_of(self, state: int, rank: int) -> list[Value]:
        """Of the tick with this place among those from the state."""
        for origin, values in self._steps_from(state):
            if rank < len(origin):
                return choices_in(self._machine, self._machine.tick, values, rank)
            rank -= len(origin)
        raise IndexError(rank)

    def _steps_from(self, state: int) -> Iterator[tuple[np.ndarray, Values]]:
        return self._tick.run(self.states.values(state, state + 1), 1) if state >= 0 else self._start.run({}, 1)

    def _keys(self, step: Step, values: Values, rows: int) -> np.ndarray:
        with np.errstate(invalid="ignore"):  # in a tick that fails
            return self.states.key([values[gate] for gate in step.following], rows)

    def _take(self, sources: np.ndarray, values: Values) -> None:
        tick = self._machine.tick
        for gate, (count, last) in self._counts.items():
            if len(rows := np.flatnonzero(values[gate])):
                if gate not in self._first_seen:
                    self._first_seen[gate] = int(sources[rows[0]]), choices_in(self._machine, tick, values, rows[0])
                new = int(np.count_nonzero(np.diff(sources[rows], prepend=last)))
                self._counts[gate] = count + new, int(sources[rows[-1]])
        works = ~values[tick.fault]
        targets = self.states.add(self._keys(tick, values, len(sources))[works], sources[works])
        self.tick_count += len(targets)
        if self._labels and self.tick_count <= KEPT_TICKS:
            self._ticks.append(
                [sources[works].astype(np.int32), targets, *(values[gate][works] for gate in self._labels)]
            )

    def _check_limits(self, deadline: Deadline) -> None:
        deadline.check()
        if self.states.count > (most := STATE_WORDS // self.states.words):
            raise Undecidable(f"the model has more than {most:,} states")
