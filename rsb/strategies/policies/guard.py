"""A policy of moves kept from two mistakes in the opening, each of which can cost many times the whole proof."""

import numpy as np

from rsb.search import Attack, Move, Opening, Rebound, Subproblem, WithOpening
from rsb.search.engine import Plan
from rsb.strategies.features import move_of, only_code
from rsb.strategies.heuristics import Outlook, Schedule

from .policy import Policy

_STRONGEST_ATTACK = 2  # training rarely meets a stronger one, and the verifier makes those itself in a long search


class Guarded(WithOpening):
    """It never attacks far, and leaves the opening on a deep network only if a trial of the search is short."""

    def __init__(self, policy: Policy) -> None:
        self.policy = policy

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
        description, menu = self.policy.describer(subproblem), self.policy.describer.menu
        moves = [move_of(subproblem, code, menu) for code in description.neurons[: description.count].tolist()]
        is_allowed = [not (type(move) is Attack and move.level > _STRONGEST_ATTACK) for move in moves]
        move = moves[np.where(is_allowed, self.policy.logits(description), -np.inf).argmax()]
        if type(move) in (Attack, Rebound) or subproblem.problem.splits == "inputs":
            return move
        return Schedule().rebound(subproblem, Outlook(subproblem, menu), by_trial_alone=True) or move
