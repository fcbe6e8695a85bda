"""What each way through an instance's opening costs. Every rebound, attack and search is made only once.

A cost is work plus an allowance for Python, which takes much of the time of a short proof.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from rsb.search import Attack, Attempt, LateAttacks, Move, Rebound, Strategy, Subproblem
from rsb.strategies.heuristics import attack_work
from rsb.support import NEVER

from .rollout import Rollout

Offers = Callable[[Subproblem], list[tuple[Move, float]]]  # with their prices

REACH = 3.0  # times the cost of the best way, up to which the others are followed
_GROWTH = 2.0  # of the cost up to which all ways are followed, until one ends
_SLOW_ROOT = 2.0  # the time of a unit of its work, over that of a search's
_FOR_A_LAYER, _FOR_A_GOAL, _FOR_A_MOVE = 1.8e7, 4e6, 1.5e7  # fitted to seconds on the varied instances


def overhead_of(subproblem: Subproblem, move: Move | None = None) -> float:
    """Of a move, or of making this root."""
    if type(move) in (Attack, Attempt):
        return _FOR_A_MOVE
    return _FOR_A_MOVE + _FOR_A_LAYER * len(subproblem.problem.case.network.layers) + _FOR_A_GOAL * subproblem.goals


def cost_of_root(root: Subproblem, work: float) -> float:
    return _SLOW_ROOT * work + overhead_of(root)


@dataclass(eq=False)
class Stage:
    """The root after some rebounds, with the search that starts there."""

    root: Subproblem
    spent: float
    path: tuple[Rebound, ...]
    prices: dict[Rebound, float]
    search: Rollout
    after: dict[Move, "Stage"] = field(default_factory=dict)
    outlasted: float = 0.0  # work that its search is known or taken to need more than

    @property
    def is_decided(self) -> bool:
        return self.search.verdict != "unknown"

    def below(self) -> Iterator["Stage"]:
        """The later ones come first, and itself last."""
        for stage in self.after.values():
            yield from stage.below()
        yield self


class Ways:
    def __init__(self, root: Subproblem, root_work: float, offers: Offers, strategy: Strategy, cap: float) -> None:
        self._offers, self._strategy, self.cap = offers, strategy, cap
        self.first = self._stage(root, cost_of_root(root, root_work), ())
        self.attacks: dict[int, tuple[float, bool]] = {}  # by level: its work, and whether it found a counterexample
        self.best, self._is_true, limit = math.inf, False, self.first.spent
        while limit < min(REACH * self.best, cap):
            limit = min(_GROWTH * limit, REACH * self.best, cap)
            self._extend(self.first, limit)
            self._attack(limit)
        if self.best < math.inf:  # for the searches that were given up before a way ended
            self._extend(self.first, limit)

    def attack(self, level: int) -> tuple[float, bool]:
        """One that was not made is taken to fail."""
        return self.attacks.get(level) or (attack_work(self.first.root.problem.case.network, level), False)

    def late_attack(self) -> float:
        """The work after which a search finds the counterexample by the verifier's own attacks."""
        root, work = self.first.root, 0.0
        if not (levels := [level for level, (_, is_found) in self.attacks.items() if is_found]):
            return math.inf
        attacks = LateAttacks(root.problem.case, [root], NEVER)
        while True:
            work += attacks.left
            if attacks.after(attacks.left)[-1] >= min(levels):
                return work + self.attacks[min(levels)][0]

    def _stage(self, root: Subproblem, spent: float, path: tuple[Rebound, ...]) -> Stage:
        offers = self._offers(root) if root.needs_a_move else []
        prices = {move: price for move, price in offers if type(move) is Rebound}
        return Stage(root, spent, path, prices, Rollout(root, self._strategy))

    def _extend(self, stage: Stage, limit: float) -> None:
        for move, price in stage.prices.items():
            overhead = overhead_of(stage.root, move)
            if move not in stage.after and stage.spent + price + overhead <= min(limit, REACH * self.best) / 1.5:
                outcome = stage.root.probe(move)
                spent = stage.spent + outcome.work + overhead
                stage.after[move] = self._stage(outcome.children[0], spent, (*stage.path, move))
            if move in stage.after:
                self._extend(stage.after[move], limit)
        search, allowed = stage.search, min(limit, REACH * self.best) - stage.spent
        # A search that takes long with narrower intervals is not tried without them.
        stage.outlasted = max([stage.outlasted] + [one.outlasted for one in stage.after.values() if not one.is_decided])
        if allowed > _GROWTH * stage.outlasted or not stage.after or self.best < math.inf:
            search.needs(allowed, gives_up=math.isinf(self.best))  # a forecast may drop an instance, but sets no cost
            stage.outlasted = max(stage.outlasted, search.least)
        if stage.is_decided:
            self.best = min(self.best, stage.spent + search.work)
            self._is_true |= search.verdict == "unsat"

    def _attack(self, limit: float) -> None:
        root, level = self.first.root, len(self.attacks) + 1
        while not self._is_true and self.first.spent + 2 * self.attack(level)[0] <= min(limit, 2 * REACH * self.best):
            if any(is_found for _, is_found in self.attacks.values()):
                self.attacks[level] = self.attacks[level - 1]  # a stronger one begins much as a weaker
            else:
                outcome = root.probe(Attack(level))
                self.attacks[level] = outcome.work, outcome.witness is not None
                self.best = min(self.best, self.first.spent + outcome.work if outcome.witness else math.inf)
            level += 1
