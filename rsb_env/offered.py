"""A branching rule's best choice among the candidates that an observation offers."""

from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np

from rsb.search import IllegalMove, Split, Strategy, Subproblem
from rsb.strategies import FeatureSettings, Fsb
from rsb.strategies.features import describe
from rsb.strategies.policies import Adaptive, Policy

from .observations import View

_MOST_ESTIMATES = 128  # of each kind, as a shortlist of features is shorter than FSB's may be


def own_choice(rule: Strategy, subproblem: Subproblem) -> int:
    move = rule(subproblem)
    if type(move) is not Split or move.at is not None:
        raise IllegalMove(f"Branching-v0 only splits candidates at their usual points, so it cannot play {move!r:.60}")
    return subproblem.problem.choice_of(move)


def best_offered(rule: Strategy, subproblem: Subproblem, view: View) -> int:
    """An action. It is the one with the largest ω if the rule has no opinion on any that is offered."""
    offered = view.choices.tolist()
    if (choice := own_choice(rule, subproblem)) in offered:
        return offered.index(choice)
    for choice in _preferences(rule, subproblem, view.choices):
        if choice in offered:
            return offered.index(choice)
    return int(view.observation["omega"].argmax())


def _preferences(rule: Strategy, subproblem: Subproblem, offered: np.ndarray) -> list[int]:
    """Policies and FSB make their shortlists in a kernel, so their own scores are ranked. Others are asked again."""
    rule = rule.policy if isinstance(rule, Adaptive) else rule
    if isinstance(rule, Policy) and rule.knows(subproblem):
        description = rule.describer(subproblem)
        scores = rule.logits(description)
    elif isinstance(rule, Fsb) and subproblem.problem.splits == "neurons":
        counts = min(rule.by_intercept, _MOST_ESTIMATES), min(rule.by_babsr, _MOST_ESTIMATES)
        description = describe(subproblem, FeatureSettings(*counts, by_error=0, reduce=rule.reduce))
        scores = description.omega[: description.count]
    else:
        try:
            return [own_choice(rule, _restricted(subproblem, offered))]
        except IllegalMove:  # it insists on a candidate that is not offered
            return []
    return description.neurons[np.argsort(-scores, kind="stable")].tolist()


def _restricted(subproblem: Subproblem, offered: np.ndarray) -> Subproblem:
    """The same subproblem with no other candidates."""
    whole = subproblem.problem
    is_offered = np.zeros_like(whole.candidates(subproblem))
    is_offered[offered] = True

    def shortlist(of: Subproblem, count: int, by_other: int = 0, *other: int) -> np.ndarray:
        everything = len(is_offered)
        arguments: Any = (0, everything, *other) if by_other else (everything,)
        ranking = whole.shortlist(of, *arguments)
        return ranking[is_offered[ranking]][: count + by_other]

    problem: Any = copy(whole)
    problem.candidates, problem.shortlist = lambda of: whole.candidates(of) & is_offered, shortlist
    return replace(subproblem, problem=problem)
