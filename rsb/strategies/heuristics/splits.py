"""The heuristics' choice of a split, in compiled code."""

import numpy as np

from rsb.bounds.kernel import BABSR_MAX, INTERCEPT, borrowed_scratch, estimate_child, score, scores
from rsb.compiled import (
    LOOKAHEAD,
    Indices,
    Struct,
    Workspace,
    borrow,
    charge,
    linked,
    on_stack,
    pointer,
    struct_at,
)
from rsb.search.engine import (
    SLICE,
    Node,
    Request,
    ask_choice,
    child_of,
    count_references,
    draw_of,
    dual_of,
    folded_of,
    gap_of,
    make,
    plain_choice,
    scrambled,
)

BY_SCORE, BY_ESTIMATES, BY_CHILDREN, BY_CHANCE = range(4)
_LEAST_GAIN = 1e-3


class Rule(Struct):
    way: int
    score: int  # which, for the first way; for the second, how the two estimates are combined
    by_intercept: int
    by_babsr: int
    seed: int
    among: Indices  # the candidates to choose from; if there are none, it makes its own shortlist


@linked
def _gains_of(node: Node, choice: int, space: Workspace) -> float:
    """The product of the shares of the gap that the two children take off it."""
    trial, product = on_stack(Request), 1.0
    trial.is_trial = True
    ask_choice(node, trial, choice)
    make(node, trial, SLICE, space)
    for side in range(trial.count):
        product *= max(1 + min(child_of(trial, side).bound, 0.0) / gap_of(node), _LEAST_GAIN)
        count_references(trial.children[side], -1)
    charge(space.meter, LOOKAHEAD, 2)
    return product


@linked
def best_split(node: Node, rule: Rule, space: Workspace) -> int:
    """Parts of a box have no scores of neurons and no estimates, so those two ways make the plain choice."""
    folded, is_box, way, chosen = folded_of(node), node.question.is_box, rule.way, rule.among
    if is_box and way in (BY_SCORE, BY_ESTIMATES) and not len(chosen):
        return plain_choice(node, space)
    ranking, scratch = node.shares, borrowed_scratch(space, len(node.state))
    if not is_box:
        ranking, dual, bias = scratch.optimiser[: folded.neurons], dual_of(node, space), pointer(node.frame.own_bias, 0)
        if way in (BY_SCORE, BY_CHANCE):
            score(folded, dual, rule.score if way == BY_SCORE else INTERCEPT, bias, pointer(ranking, 0))
        elif not len(chosen):
            chosen = borrow(space, rule.by_intercept + rule.by_babsr, np.int32)
            counts = rule.by_intercept, rule.by_babsr, BABSR_MAX
            chosen = chosen[: scores.shortlist(folded, dual, bias, pointer(ranking, 0), *counts, pointer(chosen, 0))]
    best, best_value = -1, -np.inf
    for place in range(len(chosen) or len(ranking)):
        choice = chosen[place] if len(chosen) else place
        if not (len(chosen) or ranking[choice] >= 0):
            continue
        if way == BY_CHANCE:
            value = float(scrambled(scrambled(draw_of(node) ^ rule.seed) + choice))
        elif way == BY_CHILDREN:
            value = _gains_of(node, choice, space)
        elif way == BY_SCORE or is_box:
            value = ranking[choice]
        else:
            parent = folded, node.frame.objective, scratch, pointer(node.state, 0), len(node.state), choice
            value = scores.reduced(estimate_child(*parent, 0), estimate_child(*parent, 1), rule.score)
        if value > best_value or best < 0:
            best, best_value = choice, value
        if way == BY_CHILDREN and value == 1:
            break
    return best


@linked
def decide_split(settings: int, node: Node, request: Request, space: Workspace) -> int:
    return int(ask_choice(node, request, best_split(node, struct_at(Rule, settings), space)))
