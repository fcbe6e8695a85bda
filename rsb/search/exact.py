"""Proofs in rational arithmetic, for a fully split subproblem whose margin is zero or lost in rounding."""

from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np

from rsb.bounds import is_unrounded
from rsb.formats import Affine, Goal, Network
from rsb.support import Deadline

from .problem import Subproblem

MAX_FREE_INPUTS, MAX_PRODUCTS = 128, 300_000  # the second counts weights times free inputs
_rational: Callable[[Any], np.ndarray] = np.frompyfunc(Fraction, 1, 1)


def is_piecewise_linear(network: Network) -> bool:
    return all(layer.operator.is_piecewise_linear for layer in network.layers)


def excludes_exactly(subproblem: Subproblem, lower: np.ndarray, upper: np.ndarray, deadline: Deadline) -> bool | None:
    """Whether no point of a part of the box meets the goal with every ReLU and jump on the side that it was given.

    None if the network is too large for this, has curves, rounds in a run, or has a rounded weight before a jump.
    """
    problem = subproblem.problem
    if not problem.relaxation.run.is_exact:
        return None
    network, region, (goal,) = problem.case.network, problem.relaxation.region, problem.goals
    affines, is_read = (*network.layers, network.output), np.zeros(network.output.weight.shape[1], bool)
    for affine in affines:
        is_read[affine.weight.indices] = True
    is_free = (lower < upper) & (is_read[: len(lower)] | (goal.inputs is not None and goal.inputs.any(axis=0)))
    free, numbers = np.flatnonzero(is_free), len(lower) + sum(affine.weight.nnz for affine in affines)
    if len(free) > MAX_FREE_INPUTS or numbers * (len(free) + 1) > MAX_PRODUCTS:
        return None
    jumps = [index for index, layer in enumerate(network.layers) if layer.operator.jumps_within is not None]
    before_a_jump = network.layers[: max(jumps, default=-1) + 1]
    if not (is_piecewise_linear(network) and all(is_unrounded(one.weight.data, one.bias) for one in before_a_jump)):
        return None

    # A row holds the coefficient of each free input and then a constant. Each condition says that a row is at most 0.
    variables = inputs = _plus(np.full((len(lower), len(free) + 1), Fraction(0)), np.where(is_free, 0, lower))
    inputs[free, np.arange(len(free))] = Fraction(1)
    conditions, strict = [], []
    for sign, ends, whole, is_open in (
        (-1, lower, region.lower, region.lower_open),
        (1, upper, region.upper, region.upper_open),
    ):
        conditions.append(sign * _plus(inputs[free], -ends[free]))
        strict.append(np.zeros(len(free), bool) if is_open is None else (is_open & (ends == whole))[free])

    origin, intervals = problem.relaxation.origin, np.vstack([np.zeros((len(lower), 2)), *problem.relaxation.intervals])
    intervals[origin[origin >= 0]] = problem.intervals(subproblem).T[origin >= 0]
    for layer in network.layers:
        z, names = _apply(layer, variables, deadline), len(variables) + np.arange(len(layer.bias))
        was_split, operator = np.isin(names, origin), layer.operator
        if operator.is_rectifier:
            active = intervals[names, 1] > 0
            conditions.append(np.where(active[:, None], -z, z)[was_split])
            strict.append(np.zeros(was_split.sum(), bool))
            z = z * active[:, None]
        elif operator.jumps_within is not None:
            below = np.floor(intervals[names, 0]).clip(
                -operator.jumps_within - 1, operator.jumps_within
            )  # the last jump
            if (operator.exact(intervals[names, 1]) != operator.exact(below)).any():
                return None
            has_below, has_above = (
                was_split & (below >= -operator.jumps_within),
                was_split & (below < operator.jumps_within),
            )
            conditions += [-_plus(z, -below)[has_below], _plus(z, -below - 1)[has_above]]
            strict += [np.zeros(has_below.sum(), bool), np.ones(has_above.sum(), bool)]
            z = _plus(z * 0, operator.exact(below))
        variables = np.vstack([variables, z])

    rows = _rational(goal.outputs) @ _apply(network.output, variables, deadline)
    conditions.append(_plus(rows if goal.inputs is None else rows + _rational(goal.inputs) @ inputs, -goal.limits))
    return contradictory(np.vstack(conditions), np.concatenate([*strict, goal.strict]), deadline)


def excluded_by_signs(network: Network, goal: Goal, allowance: np.ndarray) -> bool:
    """Whether a strict row asks for less than activations can give, as `y < 0` does of a final ReLU."""
    if not all(layer.is_never_negative for layer in network.layers):
        return False
    weight, bias = network.output.weight, network.output.bias
    for row in np.flatnonzero(goal.strict):
        named = np.flatnonzero(goal.outputs[row])
        terms = weight[named].tocoo()
        if (
            (goal.inputs is None or not goal.inputs[row].any())
            and not allowance[named].any()
            and (terms.col >= network.input_size).all()
            and (np.sign(terms.data) == np.sign(goal.outputs[row, named])[terms.row]).all()
            and (_rational(goal.outputs[row, named]) * _rational(bias[named])).sum() >= Fraction(goal.limits[row])
        ):
            return True
    return False


def contradictory(rows: np.ndarray, strict: np.ndarray, deadline: Deadline) -> bool:
    """Whether no x has `rows @ (x, 1)` at most zero everywhere and below zero where `strict`.

    That is so if a non-negative mixture of the rows is a constant that is positive, or zero with a strict row in it.
    """
    count = len(rows)
    equations = np.full((rows.shape[1] + 1, count + 1), Fraction(0))
    equations[:-1, :count], equations[-2, count] = rows.T, Fraction(-1)  # the last unknown is that constant
    equations[-1] = _rational(np.append(strict, True).astype(float))
    mixture = _non_negative_solution(equations, deadline)[:count]
    mixed = mixture @ rows
    return bool(
        (mixture >= 0).all() and not mixed[:-1].any() and (mixed[-1] > 0 or (mixed[-1] == 0 and mixture[strict].any()))
    )


def _non_negative_solution(equations: np.ndarray, deadline: Deadline) -> np.ndarray:
    """y >= 0 with `equations @ y` = (0, …, 0, 1), if there is one. This is the simplex method with Bland's rule."""
    height, width = equations.shape
    table = np.hstack([equations, _rational(np.eye(height)[:, -1:])])
    basis = list(range(width, width + height))  # artificial unknowns, whose sum is driven to zero
    while artificial := [row for row in range(height) if basis[row] >= width]:
        deadline.check()
        gains = table[artificial].sum(axis=0)
        if gains[-1] == 0 or not len(improving := np.flatnonzero(gains[:-1] > 0)):
            break
        column = int(improving[0])
        _, _, row = min((table[r, -1] / table[r, column], basis[r], r) for r in np.flatnonzero(table[:, column] > 0))
        pivot = table[row] / table[row, column]
        moved = np.ix_(np.flatnonzero(table[:, column]), np.flatnonzero(pivot))
        table[moved] -= np.outer(table[:, column][moved[0]], pivot[moved[1]])
        table[row], basis[row] = pivot, column
    solution = np.full(width + height, Fraction(0))
    solution[basis] = table[:, -1]
    return solution[:width]


def _apply(affine: Affine, variables: np.ndarray, deadline: Deadline) -> np.ndarray:
    weight, rows = affine.weight.tocsr(), np.full((len(affine.bias), variables.shape[1]), Fraction(0))
    for row in range(len(rows)):
        deadline.check()
        entries = slice(weight.indptr[row], weight.indptr[row + 1])
        rows[row] += _rational(weight.data[entries]) @ variables[weight.indices[entries]]
    return _plus(rows, affine.bias)


def _plus(rows: np.ndarray, constants: np.ndarray) -> np.ndarray:
    return np.hstack([rows[:, :-1], rows[:, -1:] + _rational(constants)[:, None]])
