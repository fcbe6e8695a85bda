"""Every reachable state and every tick from it, breadth first and in batches."""

from collections.abc import Sequence

import numpy as np

from rsb.support import Deadline
from rsb_trees.export import check_starts

from ..batches import ROWS, Plan, Undecidable, Values
from ..circuit import Gate
from ..machine import Machine, choices_in, outputs_of
from .scripts import Scripts
from .state_set import StateSet
from .ticks import TickRecorder
from .traces import Sightings

STATE_WORDS = 20_000_000  # a state takes one word for every 62 bits
_LONG_RUN = 3000  # batches; a counter with no end would otherwise take all of the time


class Exploration:
    """It adds to the sightings the first tick in which each watched gate is true, and gives the recorder all ticks."""

    def __init__(self, machine: Machine, watched: Sequence[Gate], sightings: Sightings, recorder: TickRecorder) -> None:
        self._machine, self._sightings, self._recorder = machine, sightings, recorder
        self.states, self.initial, self.finished = StateSet(machine.states), 0, False
        self.counts = dict.fromkeys(watched, 0)  # of the states from which there is such a tick
        self._last_counted = dict.fromkeys(watched, -1)

    def run(self, deadline: Deadline, enough: Sequence[Gate] = ()) -> None:
        """A long run ends once all gates in `enough` are sighted, as only their counts are then left to find."""
        machine, states = self._machine, self.states
        for origin, values in Plan(outputs_of(machine.start), [], deadline).run({}, 1):
            if values[machine.start.fault].any():
                check_starts(machine, values, len(origin), deadline)
            states.add(states.key(machine.start, values), np.full(len(origin), -1))
            self._check_size()
        tick = Plan([*outputs_of(machine.tick), *self.counts, *self._recorder.labels], machine.states, deadline)
        self.initial, done, batches, scripts = states.count, 0, 0, Scripts(machine, states, deadline)
        while done < states.count:
            first, done, batches = done, min(done + ROWS, states.count), batches + 1
            for origin, values in tick.run(states.values(slice(first, done)), done - first):
                self._watch(first + origin, values, scripts)
                self._take(first + origin, values)
            if batches > _LONG_RUN and enough and all(gate in self._sightings for gate in enough):
                return
            if batches > _LONG_RUN and not states.is_finite:
                raise Undecidable("the reachable states seem to have no end")
        self.finished = True

    def _watch(self, sources: np.ndarray, values: Values, scripts: Scripts) -> None:
        for gate, last in self._last_counted.items():
            if len(rows := np.flatnonzero(values[gate])):
                if gate not in self._sightings:
                    choices = choices_in(self._machine, self._machine.tick, values, rows[0])
                    self._sightings.add(gate, [*scripts.to(int(sources[rows[0]])), choices])
                self.counts[gate] += int(np.count_nonzero(np.diff(sources[rows], prepend=last)))
                self._last_counted[gate] = int(sources[rows[-1]])

    def _take(self, sources: np.ndarray, values: Values) -> None:
        works = ~values[self._machine.tick.fault]
        targets = self.states.add(self.states.key(self._machine.tick, values)[works], sources[works])
        self._recorder.add(sources[works], targets, values, works)
        self._check_size()

    def _check_size(self) -> None:
        if self.states.count > (most := STATE_WORDS // self.states.words):
            raise Undecidable(f"the model has more than {most:,} states")
