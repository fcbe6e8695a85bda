"""The kernel's α/β bound in plain batched torch: the reference in tests, and the GPU path.

It only proposes multipliers. The kernel bounds with them once more, and confirms in float64 what closes.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rsb.bounds.kernel import Dual, bound_again, view
from rsb.compiled import BLOCK, WIDTH, densify, spend
from rsb.operators import OPERATORS

from .moves import Split
from .problem import Children, Problem, Subproblem

_ALPHA_STEP, _TANGENT_STEP, _BETA_STEP, _WEIGHT_STEP = 0.15, 0.1, 1.5, 0.1
_STEP_DECAY = 0.92
_LEARNED = ("low_slope", "tangent", "beta", "weight")

Fields = dict[str, Tensor]  # the fields of `Dual`, each with a leading batch axis


class TorchBounds:
    def __init__(self, problem: Problem, device: str) -> None:
        self.problem, self._device, folded = problem, device, problem.folded
        rows, self._inputs = densify(folded.rows, folded.inputs + folded.neurons), folded.inputs
        self._layers = [
            (
                slice(first, last),
                self._tensor(rows[first:last, : folded.inputs + first]),
                OPERATORS[folded.kind[first // WIDTH]].batched_lines,
            )
            for first, last in pairwise(problem.relaxation.layer_start.tolist())
        ]
        self._bias, self._width = self._tensor(folded.bias), self._tensor(folded.width)
        self._objective, self._objective_bias = (
            self._tensor(problem.objective.rows),
            self._tensor(problem.objective.bias),
        )

    def split(self, subproblem: Subproblem, move: Split) -> Children:
        return self.problem.split(subproblem, self.problem.choice_of(move), iterations=0)

    def fields(self, subproblems: Sequence[Subproblem]) -> Fields:
        duals = zip(*(view(self.problem.folded, one.state)[:-1] for one in subproblems), strict=True)
        fields = {name: self._tensor(np.stack(parts)) for name, parts in zip(Dual._fields[:-1], duals, strict=True)}
        # A β of zero takes its gradient from the end that z comes nearest to passing.
        resting_end = torch.where(
            2 * fields["mean_z"] > fields["lower"] + fields["upper"], fields["upper"], fields["lower"]
        )
        return fields | {"weight": fields["weight"][:, : len(self._objective)], "resting_end": resting_end}

    def bounds(self, fields: Fields) -> Tensor:
        """[batch]: one backward pass."""
        coefficient, bound = fields["weight"] @ self._objective, fields["weight"] @ self._objective_bias
        for neurons, rows, lines_of in reversed(self._layers):
            own = {name: field[:, neurons] for name, field in fields.items()}
            a, beta = coefficient[:, rows.shape[1] :], own["beta"]
            below, above = lines_of(own)
            slope, shift = (torch.where(a >= 0, low, high) for low, high in zip(below, above, strict=True))
            multiplier = a * slope + beta
            end = torch.where(beta > 0, own["upper"], torch.where(beta < 0, own["lower"], own["resting_end"]))
            bound = bound + (a * shift + multiplier * self._bias[neurons] - beta * end).sum(1)
            coefficient = coefficient[:, : rows.shape[1]] + multiplier @ rows
        return bound - coefficient.abs().sum(1)

    def improve(self, subproblems: Sequence[Subproblem], iterations: int) -> list[Subproblem]:
        """The same subproblems with better multipliers."""
        best = self._optimised(self.fields(subproblems), iterations)
        problem, found, improved = self.problem, {name: best[name].cpu().numpy() for name in _LEARNED}, []
        spend(BLOCK, 2 * iterations * len(subproblems) * len(problem.folded.rows.column))
        for index, subproblem in enumerate(subproblems):
            dual = view(problem.folded, state := subproblem.state.copy())
            dual.low_slope[:], dual.tangent[:], dual.beta[:] = (found[name][index] for name in _LEARNED[:3])
            weights = np.ascontiguousarray(found["weight"][index])
            bound = bound_again(problem.folded, problem.objective, problem.scratch, state, weights)
            state.setflags(write=False)
            improved.append(replace(subproblem, state=state, bound=bound))
        return improved

    def _optimised(self, start: Fields, iterations: int) -> Fields:
        lower, upper, slopes = start["lower"], start["upper"], start["low_slope"]
        stakes = start["coefficient"][:, self._inputs :].abs() * self._width
        stake = stakes.sum(1, keepdim=True) / (stakes > 0).sum(1, keepdim=True).clamp(min=1)
        steps: Any = _ALPHA_STEP, _TANGENT_STEP * (upper - lower), _BETA_STEP * stake / self._width, _WEIGHT_STEP
        upwards = torch.where(start["beta"] == 0, start["resting_end"] == upper, start["beta"] > 0)
        least_beta, most_beta = torch.where(upwards, 0, -torch.inf), torch.where(upwards, torch.inf, 0)

        # Adam moves every entry by about one unit, so each field is its start plus its own step times a move.
        moves = [torch.zeros_like(start[name], requires_grad=True) for name in _LEARNED]
        optimiser = torch.optim.Adam(moves, 1.0, (0.7, 0.99), eps=1e-20, maximize=True)
        best, best_bounds = {name: start[name] for name in _LEARNED}, torch.full_like(stake[:, 0], -torch.inf)
        for _ in range(iterations + 1):
            learned = {name: start[name] + step * move for name, step, move in zip(_LEARNED, steps, moves, strict=True)}
            learned["weight"] = learned["weight"] / learned["weight"].sum(1, keepdim=True).clamp(min=1e-9)
            bounds = self.bounds(start | learned)
            better = bounds.detach() > best_bounds
            best = {name: torch.where(better[:, None], learned[name].detach(), best[name]) for name in _LEARNED}
            best_bounds = torch.where(better, bounds.detach(), best_bounds)
            if not bounds.requires_grad or bool((best_bounds > 0).all()):
                break
            optimiser.zero_grad()
            bounds.sum().backward()
            optimiser.step()
            optimiser.param_groups[0]["lr"] *= _STEP_DECAY
            limits: Any = (slopes.clamp(max=0), slopes.clamp(min=1)), (lower, upper), (least_beta, most_beta), (0, 1)
            with torch.no_grad():
                for name, step, move, limit in zip(_LEARNED, steps, moves, limits, strict=True):
                    move.copy_((((start[name] + step * move).clamp(*limit) - start[name]) / step).nan_to_num(0, 0, 0))
        return best

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, dtype=torch.float32, device=self._device)
