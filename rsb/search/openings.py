"""Fixed openings: the moves that are made for a strategy before it is first asked. They count as the root's work."""

from collections.abc import Callable, Generator
from dataclasses import replace
from typing import Any

import numpy as np

from rsb.certificates import unnoted
from rsb.formats import Witness
from rsb.support import Deadline

from . import engine
from .engine import History
from .moves import Attack, Move, Rebound
from .problem import Subproblem

Moves = Generator[Move, Subproblem, Any]
Opening = Callable[[Subproblem], Moves]
"""It yields moves, and is sent the child of each. It is not resumed once that needs no move."""

SLOPES = Rebound(1, 20)
_LEAVES = (4, 16, 64, 256)
_NEURONS_FOR_EACH_LEAF = 10  # a small network is left to the search sooner
_SHALLOW = 8  # splits, summed over the goals, that the search makes faster than another rebound
_MANY_NEURONS, _DEEP = 400, 40  # with so many, and so many splits for each goal, only rebounds can succeed
_HOPELESS = 100  # splits for each goal, beyond which slopes alone do not help
_USEFUL_CUT = 0.75  # of the gap that a rebound may leave and still earn the next


def opened(root: Subproblem, opening: Opening, deadline: Deadline) -> Witness | list[Subproblem]:
    """A counterexample, or the open roots that the opening leaves. A branching rule gets each goal apart."""
    moves = opening(root)
    with unnoted():
        move = next(moves, None) if root.needs_a_move else None
    while move:
        if type(move) is not Attack or root.problem.rules.attacks:
            (root,), witness = root.problem.apply(root, move, deadline)
            if witness:
                return witness
        try:
            with unnoted():
                move = moves.send(root) if root.needs_a_move else None
        except StopIteration:
            break
    roots = [replace(root, others=()), *root.others] if opening is before_splits else [root]
    return [] if root.closed else list(map(_as_root, roots))


def _as_root(subproblem: Subproblem) -> Subproblem:
    """Its path is forgotten, but for how strong the attacks were."""
    node, level = subproblem.problem.copy_of(subproblem), subproblem.node.history.size[engine.ATTACK]
    node.history, node.idle = History(), 0
    node.history.size[engine.ATTACK] = level
    return subproblem.problem.subproblem(node, others=subproblem.others)


def cheap_rounds(root: Subproblem) -> Generator[Move, Subproblem, Subproblem]:
    """Better slopes for all intervals, and an attack. Parts of a box try points far more cheaply on a large network."""
    if root.problem.splits == "neurons" and _depth(root) < _HOPELESS * root.goals:
        root = yield SLOPES
    return root if root.problem.splits == "inputs" and root.problem.case.network.is_large else (yield Attack(1))


def before_splits(root: Subproblem) -> Moves:
    """That of a branching rule: the cheap rounds, and then ever dearer ones for as long as they gain enough."""
    root = yield from cheap_rounds(root)
    for level, leaves in enumerate(_LEAVES if root.problem.splits == "neurons" else (), 1):
        neurons, depth, gap = root.problem.folded.neurons, _depth(root), _gaps(root)
        is_beyond_the_search = neurons >= _MANY_NEURONS and depth >= _DEEP * root.goals
        if depth <= _SHALLOW or not (is_beyond_the_search or leaves * _NEURONS_FOR_EACH_LEAF <= neurons):
            return
        if level > 1:
            root = yield Attack(level)
        root = yield Rebound(leaves)
        if _gaps(root) > _USEFUL_CUT * gap:
            return


def _gaps(root: Subproblem) -> float:
    return sum(goal.gap for goal in (root, *root.others))


def _depth(root: Subproblem) -> int:
    """A rough measure of the search ahead: how many of the largest intercepts make up each goal's gap, summed."""
    sums = ((np.sort(one.candidates.intercept)[::-1].cumsum(dtype=float), one.gap) for one in (root, *root.others))
    return sum(1 + int(np.searchsorted(summed, gap)) for summed, gap in sums)
