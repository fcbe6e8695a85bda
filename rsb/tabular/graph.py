"""Dynamic programming over the open subproblems of one instance."""

import numpy as np

from .programme import digits_of

_TIE = 1e-9


class SplitGraph:
    """Each row is an open subproblem, which is a set of fixed neurons, and row 0 is the root.

    Attributes:
        fixed: int [rows, neurons]: 0 for a neuron that is free, 1 for one that is on and 2 for one that is off.
        depths: int [rows]: the number of fixed neurons.
        children: int [rows, neurons, 2]: the rows of the children with that neuron on and off, or -1 for a closed one.
    """

    def __init__(self, keys: np.ndarray, neurons: int) -> None:
        self.fixed, rows = digits_of(keys, neurons).astype(np.int8), np.full(3**neurons, -1, np.int32)
        self.depths, rows[keys] = np.count_nonzero(self.fixed, 1), np.arange(len(keys))
        below = keys[:, None, None] + 3 ** np.arange(neurons)[:, None] * np.array([1, 2])
        self.children = np.where(self.fixed[..., None] == 0, rows.take(below, mode="clip"), np.int32(-1))
        deepest_first = (np.flatnonzero(self.depths == depth) for depth in range(self.depths.max(), -1, -1))
        self._levels = [(own, *np.moveaxis(self.children[own], -1, 0).astype(np.intp)) for own in deepest_first]

    def best_values(self, rewards: np.ndarray | float, discount: float) -> np.ndarray:
        """Q [rows, neurons] of the optimal policy, from rewards of that shape. A fixed neuron gets minus infinity."""
        q, values = np.where(self.fixed == 0, rewards, -np.inf), np.zeros(len(self.fixed) + 1)  # -1 finds a zero
        for rows, on, off in self._levels:
            q[rows] = own = q[rows] + discount * (values[on] + values[off])
            values[rows] = own.max(1)
        return q

    def best_policy(self, q: np.ndarray) -> np.ndarray:
        """The probabilities [rows, neurons] of the policy that draws evenly among the splits of the largest value."""
        scale = np.abs(q).max(1, keepdims=True, where=self.fixed == 0, initial=0)
        is_best = q >= q.max(1, keepdims=True) - _TIE * scale
        return is_best / is_best.sum(1, keepdims=True)

    def tree_size(self, policy: np.ndarray | None = None) -> float:
        """The mean subproblems of a policy with these probabilities [rows, neurons], by default the random one."""
        policy = self.best_policy(np.where(self.fixed == 0, 0, -np.inf)) if policy is None else policy
        sizes = np.zeros(len(self.fixed) + 1)
        for rows, on, off in self._levels:
            sizes[rows] = 2 + (policy[rows] * (sizes[on] + sizes[off])).sum(1)
        return sizes.item(0)
