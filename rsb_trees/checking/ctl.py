"""CTL on the graph of all ticks. A formula is true or false of a tick, and a tick leads to those of its target."""

import numpy as np

from .formulas import Formula
from .graphs import Path
from .ticks import Ticks


def ctl_counterexample(formula: Formula, ticks: Ticks) -> Path | None:
    labelling = _Labelling(ticks)
    failing = np.flatnonzero(~labelling.truth(formula)[: ticks.firsts[ticks.initial]])
    return labelling.shown(formula, int(failing[0])) if len(failing) else None


class _Labelling:
    def __init__(self, ticks: Ticks) -> None:
        self._ticks, self._graph = ticks, ticks.graph
        self._truths: dict[Formula, np.ndarray] = {}

    def truth(self, formula: Formula) -> np.ndarray:
        if formula not in self._truths:
            self._truths[formula] = self._worked_out(formula, [self.truth(part) for part in formula.parts])
            self._graph.deadline.check()
        return self._truths[formula]

    def shown(self, formula: Formula, tick: int) -> Path:
        """As much of why the formula has its value at this tick as one path can show."""
        graph, is_true, parts = self._graph, self.truth(formula)[tick], formula.parts
        graph.deadline.check()
        if formula.operator in ("not", "and"):
            causes = [part for part in parts if formula.operator == "not" or self.truth(part)[tick] == is_true]
            return max((self.shown(part, tick) for part in causes), key=lambda p: (p.loop is not None, len(p.edges)))
        if not is_true or not parts:
            return Path([tick])
        if formula.operator == "globally":
            ticks, seen = [tick], {int(graph.tails[tick]): 0}
            while (state := int(graph.heads[ticks[-1]])) not in seen:
                graph.deadline.check()
                seen[state] = len(ticks)
                ticks.append(self._first(state, self.truth(formula)))
            return Path(ticks, seen[state])
        goal = self.truth(parts[-1])
        if formula.operator == "next":
            way = [tick, self._first(graph.heads[tick], goal)]
        else:
            way = [tick] if goal[tick] else [tick, *graph.shortest(graph.heads[[tick]], self.truth(parts[0]), goal)]
        rest = self.shown(parts[-1], way.pop())
        return Path(way + rest.edges, None if rest.loop is None else len(way) + rest.loop)

    def _worked_out(self, formula: Formula, parts: list[np.ndarray]) -> np.ndarray:
        match formula.operator:
            case "true":
                return np.ones(len(self._graph.tails), bool)
            case "not":
                return ~parts[0]
            case "and":
                return np.logical_and.reduce(parts)
            case "next":
                return self._graph.having(parts[0])[self._graph.heads]
            case "until":
                return self._until(*parts)
            case "globally":
                return self._until(parts[0], self._graph.components(parts[0])[1])
        assert formula.atom
        return self._ticks.label(formula.atom)

    def _until(self, through: np.ndarray, goal: np.ndarray) -> np.ndarray:
        return goal | (through & self._graph.reaching(through, goal)[self._graph.heads])

    def _first(self, state: int, among: np.ndarray) -> int:
        first, end = self._ticks.firsts[state : state + 2]
        return int(first + among[first:end].argmax())
