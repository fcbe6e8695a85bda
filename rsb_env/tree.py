"""The shape of a search so far, without its subproblems' states."""

from collections.abc import Sequence
from copy import copy
from typing import NamedTuple

import numpy as np

from rsb.search import Attack, Attempt, Cut, Move, Optimise, Outcome, Rebound, Split, Subproblem, Tighten

# As the loop counts them
KIND_NAMES = ("", "part", "split", "optimise", "tighten", "cut", "rebound", "attack", "propagate", "attempt")

# The kind of move that was made on it, or else: open, closed, witness, or settled by an LP for want of candidates.
Status = str


class Node(NamedTuple):
    parent: int | None
    depth: int
    bound: float
    label: str  # of the move that made it
    level: int = 0  # the moves above it


class Tree:
    """A parent always comes before its children."""

    def __init__(self, roots: Sequence[Subproblem], has_strategy: bool = False) -> None:
        self.nodes = [Node(None, 0, root.bound, "root") for root in roots]
        self._open = {root: place for place, root in enumerate(roots)}
        self.made: dict[int, tuple[str, int]] = {}  # by node: the kind of move that was made on it, and its work
        self._refuted: set[int] = set()
        self.has_strategy = has_strategy

    def grow(self, outcome: Outcome) -> None:
        place = self._open.pop(outcome.parent)
        self.made[place], level = (kind_of(outcome), outcome.work), self.nodes[place].level + 1
        for child, continues, label in zip(outcome.children, outcome.continues, _labels(outcome), strict=True):
            if continues:
                self._open[child] = len(self.nodes)
            elif outcome.witness and not child.closed:
                self._refuted.add(len(self.nodes))
            self.nodes.append(Node(place, child.depth, child.bound, label, level))

    def copy(self) -> "Tree":
        twin = copy(self)
        twin.nodes, twin._open, twin.made = list(self.nodes), dict(self._open), dict(self.made)
        twin._refuted = set(self._refuted)
        return twin

    def statuses(self) -> list[Status]:
        marked = dict.fromkeys(self._open.values(), "open") | dict.fromkeys(self._refuted, "witness")
        ends = (marked.get(place, "closed" if node.bound > 0 else "settled") for place, node in enumerate(self.nodes))
        return [self.made[place][0] if place in self.made else end for place, end in enumerate(ends)]

    def spans(self) -> list[tuple[int, int]]:
        """For each node, the leaves to its left and the leaves under it."""
        leaves = [0] * len(self.nodes)
        for place, node in reversed(list(enumerate(self.nodes))):
            leaves[place] = leaves[place] or 1
            if node.parent is not None:
                leaves[node.parent] += leaves[place]
        cursors: dict[int | None, int] = {None: 0}
        spans = []
        for place, node in enumerate(self.nodes):
            cursors[place] = cursors[node.parent]
            cursors[node.parent] += leaves[place]
            spans.append((cursors[place], leaves[place]))
        return spans


def kind_of(outcome: Outcome) -> str:
    """The move's name in lower case, or `part` where the goals parted instead."""
    return "part" if outcome.parent.others and len(outcome.children) == 2 else type(outcome.move).__name__.lower()


def _labels(outcome: Outcome) -> list[str]:
    if kind_of(outcome) == "part":
        return ["worst goal", "other goals"]
    if len(outcome.children) == 1 or not isinstance(outcome.move, Split):
        return [_described(outcome.move)]
    problem = outcome.parent.problem
    neuron = outcome.move.candidate - problem.case.network.input_size
    place = np.flatnonzero(problem.relaxation.free_inputs == outcome.move.candidate)
    name = f"neuron {neuron}" if neuron >= 0 else f"free input {place[0]}"
    return [f"{name} above", f"{name} below"]


def _described(move: Move) -> str:
    match move:
        case Tighten(candidates, iterations):
            return f"{'all' if candidates is None else np.size(candidates)} tightened for {iterations} steps"
        case Cut(count):
            return f"up to {count} cuts"
        case Optimise(iterations):
            return f"{iterations} more steps"
        case Rebound(leaves):
            return f"bounded anew with {leaves} leaves"
        case Attack(level):
            return f"attacked at level {level}"
        case Attempt(work):
            return f"searched for up to {work:.2g} of work"
    return "as a dual" if isinstance(move, Split) else "propagated"
