"""New ends for many intervals of one subproblem, by the pull of `narrowing.end_bounds`. Each end is one member.

With the pull ν on a variable v and a pivot p, the bound is b <= goal - ν (v - p). So the same multipliers close the
part of the subproblem where v lies more than -b / ν past the pivot.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from rsb.bounds.kernel import Folded, Objective, view
from rsb.support import Deadline

from .batch import Aim, Batch
from .memory import downloaded, members_that_fit, uploaded
from .neurons import Fields, Neurons
from .stages import Stage, stages_of

_FIRST_PULL = 1.5  # in gaps over the reach
_PULL_STEP = 0.4
_RATE = 1.3
_MARGIN = 1e-3  # of the reach: what the float64 check may lose against float32
_LEAST_GAIN = 0.02  # of the reach, for that check to be worth its cost


class Member(NamedTuple):
    folded: Folded
    objective: Objective
    state: np.ndarray


class End(NamedTuple):
    """The multipliers should close the subproblem wherever the variable lies at or beyond `at`."""

    variable: int
    is_upper: bool
    at: np.float32
    multipliers: np.ndarray  # float32 [neurons]
    weights: np.ndarray


def proposed_ends(
    plain: Sequence[Stage], member: Member, gap: float, variables: np.ndarray, iterations: int, device: str,
    deadline: Deadline,
) -> Iterator[End]:  # fmt: skip
    """Those ends of the variables that seem to move. `plain` is the network without cuts."""
    stages = [*plain, *stages_of(member.folded, device, plain[-1].neurons.stop if plain else 0)]
    size = members_that_fit(member.folded, device) // 2 or 1
    for first in range(0, len(variables), size):
        own = variables[first : first + size].repeat(2)
        batch = _Ends(stages, member, gap, own, device)
        distance = -batch.optimise(iterations, _RATE, deadline, enough=0.0) + _MARGIN * batch.reach
        useful = (distance < (1 - _LEAST_GAIN) * batch.reach).nonzero()[:, 0]
        found = batch.pivot + batch.side * distance.clamp(min=0), batch.multiplier, batch.learned["weight"]
        for index, *proposal in zip(downloaded(useful), *(downloaded(part[useful]) for part in found), strict=True):
            yield End(int(own[index]), index % 2 == 0, *proposal)


def start_of(member: Member, device: str) -> tuple[Neurons, Aim, Fields]:
    """The arguments of a `Batch` that holds only this subproblem."""
    folded, objective, state = member
    neurons, weight = Neurons(folded, state, device), view(folded, state).weight[: len(objective.bias)]
    aim = Aim(*(uploaded(array[None], device) for array in (objective.rows, objective.bias, folded.box.reshape(2, -1))))
    return (
        neurons,
        aim,
        {"turn": neurons.turn, "beta": neurons.fields["beta"], "weight": uploaded(weight[None], device)},
    )


class _Ends(Batch):
    """The members lower an upper end and raise a lower end in turn.

    A ReLU's pivot is zero, and its member assumes the far side of that, where it is linear. Any other pivot is the
    interval's opposite end.
    """

    def __init__(self, stages: Sequence[Stage], member: Member, gap: float, variables: np.ndarray, device: str) -> None:
        neurons, aim, learned = start_of(member, device)
        inputs, count = member.folded.inputs, len(variables)
        self._variable, is_upper = uploaded(variables, device), torch.arange(count, device=device) % 2 == 0
        lower, upper = neurons.fields["lower"], neurons.fields["upper"]
        least, most = torch.cat([aim.box[0], torch.cat([lower, upper])], 1)[:, self._variable]
        is_own = torch.arange(aim.rows.shape[2], device=device) == self._variable[:, None]
        is_signed = is_own[:, inputs:] & neurons.is_rectifier
        self.side, self.pivot = is_upper * 2.0 - 1, least.where(is_upper, most).masked_fill(is_signed.any(1), 0)
        self.reach, self._direction = (
            self.side * (most.where(is_upper, least) - self.pivot),
            is_own * self.side[:, None],
        )
        neurons = neurons.within(
            torch.where(is_signed & is_upper[:, None], 0, lower), torch.where(is_signed & ~is_upper[:, None], 0, upper)
        )
        learned = {name: start.expand(count, -1).contiguous() for name, start in learned.items()}
        super().__init__(stages, neurons, aim, learned | {"pull": _FIRST_PULL * gap / self.reach[:, None]})

    def score(self) -> Tensor:
        """How far past its pivot a counterexample can lie, negated."""
        pull = self.learned["pull"]
        self._distance = -self._backward(-pull * self._direction) / pull[:, 0] - self.side * self.pivot
        return -self._distance

    def _stepped(self, step: float) -> Fields:
        values = torch.cat([self._point[:, : self._inputs], self._z], 1).gather(1, self._variable[:, None])
        # A point that lies past the distance is one at which the goal is not met: the pull is too strong.
        excess = self.side * (values[:, 0] - self.pivot) - self._distance
        pull = self.learned["pull"] * (-_PULL_STEP * step * self._adam("pull", excess[:, None])).exp()
        return super()._stepped(step) | {"pull": pull}
