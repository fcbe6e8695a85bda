"""CTL on the graph of all ticks. A formula is true or false of a tick, and a tick leads to those of its target."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order, connected_components

from ..circuit import Gate
from .formulas import Formula


class Path(NamedTuple):
    ticks: list[int]
    loop: int | None = None  # the place in `ticks` from which they repeat for ever


class TickGraph:
    def __init__(self, states: int, sources: np.ndarray, targets: np.ndarray, labels: dict[Gate, np.ndarray]) -> None:
        self._states, self._sources, self._targets, self._labels = states, sources, targets, labels
        self._firsts = np.searchsorted(sources, np.arange(states + 1))
        self._truths: dict[Formula, np.ndarray] = {}

    def counterexample(self, formula: Formula, initial_states: int) -> Path | None:
        failing = np.flatnonzero(~self._truth(formula)[: self._firsts[initial_states]])
        return self._shown(formula, int(failing[0])) if len(failing) else None

    def place_of(self, tick: int) -> tuple[int, int]:
        """Its source, and its rank among that state's ticks."""
        return int(self._sources[tick]), tick - int(self._firsts[self._sources[tick]])

    def _truth(self, formula: Formula) -> np.ndarray:
        if formula not in self._truths:
            self._truths[formula] = self._worked_out(formula, [self._truth(part) for part in formula.parts])
        return self._truths[formula]

    def _worked_out(self, formula: Formula, parts: list[np.ndarray]) -> np.ndarray:
        match formula.operator:
            case "true":
                return np.ones(len(self._sources), bool)
            case "not":
                return ~parts[0]
            case "and":
                return np.logical_and.reduce(parts)
            case "next":
                return self._having(parts[0])[self._targets]
            case "until":
                return self._until(*parts)
            case "globally":
                _, component = connected_components(
                    self._graph(self._sources[parts[0]], self._targets[parts[0]]), connection="strong"
                )
                return self._until(parts[0], parts[0] & (component[self._sources] == component[self._targets]))
        assert formula.atom
        return self._labels[formula.atom]

    def _having(self, ticks: np.ndarray) -> np.ndarray:
        """For each state, whether one of its ticks is among them."""
        found = np.zeros(self._states, bool)
        found[self._sources[ticks]] = True
        return found

    def _until(self, through: np.ndarray, goal: np.ndarray) -> np.ndarray:
        ends, extra = np.flatnonzero(self._having(goal)).astype(np.int32), self._states  # it leads to all of the ends
        tails = np.append(self._targets[through], np.full(len(ends), extra, np.int32))
        backwards, reached = self._graph(tails, np.append(self._sources[through], ends)), np.zeros(extra + 1, bool)
        reached[breadth_first_order(backwards, extra, return_predecessors=False)] = True
        return goal | (through & reached[self._targets])

    def _graph(self, tails: np.ndarray, heads: np.ndarray) -> csr_array:
        return csr_array((np.ones(len(tails), bool), (tails, heads)), (self._states + 1,) * 2)

    def _first(self, state: int, among: np.ndarray, target: int | None = None) -> int:
        own = slice(self._firsts[state], self._firsts[state + 1])
        return int(own.start + (among[own] & (target is None or self._targets[own] == target)).argmax())

    def _shown(self, formula: Formula, tick: int) -> Path:
        """As much of why the formula has its value at this tick as one path can show."""
        is_true, parts = self._truth(formula)[tick], formula.parts
        if formula.operator in ("not", "and"):
            causes = [part for part in parts if formula.operator == "not" or self._truth(part)[tick] == is_true]
            return max((self._shown(part, tick) for part in causes), key=lambda p: (p.loop is not None, len(p.ticks)))
        if not is_true or not parts:
            return Path([tick])
        if formula.operator == "globally":
            ticks, seen = [tick], {int(self._sources[tick]): 0}
            while (state := int(self._targets[ticks[-1]])) not in seen:
                seen[state] = len(ticks)
                ticks.append(self._first(state, self._truth(formula)))
            return Path(ticks, seen[state])
        goal, state = self._truth(parts[-1]), int(self._targets[tick])
        if formula.operator == "next":
            way = [tick, self._first(state, goal)]
        else:
            way = [tick] if goal[tick] else [tick, *self._shortest(state, self._truth(parts[0]), goal)]
        rest = self._shown(parts[-1], way.pop())
        return Path(way + rest.ticks, None if rest.loop is None else len(way) + rest.loop)

    def _shortest(self, start: int, through: np.ndarray, goal: np.ndarray) -> list[int]:
        order, before = breadth_first_order(self._graph(self._sources[through], self._targets[through]), start)
        state = int(order[self._having(goal)[order].argmax()])
        ticks = [self._first(state, goal)]
        while state != start:
            ticks.append(self._first(before[state], through, state))
            state = int(before[state])
        return ticks[::-1]
