"""The linear programme of the triangles, for any set of fixed ReLUs.

A key has a digit of base 3 for each unstable neuron, the first neuron's lowest: 0 if free, 1 if on and 2 if off.
"""

import highspy
import numpy as np
from scipy.sparse import csr_array

from rsb.bounds.kernel import view
from rsb.compiled import blocks
from rsb.search import Subproblem, solver_of

_SOLVED = highspy.HighsModelStatus.kOptimal
_EMPTY = highspy.HighsModelStatus.kInfeasible, highspy.HighsModelStatus.kObjectiveBound
_TIGHT = 1e-9


def digits_of(keys: np.ndarray, count: int) -> np.ndarray:
    return keys[:, None] // 3 ** np.arange(count) % 3


class Programme:
    """Of a root with one objective row, whose neurons are unstable ReLUs. Bounds above `enough` count as infinite."""

    def __init__(self, root: Subproblem, enough: float = np.inf) -> None:
        folded, objective = root.folded, root.problem.objective
        self.neurons = neurons = np.flatnonzero(root.problem.candidates(root))
        inputs, count, dual = len(root.problem.relaxation.free_inputs), len(neurons), view(folded, root.state)
        variables = np.append(np.arange(inputs), folded.inputs + neurons)
        self._rows = blocks.densify(folded.exact_rows, folded.inputs + folded.neurons)[neurons][:, variables]
        self._bias, self._cost = folded.exact_bias[neurons], objective.exact_rows[0, variables]
        lower, upper = dual.lower[neurons].astype(float), dual.upper[neurons].astype(float)
        self._chord, outputs = upper / (upper - lower), np.eye(count, len(variables), inputs)

        # h - z >= 0, and h - chord·z <= -chord·lower.
        matrix = np.vstack([outputs - self._rows, outputs - self._chord[:, None] * self._rows])
        endless = np.full(count, np.inf)
        ends = np.append(self._bias, -endless), np.append(endless, self._chord * (self._bias - lower))
        box = np.append(-np.ones(inputs), np.zeros(count)), np.append(np.ones(inputs), endless)
        self._offset, self._enough = objective.bias.item(), enough
        self._solver = solver_of(self._cost, box, csr_array(matrix), ends, objective_bound=enough - self._offset)
        self._inputs, self._digits = inputs, [0] * count

    def solve(self, digits: list[int]) -> list[float] | None:
        """The bound, the variables and the rows' multipliers. None if the bound is infinite."""
        solver = self._solver
        for place, (digit, before) in enumerate(zip(digits, self._digits, strict=True)):
            if (digit == 2) != (before == 2):
                solver.changeColBounds(self._inputs + place, 0, 0 if digit == 2 else np.inf)
            if (digit == 1) != (before == 1):
                bias = self._bias.item(place)
                solver.changeRowBounds(place, bias, bias if digit == 1 else np.inf)
        self._digits = digits
        solver.run()
        if solver.getModelStatus() == highspy.HighsModelStatus.kUnknown:  # the last basis was a poor start
            solver.clearSolver()
            solver.run()
        if (status := solver.getModelStatus()) != _SOLVED:
            if status in _EMPTY:
                return None
            raise ArithmeticError(f"HiGHS ended with {solver.modelStatusToString(status)}")
        bound, found = solver.getObjectiveValue() + self._offset, solver.getSolution()
        return None if bound > self._enough else [bound, *found.col_value, *found.row_dual]

    def minimum(self, digits: list[int] | None = None, best: float = np.inf) -> float:
        """Of the network itself."""
        digits = digits or [0] * len(self.neurons)
        if (found := self.solve(digits)) is None or found[0] >= best:
            return best
        if all(digits):
            return found[0]
        for digit in 1, 2:
            best = self.minimum([*digits[: digits.index(0)], digit, *digits[digits.index(0) + 1 :]], best)
        return best

    def open_subproblems(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The `keys`, `solved_by`, `bounds` and `solutions` of all whose bound is finite, for a table."""
        count, levels, found = len(self.neurons), [], np.zeros((0, 1 + len(self._cost) + 2 * len(self.neurons)))
        keys, solved_by = np.zeros(1, np.int64), np.full(1, -1)
        while len(keys):
            digits, new = digits_of(keys, count), list[list[float]]()
            for row in np.flatnonzero(solved_by < 0).tolist():
                if solution := self.solve(digits[row].tolist()):
                    solved_by[row] = len(found) + len(new)
                    new.append(solution)
            found = np.vstack([found, *new])
            keys, digits, solved_by = (part[solved_by >= 0] for part in (keys, digits, solved_by))
            levels.append((keys, solved_by))

            # A child is open only if all its parents are. It keeps a parent's solution that its split leaves feasible.
            parents, places, sides = np.nonzero(np.repeat(digits[..., None] == 0, 2, -1))
            z, h = self._point(found)
            is_kept = np.abs(np.stack([h - z, h], -1))[solved_by[parents], places, sides] <= _TIGHT
            order = np.argsort(~is_kept, kind="stable")
            children = (keys[parents] + (1 + sides) * 3**places)[order]
            keys, first, counts = np.unique(children, return_index=True, return_counts=True)
            keys, first = keys[counts == len(levels)], order[first[counts == len(levels)]]
            solved_by = np.where(is_kept[first], solved_by[parents[first]], -1)
        all_keys, rows = (np.concatenate(parts, dtype=np.int32) for parts in zip(*levels, strict=True))
        solutions = np.hstack([*self._multipliers(found), *self._point(found)], dtype=np.float32)
        return all_keys[order := np.argsort(all_keys)], rows[order], found[:, 0].copy(), solutions

    def _point(self, found: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        variables = found[:, 1 : 1 + len(self._cost)]
        return variables @ self._rows.T + self._bias, variables[:, self._inputs :]

    def _multipliers(self, found: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The coefficients of z and of h in the bound."""
        of_floor, of_chord = np.hsplit(found[:, 1 + len(self._cost) :], 2)
        multipliers = of_floor + self._chord * of_chord
        coefficients = (self._cost + multipliers @ self._rows)[:, self._inputs :]
        return multipliers, np.where(np.abs(coefficients) > _TIGHT, coefficients, 0)
