"""The shape of a search so far, without its subproblems' states."""

from collections.abc import Sequence
from copy import copy
from typing import Literal, NamedTuple

from rsb.search import Outcome, Subproblem

Status = Literal["split", "open", "closed", "settled"]  # the last: nothing was left to split, so an LP had the say


class Node(NamedTuple):
    parent: int | None
    depth: int
    bound: float
    label: str  # of the split that made it


class Tree:
    """A parent always comes before its children."""

    def __init__(self, roots: Sequence[Subproblem]) -> None:
        self.nodes = [Node(None, 0, root.bound, "root") for root in roots]
        self._open = {root: place for place, root in enumerate(roots)}

    def grow(self, outcome: Outcome) -> None:
        place, problem, choice = self._open.pop(outcome.parent), outcome.parent.problem, outcome.children[0].choice
        neuron = problem.ids[choice] - problem.case.network.input_size
        name = f"neuron {neuron}" if neuron >= 0 else f"free input {choice}"
        for child, continues, side in zip(outcome.children, outcome.continues, ("above", "below"), strict=True):
            if continues:
                self._open[child] = len(self.nodes)
            self.nodes.append(Node(place, child.depth, child.bound, f"{name} {side}"))

    def copy(self) -> "Tree":
        twin = copy(self)
        twin.nodes, twin._open = list(self.nodes), dict(self._open)
        return twin

    def statuses(self) -> list[Status]:
        split, still_open = {node.parent for node in self.nodes}, set(self._open.values())
        return [
            "split" if place in split else "open" if place in still_open else "closed" if node.bound > 0 else "settled"
            for place, node in enumerate(self.nodes)
        ]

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
