"""Roots and moves where the bound is the dual."""

import math

import numpy as np

from rsb.bounds.kernel import (
    borrowed_scratch,
    bound_again,
    bound_side,
    compiled_state_size,
    is_candidate,
    reweigh,
    settle,
)
from rsb.bounds.narrowing import EMPTY
from rsb.bounds.propagation import propagate
from rsb.certificates import is_noting, notes_of
from rsb.compiled import Workspace, address_of, allocate, clear, copy, kernel, linked, pointer

from .constraints import Constraints, constrained
from .cutting import cut
from .history import CUT, OPTIMISE, PROPAGATE, SPLIT, TIGHTEN
from .nodes import Node, Question, copy_of, dual_of, folded_of, give_box, new_root, set_bound
from .noting import note_closing, note_split, turn_to
from .requests import FOR_PYTHON, ILLEGAL, MADE, NOT_IN_THE_TABLE, Request, add_child, child_of
from .tables import split_by_table
from .tightening import tighten

EXACT_ITERATIONS = 1000  # `Optimise` with at least so many solves a small relaxation outright
_MOST_VARIABLES = 160  # of a small one
NARROWEST_INPUT = 1e-6  # in folded inputs, where the whole box has the width 2
_CONSTRAINED_ITERATIONS = 100
_RATES = (1.0, 0.3, 2.0)  # by depth: with one step size the optimiser stalls on some subproblems, whose trees run away
_FURTHER_RATE = 0.3


@kernel
def is_small(node: Node) -> bool:
    return node.frame.folded.inputs + node.frame.folded.neurons <= _MOST_VARIABLES


@linked
def _optimise(node: Node, iterations: int, rate: float, space: Workspace) -> None:
    scratch = borrowed_scratch(space, len(node.state))
    set_bound(node, settle(folded_of(node), node.frame.objective, scratch, node.state, iterations, rate), space)


@kernel
def new_dual(question: Question, iterations: int, space: Workspace) -> int:
    """The address of a bounded root."""
    root, objective = new_root(question), question.frame.objective
    root.state = allocate(root, compiled_state_size(root.frame.folded, len(objective.bias)), np.float32)
    clear(pointer(root.state, 0), len(root.state))
    copy(pointer(question.prepared, 0), pointer(root.state, 0), len(question.prepared))
    for row in range(len(objective.bias)):
        reweigh(objective, dual_of(root, space), row, 1 / len(objective.bias))
    _optimise(root, iterations, 1.0, space)
    return address_of(root)


@kernel
def new_constrained(root: Node, constraints: Constraints, space: Workspace) -> int:
    return address_of(constrained(root, constraints, _CONSTRAINED_ITERATIONS, 1.0, space))


@kernel
def bound_anew(node: Node, weights: np.ndarray, iterations: int, rate: float, space: Workspace) -> None:
    """A new node whose intervals or multipliers were changed. Any weights are those of the objective's rows."""
    objective = node.frame.objective
    for row in range(len(weights)):
        reweigh(objective, dual_of(node, space), row, weights[row])
    set_bound(
        node, bound_again(folded_of(node), objective, borrowed_scratch(space, len(node.state)), node.state), space
    )
    if iterations:
        _optimise(node, iterations, rate, space)


@linked
def _split_candidate(node: Node, neuron: int, request: Request, space: Workspace) -> None:
    folded, objective, scratch = folded_of(node), node.frame.objective, borrowed_scratch(space, len(node.state))
    for side in range(2):
        child, rate = add_child(request, copy_of(node, space)), _RATES[node.depth % len(_RATES)]
        child.depth, child.choice = node.depth + 1, neuron
        set_bound(
            child, bound_side(folded, objective, scratch, child.state, neuron, side, request.iterations, rate), space
        )


@linked
def _split_anywhere(node: Node, request: Request, space: Workspace) -> None:
    folded, variable, at = folded_of(node), request.variable, request.at
    is_input = variable < folded.inputs
    first, stride = (variable, folded.inputs) if is_input else (variable - folded.inputs, folded.neurons)
    ends = folded.box if is_input else node.state
    lower, upper = np.float64(ends[first]), np.float64(ends[first + stride])
    if is_input:
        at = (at - node.question.centre[variable]) / node.question.radius[variable]
    at = lower / 2 + upper / 2 if math.isnan(at) else min(max(at, lower), upper)
    for side in range(2):
        child = add_child(request, copy_of(node, space))
        child.depth, child.choice = node.depth + 1, -1
        if is_input:
            give_box(child, folded.box, space)
        (child.box if is_input else child.state)[first + side * stride] = at
        bound_anew(child, child.state[:0], request.iterations, 1.0, space)


@linked
def _split(node: Node, request: Request, space: Workspace) -> int:
    folded, variable, question = folded_of(node), request.variable, node.question
    if 0 <= variable < question.free_inputs:
        if not folded.box[folded.inputs + variable] - folded.box[variable] > NARROWEST_INPUT:
            return ILLEGAL
    elif not (
        0 <= variable - folded.inputs < question.frame.folded.neurons
        and is_candidate(folded, dual_of(node, space), variable - folded.inputs)
    ):
        return ILLEGAL
    if address_of(question.table):
        split_by_table(node, variable - folded.inputs, request, space)
    elif variable >= folded.inputs and math.isnan(request.at):
        _split_candidate(node, variable - folded.inputs, request, space)
    else:
        _split_anywhere(node, request, space)
    if is_noting(pointer(space.meter, 0)):
        upper = child_of(request, 0)
        at = upper.box[variable] if variable < folded.inputs else upper.state[variable - folded.inputs]
        note_split(upper, variable, at, space)
    return MADE


@linked
def _propagate(child: Node, space: Workspace) -> None:
    plain = child.question.frame.folded
    give_box(child, plain.box, space)
    if propagate(folded_of(child), child.frame.objective, child.state, plain.neurons, space):
        bound_anew(child, child.state[:0], 0, 0.0, space)
    else:
        set_bound(child, EMPTY, space)


@linked
def _move(node: Node, request: Request, until: int, space: Workspace) -> int:
    kind = request.kind
    if address_of(node.question.table) and not (kind == SPLIT and math.isnan(request.at)):
        return NOT_IN_THE_TABLE
    if kind == SPLIT:
        return _split(node, request, space)
    if kind == TIGHTEN and 2 * len(request.wanted) < node.question.least_batch:
        return tighten(node, request, until, space)
    if kind == CUT:
        add_child(request, cut(node, request.size, request.iterations, space))
    elif kind == PROPAGATE:
        _propagate(add_child(request, copy_of(node, space)), space)
    elif kind == OPTIMISE and not (request.iterations >= EXACT_ITERATIONS and is_small(node)):
        _optimise(add_child(request, copy_of(node, space)), request.iterations, _FURTHER_RATE, space)
    else:
        return FOR_PYTHON
    return MADE


@linked
def move_dual(node: Node, request: Request, until: int, space: Workspace) -> int:
    meter = pointer(space.meter, 0)
    if not is_noting(meter):
        return _move(node, request, until, space)
    turn_to(node, space)
    status = _move(node, request, until, space)
    for side in range(request.count if status == MADE else 0):
        if child_of(request, side).bound > 0 and not notes_of(meter).has_closed:
            note_closing(child_of(request, side), space)
    return status
