"""Deciding a subproblem in which every neuron is split, by linear programming."""

from functools import partial
from typing import Literal, NamedTuple

import numpy as np
from scipy import sparse

from rsb.bounds.kernel import certify
from rsb.compiled import METER, WIDTH, Blocks
from rsb.formats import Witness, is_input_row
from rsb.operators import OPERATORS
from rsb.support import Deadline

from . import certifying, reasons
from .budget import Budget
from .exact import excludes_exactly, is_piecewise_linear
from .highs import minimised, nearest_to_centre
from .problem import Subproblem

_CLEARLY = 1e-12  # relative, and well above float64 rounding


class _Solution(NamedTuple):
    point: np.ndarray  # the folded variables
    multipliers: np.ndarray
    weights: np.ndarray


def decide_leaf(subproblem: Subproblem, budget: Budget) -> Witness | bool:
    """A witness, True if the subproblem holds none, or False if neither can be shown."""
    case, deadline = subproblem.problem.case, budget.deadline
    leaf, region, integer = _Leaf(subproblem, deadline), subproblem.problem.relaxation.region, case.integer
    boxes, all_closed = [(region.lower, region.upper)], True
    while boxes:
        lower, upper = boxes.pop()
        outcome = leaf.decide(lower, upper)
        if isinstance(outcome, Witness):
            return outcome
        if outcome is True:
            continue
        divisible = np.flatnonzero(integer & (lower < upper))
        is_whole = lower is region.lower and upper is region.upper
        if (is_whole or not len(divisible)) and (exact := excludes_exactly(subproblem, lower, upper, deadline)):
            if case.network.is_literal:
                budget.reason = reasons.NO_MARGIN
                return False
            continue
        if not len(divisible):
            all_closed, budget.reason = False, reasons.UNCONFIRMED if exact is False else _reason(subproblem, outcome)
            if case.network.rounding:
                budget.close_call = outcome
                break
            continue
        index = divisible[np.argmax(np.abs(outcome - np.rint(outcome))[divisible])]
        last = np.clip(np.floor(outcome[index]), lower[index], upper[index] - 1)
        chosen = np.arange(len(lower)) == index
        boxes += [(lower, np.where(chosen, last, upper)), (np.where(chosen, last + 1, lower), upper)]
    return all_closed


def _reason(subproblem: Subproblem, nearest: np.ndarray) -> str:
    """Why a leaf stays open that rational arithmetic cannot take on."""
    network, (goal,) = subproblem.problem.case.network, subproblem.problem.goals
    outputs = network.evaluate(nearest[None])[0]
    excess = goal.outputs @ outputs - goal.limits + (0 if goal.inputs is None else goal.inputs @ nearest)
    doubt = _CLEARLY * (np.abs(goal.outputs) @ np.abs(outputs) + np.abs(goal.limits))
    if np.where(is_input_row(goal), excess <= doubt + _CLEARLY, excess < -doubt).all():
        return reasons.UNCONFIRMED
    return reasons.ROUNDING if is_piecewise_linear(network) else reasons.CURVES


class _Leaf:
    """Minimises t over the variables v, where each objective row is at most t and each neuron is linear."""

    def __init__(self, subproblem: Subproblem, deadline: Deadline) -> None:
        self._subproblem = subproblem
        problem = self._problem = subproblem.problem
        self._state, self._deadline = problem.intervals(subproblem).astype(np.float32).ravel(), deadline  # without cuts
        self._objective = problem.relaxation.objective(problem.goals[0])  # with the rows that the dual keeps apart
        # An equality leaves no room, so t is not asked of input rows: it would stay zero, at a point on the edge.
        is_constraint = is_input_row(problem.goals[0])
        self._is_firm = is_constraint if not is_constraint.all() else False
        folded, kinds = problem.folded, np.repeat(problem.folded.kind, WIDTH)
        self._lower, self._upper = lower, upper = problem.intervals(subproblem).astype(float)
        lines, is_curved = np.empty((3, folded.neurons)), np.empty(folded.neurons, bool)
        for kind in set(folded.kind.tolist()):
            known, own = OPERATORS[kind], kinds == kind
            lines[:, own], is_curved[own] = known.linearised(lower[own], upper[own]), not known.is_rectifier
        self._slope, shift, slack = lines
        self._rows = _as_sparse(folded.exact_rows, folded.inputs + folded.neurons)
        outputs = sparse.eye_array(folded.neurons, self._rows.shape[1], k=folded.inputs)
        self._lines = outputs - sparse.diags_array(self._slope) @ self._rows
        centre = shift + self._slope * folded.exact_bias
        self._allowance = folded.error * folded.is_rounded  # float64's own error is below the solver's tolerance
        slack = slack + np.abs(self._slope) * self._allowance
        self._line_range = centre - slack, centre + slack
        # The other end of a ReLU's interval follows from the signs of all of them.
        self._lower[~is_curved & (upper <= 0)], self._upper[~is_curved & (upper > 0)] = -np.inf, np.inf
        self._units = np.append(np.ones(folded.inputs), np.where(is_curved, 1, folded.width))
        padding = problem.relaxation.origin < 0
        self._lower[padding], self._upper[padding] = -np.inf, np.inf

    def decide(self, lower: np.ndarray, upper: np.ndarray) -> Witness | Literal[True] | np.ndarray:
        """On a part of the box: a witness, True for a proof, or else the inputs that came nearest."""
        problem = self._problem
        box, nearest = problem.relaxation.folded_box(lower, upper), lower / 2 + upper / 2
        # With elastic intervals the programme is always feasible: it proves a leaf empty, or finds an inner point.
        for elasticity in 0.0, 1.0:
            if solution := self._solve(*box, elasticity):
                if len(problem.folded.ball) and not self._confirmed(solution, *box) > 0:
                    solution = self._in_ball(solution, *box)
                if self._confirmed(solution, *box) > 0:
                    certifying.turn_to(self._subproblem.node.label)
                    certifying.note_premises((goal := problem.goals[0], np.ones(len(goal.limits), bool), 1.0))
                    certifying.note_closing(self._subproblem, solution.weights, solution.multipliers)
                    return True
                inputs = np.clip(problem.relaxation.inputs_at(solution.point), lower, upper)
                if witness := problem.case.replay(inputs):
                    return witness
                nearest = nearest if elasticity else inputs
        return nearest

    def _in_ball(self, deepest: _Solution, least: np.ndarray, most: np.ndarray) -> _Solution:
        """The counterexample nearest to the centre: its multipliers give a proof, or it lies inside."""
        if (nearest := self._solve(least, most, 0.0, is_nearest=True)) is None:
            return deepest
        relaxation = self._problem.relaxation
        ball = relaxation.region.ball
        assert ball
        inner, outer = (float(ball.norms(relaxation.inputs_at(one.point))) for one in (nearest, deepest))
        share = np.clip(0.9 * (1 - inner) / max(outer - inner, 1e-300), 0, 1)  # the nearest meets the goal only just
        return nearest._replace(point=nearest.point + share * (deepest.point - nearest.point))

    def _solve(
        self, least: np.ndarray, most: np.ndarray, elasticity: float, is_nearest: bool = False
    ) -> _Solution | None:
        self._deadline.check()
        folded, objective = self._problem.folded, self._objective
        n, rows, bias = folded.neurons, len(objective.bias), folded.exact_bias
        # HiGHS's tolerances are absolute, so each variable and each row is brought to the size of one.
        body = sparse.vstack([sparse.csr_array(objective.exact_rows), self._rows, -self._rows, self._lines])
        body = body @ sparse.diags_array(self._units)
        sizes = abs(body).max(axis=1).toarray().ravel() if body.nnz else np.zeros(body.shape[0])
        sizes[:rows] = np.maximum(sizes[:rows], np.abs(objective.bias))
        scale = 1 / np.where(sizes > 1e-300, sizes, 1)
        body = sparse.diags_array(scale) @ body
        t_column = -np.concatenate(
            [np.where(self._is_firm, elasticity, np.ones(rows)), np.full(2 * n, elasticity), np.zeros(n)]
        )
        matrix = sparse.hstack([body, sparse.csr_array(t_column[:, None])], format="csr")
        cost, free = (
            np.append(np.zeros(matrix.shape[1] - 1), 1),
            np.append(np.full(n, np.inf), 0 if is_nearest else np.inf),
        )
        aims, allowance = objective.error * folded.is_rounded - objective.bias, self._allowance
        limits = aims, self._upper - bias + allowance, bias - self._lower + allowance, self._line_range[1]
        ends = np.append(np.full(rows + 2 * n, -np.inf), self._line_range[0]) * scale, np.concatenate(limits) * scale
        solve = partial(nearest_to_centre, folded.ball) if is_nearest else partial(minimised, cost)
        found = solve(
            (np.append(least, -free), np.append(most, free)), matrix, ends,
            time_limit=max(self._deadline.remaining(), 1e-3), primal_feasibility_tolerance=1e-10,
            dual_feasibility_tolerance=1e-10, small_matrix_value=1e-12,
        )  # fmt: skip
        if found is None:
            self._deadline.check()
            return None
        weights, above, below, lines = np.split(scale * found[1], [rows, rows + n, rows + 2 * n])
        multipliers = above - below - self._slope * lines
        return _Solution(self._units * found[0][:-1], multipliers, np.maximum(weights, 0))

    def _confirmed(self, solution: _Solution, least: np.ndarray, most: np.ndarray) -> float:
        folded, coefficient = self._problem.folded, np.zeros(len(solution.point))
        bound = certify.call(folded, self._objective, self._state, *solution[1:], coefficient, METER.counts)
        if len(folded.ball):
            return bound
        slope = coefficient[: folded.inputs]  # `certify` took the whole box; this is what the part gains
        return bound + np.abs(slope) @ np.where(slope > 0, 1 + least, 1 - most)


def _as_sparse(matrix: Blocks, columns: int) -> sparse.csr_array:
    indices = (matrix.column[:, None] + np.arange(WIDTH)).ravel()
    rows = sparse.csr_array((matrix.values, indices, matrix.start * WIDTH), (len(matrix.start) - 1, columns), copy=True)
    rows.eliminate_zeros()
    return rows
