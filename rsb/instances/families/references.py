"""Randomised strategies that set how hard an instance is. No comparison includes them, so they favour no method."""

import math
from collections.abc import Callable
from typing import Literal

import numpy as np

from rsb.formats import Case, Witness
from rsb.search import (
    Cut,
    Move,
    Optimise,
    Outcome,
    Rebound,
    Search,
    Split,
    Strategy,
    Subproblem,
    Tighten,
    cheap_rounds,
    roots_of,
)
from rsb.strategies import Babsr, Upb

Reference = Literal["mixed", "splitting"]

_DEEP = 4  # hidden layers
_LEAST_SHARE = 0.1  # of the largest intercept
_BREADTH = 24  # subproblems that stand for each level of a tree


def _mixed(random: np.random.Generator) -> Strategy:
    """Splits one of the three neurons with the largest intercepts, and now and then tightens or optimises first."""

    def choose(subproblem: Subproblem) -> Move:
        problem, draw = subproblem.problem, random.random()
        if problem.splits == "inputs":
            return _halve_an_input(subproblem, random)
        last = type(subproblem.last.move) if subproblem.last else None
        if last is None and len(problem.case.network.layers) >= _DEEP:
            return Rebound(16)  # or else a root's dear rounds would settle most of what this finds hard
        if not subproblem.others and subproblem.depth == 0:
            if last is not Cut:  # left to chance, these two would decide the size of the whole tree
                return Cut() if last is Optimise else Optimise(50)
        elif not subproblem.others and subproblem.idle < 2:
            if draw < 0.3:
                return Tighten(_largest_intercepts(subproblem, random.choice([16, 32, 64])))
            if draw < 0.4:
                return Optimise()
        return Split(random.choice(_largest_intercepts(subproblem, 3)))

    return choose


def _splitting(random: np.random.Generator) -> Strategy:
    """Only splits, and by another score: the best neuron by BaBSR or the best by intercept, as a coin falls."""

    def choose(subproblem: Subproblem) -> Move:
        if subproblem.problem.splits == "inputs":
            return _halve_an_input(subproblem, random)
        return (Babsr("max") if random.random() < 0.5 else Upb())(subproblem)

    return choose


def _largest_intercepts(subproblem: Subproblem, count: int) -> np.ndarray:
    candidates = subproblem.candidates
    best = np.argsort(-candidates.intercept, kind="stable")[:count]
    return candidates.id[best[candidates.intercept[best] >= _LEAST_SHARE * candidates.intercept[best[0]]]]


def _halve_an_input(subproblem: Subproblem, random: np.random.Generator) -> Split:
    candidates = subproblem.candidates
    return Split(candidates.id.item(np.argmax(candidates.intercept * random.uniform(0.5, 1, len(candidates.id)))))


REFERENCES: dict[Reference, Callable[[np.random.Generator], Strategy]] = {"mixed": _mixed, "splitting": _splitting}


def estimated_work(case: Case, reference: Reference, random: np.random.Generator, most: float) -> float:
    """Of the reference's proof, without a rebound; infinite where there is a counterexample. It stops after `most`.

    A sample of each level stands for the whole level, so a large tree costs little more than its depth.
    """
    level, strategy = roots_of(case, cheap_rounds), REFERENCES[reference](random)
    if isinstance(level, Witness):
        return math.inf
    work, weight = 0.0, 1.0
    while level and work <= most:
        outcomes: list[Outcome] = []
        for subproblem in level:
            search = Search([subproblem])
            search.watchers = (outcomes.append,)
            if not search.finished:
                search.step(strategy)
            if search.witness:
                return math.inf
        work += weight * sum(outcome.work for outcome in outcomes if type(outcome.move) is not Rebound)
        below = [child for outcome in outcomes for child in outcome.children if child.needs_a_move]
        weight *= max(len(below) / _BREADTH, 1)
        level = [below[place] for place in random.permutation(len(below))[:_BREADTH]]
    return work
