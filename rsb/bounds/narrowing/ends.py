"""Narrowing intervals to where a counterexample can still lie, sixteen ends at a time.

An end is an uneven split whose far side closes at once. A neuron's lane assumes the far side of its split point, which
makes its own lines tighter; so its end moves as far as that point, where a ReLU becomes stable.
"""

from typing import Any, NamedTuple

import numpy as np

from rsb.bounds.kernel import (
    DECAY_IN_ALL,
    MEAN_MEMORY,
    SQUARE_MEMORY,
    Dual,
    Folded,
    Objective,
    Scratch,
    adam,
    enclose,
    is_candidate,
    is_curved,
    kind_at,
    settle,
    split_points,
    unpack,
)
from rsb.certificates import (
    EVERY_GOAL,
    begin_narrowing,
    claim_closed,
    claim_end,
    end_with_claims,
    is_noting,
    new_row,
    notes_of,
)
from rsb.compiled import (
    STREAM,
    TIGHTENED,
    WIDTH,
    Lanes,
    Pointer,
    Workspace,
    bits,
    borrow,
    charge,
    clear,
    inlined,
    linked,
    load,
    pointer,
    routine,
    splat,
    store,
    where,
    with_lane,
)
from rsb.operators import fit_lines, turn_lines

from .confirm_ends import confirmed_distances
from .end_bounds import Ends, bound_lanes, ends_size, step_lane_weights, step_lanes, unpack_ends
from .groups import Groups

F = np.float32
_FIRST_PULL = 1.5  # in gaps over the reach
_PULL_STEP = 0.4
_RATE, _RECTIFIER_RATE = (
    1.3,
    2.0,
)  # an end's best slopes lie far from the subproblem's; the second is on top of the first
_BETA_STEP = 0.5  # in mean stakes over the neuron's width
_LEAST_GAIN = 0.02  # of the reach, for the float64 check to be worth its cost
_SETTLING = 8  # iterations for the subproblem, once its ends have moved


class Starts(NamedTuple):
    """Where the optimiser left each end when it was last tightened on the path to this subproblem."""

    slot: np.ndarray  # int32 [2 * variables]: the row of each end, or -1; a variable's upper end comes first
    known: int  # rows from this one on are not written yet
    rows: np.ndarray  # float32 [slots, neurons + objective rows + 1]: lines less the subproblem's, weights, pull


@routine
def _fill_lanes(folded: Folded, state: Dual, wanted: np.ndarray, first: int, ends: Ends) -> int:
    """Give the lanes the next ends that can move, from the variables `wanted[first:]`. Returns where to go on."""
    lane, d = 0, folded.inputs
    while first < len(wanted) and lane < WIDTH:
        variable, first = wanted[first], first + 1
        if variable < d:
            lower, upper = folded.box[variable], folded.box[d + variable]
            pivots, can_move = (lower, upper), lower < upper
        else:
            k = variable - d
            lower, upper, at = state.lower[k], state.upper[k], split_points(folded, state, k - k % WIDTH)[k % WIDTH]
            pivots, can_move = (at, at), is_candidate(folded, state, k)
        for end in range(2 * can_move):
            ends.variable[lane], ends.side[lane], ends.pivot[lane] = variable, 1 - 2 * end, pivots[end]
            ends.reach[lane] = pivots[end] - lower if end else upper - pivots[end]
            lane += 1
    for idle in range(lane, WIDTH):
        ends.variable[idle], ends.side[idle], ends.pivot[idle], ends.reach[idle] = -1, 0, 0, 0
    return first


@inlined
def _spread(source: Pointer, target: Pointer, count: int) -> None:
    for k in range(count):
        store(target, k * WIDTH, source[k])


@inlined
def _slot_of(starts: Starts, ends: Ends, lane: int) -> int:
    return starts.slot[2 * ends.variable[lane] + (ends.side[lane] < 0)] if ends.variable[lane] >= 0 else -1


@routine
def _start_lanes(folded: Folded, rows: int, state: Dual, gap: float, starts: Starts, ends: Ends) -> None:
    """Each lane starts from the subproblem's multipliers, or from its own of last time."""
    dual, d, n, any_known = ends.dual, folded.inputs, folded.neurons, False
    plain = starts.rows.shape[1] - rows - 1  # the neurons that are no cuts
    _spread(state.lower, dual.lower, (_LINE_FIELDS + 1) * n)  # the intervals, the lines and β lie in a row
    _spread(state.weight, dual.weight, rows)
    for j in range(0, n, WIDTH):
        for k in range(j, j + WIDTH * is_curved(folded, j)):
            store(dual.tangent, k * WIDTH, state.tangent[k])
            store(dual.low_knee, k * WIDTH, state.low_knee[k])
            store(dual.high_knee, k * WIDTH, state.high_knee[k])
    clear(ends.moments, WIDTH * (4 * n + 2 * rows + 2))

    for lane in range(WIDTH):
        ends.pull[lane], slot = _FIRST_PULL * gap / max(ends.reach[lane], F(1e-30)), _slot_of(starts, ends, lane)
        if 0 <= slot < starts.known:
            row, any_known = pointer(starts.rows, slot * starts.rows.shape[1]), True
            for j in range(0, plain, WIDTH):
                learned = dual.tangent if is_curved(folded, j) else dual.low_slope
                for k in range(j, j + WIDTH):
                    learned[k * WIDTH + lane] += row[k]
            for k in range(rows):
                dual.weight[k * WIDTH + lane] = row[plain + k]
            ends.pull[lane] *= row[plain + rows]
            charge(dual.meter, STREAM, plain // 2)
    for k in range(n * any_known):
        turn_lines(kind_at(folded, k), dual, k * WIDTH, 0.0, splat(F(0)))  # brings them within the present intervals
    for lane in range(WIDTH):
        own = ends.variable[lane] - d
        if own >= 0:
            near_ends = dual.lower if ends.side[lane] > 0 else dual.upper
            near_ends[own * WIDTH + lane] = ends.pivot[lane]
            fit_lines(kind_at(folded, own), dual, own * WIDTH)
    charge(dual.meter, STREAM, 20 * n)


@routine
def _keep_starts(folded: Folded, rows: int, state: Dual, gap: float, starts: Starts, ends: Ends) -> None:
    dual, plain = ends.dual, starts.rows.shape[1] - rows - 1
    for lane in range(WIDTH):
        slot = _slot_of(starts, ends, lane)
        if slot >= 0:
            row = pointer(starts.rows, slot * starts.rows.shape[1])
            for j in range(0, plain, WIDTH):
                learned = dual.tangent if is_curved(folded, j) else dual.low_slope
                shared = state.tangent if is_curved(folded, j) else state.low_slope
                for k in range(j, j + WIDTH):
                    row[k] = learned[k * WIDTH + lane] - shared[k]
            for k in range(rows):
                row[plain + k] = dual.weight[k * WIDTH + lane]
            row[plain + rows] = ends.kept_pull[lane] * ends.reach[lane] / (_FIRST_PULL * gap)
            charge(dual.meter, STREAM, plain // 2)


@routine
def _optimise_lanes(
    folded: Folded, groups: Groups, objective: Objective, ends: Ends, iterations: int, counted: float
) -> Lanes:
    """Returns the least distance that each lane reached, and leaves what gave it in `ends.kept`."""
    dual, d, n, rows = ends.dual, folded.inputs, folded.neurons, len(objective.bias)
    best, rate, decay = splat(F(np.inf)), _RATE, DECAY_IN_ALL ** (1 / max(iterations, 1))
    first_bias = second_bias = 1.0
    for iteration in range(iterations + 1):
        bound, stakes = bound_lanes(folded, groups, objective, ends)
        pull = load(ends.pull, 0)
        distance = -bound / pull
        better = (distance < best) | (splat(F(iteration)) == 0)
        best = where(better, distance, best)
        store(ends.kept_pull, 0, where(better, pull, load(ends.kept_pull, 0)))
        for k in range(0, n * WIDTH, WIDTH):
            store(ends.kept, k, where(better, load(dual.multiplier, k), load(ends.kept, k)))
        for k in range(0, rows * WIDTH, WIDTH):
            store(ends.kept, n * WIDTH + k, where(better, load(dual.weight, k), load(ends.kept, n * WIDTH + k)))
        charge(dual.meter, STREAM, 2 * n)
        if iteration == iterations or not bits((best >= 0) & (load(ends.reach, 0) > 0)):
            break

        first_bias, second_bias = first_bias * MEAN_MEMORY, second_bias * SQUARE_MEMORY
        step, rate = rate * np.sqrt(1 - second_bias) / (1 - first_bias), rate * decay
        step_lanes(folded, groups, ends, step, _RECTIFIER_RATE * step, stakes * (_BETA_STEP / counted))
        if rows > 1:
            step_lane_weights(folded, objective, ends, step)
        past = splat(F(0))
        for lane in range(WIDTH):
            variable = max(ends.variable[lane], 0)
            value = dual.z[(variable - d) * WIDTH + lane] if variable >= d else dual.point[variable * WIDTH + lane]
            past = with_lane(past, lane, ends.side[lane] * (value - ends.pivot[lane]))
        # A point that lies past the distance is one at which the goal is not met: the pull is too strong.
        turn = _PULL_STEP * step * adam(ends.moments, WIDTH * (2 * n + rows), past - distance)
        store(ends.pull, 0, pull * where(turn > 0, 1 / (1 + turn), 1 - turn))
    return best


@inlined
def _rounded_up(value: float) -> Any:
    narrow = F(value)
    return narrow if narrow >= value else np.nextafter(narrow, F(np.inf))


@linked
def _note_lane(folded: Folded, ends: Ends, lane: int, variable: int, end: float) -> None:
    """A new end, or with the variable -1 that the lane's bound closes the subproblem."""
    notes = notes_of(ends.dual.meter)
    if variable < 0:
        claim_closed(notes)
    else:
        claim_end(notes, variable, 1 - lane % 2, end)
    row, kept, premises = new_row(notes, F), pointer(ends.kept, lane), notes.aims + notes.cuts
    for aim in range(notes.aims):
        row[aim] = kept[(folded.neurons + aim) * WIDTH]
    for cut in range(notes.cuts):
        row[notes.aims + cut] = max(kept[(notes.neurons + cut) * WIDTH], F(0))
    for k in range(notes.neurons):
        row[premises + k] = kept[k * WIDTH]


@routine
def _move_ends(folded: Folded, state: Dual, ends: Ends, distances: Lanes) -> bool:
    """Returns whether some variable has no value left."""
    d = folded.inputs
    for lane in range(0, WIDTH, 2):
        variable, above, below = ends.variable[lane], distances[lane], distances[lane + 1]
        if variable < 0:
            break
        lower, upper = (
            (pointer(folded.box, variable), pointer(folded.box, d + variable))
            if variable < d
            else (pointer(state.lower, variable - d), pointer(state.upper, variable - d))
        )
        new_upper = min(upper[0], _rounded_up(ends.pivot[lane] + max(above, 0.0)))
        new_lower = max(lower[0], -_rounded_up(max(below, 0.0) - ends.pivot[lane + 1]))
        # An input's lane covers its whole interval, and a neuron's covers one side.
        is_empty = new_lower > new_upper or (min(above, below) if variable < d else max(above, below)) < 0
        if is_noting(state.meter):
            if new_upper < upper[0]:
                _note_lane(folded, ends, lane, variable, new_upper)
            if new_lower > lower[0]:
                _note_lane(folded, ends, lane + 1, variable, new_lower)
            if is_empty:
                _note_lane(folded, ends, lane + (below < 0), -1, 0.0)
        if is_empty:
            return True
        charge(state.meter, TIGHTENED, int(new_upper < upper[0]) + int(new_lower > lower[0]))
        lower[0], upper[0] = new_lower, new_upper
        if variable >= d:
            enclose(folded, state, variable - d - (variable - d) % WIDTH)
    return False


@linked
def tighten_ends(
    folded: Folded, groups: Groups, objective: Objective, scratch: Scratch, state: np.ndarray, bound: float,
    wanted: np.ndarray, iterations: int, starts: Starts, space: Workspace,
) -> float:  # fmt: skip
    """Narrow the `wanted` variables in `state` and in `folded.box`, in place, and return the new bound."""
    rows, first, counted = len(objective.bias), 0, 1.0
    dual, size = unpack(folded, pointer(state, 0), scratch.meter), ends_size(folded, rows)
    memory, exact = borrow(space, size, np.float32), borrow(space, size, np.float64)
    ends = unpack_ends(folded, rows, pointer(memory, 0), pointer(borrow(space, WIDTH, np.int64), 0), dual.meter)
    for k in range(folded.neurons):
        counted += dual.coefficient[folded.inputs + k] != 0
    if is_noting(dual.meter):
        begin_narrowing(notes_of(dual.meter), EVERY_GOAL, 4)
    is_empty = False
    while first < len(wanted) and not is_empty:
        first = _fill_lanes(folded, dual, wanted, first, ends)
        if ends.variable[0] < 0:
            break
        _start_lanes(folded, rows, dual, max(-bound, 1e-30), starts, ends)
        distances = _optimise_lanes(folded, groups, objective, ends, iterations, counted)
        _keep_starts(folded, rows, dual, max(-bound, 1e-30), starts, ends)
        reach = load(ends.reach, 0)
        is_useful = bits((distances < (1 - _LEAST_GAIN) * reach) & (reach > 0))
        if is_useful:
            confirmed = confirmed_distances(folded, groups, objective, ends, pointer(exact, 0))
            is_empty = _move_ends(folded, dual, ends, confirmed)
    if is_noting(dual.meter):
        end_with_claims(notes_of(dual.meter))
    return EMPTY if is_empty else settle(folded, objective, scratch, state, _SETTLING, 0.5)


_LINE_FIELDS = Dual._fields.index("beta")
EMPTY = 1.0  # the bound of a subproblem that is shown to hold no point which meets the goal
