"""An open subproblem with the moves that it offers, and what comes of one of them. Neither changes once it is made."""

from typing import Annotated

import numpy as np

from rsb.compiled import (
    LOOKAHEAD,
    WORK,
    Floats,
    Indices,
    Like,
    Pointer,
    Row,
    Shared,
    Struct,
    Words,
    Workspace,
    address_of,
    allocate,
    call_at,
    fetch_add,
    inlined,
    kernel,
    linked,
    new,
    on_stack,
    place_of,
    release,
    retain,
    struct_at,
)
from rsb.search.engine import MADE, SPLIT, Node, Request, child_of, count_references, make, needs_judging
from rsb.strategies.features import Look, decode, describe_moves
from rsb.strategies.policies import Describing, blank_rows

FOLDED_RUN = 6  # of so many views in a row with one move each, the last is not folded into the move above it
_ENDLESS = 1 << 61


class Rules(Struct):
    describing: Describing
    thinking: int  # work that is added to each move


class View(Shared):
    node: Node
    question: int  # the address of the node's
    count: int  # of the moves on offer
    codes: Indices
    omega: Floats  # empty, as the features are, where only Python has the observation
    features: Annotated[np.ndarray, Like(np.zeros((0, 0), np.float32))]
    lookaheads: int  # that describing it took
    run: int  # the views in a row, down to this one, that offer one move
    is_opening: bool
    is_for_python: bool  # which makes all moves on it
    known: Words  # by action: a trial that Python keeps for all episodes, or zero


class Trial(Shared):
    request: Request
    question: int  # this and the next four are of the parent
    parent_bound: float
    root_bound: float
    depth: int
    lookaheads: int

    kind: int
    children: int
    bounds: Annotated[Pointer, Row(float, 2)]
    views: Annotated[Pointer, Row(int, 2)]  # zero for a child that needs no move
    work: int
    splits: int  # two if the children are deeper
    subproblems: int  # with those of any nested search
    undecided: int
    found_witness: bool
    regret: int  # where a table knows the smallest trees


@kernel
def new_view(
    node: Node, codes: np.ndarray, omega: np.ndarray, features: np.ndarray, lookaheads: int, run: int, known: int
) -> int:
    """`run` is that of the view above it."""
    view, count = new(View), len(codes)
    view.node, view.question, view.count = retain(node), address_of(node.question), count
    view.lookaheads, view.run = lookaheads, run + 1 if count == 1 else 0
    own_codes = view.codes = allocate(view, count, np.int32)
    own_omega = view.omega = allocate(view, len(omega), np.float32)
    own_features = view.features = allocate(view, features.shape, np.float32)
    for k in range(count):
        own_codes[k] = codes[k]
    for k in range(len(omega)):
        own_omega[k] = omega[k]
        for column in range(features.shape[1]):
            own_features[k, column] = features[k, column]
    if known:
        view.known = allocate(view, known, np.int64)
        for k in range(known):
            view.known[k] = 0
    return address_of(view)


@inlined
def _is_last_reference(shared: Shared) -> bool:
    if not address_of(shared) or fetch_add(place_of(shared, "references"), -1) > 1:
        return False
    shared.references = 1
    return True


@linked
def release_view(address: int) -> None:
    view = struct_at(View, address)
    if _is_last_reference(view):
        count_references(address_of(view.node), -1)
        release(view)


@kernel
def release_views(addresses: np.ndarray) -> None:
    for address in addresses:
        release_view(address)


@kernel
def release_trials(addresses: np.ndarray) -> None:
    """Each address becomes zero."""
    for place in range(len(addresses)):
        trial, addresses[place] = struct_at(Trial, addresses[place]), 0
        if _is_last_reference(trial):
            release_view(trial.views[0])
            release_view(trial.views[1])
            release(trial.request)
            release(trial)


@kernel
def new_trial(view: View, action: int, rules: Rules, space: Workspace) -> int:
    """It has the request and what concerns the parent."""
    trial, node = new(Trial), view.node
    trial.request, trial.question, trial.lookaheads = new(Request), view.question, view.lookaheads
    trial.parent_bound, trial.root_bound, trial.depth = node.bound, node.question.root_bound, node.depth
    decode(node, rules.describing.menu, view.codes[action], trial.request, space)
    trial.kind, trial.work = trial.request.kind, rules.thinking
    return address_of(trial)


@linked
def _described(node: Node, run: int, describing: Describing, space: Workspace) -> int:
    space.used, before, settings = 0, space.meter[LOOKAHEAD], describing.shortlisting
    codes, omega, features = blank_rows(describing, space)
    if describing.kernel:
        count = call_at(describing.kernel, (settings, node, codes, omega, features, space))
    else:
        request = new(Request)
        count = describe_moves(settings, describing.menu, node, on_stack(Look), request, codes, omega, features, space)
        release(request)
    return new_view(node, codes[:count], omega[:count], features[:count], space.meter[LOOKAHEAD] - before, run, 0)


@linked
def try_move(view: View, action: int, rules: Rules, space: Workspace) -> int:
    """A reference to the trial, or zero if Python has to make it."""
    if action < len(view.known) and view.known[action]:
        return address_of(retain(struct_at(Trial, view.known[action])))
    if view.is_for_python:
        return 0
    space.used = 0
    trial = struct_at(Trial, new_trial(view, action, rules, space))
    request, before = trial.request, space.meter[WORK]
    is_made = make(view.node, request, _ENDLESS, space) == MADE and not needs_judging(request, space)
    trial.work += space.meter[WORK] - before
    trial.children, trial.splits = request.count, 2 * (request.kind == SPLIT)
    trial.subproblems, trial.regret = trial.splits, trial.splits - view.node.smallest
    for side in range(request.count):
        child = child_of(request, side)
        trial.bounds[side], trial.regret = child.bound, trial.regret + child.smallest
        if is_made and not child.bound > 0:
            trial.views[side] = _described(child, view.run, rules.describing, space)
        count_references(address_of(child), -1)
    request.count = 0
    if is_made:
        return address_of(trial)
    release(request)
    release(trial)
    return 0
