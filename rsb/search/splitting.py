"""Splits at a chosen point, and of inputs, where the bound is the dual."""

from numbers import Real

import numpy as np

from .dual_problem import DualProblem
from .moves import IllegalMove, Split, is_whole
from .problem import ITERATIONS, Children, Subproblem, no_candidate

NARROWEST_INPUT = 1e-6  # in folded inputs, where the whole box has the width 2


def split_anywhere(problem: DualProblem, subproblem: Subproblem, move: Split, iterations: int = ITERATIONS) -> Children:
    relaxation, inputs = problem.relaxation, problem.folded.inputs
    if not (is_whole(move.candidate) and 0 <= move.candidate < len(relaxation.variable_of)):
        raise no_candidate(move.candidate)
    variable = relaxation.variable_of.item(move.candidate)
    problem.check_split(move)
    if variable >= inputs and problem.candidates(subproblem)[variable - inputs]:
        lower, upper = problem.intervals(subproblem)[:, variable - inputs]
        at = point_inside(move, lower, upper)
    elif 0 <= variable < inputs and np.diff(ends := problem.folded.box[variable::inputs])[0] > NARROWEST_INPUT:
        (lower, upper), centre, radius = ends, relaxation.centre[move.candidate], relaxation.radius[move.candidate]
        at = (point_inside(move, *(end[move.candidate] for end in problem.input_box(subproblem))) - centre) / radius
    else:
        raise no_candidate(move.candidate)

    at, children = float(np.clip(np.float32(at), lower, upper)), []
    for side in range(2):
        twin, state = problem.twin(), subproblem.state.copy()
        if variable < inputs:
            twin.own_box()[side * inputs + variable] = at
        else:
            state[side * problem.folded.neurons + variable - inputs] = at
        twin.refit(state)
        children.append(twin.subproblem(state, twin.optimised(state, iterations, 1.0), subproblem.depth + 1, -1))
    return tuple(children)


def point_inside(move: Split, lower: float, upper: float) -> float:
    if move.at is None:
        return float(lower) / 2 + float(upper) / 2
    if not (isinstance(move.at, Real) and float(lower) < move.at < float(upper)):
        raise IllegalMove(
            f"cannot split {move.candidate} at {move.at!r:.60}, as its interval is {lower:.6g} to {upper:.6g}"
        )
    return float(move.at)
