"""A frozen set network's whole decision in compiled code: the shortlist, its features, the logits and the move."""

import numpy as np

from rsb.compiled import (
    Floats,
    Struct,
    Workspace,
    borrow,
    call_at,
    linked,
    on_stack,
    struct_at,
)
from rsb.search.engine import Node, Request, ask_choice, plain_choice
from rsb.strategies.features import Look, ask_for, describe_offers, take_a_look

from .describer import Describing, blank_rows
from .set_network import write_logits


class Actor(Struct):
    describing: Describing
    weights: Floats
    width: int
    shared_columns: int
    multiply: bool  # by ω


@linked
def _best_row(actor: Actor, count: int, omega: np.ndarray, features: np.ndarray, space: Workspace) -> int:
    for k in range(0 if actor.multiply else count):
        omega[k] = 1
    logits, best = borrow(space, count, np.float32), 0
    write_logits(actor.weights, actor.width, actor.shared_columns, omega, features, logits, space)
    for k in range(count):
        best = k if logits[k] > logits[best] else best
    return best


@linked
def decide_split(settings: int, node: Node, request: Request, space: Workspace) -> int:
    actor = struct_at(Actor, settings)
    if node.question.is_box != actor.describing.splits_inputs:
        return int(ask_choice(node, request, plain_choice(node, space)))
    codes, omega, features = blank_rows(actor.describing, space)
    count = call_at(actor.describing.kernel, (actor.describing.shortlisting, node, codes, omega, features, space))
    return int(ask_choice(node, request, codes[_best_row(actor, count, omega, features, space)]))


@linked
def decide_move(settings: int, node: Node, request: Request, space: Workspace) -> int:
    """Past the opening."""
    actor, look = struct_at(Actor, settings), on_stack(Look)
    shortlisting, menu = actor.describing.shortlisting, actor.describing.menu
    take_a_look(node, menu, look, request, space)
    if look.is_special or look.is_plain:
        return int(look.is_special or ask_choice(node, request, plain_choice(node, space)))
    codes, omega, features = blank_rows(actor.describing, space)
    count = describe_offers(shortlisting, menu, node, look, codes, omega, features, space)
    return int(
        ask_for(node, menu, codes[_best_row(actor, count, omega, features, space)], look.forecast, request, space)
    )
