"""A local search for a counterexample, from the point at which a subproblem's bound is reached."""

import numpy as np

from rsb.compiled import WIDTH, add_rows, load, routine, store
from rsb.operators import derivative_at

from .dual import move, move_to_corner, reweigh, row_value
from .layout import Dual, Folded, Objective, charge_pass, kind_at
from .lines import activation

_STEPS = 4


@routine
def _evaluate(folded: Folded, objective: Objective, dual: Dual) -> tuple[float, int]:
    """Run the real activations at the point's inputs. Returns the largest row's value and index."""
    for j in range(0, folded.neurons, WIDTH):
        move(folded, dual, folded.inputs + j, activation(folded, j, load(dual.z, j)))
    largest, index = -np.inf, 0
    for row in range(len(objective.bias)):
        value = row_value(objective, row, dual.point)
        if value > largest:
            largest, index = value, row
    return largest, index


@routine
def descend(folded: Folded, objective: Objective, dual: Dual) -> float:
    """Step to the corner that the gradient favours, while that helps. This spoils the state, and leaves its point."""
    previous = np.inf
    for step in range(_STEPS + 1):
        move_to_corner(folded, dual)
        charge_pass(folded, dual.meter, 2, 3)
        value, largest = _evaluate(folded, objective, dual)
        if value <= 0 or not value < previous or step == _STEPS:
            break
        previous = value
        for row in range(len(objective.bias)):
            reweigh(objective, dual, row, 1.0 if row == largest else 0.0)
        for j in range(folded.neurons - WIDTH, -1, -WIDTH):
            h = load(dual.point, folded.inputs + j)
            derivative = derivative_at(kind_at(folded, j), load(dual.z, j), h)
            gradient = load(dual.coefficient, folded.inputs + j) * derivative
            add_rows(folded.rows, j, gradient - load(dual.multiplier, j), dual.coefficient, dual.meter)
            store(dual.multiplier, j, gradient)
    return value
