"""The move `Tighten`."""

import numpy as np

from rsb.bounds.kernel import borrowed_scratch
from rsb.bounds.narrowing import GROUP, Groups, Starts, fill_groups, tighten_ends
from rsb.compiled import (
    FAR_BLOCK,
    WIDTH,
    WORK,
    Workspace,
    address_of,
    allocate,
    borrow,
    charge,
    fetch_add,
    linked,
    new,
    place_of,
    release,
)

from .nodes import MOST_PATH_BYTES, Frame, Node, WarmStarts, copy_of, folded_of, give_box, set_bound
from .requests import MADE, UNFINISHED, Request, add_child, child_of

_BETWEEN_BOUNDS = 32  # variables; then the subproblem is bounded again, which may close it and helps the next ends
_MOST_STARTS = 1 << 20  # numbers; further ends start from the subproblem's own multipliers


@linked
def _make_groups(frame: Frame, root: Frame, space: Workspace) -> None:
    """Threads that meet here write the same numbers. It is no work, which would fall to whichever move came first."""
    if fetch_add(place_of(frame, "has_groups"), 0):
        return
    folded, known = frame.folded, root.groups
    first = 0 if address_of(frame) == address_of(root) else len(known.start) - 1  # the root's own groups are copied
    start = allocate(frame, folded.neurons // GROUP + 1, np.int32)
    slots = borrow(space, folded.inputs + folded.neurons, np.int32)
    for group in range(first + 1):
        start[group] = known.start[group] if group else 0
    place, exact = known.place, known.exact_entries
    for writes in False, True:
        for variable in range(len(slots)):
            slots[variable] = -1
        if writes:
            place = allocate(frame, start[len(start) - 1], np.int32)
            exact = allocate(frame, len(place) * GROUP, np.float64)
            for column in range(start[first]):
                place[column] = known.place[column]
            for entry in range(len(exact)):
                exact[entry] = known.exact_entries[entry] if entry < start[first] * GROUP else 0.0
        fill_groups(folded.exact_rows, first, start, slots, place, exact, writes)
    entries = allocate(frame, len(exact), np.float32)
    for entry in range(len(exact)):
        entries[entry] = exact[entry]
    fetch_add(place_of(frame, "has_groups"), 0)  # no other thread may see the arrays before their numbers
    frame.groups = Groups(start, place, entries, exact)
    fetch_add(place_of(frame, "has_groups"), 1)


@linked
def _give_starts(child: Node, wanted: np.ndarray, space: Workspace) -> None:
    """A copy of the starts on the path, with a row for each new end that there is room for."""
    plain, starts, earlier = child.question.frame.folded, new(WarmStarts), child.starts
    length, is_full = plain.neurons + len(child.frame.objective.bias) + 1, child.path_bytes > MOST_PATH_BYTES
    count = known = _known_rows(child)
    slot = starts.slot = allocate(starts, 2 * (plain.inputs + plain.neurons), np.int32)
    for end in range(len(slot)):
        slot[end] = earlier.slot[end] if known else -1
    for variable in wanted:
        if slot[2 * variable] < 0 and (count + 2) * length <= _MOST_STARTS and not is_full:
            slot[2 * variable], slot[2 * variable + 1], count = count, count + 1, count + 2
    rows = starts.rows = allocate(starts, (count, length), np.float32)
    for row in range(known):
        source = earlier.rows[row]
        for k in range(length):
            rows[row, k] = source[k]
    for row in range(known, count):
        for k in range(length):
            rows[row, k] = k == length - 1
    release(earlier)
    child.starts, child.path_bytes = starts, child.path_bytes + 4 * count * length
    charge(space.meter, FAR_BLOCK, 2 * count * length // WIDTH)


@linked
def _known_rows(node: Node) -> int:
    return len(node.starts.rows) if address_of(node.starts) and node.path_bytes <= MOST_PATH_BYTES else 0


@linked
def tighten(node: Node, request: Request, until: int, space: Workspace) -> int:
    """In the network's order. It is left unfinished once the meter has passed `until`, and a later call goes on."""
    wanted, root = request.wanted, node.question.frame
    if not request.progress:
        child = add_child(request, copy_of(node, space))
        if len(wanted) and wanted[0] < root.folded.inputs:
            give_box(child, root.folded.box, space)
        _give_starts(child, wanted, space)
        _make_groups(root, root, space)
        _make_groups(node.frame, root, space)
    child, frame, scratch = child_of(request, 0), node.frame, borrowed_scratch(space, len(node.state))
    starts, used = Starts(child.starts.slot, _known_rows(node), child.starts.rows), space.used
    while request.progress < len(wanted) and not child.bound > 0:
        part, space.used = wanted[request.progress : request.progress + _BETWEEN_BOUNDS], used
        child.bound = tighten_ends(
            folded_of(child), frame.groups, frame.objective, scratch, child.state, child.bound, part,
            request.iterations, starts, space,
        )  # fmt: skip
        request.progress += _BETWEEN_BOUNDS
        if space.meter[WORK] > until:
            return UNFINISHED
    request.progress = 0
    set_bound(child, child.bound, space)
    return MADE
