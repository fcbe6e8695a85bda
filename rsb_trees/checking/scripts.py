"""The choices that lead along a path of explored states, found again so that the exploration need not keep them."""

from collections.abc import Iterator

import numpy as np

from rsb.support import Deadline

from ..batches import ROWS, Plan, Values
from ..machine import Machine, choices_in, outputs_of
from ..model import Value
from .state_set import StateSet
from .ticks import Ticks

Script = list[list[Value]]  # the choices of the start and of each tick


class Scripts:
    def __init__(self, machine: Machine, states: StateSet, deadline: Deadline) -> None:
        self._machine, self._states, self._deadline = machine, states, deadline
        self._start = Plan(outputs_of(machine.start), [], deadline)
        self._tick = Plan(outputs_of(machine.tick), machine.states, deadline)
        self._starts: dict[int, list[Value]] = {}

    def to(self, state: int) -> Script:
        way, tick = [state], self._machine.tick
        while (parent := self._states.parent(way[-1])) >= 0:
            way.append(parent)
        states = np.array(way[::-1])
        script, targets = [self._start_of(way[-1])], self._states.keys(states[1:])
        for places, values in self._ticks_from(states[:-1]):
            arrives = (self._states.key(tick, values) == targets[places]) & ~values[tick.fault]
            for row in np.flatnonzero(arrives)[np.unique(places[arrives], return_index=True)[1]]:
                self._deadline.check()
                if places[row] == len(script) - 1:  # a state's ticks may fill more than one batch
                    script.append(choices_in(self._machine, tick, values, row))
        return script

    def along(self, ticks: Ticks, path: list[int]) -> Script:
        """No tick of the model may fail, as those are missing from the graph."""
        sources = ticks.graph.tails[path]
        counts = ticks.firsts[sources + 1] - ticks.firsts[sources]
        wanted, script = counts.cumsum() - counts + path - ticks.firsts[sources], self.to(int(sources[0]))
        for places, values in self._ticks_from(sources):
            for row in wanted[(wanted >= 0) & (wanted < len(places))]:
                self._deadline.check()
                script.append(choices_in(self._machine, self._machine.tick, values, row))
            wanted -= len(places)
        return script

    def _start_of(self, state: int) -> list[Value]:
        start, batches = self._machine.start, self._start.run({}, 1)
        while state not in self._starts:
            _, values = next(batches)
            if len(rows := np.flatnonzero(self._states.key(start, values) == self._states.keys(np.array([state])))):
                self._starts[state] = choices_in(self._machine, start, values, rows[0])
        return self._starts[state]

    def _ticks_from(self, states: np.ndarray) -> Iterator[tuple[np.ndarray, Values]]:
        """In batches, with the place of each tick's source."""
        for first in range(0, len(states), ROWS):
            some = states[first : first + ROWS]
            for origin, values in self._tick.run(self._states.values(some), len(some)):
                yield first + origin, values
