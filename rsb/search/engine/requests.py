"""A move as compiled code asks for it, and what comes of it."""

import math
from typing import Annotated

import numpy as np

from rsb.bounds.kernel import INTERCEPT, score, take_best
from rsb.compiled import (
    Pointer,
    Row,
    Shared,
    Words,
    Workspace,
    address_of,
    allocate,
    borrow,
    inlined,
    kernel,
    linked,
    pointer,
    struct_at,
)

from .history import SPLIT
from .nodes import Node, count_references, dual_of

ITERATIONS = 8  # for each child of a split
MADE, UNFINISHED, FOR_PYTHON, ILLEGAL, NOT_IN_THE_TABLE = range(5)


class Request(Shared):
    kind: int
    variable: int  # of a split, among the folded inputs and then the neurons
    at: float  # in the network's units; NaN for the usual point
    size: int  # the neurons, cuts, leaves or level of the move
    iterations: int
    wanted: Words  # the variables to tighten, in rising order
    room: Words
    is_trial: bool  # its children only guide a choice

    count: int  # of the children, each of which it holds a reference to
    children: Annotated[Pointer, Row(int, 2)]
    progress: int  # of a move that is unfinished
    work: int  # so far

    def __del__(self) -> None:
        self.drop_children()
        super().__del__()

    def drop_children(self) -> None:
        for address in self.children[: self.count]:
            count_references.call(address, -1)
        self.count = self.progress = 0


@inlined
def ask(request: Request, kind: int, size: int, iterations: int) -> bool:
    request.kind, request.size, request.iterations = kind, size, iterations
    return True


@inlined
def ask_split(request: Request, variable: int) -> bool:
    request.variable, request.at = variable, math.nan
    return ask(request, SPLIT, 0, ITERATIONS)


@inlined
def ask_choice(node: Node, request: Request, choice: int) -> bool:
    """The split of a candidate."""
    return ask_split(request, choice if node.question.is_box else node.frame.folded.inputs + choice)


@linked
def want(request: Request, is_wanted: np.ndarray) -> int:
    """Name the variables of a mask for tightening. Returns how many there are."""
    if len(request.room) < len(is_wanted):
        request.room = allocate(request, 2 * len(is_wanted), np.int64)
    room, count = request.room, 0
    for variable in range(len(is_wanted)):
        room[count] = variable
        count += is_wanted[variable]
    request.wanted = room[:count]
    return count


@inlined
def add_child(request: Request, child: Node) -> Node:
    request.children[request.count] = address_of(child)
    request.count += 1
    return child


@inlined
def child_of(request: Request, side: int) -> Node:
    return struct_at(Node, request.children[side])


@kernel
def plain_choice(node: Node, space: Workspace) -> int:
    """A good candidate, found with no lookahead: the one that the relaxations' cost to the bound owes most to."""
    folded, scores, chosen = node.frame.folded, node.shares, borrow(space, 1, np.int32)
    if not node.question.is_box:
        scores = borrow(space, folded.neurons, np.float32)
        score(folded, dual_of(node, space), INTERCEPT, pointer(scores, 0), pointer(scores, 0))
    return chosen[0] if take_best(pointer(scores, 0), len(scores), 1, pointer(chosen, 0)) else -1
