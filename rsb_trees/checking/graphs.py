"""Searches in a directed graph. A set of edges is a mask, and a path a list of edges."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order, connected_components

from rsb.support import Deadline, OutOfTime

_SECONDS_FOR_AN_EDGE, _SECONDS_LATE = 2e-7, 0.5


class Path(NamedTuple):
    edges: list[int]
    loop: int | None = None  # the place in `edges` from which they repeat for ever


@dataclass(frozen=True)
class Graph:
    nodes: int
    tails: np.ndarray
    heads: np.ndarray
    deadline: Deadline

    def having(self, edges: np.ndarray) -> np.ndarray:
        """For each node, whether one of the edges leaves it."""
        self.deadline.check()
        found = np.zeros(self.nodes, bool)
        found[self.tails[edges]] = True
        return found

    def components(self, through: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each node's strongly connected component, and the edges that lie on a cycle."""
        _, component = connected_components(self._matrix(self.tails, self.heads, through), connection="strong")
        self.deadline.check()
        return component, through & (component[self.tails] == component[self.heads])

    def reaching(self, through: np.ndarray, goal: np.ndarray) -> np.ndarray:
        """For each node, whether a path from it ends in an edge of the goal."""
        backwards = self._matrix(self.heads, self.tails, through, np.flatnonzero(self.having(goal)))
        reached = np.zeros(self.nodes + 1, bool)
        reached[breadth_first_order(backwards, self.nodes, return_predecessors=False)] = True
        return reached[:-1]

    def shortest(self, starts: np.ndarray, through: np.ndarray, goal: np.ndarray) -> list[int]:
        """A path from one of these nodes that ends in an edge of the goal. There must be one."""
        order, before = breadth_first_order(self._matrix(self.tails, self.heads, through, starts), self.nodes)
        way = [int(order[1 + self.having(goal)[order[1:]].argmax()])]
        while (node := int(before[way[-1]])) != self.nodes:
            self.deadline.check()
            way.append(node)
        following = np.full(self.nodes, -1, np.int32)
        following[way[1:]] = way[:-1]
        usable = np.flatnonzero((through & (following[self.tails] == self.heads)) | (goal & (self.tails == way[0])))
        tails, firsts = np.unique(self.tails[usable], return_index=True)
        return usable[firsts[np.searchsorted(tails, way[::-1])]].tolist()

    def _matrix(
        self, tails: np.ndarray, heads: np.ndarray, through: np.ndarray, starts: np.ndarray | None = None
    ) -> csr_array:
        """With one more node, which leads to the starts."""
        # Nothing interrupts scipy, so a search that would end late is not begun.
        if (len(tails) + self.nodes) * _SECONDS_FOR_AN_EDGE > self.deadline.remaining() + _SECONDS_LATE:
            raise OutOfTime
        tails, heads = tails[through], heads[through]
        if starts is not None:
            tails = np.append(tails, np.full(len(starts), self.nodes, np.int32))
            heads = np.append(heads, starts.astype(np.int32))
        matrix = csr_array((np.ones(len(tails), bool), (tails, heads)), (self.nodes + 1,) * 2)
        self.deadline.check()
        return matrix
