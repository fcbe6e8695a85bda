"""The schedule's part for networks with few inputs: it changes the kind of split when the present one has stalled."""

import numpy as np

from rsb.bounds.kernel import is_candidate, kind_at, unpack, unpack_box
from rsb.compiled import Workspace, borrow, inlined, linked, pointer
from rsb.operators import has_jumps
from rsb.search import FEW_INPUTS
from rsb.search.engine import (
    EXACT_ITERATIONS,
    NARROWEST_INPUT,
    OPTIMISE,
    SPLIT,
    TIGHTEN,
    Node,
    Request,
    ask,
    ask_split,
    dual_of,
    folded_of,
    gap_of,
    has_stalled,
    is_small,
    want,
)

_SPLITS_FOR_EACH_INPUT = 2  # in the stretch of the path that is judged
_BOX_GAIN = 8.0  # by which such a stretch divides the gap, unless it runs along a kink
_FEW_RELAXED = 12
_DUAL_SPLITS, _DUAL_GAIN = 3, 2.0
_SPLIT_GAIN = 1.2
_TIGHTENING_ITERATIONS = 20


@linked
def _leave_the_box(part: Node, request: Request, space: Workspace) -> bool:
    """Boxes never fit a kink that runs aslant, whereas one split of its neuron does."""
    question, history, folded = part.question, part.history, part.frame.folded
    has_few, splits = part.relaxed <= _FEW_RELAXED, _SPLITS_FOR_EACH_INPUT * question.free_inputs
    may_leave = has_few or (question.may_split_neurons and question.has_jumps)
    if not (may_leave and has_stalled(history, history.splits_in_a_row, splits, _BOX_GAIN, gap_of(part))):
        return False
    box, ends = unpack_box(folded, part.part), pointer(borrow(space, 2 * folded.neurons, np.float32), 0)
    dual, best, widest = unpack(folded, ends, space.meter), -1, -np.inf  # of which only the intervals are read
    for k in range(folded.neurons):
        dual.lower[k], dual.upper[k] = box.lower[k], box.upper[k]
    for k in range(folded.neurons * question.may_split_neurons):
        if is_candidate(folded, dual, k):
            if has_jumps(kind_at(folded, k)):
                return ask_split(request, folded.inputs + k)
            if min(-box.lower[k], box.upper[k]) > widest:
                best, widest = k, min(-box.lower[k], box.upper[k])
    if has_few and best >= 0:
        return ask_split(request, folded.inputs + best)
    return has_few and ask(request, OPTIMISE, 0, EXACT_ITERATIONS)


@linked
def _narrow_the_dual(node: Node, request: Request, space: Workspace) -> bool:
    """A split narrows only its own interval, though with few inputs it says much about all others."""
    question, history, folded, gap = node.question, node.history, folded_of(node), gap_of(node)
    was_input, is_overdue = (
        not history.neuron_splits,
        has_stalled(history, history.neuron_splits, _DUAL_SPLITS, _DUAL_GAIN, gap),
    )
    if not (was_input or is_overdue):
        return is_small(node) and history.gaps[0] < _SPLIT_GAIN * gap and ask(request, OPTIMISE, 0, EXACT_ITERATIONS)
    is_wanted, best, widest = borrow(space, folded.inputs + question.frame.folded.neurons, np.int8), -1, NARROWEST_INPUT
    for i in range(folded.inputs):
        width = folded.box[folded.inputs + i] - folded.box[i] if i < question.free_inputs else 0.0
        is_wanted[i] = width > NARROWEST_INPUT
        if width > widest:
            best, widest = i, width
    if question.may_split_inputs and not was_input and best >= 0:
        return ask_split(request, best)
    for k in range(question.frame.folded.neurons):
        is_wanted[folded.inputs + k] = is_candidate(folded, dual_of(node, space), k)
    return ask(request, TIGHTEN, want(request, is_wanted), _TIGHTENING_ITERATIONS)


@inlined
def few_inputs_move(node: Node, request: Request, space: Workspace) -> bool:
    """False where the usual move will do."""
    if node.question.free_inputs > FEW_INPUTS:
        return False
    if node.question.is_box:
        return _leave_the_box(node, request, space)
    return node.history.last == SPLIT and _narrow_the_dual(node, request, space)
