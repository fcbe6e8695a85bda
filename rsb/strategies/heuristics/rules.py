"""The heuristics. Each default is the best setting on the validation suite."""

import struct
import zlib
from dataclasses import dataclass
from typing import Literal

import numpy as np

from rsb.bounds.kernel import scores
from rsb.compiled import CALL, LOOKAHEAD, spend
from rsb.search import BranchingRule, Subproblem, is_whole
from rsb.support import InputError

LONGEST_SHORTLIST = 4096
REDUCTIONS = {"min": scores.MINIMUM, "mean": scores.MEAN, "max": scores.MAXIMUM}


@dataclass(frozen=True)
class Polarity(BranchingRule):
    """Splits the widest interval that is evenly balanced about its split point."""

    def choose(self, subproblem: Subproblem) -> int:
        return subproblem.problem.best_by_score(subproblem, scores.POLARITY)


@dataclass(frozen=True)
class Upb(BranchingRule):
    """Upper planet bias: splits the neuron whose relaxation costs the bound the largest intercept."""

    def choose(self, subproblem: Subproblem) -> int:
        return subproblem.problem.plain_choice(subproblem)


@dataclass(frozen=True)
class Babsr(BranchingRule):
    """Branch and bound with smart ReLU branching: the intercept, with the larger or smaller of two bias terms."""

    reduce: Literal["min", "max"] = "min"

    def __post_init__(self) -> None:
        if self.reduce not in ("min", "max"):
            raise InputError(f"reduce must be min or max, not {self.reduce!r}")

    @property
    def score(self) -> int:
        return scores.BABSR_MAX if self.reduce == "max" else scores.BABSR_MIN

    def choose(self, subproblem: Subproblem) -> int:
        return subproblem.problem.best_by_score(subproblem, self.score)


@dataclass(frozen=True)
class Fsb(BranchingRule):
    """Filtered smart branching: the best of a shortlist, by one backward pass for each child."""

    by_intercept: int = 10
    by_babsr: int = 0
    reduce: Literal["min", "mean", "max"] = "max"

    def __post_init__(self) -> None:
        _check_counts(self, "by_intercept", "by_babsr")
        if self.reduce not in REDUCTIONS:
            raise InputError(f"reduce must be one of {', '.join(REDUCTIONS)}, not {self.reduce!r}")

    def choose(self, subproblem: Subproblem) -> int:
        reduction = REDUCTIONS[self.reduce]
        return subproblem.problem.best_by_lookahead(subproblem, self.by_intercept, self.by_babsr, reduction)


@dataclass(frozen=True)
class Strong(BranchingRule):
    """Strong branching: the best of a shortlist by the product of the gains of its children, each bounded in full."""

    by_intercept: int = 16

    def __post_init__(self) -> None:
        _check_counts(self, "by_intercept")

    def choose(self, subproblem: Subproblem) -> int:
        problem, gap, best, best_product = subproblem.problem, subproblem.gap, 0, -1.0
        for choice in problem.shortlist(subproblem, self.by_intercept).tolist():
            above, below = (max(1 + min(child.bound, 0) / gap, 1e-3) for child in problem.split(subproblem, choice))
            spend(LOOKAHEAD, 2)
            spend(CALL, 8)
            if above * below > best_product:
                best, best_product = choice, above * below
            if best_product == 1:
                break
        return best


@dataclass(frozen=True)
class Random(BranchingRule):
    """Splits any candidate. The draw depends on the seed and the subproblem alone, so the tree repeats."""

    seed: int = 0

    def __post_init__(self) -> None:
        if not (is_whole(self.seed) and 0 <= self.seed < 2**63):
            raise InputError(f"seed must be a whole number from 0 to 2^63 - 1, not {self.seed!r}")

    def choose(self, subproblem: Subproblem) -> int:
        candidates = np.flatnonzero(subproblem.problem.candidates(subproblem))
        draw = zlib.crc32(struct.pack("<qdq", self.seed, subproblem.bound, subproblem.depth))
        return int(candidates[draw * len(candidates) >> 32])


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
