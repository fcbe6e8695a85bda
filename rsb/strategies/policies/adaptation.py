"""A policy that adapts during one verification, from the subtrees that the search has already closed."""

import math
import threading
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from rsb.search import BranchingRule, Problem, Subproblem

from .policy import Policy

_PRIOR_SUBTREES = 8  # a candidate's record counts half after this many


class _Decision(NamedTuple):
    depth: int
    choice: int
    log_gap: float
    splits_before: int


@dataclass
class _Record:
    """How much larger the subtrees under each candidate were than their gaps foretold, within one tree."""

    problem: Problem
    splits: int = 0
    path: list[_Decision] = field(default_factory=list)
    excess: dict[int, list[float]] = field(default_factory=lambda: defaultdict(lambda: [0.0, 0.0]))  # sum, count
    sizes_by_gap: dict[int, list[float]] = field(default_factory=lambda: defaultdict(lambda: [0.0, 0.0]))

    def close_down_to(self, depth: int) -> None:
        """The search is depth-first, so a subproblem at `depth` ends every subtree that began as deep or deeper."""
        while self.path and self.path[-1].depth >= depth:
            decision = self.path.pop()
            log_size = math.log(self.splits - decision.splits_before)
            usual, own = self.sizes_by_gap[round(3 * decision.log_gap)], self.excess[decision.choice]
            if usual[1]:
                own[0] += log_size - usual[0] / usual[1]
                own[1] += 1
            usual[0] += log_size
            usual[1] += 1

    def open(self, subproblem: Subproblem, choice: int) -> None:
        self.path.append(_Decision(subproblem.depth, choice, math.log(subproblem.gap), self.splits))
        self.splits += 1

    def mean_excess(self, choices: np.ndarray) -> np.ndarray:
        totals = np.array([self.excess[choice] for choice in choices.tolist()])
        return totals[:, 0] / (totals[:, 1] + _PRIOR_SUBTREES)


class Adaptive(BranchingRule):
    """Lowers each candidate's logit by `rate` times its mean excess. Each thread keeps a record of its own."""

    def __init__(self, policy: Policy, rate: float) -> None:
        self.policy, self.rate, self._local = policy, rate, threading.local()

    def choose(self, subproblem: Subproblem) -> int:
        if not self.policy.knows(subproblem):
            return subproblem.problem.plain_choice(subproblem)
        record = getattr(self._local, "record", None)
        if record is None or record.problem is not subproblem.problem or subproblem.depth == 0:
            record = self._local.record = _Record(subproblem.problem)
        record.close_down_to(subproblem.depth)
        description = self.policy.describer(subproblem)
        choices = description.neurons[: description.count]
        choice = int(choices[(self.policy.logits(description) - self.rate * record.mean_excess(choices)).argmax()])
        record.open(subproblem, choice)
        return choice
