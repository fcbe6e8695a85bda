"""Roots and moves where a subproblem is a part of the input box."""

import math

import numpy as np

from rsb.bounds import ROUNDING, write_errors
from rsb.bounds.kernel import Objective, bound_box, copy_state, input_score, unpack_box, with_parts
from rsb.certificates import is_noting
from rsb.compiled import (
    Workspace,
    address_of,
    allocate,
    borrow,
    fetch_add,
    inlined,
    kernel,
    linked,
    new,
    place_of,
    pointer,
    release,
)

from .duals import EXACT_ITERATIONS
from .history import ATTACK, ATTEMPT, OPTIMISE, SPLIT
from .nodes import Frame, Node, Question, copy_of, new_root
from .noting import note_allowances, note_split, turn_to
from .requests import FOR_PYTHON, ILLEGAL, MADE, Request, add_child

_NARROWEST = 1e-7  # in folded inputs, where the whole box has the width 2
_FEW_NEURONS = 2  # with no more than this, splitting neurons ends sooner, and ends also where the margin is zero
_MOST_NEURONS = 8  # what that number may grow to with the depth
_FEW_HALVINGS = 8  # of integer inputs, which cost less than a linear programme
_LEAST_SHARE = 0.05  # of the best score, for a candidate: so even the worst rule makes progress
_LEVELS_BETWEEN_ALLOWANCES = 4


@linked
def _whole_ends(node: Node, i: int) -> tuple[float, float]:
    """Of an integer input, in the network's units. It rounds outward as `Relaxation.unfolded_box` does."""
    question, box = node.question, unpack_box(node.frame.folded, node.part)
    centre, radius, lower, upper = question.centre[i], question.radius[i], question.lower[i], question.upper[i]
    slack = 4 * ROUNDING * (abs(centre) + radius)
    least, most = min(centre + radius * box.least[i], upper), max(centre + radius * box.most[i], lower)
    return np.ceil(max(least - slack, lower)), np.floor(min(most + slack, upper))


@inlined
def _is_integer(question: Question, i: int) -> bool:
    found = False
    for own in question.integers:
        found |= own == i
    return found


@kernel
def is_wide(node: Node, i: int) -> bool:
    """Whether a strategy may split an input, whatever its score."""
    if _is_integer(node.question, i):
        lower, upper = _whole_ends(node, i)
        return lower < upper
    return node.part[node.frame.folded.inputs + i] - node.part[i] > _NARROWEST


@linked
def _bound(node: Node, space: Workspace) -> None:
    """In place. Then it marks the candidates, of which there are none once few neurons are left to split."""
    question, folded, shares = node.question, node.frame.folded, node.shares
    memory = borrow(space, question.work_size, np.float64)
    if is_noting(pointer(space.meter, 0)):
        turn_to(node, space)
    node.bound, node.relaxed = bound_box(
        folded, question.polytope, node.frame.objective, question.goal_start, node.part, memory, space.meter
    )
    few, halvings, best = 0 if question.has_curves else _FEW_NEURONS, 0.0, -1.0
    if few and not question.may_split_neurons:  # no strategy can leave a kink that runs aslant
        few = min(max(few, node.depth // max(question.free_inputs, 1)), _MOST_NEURONS)
    for i in question.integers:
        lower, upper = _whole_ends(node, i)
        node.bound = 1.0 if lower > upper and not node.bound > 0 else node.bound
        halvings += math.log2(upper - lower + 1)
    box = unpack_box(folded, node.part)
    for i in range(len(shares)):
        may_split = node.relaxed > few or (halvings <= _FEW_HALVINGS and _is_integer(question, i))
        is_divisible = i < question.free_inputs and not node.bound > 0 and may_split and is_wide(node, i)
        shares[i] = 1 if is_divisible else -1
        best = max(best, input_score(box.blame[i], box.slope[i])) if is_divisible else best
    for i in range(len(shares)):
        score = input_score(box.blame[i], box.slope[i])
        if shares[i] > 0 and score < best:
            shares[i] = score / best if score >= _LEAST_SHARE * best else -1
    node.is_divisible = best >= 0


@kernel
def new_part(question: Question, state: np.ndarray, label: int, space: Workspace) -> int:
    """The address of a bounded root, from a state that holds its box and its intervals."""
    root = new_root(question)
    root.label = label
    root.part = allocate(root, len(state), np.float64)
    root.shares = allocate(root, question.frame.folded.inputs, np.float32)
    copy_state(pointer(state, 0), pointer(root.part, 0), len(state), space.meter)
    _bound(root, space)
    return address_of(root)


@linked
def _renew_allowances(child: Node, space: Workspace) -> None:
    """Give it those for rounding that its intervals leave."""
    root, frame = child.question.frame, new(Frame)
    folded, objective = root.folded, root.objective
    errors = allocate(frame, folded.neurons + len(objective.bias), np.float64)
    write_errors(child.question.allowances, unpack_box(folded, child.part).upper, errors, space.meter)
    frame.folded = with_parts(folded, errors[: folded.neurons], folded.box)
    frame.objective = Objective(objective.rows, objective.exact_rows, objective.bias, errors[folded.neurons :])
    release(child.frame)
    child.frame = frame


@linked
def _keep_side(child: Node, i: int, side: int, at: float) -> None:
    question, box = child.question, unpack_box(child.frame.folded, child.part)
    if _is_integer(question, i):
        lower, upper = _whole_ends(child, i)
        end = np.floor(lower / 2 + upper / 2 if math.isnan(at) else at) + 1 - side
        at = min(max((end - question.centre[i]) / question.radius[i] + 4 * ROUNDING * (2 * side - 1), -1.0), 1.0)
    elif math.isnan(at):
        at = (box.least[i] + box.most[i]) / 2
    else:
        at = min(max((at - question.centre[i]) / question.radius[i], box.least[i]), box.most[i])
    (box.most if side else box.least)[i] = at
    child.depth, child.choice = child.depth + 1, i


@linked
def move_part(node: Node, request: Request, space: Workspace) -> int:
    """A part's intervals and box are narrowed whenever it is bounded, so that serves for all moves but a split."""
    question, kind = node.question, request.kind
    is_due = node.depth > 0 and node.depth % _LEVELS_BETWEEN_ALLOWANCES == 0
    renews = is_due and question.wants_allowances and not request.is_trial
    if (
        kind in (ATTACK, ATTEMPT)
        or (kind == OPTIMISE and request.iterations >= EXACT_ITERATIONS)
        or (kind == SPLIT and request.variable >= node.frame.folded.inputs)
        or (renews and not fetch_add(place_of(question, "has_allowances"), 0))
    ):
        return FOR_PYTHON
    if kind == SPLIT and not (0 <= request.variable < question.free_inputs and is_wide(node, request.variable)):
        return ILLEGAL
    is_noted = is_noting(pointer(space.meter, 0))
    if renews and is_noted:
        note_allowances(node, space)
    for side in range(2 if kind == SPLIT else 1):
        child = add_child(request, copy_of(node, space))
        if renews:
            _renew_allowances(child, space)
        if kind == SPLIT:
            _keep_side(child, request.variable, side, request.at)
            if is_noted and not side:
                note_split(child, request.variable, child.part[request.variable], space)
        _bound(child, space)
    return MADE
