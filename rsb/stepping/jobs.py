"""Moves to try in many searches. Each thread takes the next job, so a slow one holds up no other."""

from typing import Annotated

import numpy as np

from rsb.compiled import Like, Struct, Words, Workspace, fetch_add, kernel, linked, place_of, pointer, struct_at

from .episodes import Stack, played
from .trials import FOLDED_RUN, Rules, Trial, View, try_move

ALL_TAKEN, WAKE = -1, -2
MOST_FURTHER = 2**FOLDED_RUN - 2


class Jobs(Struct):
    """No two may try the same move."""

    rules: Rules
    stacks: Words
    actions: Words  # a negative one asks for nothing
    # With `MOST_FURTHER` columns, it gets the trials of the views below each move that offer no choice.
    further: Annotated[np.ndarray, Like(np.zeros((0, 0), np.int64))]
    taken: int
    done: Words  # [1], which other jobs may share
    wake_every: int


class Want(Struct):
    """A trial that Python has to make."""

    parent: int  # a view
    action: int
    place: int  # in `further`, or negative for the job's own move


@linked
def _is_done(jobs: Jobs, job: int, want: Want, space: Workspace) -> bool:
    """It goes on where it stopped."""
    stack, further, count = struct_at(Stack, jobs.stacks[job]), jobs.further[job], 0
    want.parent, want.action, want.place = stack.current, played(stack, jobs.actions[job]), -1
    if not stack.trials[want.action]:
        stack.trials[want.action] = try_move(struct_at(View, want.parent), want.action, jobs.rules, space)
    address = stack.trials[want.action]
    if not address:
        return False
    for place in range(len(further)):
        for side in range(2):
            want.parent, want.action, want.place = struct_at(Trial, address).views[side], 0, count
            if want.parent and struct_at(View, want.parent).run % FOLDED_RUN:
                further[count] = further[count] or try_move(struct_at(View, want.parent), 0, jobs.rules, space)
                if not further[count]:
                    return False
                count += 1
        if place == count:
            break
        address = further[place]
    return True


@kernel
def work_on(jobs: Jobs, job: int, want: Want, space: Workspace) -> int:
    """Go on with a job, unless it is negative, and then take others. Returns one that wants Python, or why it stops."""
    while True:
        job = fetch_add(place_of(jobs, "taken"), 1) if job < 0 else job
        if job >= len(jobs.stacks):
            return ALL_TAKEN
        if jobs.actions[job] >= 0 and not _is_done(jobs, job, want, space):
            return job
        struct_at(Stack, jobs.stacks[job]).is_ready, job = True, -1
        if jobs.wake_every and (fetch_add(pointer(jobs.done, 0), 1) + 1) % jobs.wake_every == 0:
            return WAKE
