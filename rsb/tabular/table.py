"""All open subproblems of one instance, as the verifier looks them up."""

from typing import NamedTuple

import numpy as np

from rsb.compiled import workspace
from rsb.search import Subproblem, engine

from .graph import SplitGraph


class Bounded(NamedTuple):
    """What is stored of a table. The fields are those of the engine's."""

    keys: np.ndarray
    solved_by: np.ndarray
    bounds: np.ndarray
    solutions: np.ndarray
    smallest: np.ndarray


def _index_of(keys: np.ndarray, count: int) -> np.ndarray:
    is_open = np.zeros(count + -count % 32, bool)
    is_open[keys] = True
    rows = keys.searchsorted(np.arange(0, count, 32))
    return rows << 32 | np.packbits(is_open, bitorder="little").view("<u4")


class Table:
    """The open subproblems of an instance, one in each row. Row 0 is the root.

    Attributes:
        ids: int [neurons]: the unstable neurons, as `Split` names them. They are the columns of all arrays.
        smallest: int [rows]: the subproblems of the smallest tree below each.
        root: Every split below it is looked up.
    """

    def __init__(self, root: Subproblem, bounded: Bounded) -> None:
        self._problem, self._start, self._bounded, self.smallest = root.problem, root, bounded, bounded.smallest
        neurons, question = np.flatnonzero(root.problem.candidates(root)), root.problem.question
        self.ids = root.problem.ids[neurons]
        keys, solved_by, bounds, solutions, smallest = bounded
        is_whole = len(keys) == len(solved_by) == len(smallest) and solutions.shape == (len(bounds), 4 * len(neurons))
        is_whole &= bool(keys[0] == 0 and (np.diff(keys) > 0).all())
        if not (is_whole and 0 <= solved_by.min() <= solved_by.max() < len(bounds)):  # the kernel takes them on trust
            raise ValueError("this is no table of this root")
        index = _index_of(keys, 3 ** len(neurons))
        question.table = engine.Table(
            neurons=neurons.astype(np.int32), index=index, start=root.node.state, **bounded._asdict()
        )
        self.root = self.subproblem(0)
        question.root_bound, question.root_state = self.root.bound, self.root.node.state.copy()

    def __len__(self) -> int:
        return len(self.smallest)

    @property
    def bounds(self) -> np.ndarray:
        """float [rows]."""
        return self._bounded.bounds[self._bounded.solved_by]

    def graph(self) -> SplitGraph:
        """It is made on each call, as it is ten times as large as the table."""
        return SplitGraph(self._bounded.keys, len(self.ids))

    def row_of(self, subproblem: Subproblem) -> int:
        """Of an open subproblem of this instance."""
        return int(self._bounded.keys.searchsorted(np.int32(subproblem.node.key)))

    def subproblem(self, row: int) -> Subproblem:
        """As a branching rule gets it, but with no path."""
        node = self._problem.copy_of(self._start)
        engine.look_up.call(node, self._bounded.keys.item(row), workspace())
        return self._problem.subproblem(node)
