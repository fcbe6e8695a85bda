"""What Python hands to compiled code about a problem, and how it holds that problem's nodes."""

import math
from typing import Literal, NamedTuple

import numpy as np

from rsb.bounds import Relaxation, least_batch
from rsb.operators import OPERATORS

from .engine import Frame, Node, Question, SlopeRows

Splitting = Literal["auto", "neurons", "inputs"]

_MOST_SLOPES = 1 << 24  # numbers; the rows that do not fit are made anew each time


class Rules(NamedTuple):
    """What holds for all moves of a verification."""

    splitting: Splitting = "auto"
    threads: int = 1
    device: str | None = None  # where torch optimises the ends of `Tighten` and `Rebound`
    attacks: bool = True  # whether an opening should make any


def question_about(relaxation: Relaxation, rules: Rules) -> Question:
    """All that does not depend on the goals."""
    folded, free = relaxation.folded, relaxation.free_inputs
    operators, length = [OPERATORS[kind] for kind in set(folded.kind.tobytes())], folded.inputs + 2 * folded.neurons
    kept = min(folded.neurons, _MOST_SLOPES // max(length, 1))
    return Question(
        frame=Frame(folded=folded, own_bias=relaxation.own_bias, layer_position=relaxation.layer_position),
        may_split_inputs=rules.splitting != "neurons",
        may_split_neurons=rules.splitting != "inputs",
        has_curves=not all(one.is_piecewise_linear for one in operators),
        has_rectifiers=any(one.is_rectifier for one in operators),
        has_jumps=any(one.jumps_within is not None for one in operators),
        free_inputs=len(free),
        layers=len(relaxation.layer_start) - 1,
        least_batch=least_batch(folded) if rules.device else math.inf,
        centre=relaxation.centre[free],
        radius=relaxation.radius[free],
        prepared=relaxation.prepared,
        slope_rows=SlopeRows(rows=np.empty((kept, length), np.float32), made=np.full(kept, -1), paid=np.full(kept, -1)),
    )


class HeldNode(Node):
    """One reference to a node, which also keeps alive the problem's arrays that the node points to."""

    def __del__(self) -> None:
        self.count_references(self.address, -1)  # at exit, the globals may be gone
