"""Lower bounds on many rows over a folded network, each by a small branch and bound, as in `kernel.tightening`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from rsb.bounds.kernel import Folded
from rsb.support import Deadline

from .batch import Aim, Batch
from .memory import downloaded, uploaded
from .neurons import Fields, Neurons
from .stages import Stage

_ROOT_RATE = 2.0  # CROWN's slopes start at 0 or 1, far from the best
CHILD_ITERATIONS = 6
_LEAVES_FOR_A_SPLIT = 4  # in one round; the kernel splits only the worst leaf, which would take a round for each


class Leaves(NamedTuple):
    """A tree for each row. Split i cuts a neuron of an earlier leaf at zero, and makes the upper part leaf i + 1."""

    bound: np.ndarray  # [rows]: that of the worst leaf, in float32 and not confirmed
    parent: np.ndarray  # [rows, leaves - 1]
    neuron: np.ndarray  # [rows, leaves - 1]
    multipliers: np.ndarray  # float32 [rows, leaves, neurons]


def proposed_leaves(
    stages: Sequence[Stage], folded: Folded, prepared: np.ndarray, rows: np.ndarray, bias: np.ndarray,
    iterations: int, leaves: int, device: str, deadline: Deadline,
) -> Leaves:  # fmt: skip
    """`rows` is [rows, variables]. With several leaves, the network must have only ReLUs and identities."""
    neurons = Neurons(folded, prepared, device)
    aim = Aim(*(uploaded(array, device) for array in (rows[:, None], bias[:, None], folded.box.reshape(1, 2, -1))))

    def bounded(own: Neurons, start: Fields, iterations: int, rate: float) -> Fields:
        """Tensors are [rows, some leaves of each, ...] here."""
        shape = start["turn"].shape[:2]
        own_aim = Aim(aim.rows.repeat_interleave(shape[1], 0), aim.bias.repeat_interleave(shape[1], 0), aim.box)
        learned = {name: start[name].flatten(0, 1) for name in ("turn", "beta")}
        batch = Batch(stages, own, own_aim, learned | {"weight": torch.ones_like(own_aim.bias)})
        found = {"bound": batch.optimise(iterations, rate, deadline), "choice": batch.intercepts().argmax(1)}
        found |= {"multiplier": batch.multiplier} | {name: batch.learned[name] for name in learned}
        return start | {name: field.unflatten(0, shape) for name, field in found.items()}

    start = {name: neurons.fields[name] for name in ("lower", "upper", "beta")} | {"turn": neurons.turn}
    root = bounded(neurons, {name: one.repeat(len(rows), 1, 1) for name, one in start.items()}, iterations, _ROOT_RATE)
    tree = {name: field.repeat_interleave(leaves, 1) for name, field in root.items()}
    each, count = torch.arange(len(rows), device=device)[:, None], 1
    history = torch.zeros(2, len(rows), leaves, dtype=torch.int64, device=device)
    while count < leaves:
        more = min(count // _LEAVES_FOR_A_SPLIT or 1, leaves - count)
        worst = tree["bound"][:, :count].topk(more, largest=False).indices
        parents = {name: tree[name][each, worst] for name in (*start, "choice")}
        history[:, :, count : count + more] = torch.stack([worst, parents["choice"]])
        children = _halves(parents)
        narrowed = neurons.within(children["lower"].flatten(0, 1), children["upper"].flatten(0, 1))
        for name, field in bounded(narrowed, children, CHILD_ITERATIONS, 1.0).items():
            tree[name][:, count : count + more], tree[name][each, worst] = field.chunk(2, 1)
        count += more
    return Leaves(*map(downloaded, (tree["bound"].amin(1), *history[:, :, 1:], tree["multiplier"])))


def _halves(parents: Fields) -> Fields:
    """The upper parts of all, and then the lower parts."""
    lower, upper, choice = parents["lower"], parents["upper"], parents["choice"][:, :, None]
    at = lower.gather(2, choice).clamp(min=0).minimum(upper.gather(2, choice))
    return {
        "lower": torch.cat([lower.scatter(2, choice, at), lower], 1),
        "upper": torch.cat([upper, upper.scatter(2, choice, at)], 1),
    } | {name: parents[name].repeat(1, 2, 1) for name in ("turn", "beta")}
