"""The one depth-first loop. It runs without the GIL, and stops for what only Python can do.

That is the opening, attacks, rebounds, linear programmes, a device, and the replay of a point in onnxruntime.
"""

from typing import Annotated

import numpy as np

from rsb.compiled import (
    LOOKAHEAD,
    NOTES,
    WORK,
    Pointer,
    Row,
    Struct,
    Words,
    Workspace,
    address_of,
    borrow,
    call_at,
    fetch_add,
    inlined,
    kernel,
    linked,
    place_of,
    struct_at,
)

from .history import KINDS, SPLIT
from .making import SLICE, find_suspect, make
from .nodes import Node, count_references
from .requests import MADE, UNFINISHED, Request, ask_choice, child_of, plain_choice

MOST_IDLE_MOVES = 64  # in a row; then a split is made for the strategy, so that every search ends
LEVELS_BETWEEN_ROOTS = 6  # at which a part of the box may get a root of its own

PAUSED, TO_CHOOSE, TO_MAKE, TO_JUDGE = range(4)  # why the loop stopped: the last three are left to Python
GO_ON, SHARE, STOP = range(3)  # what other threads want of it


class Limits(Struct):
    """All threads of a verification share them."""

    max_subproblems: float
    max_work: float
    subproblems: int
    work: int
    signal: int
    epoch: int  # tells it from every other verification


class Plan(Struct):
    """A strategy as a kernel of (settings, node, request, workspace), which writes the request. Zero splits plainly."""

    decide: int
    settings: int


class Stack(Struct):
    nodes: Words  # the open ones, each with a reference; the address is negative if only Python can choose its move
    height: int
    lowest: int  # the place of the oldest that the loop has read
    most_bytes: int
    limits: Limits
    plan: Plan
    pause_at_moves: int
    pause_at_work: int

    moves: int  # these five are of the moves that were made
    subproblems: int
    work: int
    lookaheads: int
    made: Annotated[Pointer, Row(int, KINDS)]  # the moves of each kind

    stop: int
    request: Request  # the move that is under way
    thinking: int  # the work and the lookaheads of choosing it
    thinking_lookaheads: int


@kernel
def allow(limits: Limits, work: int, subproblems: int) -> bool:
    """Count work that was done, and grant a move that bounds so many subproblems."""
    if fetch_add(place_of(limits, "work"), work) + work >= limits.max_work:
        return False
    if subproblems and fetch_add(place_of(limits, "subproblems"), subproblems) + subproblems > limits.max_subproblems:
        fetch_add(place_of(limits, "subproblems"), -subproblems)
        return False
    return True


@kernel
def decide(plan: Plan, node: Node, request: Request, space: Workspace) -> None:
    if plan.decide:
        call_at(plan.decide, (plan.settings, node, request, space))
    else:
        ask_choice(node, request, plain_choice(node, space))


@inlined
def _has_room_for(stack: Stack, node: Node) -> bool:
    return (4 * len(node.state) + 8 * len(node.part)) * stack.height <= stack.most_bytes


@kernel
def push(stack: Stack, address: int) -> bool:
    """Take a further reference to an open node. False if the queue's memory is spent."""
    if _has_room_for(stack, struct_at(Node, abs(address))):
        count_references(abs(address), 1)
        stack.nodes[stack.height], stack.height = address, stack.height + 1
        return True
    return False


@inlined
def _is_plainly_open(child: Node) -> bool:
    return child.is_divisible and not (child.question.has_norms and child.depth % LEVELS_BETWEEN_ROOTS == 0)


@linked
def needs_judging(request: Request, space: Workspace) -> bool:
    """Whether Python has to look at the children: to settle one, or to replay a point."""
    before, first, last = space.meter[WORK], child_of(request, 0), child_of(request, request.count - 1)
    if not ((first.bound > 0 or _is_plainly_open(first)) and (last.bound > 0 or _is_plainly_open(last))):
        return True
    worse = last if last.bound < first.bound else first
    if not worse.bound > 0 and find_suspect(worse, borrow(space, worse.question.free_inputs, np.float64), space):
        space.meter[WORK] = before  # Python looks again
        return True
    return False


@linked
def _commit(stack: Stack, space: Workspace) -> bool:
    """Put the open children in their parent's place, the worse one on top. False if Python has to look at them."""
    request, before = stack.request, space.meter[WORK]
    first, last = child_of(request, 0), child_of(request, request.count - 1)
    worse, better = (last, first) if last.bound < first.bound else (first, last)
    if not _has_room_for(stack, worse) or needs_judging(request, space):
        return False
    stack.height -= 1
    count_references(stack.nodes[stack.height], -1)
    for turn in range(2 - request.count, 2):
        child = worse if turn else better
        if child.bound > 0:
            count_references(address_of(child), -1)
        else:
            stack.nodes[stack.height], stack.height = address_of(child), stack.height + 1
    stack.moves += 1
    stack.made[request.kind] += 1
    stack.subproblems += 2 * (request.count - 1)
    stack.work += stack.thinking + request.work + space.meter[WORK] - before
    stack.lookaheads += stack.thinking_lookaheads
    request.count = 0
    return True


@linked
def _advance(stack: Stack, space: Workspace) -> int:
    meter, limits, request, stop = space.meter, stack.limits, stack.request, PAUSED
    counted = meter[WORK]
    until, stack.lowest = counted + SLICE, stack.height
    while 0 < stack.height < len(stack.nodes):
        if stack.nodes[stack.height - 1] < 0:
            stop = TO_CHOOSE
            break
        node, space.used = struct_at(Node, stack.nodes[stack.height - 1]), 0
        stack.lowest = min(stack.lowest, stack.height - 1)
        if not request.progress:
            work, lookaheads = meter[WORK], meter[LOOKAHEAD]
            if node.idle < MOST_IDLE_MOVES:
                notes, meter[NOTES] = meter[NOTES], 0  # a strategy's trials are no part of the proof
                decide(stack.plan, node, request, space)
                meter[NOTES] = notes
            else:
                ask_choice(node, request, plain_choice(node, space))
            stack.thinking, stack.thinking_lookaheads = meter[WORK] - work, meter[LOOKAHEAD] - lookaheads
            is_allowed, counted = allow(limits, meter[WORK] - counted, 2 * (request.kind == SPLIT)), meter[WORK]
            if not is_allowed:
                stop = TO_MAKE
                break
        status = make(node, request, until - meter[WORK], space)
        if status == UNFINISHED:
            break
        if status != MADE:
            fetch_add(place_of(limits, "subproblems"), -2 * (request.kind == SPLIT))
            stop = TO_MAKE
            break
        if not _commit(stack, space):
            stop = TO_JUDGE
            break
        is_wanted = limits.signal == STOP or (limits.signal == SHARE and stack.height > 1)
        if is_wanted or meter[WORK] > until or stack.moves >= stack.pause_at_moves or stack.work >= stack.pause_at_work:
            break
    allow(limits, meter[WORK] - counted, 0)
    return stop


@kernel
def advance(stacks: np.ndarray, space: Workspace) -> None:
    """Give each search at these addresses a slice of work."""
    epoch = space.epoch
    for address in stacks:
        stack = struct_at(Stack, address)
        space.epoch = stack.limits.epoch
        stack.stop = _advance(stack, space)
    space.epoch = epoch
