"""A policy of moves kept from two mistakes in the opening, each of which can cost many times the whole proof."""

import math

import numpy as np

from rsb.search import Attack, Move, Opening, Rebound, Subproblem, WithOpening
from rsb.search.engine import Plan
from rsb.strategies.features import move_of, only_code

from .policy import Policy

_STRONGEST_ATTACK = 2  # training rarely meets a stronger one, and the verifier makes those itself in a long search
_MISLED = 4  # levels of a trial dive, for each split that the intercepts foretell


class Guarded(WithOpening):
    """It never attacks far, and makes the forecasts' rebound where splits give far less than was foretold."""

    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self._columns = [policy.describer.features.names.index(name) for name in ("dive", "splits_left")]

    @property
    def opening(self) -> Opening:
        return self.policy.opening

    @property
    def plan(self) -> Plan | None:
        return self.policy.plan

    def __call__(self, subproblem: Subproblem) -> Move:
        subproblem.check_open()
        if not subproblem.is_opening or only_code(subproblem) is not None:
            return self.policy(subproblem)
        description = self.policy.describer(subproblem)
        codes, (dive, left) = description.neurons[: description.count], description.features[0, self._columns]
        moves = [move_of(subproblem, code, self.policy.describer.menu) for code in codes.tolist()]
        is_allowed = [not (type(move) is Attack and move.level > _STRONGEST_ATTACK) for move in moves]
        is_misled = dive > 0 and 2 * dive - 1.5 * left > math.log(_MISLED)  # each is a scaled logarithm
        if is_misled and type(moves[description.omega.argmax()]) is Rebound:
            is_allowed = [may and type(move) in (Attack, Rebound) for may, move in zip(is_allowed, moves, strict=True)]
        return moves[np.where(is_allowed, self.policy.logits(description), -np.inf).argmax()]
