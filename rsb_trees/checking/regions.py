"""Reachability over boxes of states, for models with real numbers or too many states to list.

The boxes cover all that is reachable, and may cover more. So a gate that no box makes true is never true, while a
sighting counts only once a run with real values repeats it. Where none does, the first values are cut finer.
"""

from collections import deque
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from rsb.support import Deadline
from rsb_trees.export import check_starts

from ..batches import Plan, Undecidable
from ..circuit import Gate, needed_for
from ..intervals import Interval, hull, is_point
from ..machine import Machine, Step, choices_in, outputs_of
from ..model import BOOLEAN, INT, REAL
from .boxes import FEW_VALUES, Box, Part, evaluated, free_symbols, halves, last_where, middle, parts
from .contracts import Contracts
from .scripts import Script
from .traces import Sightings

_BOXES, _STARTS = 50_000, 512
_BOXES_BEFORE_WIDENING = 64  # with the same values of the small variables
_RUNS_FOR_A_SIGHTING, _SIGHTINGS_TRIED, _TICKS_OF_A_RANDOM_RUN = 64, 8, 300


@dataclass(frozen=True)
class _Reached:
    step: Step
    part: Part
    before: "_Reached | None"


class Regions:
    def __init__(self, machine: Machine, watched: Sequence[Gate], sightings: Sightings, contracts: Contracts) -> None:
        self._machine, self._watched, self._contracts = machine, watched, contracts
        frozen = {gate for gate, slot in zip(machine.states, machine.slots, strict=False) if slot.frozen}
        self._is_wide = [
            gate.kind == REAL or (gate.kind == INT and (gate in frozen or gate.ends[1] - gate.ends[0] >= FEW_VALUES))
            for gate in machine.states
        ]
        self._random = np.random.default_rng(0)
        self._sightings = sightings
        self.doubtful = set(watched)  # neither sighted nor ruled out

    def run(self) -> None:
        start, unsettled, tried = self._machine.start, set[Gate](), 0
        if part := next(parts({}, [start.fault], [], self._contracts), None):
            drawn = self._drawn(part, [choice.gate for choice in start.choices])
            check_starts(self._machine, drawn, _RUNS_FOR_A_SIGHTING, self._contracts.deadline)
            raise Undecidable("boxes cannot rule out a failure in giving the variables their first values")
        whole = {choice.gate: choice.gate.ends for choice in start.choices}
        waiting = deque([(whole, list(self._watched))])
        while waiting:
            (box, watched), tried = waiting.popleft(), tried + 1
            doubted = self._doubted(box, [gate for gate in watched if gate not in self._sightings])
            if tried == 1:  # a widened box forgets how long the way to it is, and a long random run may get there
                for gate in doubted:
                    if script := self._wandered(gate):
                        self._sightings.add(gate, script)
            if doubted := [gate for gate in doubted if gate not in self._sightings]:
                shares = {gate: (high - low) / (whole[gate][1] - whole[gate][0]) for gate, (low, high) in box.items()}
                if any(shares.values()) and tried + len(waiting) < _STARTS:
                    cut = max(shares, key=shares.__getitem__)
                    waiting += [(box | {cut: ends}, doubted) for ends in halves(cut, box[cut], middle(cut, box[cut]))]
                else:
                    unsettled.update(doubted)
            self.doubtful = unsettled.union(*(gates for _, gates in waiting)) - self._sightings.keys()

    def _doubted(self, first_choices: Box, watched: list[Gate]) -> list[Gate]:
        """Those that some box makes true, but no run."""
        machine, failures, count = self._machine, dict.fromkeys(watched, 0), 0
        known: dict[tuple[Interval, ...], list[list[Interval]]] = {}
        waiting = deque(self._successors(machine.start, first_choices, None))
        while waiting and (left := [g for g in watched if g not in self._sightings and failures[g] < _SIGHTINGS_TRIED]):
            self._contracts.deadline.check()
            reached = waiting.popleft()
            if (box := self._if_new(reached, known)) is None:
                continue
            if (count := count + 1) > _BOXES:
                raise Undecidable(f"the reachable states need more than {_BOXES:,} boxes")
            for gate in left:
                for part in parts(box, [gate], [], self._contracts):
                    if script := self._repeated(_Reached(machine.tick, part, reached), gate):
                        self._sightings.add(gate, script)
                    failures[gate] += 1
                    if script or failures[gate] >= _SIGHTINGS_TRIED:
                        break
            waiting += self._successors(machine.tick, box, reached)
        return [gate for gate in watched if failures[gate] and gate not in self._sightings]

    def _successors(self, step: Step, box: Box, before: _Reached | None) -> list[_Reached]:
        small = [gate for gate, is_wide in zip(step.following, self._is_wide, strict=True) if not is_wide]
        found = parts(box, [self._machine.circuit.negated(step.fault), *small], step.following, self._contracts)
        return [_Reached(step, part, before) for part in found]

    def _if_new(self, reached: _Reached, known: dict[tuple[Interval, ...], list[list[Interval]]]) -> Box | None:
        states, values = self._machine.states, reached.part.values
        box = [  # a tick that works leaves each within its domain
            (max(values[gate][0], state.ends[0]), min(values[gate][1], state.ends[1]))
            for gate, state in zip(reached.step.following, states, strict=True)
        ]
        earlier = known.setdefault(tuple(e for e, is_wide in zip(box, self._is_wide, strict=True) if not is_wide), [])
        if any(all(a[0] <= b[0] and b[1] <= a[1] for a, b in zip(other, box, strict=True)) for other in earlier):
            return None
        if len(earlier) >= _BOXES_BEFORE_WIDENING:  # an end that keeps moving goes to the domain's
            box = [
                (state.ends[0] if low < seen[0] else seen[0], state.ends[1] if high > seen[1] else seen[1])
                for state, (low, high), seen in zip(states, box, map(hull, zip(*earlier, strict=True)), strict=True)
            ]
        earlier.append(box)
        return dict(zip(states, box, strict=True))

    def _repeated(self, last: _Reached, gate: Gate) -> Script | None:
        """Run with choices from the path's boxes: first the verifier's examples, then some at random."""
        machine = self._machine
        path: list[tuple[Step, dict[Gate, np.ndarray]]] = []
        wanted: dict[Gate, np.ndarray] = {}
        reached: _Reached | None = last
        while reached:
            drawn = self._drawn(reached.part, [*machine.states, *(choice.gate for choice in reached.step.choices)])
            free = {symbol for symbol in drawn if symbol.operator == "choice"}
            for state, following in zip(machine.states, reached.step.following, strict=True):
                if state in wanted and (source := _copied(following, reached.part.values)) in drawn:
                    drawn[source] = wanted[state].clip(*reached.part.values[source])
            path.append((reached.step, {symbol: drawn[symbol] for symbol in free}))
            wanted, reached = {s: drawn[s] for s in machine.states if s in reached.part.values}, reached.before
        return self._played(reversed(path), gate)

    def _wandered(self, gate: Gate) -> Script | None:
        steps, anywhere = [self._machine.start, *[self._machine.tick] * _TICKS_OF_A_RANDOM_RUN], Part({}, {})
        with suppress(Undecidable):  # numbers that overflow late in a run
            return self._played(((s, self._drawn(anywhere, [c.gate for c in s.choices])) for s in steps), gate)
        return None

    def _played(self, path: Iterable[tuple[Step, dict[Gate, np.ndarray]]], gate: Gate) -> Script | None:
        """The first of the runs that makes the gate true."""
        machine, runs, states = self._machine, _RUNS_FOR_A_SIGHTING, dict[Gate, np.ndarray]()
        works, scripts = np.ones(runs, bool), [Script() for _ in range(runs)]
        for step, choices in path:
            given, outputs = states | choices, [*outputs_of(step), *([gate] if step is machine.tick else [])]
            ((_, values),) = Plan(outputs, [*given], self._contracts.deadline).run(given, runs)
            for run, script in enumerate(scripts):
                script.append(choices_in(machine, step, values, run))
            if step is machine.tick and (hits := works & values[gate]).any():
                return scripts[int(hits.argmax())]
            works &= ~values[step.fault]
            states = {
                s: values[g] if s.kind == BOOLEAN else values[g].clip(*s.ends)
                for s, g in zip(machine.states, step.following, strict=True)
            }
        return None

    def _drawn(self, part: Part, symbols: list[Gate]) -> dict[Gate, np.ndarray]:
        drawn, deadline = {}, self._contracts.deadline
        deadline.check()
        for symbol in symbols:
            low, high = np.clip(ends := part.values.get(symbol, symbol.ends), -1e300, 1e300)
            shares = self._random.choice([0, 1, *self._random.random(6)], _RUNS_FOR_A_SIGHTING)
            values = np.append(middle(symbol, ends), (low * (1 - shares) + high * shares)[1:])
            drawn[symbol] = (values if symbol.kind == REAL else values.round()).clip(*ends)
        for gate, example in part.examples.items():
            if len(symbols := free_symbols(gate, part.values)) == 1 and symbols[0] in drawn:
                drawn[symbols[0]][:8] = _inverse(gate, example, symbols[0], part.values, deadline)
        return drawn


def _copied(gate: Gate, values: Box) -> Gate:
    """The gate whose value this one passes on."""
    while gate.operator == "ite" and gate in values and is_point(condition := values[gate.arguments[0]]):
        gate = gate.arguments[1 if condition[0] else 2]
    return gate


def _inverse(gate: Gate, wanted: float, symbol: Gate, values: Box, deadline: Deadline) -> float:
    """A value of the symbol that brings the gate near what is wanted, if the gate rises or falls with it."""
    order, ends = needed_for([gate]), values[symbol]
    box = {one: values[one] for one in order if one.operator in ("state", "choice")}

    def excess(value: float) -> float:
        deadline.check()
        return (evaluated(order, box | {symbol: (value, value)}) or {gate: (wanted, wanted)})[gate][0] - wanted

    side = excess(ends[0])
    last = last_where(symbol, ends, lambda value: excess(value) * side > 0)
    return min(last, min(halves(symbol, ends, last)[1][0], ends[1]), key=lambda value: abs(excess(value)))
