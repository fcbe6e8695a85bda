"""The open views of one search, and making a move that was tried."""

from typing import Annotated

import numpy as np

from rsb.compiled import Pointer, Row, Struct, Words, inlined, kernel, retain, struct_at

from .trials import Trial, View, release_trials, release_view

BLOCK = 64  # moves; then Python takes their actions, and draws the sides of the next


class Counts(Struct):
    current: int  # the address of the view that is next, or zero
    offered: int  # its moves
    is_opening: bool
    is_ready: bool  # its job is done
    is_watched: bool  # Python follows every move
    wants_python: bool  # before the next move
    waiting: int  # roots that Python has yet to push
    is_short: bool

    moves: int
    subproblems: int
    work: int
    opening_work: int
    root_work: int
    lookaheads: int
    undecided: int
    found_witness: bool


class Stack(Counts):
    views: Words  # each with a reference, as are the trials
    height: int
    trials: Words  # of the current view, by action; zero for one that was not tried
    dives: bool  # to the child on the side that was drawn, and not to the worse one
    sides: Annotated[Pointer, Row(int, BLOCK)]
    actions: Annotated[Pointer, Row(int, BLOCK)]


@inlined
def played(stack: Stack, action: int) -> int:
    """A masked action plays the first."""
    return action if action < stack.offered else 0


@kernel
def push(stack: Stack, address: int) -> None:
    """Take a further reference to a view, if this is one, and note which is next."""
    if address:
        retain(struct_at(View, address))
        stack.views[stack.height], stack.height = address, stack.height + 1
    stack.current = stack.offered = 0
    if stack.height and not stack.found_witness:
        stack.current = stack.views[stack.height - 1]
        stack.offered, stack.is_opening = (
            struct_at(View, stack.current).count,
            struct_at(View, stack.current).is_opening,
        )


@kernel
def clear_stack(stack: Stack) -> None:
    release_trials(stack.trials[: stack.offered])
    for place in range(stack.height):
        release_view(stack.views[place])
    stack.height = stack.current = stack.offered = 0


@kernel
def copy_stack(stack: Stack) -> None:
    """Take the references that a copy of another's bytes and arrays lacks."""
    for place in range(stack.height):
        retain(struct_at(View, stack.views[place]))
    for action in range(stack.offered):
        retain(struct_at(Trial, stack.trials[action]))


@kernel
def trials_of(stacks: np.ndarray, actions: np.ndarray, trials: np.ndarray) -> None:
    for place in range(len(stacks)):
        stack = struct_at(Stack, stacks[place])
        trials[place] = stack.trials[played(stack, actions[place])] if actions[place] >= 0 else 0


@kernel
def commit(stacks: np.ndarray, actions: np.ndarray) -> None:
    """Each action must have been tried."""
    for place in range(len(stacks)):
        stack, action = struct_at(Stack, stacks[place]), actions[place]
        trial, parent, offered = struct_at(Trial, stack.trials[played(stack, action)]), stack.current, stack.offered
        first = stack.sides[stack.moves % BLOCK] if stack.dives else int(trial.bounds[1] < trial.bounds[0])
        stack.actions[stack.moves % BLOCK] = action
        stack.moves += 1
        stack.subproblems += trial.subproblems
        stack.work += trial.work
        stack.opening_work += trial.work * stack.is_opening
        stack.lookaheads += trial.lookaheads
        stack.undecided += trial.undecided
        stack.height, stack.found_witness = stack.height - 1, trial.found_witness
        push(stack, trial.views[1 - first])
        push(stack, trial.views[first])
        release_trials(stack.trials[:offered])
        release_view(parent)
        stack.wants_python = stack.is_watched or stack.moves % BLOCK == 0 or (stack.waiting > 0 and not stack.height)
