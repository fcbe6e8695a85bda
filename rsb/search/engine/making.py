"""Making any move on a node, and the cheap look for a counterexample that follows it."""

import math

import numpy as np

from rsb.bounds.kernel import copy_state, descend, unpack, unpack_box
from rsb.compiled import WORK, Workspace, address_of, borrow, inlined, kernel, pointer

from .duals import move_dual
from .history import ATTEMPT, OPTIMISE, PROPAGATE, SPLIT, note_move, note_split
from .nodes import Node, folded_of, gap_of
from .parts import move_part
from .requests import MADE, Request, child_of

SLICE = 200_000_000  # of work, about 10 ms; then compiled code returns, so that Python can look at the clock
_IDLE_OF_A_CHOSEN_POINT = 16  # such a split may leave two open children and gain nothing
_MOVES_FOR_A_DESCENT = 16
_NEAR = 1e-6  # a value this small may be met in the file's own arithmetic
_NEAR_AN_END = 0.999  # in folded inputs


@kernel
def put_on_path(child: Node, parent: Node, request: Request) -> None:
    """The child must be new, so that nothing has read it yet."""
    kind, gap, new_gap = request.kind, gap_of(parent), max(-child.bound, 0.0)
    if kind != ATTEMPT:  # whose child is a copy of the parent, with its progress
        child.history = parent.history
    child.idle = parent.idle + 1
    if kind != SPLIT:
        note_move(
            child.history,
            kind,
            request.iterations if kind == OPTIMISE else request.size,
            gap,
            new_gap,
            float(request.work),
        )
        return
    is_of_input = request.variable < parent.frame.folded.inputs
    note_split(child.history, is_of_input, request.iterations, gap, new_gap, float(request.work))
    if not math.isnan(request.at):
        child.idle = parent.idle + _IDLE_OF_A_CHOSEN_POINT
    elif is_of_input == parent.question.is_box:
        child.idle = 0


@kernel
def make(node: Node, request: Request, work: int, space: Workspace) -> int:
    """Bounded children that hold every counterexample of the node. The same request gives the same children.

    A tightening is left unfinished after so much `work`, and goes on when it is requested again.
    """
    before, used = space.meter[WORK], space.used
    if not request.progress:
        request.work = 0
    status = move_part(node, request, space) if node.question.is_box else move_dual(node, request, before + work, space)
    request.work, space.used = request.work + space.meter[WORK] - before, used
    for side in range(request.count if status == MADE else 0):
        put_on_path(child_of(request, side), node, request)
    return status


@inlined
def scrambled(number: int) -> int:
    """63 bits that all depend on every bit of the number, by the finaliser of SplitMix64."""
    bits = np.uint64(number)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return int(np.int64((bits ^ bits >> np.uint64(31)) >> np.uint64(1)))


@inlined
def draw_of(node: Node) -> int:
    """A random number that depends on the node alone, so that the order of the search changes nothing."""
    return scrambled(np.float64(node.bound).view(np.int64) + node.depth)


@kernel
def find_suspect(node: Node, point: np.ndarray, space: Workspace) -> bool:
    """Whether it wrote folded inputs that may be a counterexample."""
    folded, count = folded_of(node), len(point)
    if address_of(node.question.table):  # only a true property gets a table
        return False
    if node.question.is_box:
        box = unpack_box(folded, node.part)
        for i in range(count):
            point[i] = box.point[i]
        return box.nearest[0] <= _NEAR
    # Where propagation has pinned every input to an end, try that very corner: rounding blurs the box around it.
    is_pinned = node.history.last == PROPAGATE
    for i in range(count if is_pinned else 0):
        is_pinned &= folded.box[i] > _NEAR_AN_END or folded.box[folded.inputs + i] < -_NEAR_AN_END
        point[i] = math.copysign(2, folded.box[i])
    if is_pinned or (node.depth + node.idle > 1 and draw_of(node) % _MOVES_FOR_A_DESCENT):
        return is_pinned
    return nearest_value(node, point, space) <= 0


@kernel
def nearest_value(node: Node, point: np.ndarray, space: Workspace) -> float:
    """The margin at folded inputs, which it writes, that a short descent from the bound's own point reaches."""
    folded = folded_of(node)
    state = pointer(borrow(space, len(node.state), np.float32), 0)
    copy_state(pointer(node.state, 0), state, len(node.state), space.meter)
    dual = unpack(folded, state, space.meter)
    value = descend(folded, node.frame.objective, dual)
    for i in range(len(point)):
        point[i] = dual.point[i]
    return value
