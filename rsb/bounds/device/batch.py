"""The α/β dual bound and its maximisation by Adam, as in `kernel.dual`, for many members at once.

No iteration copies to or from the host, so the device never waits for it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from rsb.bounds.kernel import BETA_STEP, DECAY_IN_ALL, MEAN_MEMORY, SQUARE_MEMORY
from rsb.support import Deadline

from .neurons import Fields, Neurons
from .stages import Stage

_ALPHA_STEP, _TANGENT_STEP, _WEIGHT_STEP = 0.15, 0.1, 0.15
_BETWEEN_LOOKS = 64  # iterations; a look at whether all members are done makes the host wait


class Aim(NamedTuple):
    """What is bounded, and where. The first axis has the members, or the length 1 if they share the tensor."""

    rows: Tensor  # [members, rows, variables]
    bias: Tensor  # [members, rows]
    box: Tensor  # [members, 2, inputs]


class Batch:
    """`learned` has `turn` and `beta` [members, neurons], and `weight` [members, rows]. Steps replace its tensors."""

    def __init__(self, stages: Sequence[Stage], neurons: Neurons, aim: Aim, learned: Fields) -> None:
        self._stages, self._neurons, self._aim, self.learned = stages, neurons, aim, learned
        self._inputs, self._moments = aim.box.shape[2], dict[str, tuple[Tensor, Tensor]]()
        self._lower, self._upper = neurons.fields["lower"], neurons.fields["upper"]
        self._least_turn = self._lower.masked_fill(neurons.is_rectifier, 0)
        self._most_turn = self._upper.masked_fill(neurons.is_rectifier, 1)
        self._turn_step = (_TANGENT_STEP * (self._upper - self._lower)).masked_fill(neurons.is_rectifier, _ALPHA_STEP)

    def optimise(self, iterations: int, rate: float, deadline: Deadline, enough: float = torch.inf) -> Tensor:
        """Returns each member's best score, and leaves the iterate that gave it."""
        best, kept = self.score(), self.learned
        self._beta_step = self._beta_scale() / self._neurons.fields["width"]
        for done in range(1, iterations + 1):
            deadline.check()
            self._forward()
            unbiased = (1 - SQUARE_MEMORY**done) ** 0.5 / (1 - MEAN_MEMORY**done)
            self.learned = self._stepped(rate * unbiased * DECAY_IN_ALL ** ((done - 1) / iterations))
            is_better = (score := self.score()) > best
            best = score.where(is_better, best)
            kept = {name: self.learned[name].where(is_better[:, None], kept[name]) for name in kept}
            if done % _BETWEEN_LOOKS == 0 and bool((best > enough).all()):
                break
        self.learned = kept
        return self.score()

    def score(self) -> Tensor:
        """[members]: the bounds. This sets `multiplier`, the λ that gives them."""
        return self._backward(None)

    def intercepts(self) -> Tensor:
        """[members, neurons]: what the chord of each ReLU costs the last bound."""
        return -self._coefficient[:, self._inputs :].clamp(max=0) * self._lines[3] * self._neurons.is_rectifier

    def _backward(self, added: Tensor | None) -> Tensor:
        """`added` [members, variables] are further terms of the objective, in the inputs and in z."""
        aim, inputs, beta, weight = self._aim, self._inputs, self.learned["beta"], self.learned["weight"]
        low_slope, low_shift, high_slope, high_shift = self._lines = self._neurons.lines(self.learned["turn"])
        coefficient, multiplier = torch.einsum("mr,mrv->mv", weight, aim.rows).contiguous(), beta.clone()
        on_inputs, a = coefficient[:, :inputs], coefficient[:, inputs:]
        if added is not None:
            on_inputs += added[:, :inputs]
            multiplier += added[:, inputs:]
        for stage in reversed(self._stages):
            own = stage.neurons
            slope = low_slope[:, own].where(a[:, own] >= 0, high_slope[:, own])
            stage.add_rows(multiplier[:, own].addcmul_(a[:, own], slope), coefficient)
        self._coefficient, self.multiplier = coefficient, multiplier
        self._slope, self._shift = low_slope.where(a >= 0, high_slope), low_shift.where(a >= 0, high_shift)
        terms = a * self._shift + multiplier * self._neurons.fields["bias"]
        terms -= beta * self._upper.where(beta > 0, self._lower)
        at_corner = torch.minimum(on_inputs * aim.box[:, 0], on_inputs * aim.box[:, 1])
        return terms.sum(1) + at_corner.sum(1) + (weight * aim.bias).sum(1)

    def _forward(self) -> None:
        """Move the point to where the last bound is reached. Its z is then the gradient of the bound in λ."""
        inputs, box = self._inputs, self._aim.box
        point, z = torch.zeros_like(self._coefficient), torch.zeros_like(self.multiplier)
        point[:, :inputs] = torch.lerp(box[:, 1], box[:, 0], (1 + self._coefficient[:, :inputs].sign()) / 2)
        z += self._neurons.fields["bias"]
        for stage in self._stages:
            own = stage.neurons
            own_z = z[:, own].add_(stage.z_at(point))
            point[:, inputs:][:, own] = self._shift[:, own].addcmul(self._slope[:, own], own_z)
        self._point, self._z = point, z

    def _stepped(self, step: float) -> Fields:
        turn, beta, weight = (self.learned[name] for name in ("turn", "beta", "weight"))
        z, a, lower, upper = self._z, self._coefficient[:, self._inputs :], self._lower, self._upper
        excess = z - upper.where(beta > 0, lower.where(beta < 0, z.clamp(lower, upper)))
        moved = beta + step * self._beta_step * self._adam("beta", excess)
        # β changes sign only by way of zero, and leaves zero only towards an end that z has passed.
        beta = moved.where(moved * beta.where(beta != 0, excess) > 0, 0)

        gradient = (a.clamp(min=0) * z).where(self._neurons.is_rectifier, a.abs() * (z - turn))
        turn = (turn + step * self._turn_step * self._adam("turn", gradient)).clamp(self._least_turn, self._most_turn)

        if weight.shape[1] > 1:  # weight shifts towards the rows that are largest at the point
            values = torch.einsum("mv,mrv->mr", self._point, self._aim.rows) + self._aim.bias
            lead = values - (weight * values).sum(1, keepdim=True)
            weight = (weight + step * _WEIGHT_STEP * self._adam("weight", lead)).clamp(min=1e-30)
            weight = weight / weight.sum(1, keepdim=True)
        return {"turn": turn, "beta": beta, "weight": weight}

    def _adam(self, name: str, gradient: Tensor) -> Tensor:
        if name not in self._moments:
            self._moments[name] = torch.zeros_like(gradient), torch.zeros_like(gradient)
        mean, square = self._moments[name]
        mean.lerp_(gradient, 1 - MEAN_MEMORY)
        square.lerp_(gradient.square(), 1 - SQUARE_MEMORY)
        return mean * (square + 1e-30).rsqrt()

    def _beta_scale(self) -> Tensor:
        """[members, 1], from the mean stake of the neurons."""
        neurons, (low_slope, low_shift, high_slope, high_shift) = self._neurons, self._lines
        apart = (high_slope - low_slope) * (self._lower + self._upper) / 2 + high_shift - low_shift
        looseness = (4 * apart.clamp(min=0) / (self._upper - self._lower + 1e-30)).where(neurons.is_linked, 1)
        stakes = (self._coefficient[:, self._inputs :] - neurons.fields["held"]).abs() * neurons.fields["width"]
        stakes *= looseness * neurons.stake
        return BETA_STEP * stakes.sum(1, keepdim=True) / (stakes > 0).sum(1, keepdim=True).clamp(min=1)
