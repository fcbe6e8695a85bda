"""Better multipliers for many subproblems of one relaxation, each with its own goal, box and cuts."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rsb.bounds.kernel import Folded, Objective, view

from .batch import Aim
from .memory import uploaded
from .neurons import Fields, Neurons
from .stages import OwnRows, Stage


class Member(NamedTuple):
    folded: Folded
    objective: Objective
    state: np.ndarray


def parts_of_a_batch(
    shared: Sequence[Stage], members: Sequence[Member], device: str
) -> tuple[list[Stage], Neurons, Aim, Fields]:
    """The arguments of `Batch`. The neurons past the `shared` stages are each member's own."""
    networks, objectives, states = zip(*members, strict=True)
    own = slice(shared[-1].neurons.stop if shared else 0, max(folded.neurons for folded in networks))
    stages = [*shared, OwnRows(networks, own, device)] if own.start < own.stop else [*shared]
    neurons, count = Neurons(networks, states, device), len(objectives[0].bias)
    rows = np.zeros((len(members), count, networks[0].inputs + own.stop), np.float32)
    for own_rows, objective in zip(rows, objectives, strict=True):
        own_rows[:, : objective.rows.shape[1]] = objective.rows
    bias, box = np.array([one.bias for one in objectives]), np.array([one.box.reshape(2, -1) for one in networks])
    weight = uploaded(np.array([view(folded, state).weight[:count] for folded, _, state in members]), device)
    learned = {"turn": neurons.turn, "beta": neurons.fields["beta"], "weight": weight}
    return stages, neurons, Aim(*(uploaded(array, device) for array in (rows, bias, box))), learned
