"""A branching rule's best choice among the candidates that an observation offers."""

from copy import copy
from dataclasses import replace

import numpy as np

from rsb.search import IllegalMove, Split, Strategy, Subproblem
from rsb.strategies.heuristics import Heuristic
from rsb.strategies.policies import Policy

from .observations import View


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
    """A policy makes its shortlist in a kernel, so its own scores are ranked. Others are asked again."""
    if isinstance(rule, Heuristic):
        return [rule.best_among(subproblem, offered)]
    if isinstance(rule, Policy) and rule.knows(subproblem):
        description = rule.describer(subproblem)
        return description.neurons[np.argsort(-rule.logits(description), kind="stable")].tolist()
    is_offered, problem = (
        np.isin(np.arange(len(mask := subproblem.problem.candidates(subproblem))), offered),
        copy(subproblem.problem),
    )
    problem.candidates = lambda subproblem: mask & is_offered  # type: ignore[method-assign]
    try:
        return [own_choice(rule, replace(subproblem, problem=problem))]
    except IllegalMove:  # it insists on a candidate that is not offered
        return []
