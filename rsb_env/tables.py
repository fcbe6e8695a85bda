"""The tables of a suite's instances, and the exact values of any reward on them."""

from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from rsb.compiled import lookaheads_done, workspace
from rsb.search import Split
from rsb.search.engine import CLOSED_BOUND, WORK_OF_A_NEURON
from rsb.stepping import count_lookaheads
from rsb.strategies.policies import Describer
from rsb.support import InputError
from rsb.tabular import SplitGraph, Table, stored_table

from .observations import Observer, Rows, observer_named
from .rewards import Reward, RewardFunction, Transition, reward_named
from .roots import Analysis, RootCache


class Optimum(NamedTuple):
    """The solution of one instance under a reward and a discount. Its arrays are [rows, neurons] of the table.

    Attributes:
        q: The optimal value of each split, which is minus infinity for a neuron that is fixed.
        policy: The probabilities of the optimal policy, which draws evenly among the splits of the largest value.
        subproblems: The mean size of that policy's tree.
    """

    q: np.ndarray
    policy: np.ndarray
    subproblems: float


class Tables(RootCache):
    """A `RootCache` for `Tabular-v0`, whose roots have every subproblem below them bounded in advance."""

    def table(self, index: int) -> Table:
        """It is read from the disk, or else built and kept there."""
        table: Any = self.analysis(index).table
        return table

    def rewards(
        self, index: int, reward: str | RewardFunction, observation: str | Observer = "shortlist"
    ) -> np.ndarray:
        """float [rows, neurons], as the steps give them. The observation sets their `lookaheads`."""
        return _rewards(table := self.table(index), table.graph(), reward_named(reward), observer_named(observation))

    def optima(
        self,
        index: int,
        reward: str | RewardFunction,
        discounts: list[float],
        observation: str | Observer = "shortlist",
    ) -> list[Optimum]:
        """One for each discount."""
        if not all(0 <= discount <= 1 for discount in discounts):
            raise InputError(f"a discount must be from 0 to 1, which is not true of {discounts}")
        graph = (table := self.table(index)).graph()
        rewards = _rewards(table, graph, reward_named(reward), observer_named(observation))
        values = (graph.best_values(rewards, discount) for discount in discounts)
        return [Optimum(q, policy := graph.best_policy(q), graph.tree_size(policy)) for q in values]

    def _analysed(self, index: int) -> Analysis:
        if self.splitting != "neurons":
            raise InputError(f"a table holds splits of neurons, and no {self.splitting}")
        with self._lock:  # building is mostly Python, so threads would gain nothing
            table = stored_table(self.instances[index])
        return Analysis([table.root], 0, 0, WeakKeyDictionary(), table)


def _rewards(table: Table, graph: SplitGraph, reward: Reward, observer: Observer) -> np.ndarray:
    rows, neurons = np.nonzero(graph.fixed == 0)
    bounds, children, depths = (
        np.append(table.bounds, CLOSED_BOUND),
        graph.children[rows, neurons].T,
        graph.depths[rows],
    )
    work, root_bound = 2 * WORK_OF_A_NEURON * (len(table.ids) - depths), bounds.item(0)
    columns: Any = bounds[rows], bounds[children], children >= 0, depths
    rewards = np.zeros(graph.fixed.shape)
    if reward.takes_arrays:
        rewards[rows, neurons] = reward.function(Transition(*columns, 0, root_bound, work))  # type: ignore[call-arg, arg-type]
        return rewards
    lookaheads, moves = _lookaheads(table, observer), [Split(one) for one in table.ids.tolist()]
    steps = zip(*(column.T.tolist() for column in (*columns, lookaheads[rows], work, neurons)), strict=True)
    rewards[rows, neurons] = [
        reward(Transition(bound, tuple(below), tuple(go_on), depth, looked, root_bound, cost, 0, moves[neuron]))
        for bound, below, go_on, depth, looked, cost, neuron in steps
    ]
    return rewards


def _lookaheads(table: Table, observer: Observer) -> np.ndarray:
    counts = np.zeros(len(table), np.int64)
    if isinstance(observer, Rows) and (describing := Describer(observer.describer.features).compiled()):
        count_lookaheads.call(table.subproblem(0).node, describing, counts, workspace())
        return counts
    for row in range(len(table)):
        before = lookaheads_done()
        observer(table.subproblem(row))
        counts[row] = lookaheads_done() - before
    return counts
