"""A goal's rows on inputs alone, as constraints with multipliers of their own.

Mixed with the other rows they would share one unit of weight, and the two halves of an equality would hold every bound
at zero.
"""

import numpy as np

from rsb.bounds import Relaxation
from rsb.bounds.kernel import Polytope
from rsb.compiled import WIDTH, Blocks
from rsb.formats import Goal, rows_of

from .engine import Constraints


def polytope_of(relaxation: Relaxation, goal: Goal, chosen: np.ndarray) -> tuple[Polytope, np.ndarray]:
    """Some input rows of a goal in the folded inputs, and the powers of two that scale each to about one."""
    inputs = relaxation.folded.inputs
    if not chosen.any():
        return Polytope(np.zeros((0, inputs)), np.zeros(0)), np.zeros(0)
    _, rows, bias, error = relaxation.objective(rows_of(goal, chosen))
    scale = np.ldexp(1.0, -np.frexp(np.abs(rows).sum(axis=1) + np.abs(bias) + error)[1].clip(-500, 500))
    return Polytope(np.ascontiguousarray(rows[:, :inputs] * scale[:, None]), (bias - 2 * error) * scale), scale


def is_aim(chosen: np.ndarray) -> np.ndarray:
    """The rows that are left for the objective. A goal that has nothing else keeps its input rows there too."""
    return chosen if chosen.all() else ~chosen


def other_rows(goal: Goal, chosen: np.ndarray) -> Goal:
    return goal if (left := is_aim(chosen)).all() else rows_of(goal, left)


def as_constraints(polytope: Polytope) -> Constraints:
    rows, bias = polytope
    vectors, reach = rows.reshape(len(rows), rows.shape[1] // WIDTH, WIDTH), np.abs(rows).sum(axis=1)
    is_used = vectors.any(axis=2)
    start = np.concatenate([[0], is_used.sum(axis=1).cumsum()]).astype(np.int32)
    blocks = Blocks(start, (WIDTH * np.nonzero(is_used)[1]).astype(np.int32), vectors[is_used].ravel())
    no_owner = np.full(len(bias), -1, np.int32)
    return Constraints(blocks, bias, reach + np.abs(bias), np.maximum(2 * reach, 1e-6), no_owner, np.zeros(len(bias)))
