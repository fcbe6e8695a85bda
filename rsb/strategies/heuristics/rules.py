"""The heuristics. Each default is the best setting on the validation suite."""

import struct
import zlib
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Literal

import numpy as np

from rsb.bounds.kernel import scores
from rsb.compiled import Direct
from rsb.search import NeuronProblem, Subproblem

REDUCTIONS = {"min": scores.MINIMUM, "mean": scores.MEAN, "max": scores.MAXIMUM}
_best_by_lookahead = Direct(scores.best_by_lookahead)


class NeuronRule(ABC):
    """A branching rule that chooses among neurons. Where inputs are split, it leaves the choice to the problem."""

    def __call__(self, subproblem: Subproblem) -> int:
        problem = subproblem.problem
        return (
            self.choose(problem, subproblem) if isinstance(problem, NeuronProblem) else problem.plain_choice(subproblem)
        )

    @abstractmethod
    def choose(self, problem: NeuronProblem, subproblem: Subproblem) -> int: ...


@dataclass(frozen=True)
class Polarity(NeuronRule):
    """The widest interval that is evenly balanced about its split point."""

    def choose(self, problem: NeuronProblem, subproblem: Subproblem) -> int:
        return int(problem.shortlist(subproblem, 0, 1, scores.POLARITY)[0])


@dataclass(frozen=True)
class Upb(NeuronRule):
    """The largest intercept that a relaxation costs the bound."""

    def choose(self, problem: NeuronProblem, subproblem: Subproblem) -> int:
        return problem.plain_choice(subproblem)


@dataclass(frozen=True)
class Babsr(NeuronRule):
    """The intercept together with the larger or smaller of the two sides' bias terms."""

    reduce: Literal["min", "max"] = "min"

    def choose(self, problem: NeuronProblem, subproblem: Subproblem) -> int:
        kind = scores.BABSR_MAX if self.reduce == "max" else scores.BABSR_MIN
        return int(problem.shortlist(subproblem, 0, 1, kind)[0])


@dataclass(frozen=True)
class Fsb(NeuronRule):
    """The best of a shortlist, by one backward pass for each child."""

    by_intercept: int = 10
    by_babsr: int = 0
    reduce: Literal["min", "mean", "max"] = "max"

    def choose(self, problem: NeuronProblem, subproblem: Subproblem) -> int:
        neuron, looked_at = _best_by_lookahead.call(
            problem.folded, problem.objective, problem.scratch, subproblem.state, problem.relaxation.own_bias,
            self.by_intercept, self.by_babsr, REDUCTIONS[self.reduce],
            np.empty(self.by_intercept + self.by_babsr, np.int32),
        )  # fmt: skip
        subproblem.lookaheads = 2 * looked_at
        return neuron


@dataclass(frozen=True)
class Strong:
    """The best of a shortlist by the product of the gains of its two children, each bounded in full."""

    by_intercept: int = 16

    def __call__(self, subproblem: Subproblem) -> int:
        problem, gap = subproblem.problem, max(-subproblem.bound, 1e-30)
        if isinstance(problem, NeuronProblem):
            choices = problem.shortlist(subproblem, self.by_intercept)
        else:
            choices = np.flatnonzero(problem.candidates(subproblem))
        best, best_product, subproblem.lookaheads = 0, -1.0, 0
        for choice in choices.tolist():
            above, below = (max(1 + min(child.bound, 0) / gap, 1e-3) for child in problem.split(subproblem, choice))
            subproblem.lookaheads += 2
            if above * below > best_product:
                best, best_product = choice, above * below
            if best_product == 1:
                break
        return best


@dataclass(frozen=True)
class Random:
    """Any candidate. The draw depends on the seed and the subproblem alone, so the tree does not depend on order."""

    seed: int = 0

    def __call__(self, subproblem: Subproblem) -> int:
        candidates = np.flatnonzero(subproblem.problem.candidates(subproblem))
        draw = zlib.crc32(struct.pack("<qdq", self.seed, subproblem.bound, subproblem.depth))
        return int(candidates[draw * len(candidates) >> 32])


HEURISTICS: dict[str, type] = {
    "polarity": Polarity,
    "upb": Upb,
    "babsr": Babsr,
    "fsb": Fsb,
    "strong": Strong,
    "random": Random,
}
