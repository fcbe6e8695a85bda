"""A goal's rows on inputs alone, as constraints with multipliers of their own.

Mixed with the other rows they would share one unit of weight, and the two halves of an equality would hold every bound
at zero.
"""

from dataclasses import replace

import numpy as np

from rsb.bounds import Relaxation
from rsb.bounds.kernel import Polytope, view
from rsb.bounds.narrowing import Constraints, resized, restart
from rsb.compiled import WIDTH, Blocks
from rsb.formats import Goal, is_input_row, rows_of

from .dual_problem import DualProblem
from .problem import Subproblem

_ITERATIONS = 100


def polytope_of(relaxation: Relaxation, goal: Goal, chosen: np.ndarray) -> Polytope:
    """Some input rows of a goal in the folded inputs, each scaled exactly to about the size of one."""
    inputs = relaxation.folded.inputs
    if not chosen.any():
        return Polytope(np.zeros((0, inputs)), np.zeros(0))
    _, rows, bias, error = relaxation.objective(rows_of(goal, chosen))
    scale = np.ldexp(1.0, -np.frexp(np.abs(rows).sum(axis=1) + np.abs(bias) + error)[1].clip(-500, 500))
    return Polytope(np.ascontiguousarray(rows[:, :inputs] * scale[:, None]), (bias - 2 * error) * scale)


def other_rows(goal: Goal, chosen: np.ndarray) -> Goal:
    """What is left for the objective. A goal that has nothing else keeps its input rows there too."""
    return rows_of(goal, ~chosen) if chosen.any() and not chosen.all() else goal


def with_input_constraints(twin: DualProblem, root: Subproblem) -> Subproblem:
    """A root for a twin of its problem, whose first constraints are the goal's input rows for good."""
    (goal,), relaxation = twin.goals, twin.relaxation
    if root.closed or len(twin.cuts.bias) or not twin.folded.inputs or not (chosen := is_input_row(goal)).any():
        return replace(root, problem=twin)
    rows, bias = polytope_of(relaxation, goal, chosen)
    reach, plain = np.abs(rows).sum(axis=1), relaxation.folded
    twin.objectives = [relaxation.objective(other_rows(goal, chosen))]
    twin.set_cuts(
        Constraints(_as_blocks(rows), bias, reach + np.abs(bias), np.maximum(2 * reach, 1e-6), np.full(len(bias), -1))
    )
    count = len(twin.objective.bias)
    state = resized(root.state, plain, twin.folded, plain.neurons, count)
    view(twin.folded, state).lower[plain.neurons : plain.neurons + len(bias)] = -1.001 * twin.cuts.size
    weights = np.full(count, 1 / count, np.float32)
    bound = restart.call(twin.folded, twin.objective, twin.scratch, state, weights, _ITERATIONS, 1.0)
    return twin.subproblem(state, bound, root.depth, root.choice)


def _as_blocks(rows: np.ndarray) -> Blocks:
    vectors = rows.reshape(len(rows), rows.shape[1] // WIDTH, WIDTH)
    is_used = vectors.any(axis=2)
    start = np.concatenate([[0], is_used.sum(axis=1).cumsum()]).astype(np.int32)
    return Blocks(start, (WIDTH * np.nonzero(is_used)[1]).astype(np.int32), vectors[is_used].ravel())
