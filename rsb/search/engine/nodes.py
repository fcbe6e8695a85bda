"""A subproblem as compiled code holds it. Once it is bounded it never changes, so nodes share their larger parts."""

from typing import Annotated

import numpy as np

from rsb.bounds import PartAllowances
from rsb.bounds.kernel import (
    NO_FOLDED,
    NO_OBJECTIVE,
    Dual,
    Folded,
    Objective,
    Polytope,
    copy_state,
    has_candidates,
    unpack,
    with_parts,
)
from rsb.bounds.narrowing import NO_GROUPS, Groups
from rsb.compiled import (
    STEP,
    Doubles,
    Floats,
    Indices,
    Like,
    Shared,
    Struct,
    Within,
    Words,
    Workspace,
    address_of,
    allocate,
    charge,
    fetch_add,
    inlined,
    kernel,
    linked,
    new,
    place_of,
    pointer,
    release,
    retain,
    struct_at,
)

from .history import History

MOST_PATH_BYTES = 1 << 29
_WORDS, _DOUBLES = np.zeros(0, np.int64), np.zeros(0)
_Table = Annotated[np.ndarray, Like(np.zeros((0, 0), np.float32))]


class Frame(Shared):
    """The folded network and the objective, with a path's constraints or its allowances for rounding."""

    folded: Annotated[Folded, Like(NO_FOLDED)]
    objective: Annotated[Objective, Like(NO_OBJECTIVE)]
    sizes: Doubles  # of each constraint: at least the sum of the magnitudes of its terms
    own_bias: Floats  # [neurons] each
    layer_position: Floats
    groups: Annotated[Groups, Like(NO_GROUPS)]  # made by the first tightening that needs them
    has_groups: int


class WarmStarts(Shared):
    """The arrays of `Starts`."""

    slot: Indices
    rows: _Table


class SlopeRows(Struct):
    """Rows of a linear model of the network, which features make on first use. All goals of a relaxation share them."""

    rows: _Table
    made: Words  # [rows] each: the epoch in which it was last made
    paid: Words  # and charged, as of the threads that make it at the same time only one is


class Table(Struct):
    """The open subproblems of a tiny instance, bounded in advance. A key has a digit of base 3 for each neuron."""

    neurons: Indices
    index: Words  # for each 32 keys: a bit for each that is open, and above those the row of the first
    keys: Indices  # in rising order; this and the next two have a row for each subproblem
    smallest: Indices  # the subproblems of the smallest tree below it
    solved_by: Indices  # its row in the next two, as most share a parent's solution
    bounds: Doubles
    solutions: _Table  # each neuron's multiplier λ, its coefficient, z and h
    start: Floats  # the state that each subproblem's is made from


class Question(Struct):
    """What all subproblems of one problem share."""

    frame: Frame  # of the root, without constraints
    is_box: bool  # its subproblems are parts of the input box
    may_split_inputs: bool
    may_split_neurons: bool
    has_curves: bool
    has_rectifiers: bool
    has_jumps: bool
    free_inputs: int
    layers: int
    least_batch: float  # so many ends are tightened on a device
    centre: Doubles  # [free inputs] each, in the network's units
    radius: Doubles
    root_bound: float
    root_state: Floats
    prepared: Floats
    slope_rows: SlopeRows
    table: Table  # none, except in Tabular-v0

    lower: Doubles  # [free inputs] each; this and the rest are for parts of the box
    upper: Doubles
    integers: Words  # the inputs that take whole values
    goal_start: Words
    goal_labels: Words  # in a certificate
    polytope: Annotated[Polytope, Like(Polytope(_DOUBLES.reshape(0, 0), _DOUBLES))]
    work_size: int
    has_norms: bool
    wants_allowances: bool
    has_allowances: int
    allowances: Annotated[PartAllowances, Like(PartAllowances(_WORDS, _WORDS, _DOUBLES, _DOUBLES, _DOUBLES))]


class Node(Shared):
    question: Question
    frame: Frame
    starts: WarmStarts  # none until a move tightens
    state: Floats  # a `Dual`
    box: Floats  # of the folded inputs; empty until a move narrows them
    part: Doubles  # a `Box`, in place of those two
    shares: Floats  # [inputs] of a part: each candidate's score over the best, and -1 for any other input
    relaxed: int  # neurons that are not linear on a part
    bound: float
    is_divisible: bool  # it has a candidate
    depth: int
    choice: int  # of the last split
    idle: int
    path_bytes: int  # that the cuts and the starts on its path may keep alive
    history: Annotated[History, Within]
    key: int  # these two are from the question's table
    smallest: int
    label: int  # of the subproblem in a certificate


@inlined
def gap_of(node: Node) -> float:
    return max(-node.bound, 1e-30)


@inlined
def folded_of(node: Node) -> Folded:
    folded = node.frame.folded
    return with_parts(folded, folded.error, node.box if len(node.box) else folded.box)


@inlined
def dual_of(node: Node, space: Workspace) -> Dual:
    return unpack(node.frame.folded, pointer(node.state, 0), space.meter)


@linked
def set_bound(node: Node, bound: float, space: Workspace) -> None:
    node.bound, node.is_divisible = bound, bound > 0 or has_candidates(node.frame.folded, dual_of(node, space))


@linked
def new_root(question: Question) -> Node:
    root = new(Node)
    root.question, root.frame, root.choice = question, retain(question.frame), -1
    return root


@linked
def heir_of(parent: Node, frame: Frame, space: Workspace) -> Node:
    """A node with no state yet. It takes over one reference to the frame."""
    child = new(Node)
    child.question, child.frame, child.starts = parent.question, frame, retain(parent.starts)
    child.bound, child.is_divisible, child.relaxed = parent.bound, parent.is_divisible, parent.relaxed
    child.depth, child.choice, child.idle, child.path_bytes = (
        parent.depth,
        parent.choice,
        parent.idle,
        parent.path_bytes,
    )
    child.history, child.key, child.smallest = parent.history, parent.key, parent.smallest
    child.label = parent.label
    if len(parent.box):
        give_box(child, parent.box, space)
    charge(space.meter, STEP, 1)
    return child


@linked
def give_box(node: Node, box: np.ndarray, space: Workspace) -> None:
    """A new node gets a copy that it may narrow, unless it has one."""
    if not len(node.box):
        node.box = allocate(node, len(box), np.float32)
        copy_state(pointer(box, 0), pointer(node.box, 0), len(box), space.meter)


@linked
def copy_of(parent: Node, space: Workspace) -> Node:
    child = heir_of(parent, retain(parent.frame), space)
    if parent.question.is_box:
        child.part = allocate(child, len(parent.part), np.float64)
        child.shares = allocate(child, len(parent.shares), np.float32)
        copy_state(pointer(parent.part, 0), pointer(child.part, 0), len(child.part), space.meter)
        copy_state(pointer(parent.shares, 0), pointer(child.shares, 0), len(child.shares), space.meter)
    else:
        child.state = allocate(child, len(parent.state), np.float32)
        copy_state(pointer(parent.state, 0), pointer(child.state, 0), len(child.state), space.meter)
    return child


@kernel
def new_copy(node: Node, with_box: bool, space: Workspace) -> int:
    """The address of a copy that Python may change."""
    copy = copy_of(node, space)
    if with_box:
        give_box(copy, node.frame.folded.box, space)
    return address_of(copy)


@kernel
def count_references(address: int, change: int) -> None:
    """To a node, which is freed when none is left."""
    node = struct_at(Node, address)
    if fetch_add(place_of(node, "references"), change) + change == 0:
        node.references = 1
        release(node.frame)
        release(node.starts)
        release(node)
