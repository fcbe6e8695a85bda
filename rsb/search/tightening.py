"""The move `Tighten`."""

import numpy as np

from rsb.bounds import is_worth_a_batch
from rsb.bounds.kernel import candidate_mask
from rsb.bounds.narrowing import Starts, tighten_ends
from rsb.compiled import CALL, FAR_BLOCK, WIDTH, spend
from rsb.support import Deadline

from .dual_problem import DualProblem
from .moves import Tighten

_BETWEEN_BOUNDS = 32  # variables; then the subproblem is bounded again, which may close it and helps the next ends
_MOST_STARTS = 1 << 20  # numbers; further ends start from the subproblem's own multipliers
MOST_PATH_BYTES = 1 << 29


def tighten_intervals(twin: DualProblem, state: np.ndarray, bound: float, move: Tighten, deadline: Deadline) -> float:
    """Narrow a new state in place, in the network's order, and return its bound."""
    if move.candidates is None:
        wanted = twin.folded.inputs + np.flatnonzero(candidate_mask(twin.folded, state))
    else:
        wanted = twin.variables_of(move.candidates)
    if len(wanted) and wanted[0] < twin.folded.inputs:
        twin.own_box()
    if twin.rules and twin.rules.device and is_worth_a_batch(twin.folded, 2 * len(wanted)):
        from .on_device import tightened  # torch takes seconds to load

        return tightened(twin, state, bound, wanted, int(move.iterations), twin.rules.device, deadline)
    starts, groups = _with_room_for(twin, wanted), twin.own_groups()
    for first in range(0, len(wanted), _BETWEEN_BOUNDS):
        deadline.check()
        part = wanted[first : first + _BETWEEN_BOUNDS]
        bound = tighten_ends(twin.folded, groups, twin.objective, state, bound, part, int(move.iterations), starts)
        spend(CALL, 4)
        if bound > 0:
            break
    twin.starts = starts._replace(known=len(starts.rows))
    spend(CALL, 30)
    return bound


def _with_room_for(twin: DualProblem, wanted: np.ndarray) -> Starts:
    """A copy of the starts on the path, with a row for each new end that there is room for."""
    folded, earlier = twin.relaxation.folded, twin.starts
    length = folded.neurons + len(twin.objective.bias) + 1
    if earlier is None or twin.path_bytes > MOST_PATH_BYTES:
        earlier = Starts(
            np.full(2 * (folded.inputs + folded.neurons), -1, np.int32), 0, np.empty((0, length), np.float32)
        )
    slot, known = earlier.slot.copy(), earlier.known
    room = 0 if twin.path_bytes > MOST_PATH_BYTES else (_MOST_STARTS // length - known) // 2
    new = wanted[slot[2 * wanted] < 0][:room]
    slot.reshape(-1, 2)[new] = np.arange(known, known + 2 * len(new)).reshape(-1, 2)
    rows = np.zeros((known + 2 * len(new), length), np.float32)
    rows[:known], rows[known:, -1] = earlier.rows, 1
    twin.path_bytes += rows.nbytes
    spend(FAR_BLOCK, 2 * rows.size // WIDTH)
    return Starts(slot, known, rows)
