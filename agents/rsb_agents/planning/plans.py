"""An instance's opening as a graph, on which any policy can be played without the verifier."""

import math
from typing import NamedTuple

import numpy as np

from rsb.search import Attack, Attempt, Move, Rebound, Strategy, Subproblem, having_attacked, having_attempted
from rsb.strategies.features import move_of, price_of
from rsb.strategies.heuristics import pass_work
from rsb.strategies.policies import Describer

from .stages import REACH, Stage, Ways, overhead_of

END = -1
_UNFINISHED = 4.0  # times the work that a search was given up at, which it is taken to need

_LEAST_SEARCH = 1e6  # of work; a shorter one has next to no choices
_LEAST_PASS, _THRIFT = 2e4, 0.6

_State = tuple[Stage, int, int]  # with the level of the last attack, and the work of the last attempt


class Plan(NamedTuple):
    """Its arrays are [states, actions, ...]. The first state is the start, and the first action begins the search."""

    features: np.ndarray
    mask: np.ndarray
    costs: np.ndarray
    after: np.ndarray  # the next state, or END
    start: float  # the cost of the root
    best: float  # the least whole cost
    path: np.ndarray  # the leaves and iterations of each rebound on the cheapest way that ends with a search
    search: float  # the work of that search, or zero if there is none
    weight: float  # of that search in training

    def packed(self) -> np.ndarray:
        return np.concatenate(
            [self.features.shape, [len(self.path)], *(np.ravel(np.asarray(part)) for part in self)], dtype=float
        )

    @classmethod
    def unpacked(cls, numbers: np.ndarray) -> "Plan":
        states, actions, width, rebounds = numbers[:4].astype(int).tolist()
        sizes = 4, states * actions * width, *[states * actions] * 3, 2, 2 * rebounds
        _, features, *tables, (start, best), path, (search, weight) = np.split(numbers, np.cumsum(sizes))
        mask, costs, after = (table.reshape(states, actions) for table in tables)
        arrays = features.reshape(states, actions, width).astype(np.float32), mask > 0, costs, after.astype(int)
        return cls(*arrays, start, best, path.reshape(-1, 2).astype(int), search, weight)


def plan_of(root: Subproblem, root_work: float, describer: Describer, strategy: Strategy, cap: float) -> Plan | None:
    """None if no way ends within the cap."""

    def described(subproblem: Subproblem) -> tuple[np.ndarray, list[tuple[Move, float]]]:
        count, codes, _, features, *_ = describer(subproblem)
        moves = [move_of(subproblem, code, describer.menu) for code in codes[:count].tolist()]
        return features, [(move, price_of(subproblem, move, describer.menu)) for move in moves]

    ways = Ways(root, root_work, lambda subproblem: described(subproblem)[1], strategy, cap)
    if math.isinf(ways.best):
        return None
    states, places, spent = [(ways.first, 0, 0)], {(ways.first, 0, 0): 0}, [ways.first.spent]
    features, costs, after = [], [], []
    for place, state in enumerate(states):  # which grow meanwhile
        rows, offers = described(_subproblem_in(state))
        features.append(rows)
        costs.append(np.full(len(rows), np.nan))
        after.append(np.full(len(rows), END))
        for action, (move, price) in enumerate(offers):
            cost, following = _outcome(ways, state, move, price)
            if following and following not in places and spent[place] + cost > REACH * ways.best:
                cost, following = cost + ways.best, None
            elif following and following not in places:
                places[following] = len(states)
                states.append(following)
                spent.append(spent[place] + cost)
            costs[place][action], after[place][action] = cost, places[following] if following else END
    graph = np.array(features), ~np.isnan(costs), np.nan_to_num(costs), np.array(after)
    return Plan(*graph, ways.first.spent, ways.best, *_cheapest_search(ways))


def _cheapest_search(ways: Ways) -> tuple[np.ndarray, float, float]:
    """Its weight grows with its share of the whole cost, and falls with the cost of learning from it."""
    searched = [stage for stage in ways.first.below() if stage.is_decided and stage.search.work > _LEAST_SEARCH]
    if not (stage := min(searched, key=lambda stage: stage.spent + stage.search.work, default=None)):
        return np.zeros((0, 2), int), 0.0, 0.0
    work, path = stage.search.work, np.array([(move.leaves, move.iterations) for move in stage.path], int)
    cheapness = (pass_work(stage.root.problem.folded) + _LEAST_PASS) ** -_THRIFT
    return path.reshape(-1, 2), work, cheapness * work / (work + stage.spent / 4)


def _subproblem_in(state: _State) -> Subproblem:
    stage, level, attempted = state
    return having_attempted(having_attacked(stage.root, level), attempted, stage.search.progress_at(attempted))


def _outcome(ways: Ways, state: _State, move: Move, price: float) -> tuple[float, _State | None]:
    """The cost of a move, and the state after it unless the instance is then decided."""
    stage, level, attempted = state
    overhead = overhead_of(stage.root, move)
    if type(move) is Attack:
        work, is_found = ways.attack(move.level)
        return work + overhead, None if is_found else (stage, move.level, attempted)
    if type(move) is Rebound:
        if not (later := stage.after.get(move)):
            return 1.5 * (price + overhead), None
        return later.spent - stage.spent, (later, level, 0) if later.root.needs_a_move else None
    if type(move) is Attempt:  # for its progress
        stage.search.needs(min(move.work, min(REACH * ways.best, ways.cap) - stage.spent))
    needed = stage.search.work if stage.is_decided else _UNFINISHED * max(stage.search.work, ways.best)
    if type(move) is Attempt:
        return min(needed, move.work) + overhead, None if needed <= move.work else (stage, level, move.work)
    return min(needed, ways.late_attack()), None
