"""The heuristics. Each default is the best setting on the validation suite."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, cast

import numpy as np

from rsb.bounds.kernel import scores
from rsb.search import BranchingRule, Split, Subproblem, is_whole, move_by, plan_for
from rsb.search.engine import Plan
from rsb.support import InputError

from .splits import BY_CHANCE, BY_CHILDREN, BY_ESTIMATES, BY_SCORE, Rule, decide_split

LONGEST_SHORTLIST = 4096
REDUCTIONS = {"min": scores.MINIMUM, "mean": scores.MEAN, "max": scores.MAXIMUM}


class Heuristic(BranchingRule):
    is_metered = True

    @property
    def plan(self) -> Plan:
        return _plan_of(self)

    @abstractmethod
    def compiled(self) -> Rule: ...

    def choose(self, subproblem: Subproblem) -> int:
        return subproblem.problem.choice_of(cast(Split, move_by(self.plan, subproblem)))

    def best_among(self, subproblem: Subproblem, choices: np.ndarray) -> int:
        (rule := self.compiled()).among = choices.astype(np.int32)
        return subproblem.problem.choice_of(cast(Split, move_by(plan_for(decide_split, rule), subproblem)))


@lru_cache(256)
def _plan_of(heuristic: Heuristic) -> Plan:
    return plan_for(decide_split, heuristic.compiled())


@dataclass(frozen=True)
class Polarity(Heuristic):
    """Splits the widest interval that is evenly balanced about its split point."""

    def compiled(self) -> Rule:
        return Rule(way=BY_SCORE, score=scores.POLARITY)


@dataclass(frozen=True)
class Upb(Heuristic):
    """Upper planet bias: splits the neuron whose relaxation costs the bound the largest intercept."""

    def compiled(self) -> Rule:
        return Rule(way=BY_SCORE, score=scores.INTERCEPT)


@dataclass(frozen=True)
class Babsr(Heuristic):
    """Branch and bound with smart ReLU branching: the intercept, with the larger or smaller of two bias terms."""

    reduce: Literal["min", "max"] = "min"

    def __post_init__(self) -> None:
        if self.reduce not in ("min", "max"):
            raise InputError(f"reduce must be min or max, not {self.reduce!r}")

    def compiled(self) -> Rule:
        return Rule(way=BY_SCORE, score=scores.BABSR_MAX if self.reduce == "max" else scores.BABSR_MIN)


@dataclass(frozen=True)
class Fsb(Heuristic):
    """Filtered smart branching: the best of a shortlist, by one backward pass for each child."""

    by_intercept: int = 10
    by_babsr: int = 0
    reduce: Literal["min", "mean", "max"] = "max"

    def __post_init__(self) -> None:
        _check_counts(self, "by_intercept", "by_babsr")
        if self.reduce not in REDUCTIONS:
            raise InputError(f"reduce must be one of {', '.join(REDUCTIONS)}, not {self.reduce!r}")

    def compiled(self) -> Rule:
        return Rule(
            way=BY_ESTIMATES, score=REDUCTIONS[self.reduce], by_intercept=self.by_intercept, by_babsr=self.by_babsr
        )


@dataclass(frozen=True)
class Strong(Heuristic):
    """Strong branching: the best of a shortlist by the product of the gains of its children, each bounded in full."""

    by_intercept: int = 16

    def __post_init__(self) -> None:
        _check_counts(self, "by_intercept")

    def compiled(self) -> Rule:
        return Rule(way=BY_CHILDREN, by_intercept=self.by_intercept)


@dataclass(frozen=True)
class Random(Heuristic):
    """Splits any candidate. The draw depends on the seed and the subproblem alone, so the tree repeats."""

    seed: int = 0

    def __post_init__(self) -> None:
        if not (is_whole(self.seed) and 0 <= self.seed < 2**63):
            raise InputError(f"seed must be a whole number from 0 to 2^63 - 1, not {self.seed!r}")

    def compiled(self) -> Rule:
        return Rule(way=BY_CHANCE, seed=self.seed)


def _check_counts(rule: BranchingRule, *names: str) -> None:
    """The kernels take these on trust."""
    for name in names:
        least, count = int(name == "by_intercept"), getattr(rule, name)
        if not (type(count) is int and least <= count <= LONGEST_SHORTLIST):
            raise InputError(f"{name} must be a whole number from {least} to {LONGEST_SHORTLIST}")


HEURISTICS: dict[str, type] = {
    "polarity": Polarity,
    "upb": Upb,
    "babsr": Babsr,
    "fsb": Fsb,
    "strong": Strong,
    "random": Random,
}
