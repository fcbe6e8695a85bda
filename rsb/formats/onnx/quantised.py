"""Executing a graph that has quantisers, without neurons for what they make redundant."""

import math

import numpy as np

from ..rounding import EXACT, Doubt
from .file import nested_nodes
from .fusions import Fusions, RunStep
from .node import Context, Node, Typed
from .quantisers import DEQUANTISE, OPERATORS, QUANTISE, UNIT, Grid, read_grid
from .recording import is_recording
from .roundings import approximate
from .schedule import Step
from .tensor import Computed, as_weights

_GRID_KEEPING = frozenset(
    {"Flatten", "Gather", "Identity", "Reshape", "Slice", "Split", "Squeeze", "Transpose", "Unsqueeze"}
    | {"GlobalMaxPool", "MaxPool", "Relu"}
)


def minding_quantisers(steps: list[Step], run: RunStep) -> RunStep:
    if not any(node.op_type in OPERATORS for node in nested_nodes(step.proto for step in steps)):
        return run
    return Fusions(steps, _Sparing(run)) if is_recording() else _Sparing(run)


class _Sparing:
    def __init__(self, run: RunStep) -> None:
        self._run = run
        self._grids: dict[str, Grid] = {}  # of the tensors whose numbers all lie on one
        self._clips: dict[str, tuple[Typed, np.ndarray]] = {}  # what was clipped, and the two ends

    def __call__(self, step: Step, inputs: list[Typed | None], context: Context) -> list[Typed]:
        node = Node(step.proto, inputs, context)
        if not (inputs and inputs[0] and isinstance(value := inputs[0].value, Computed)):
            return self._run(step, inputs, context)
        source = step.inputs[0]
        if step.operator == QUANTISE and (grid := read_grid(node)).axis is None:
            if source in self._grids and grid.is_same(self._grids[source]):
                steps = approximate(value * (1 / as_weights(grid.scale.item())), Doubt(2 * UNIT, 0.0), EXACT)
                return [Typed(steps + grid.zero.item(), grid.zero.dtype)]
            if source in self._clips:
                (unclipped, ends), codes = self._clips[source], np.iinfo(grid.zero.dtype)
                if grid.codes_of(ends).tolist() == [codes.min, codes.max]:
                    inputs = [unclipped, *inputs[1:]]  # nothing reads the clip's neurons then, so they are dropped
        results = self._run(step, inputs, context)
        if step.operator == DEQUANTISE:
            self._grids |= dict.fromkeys(step.outputs, read_grid(node))
        elif step.operator in _GRID_KEEPING and source in self._grids:
            self._grids |= dict.fromkeys(step.outputs, self._grids[source])
        if step.operator in ("Clip", "Relu"):
            low = 0.0 if step.operator == "Relu" else node.number("min", 1, -math.inf)
            clip = Typed(value, node.type_of(0)), np.array([low, node.number("max", 2, math.inf)])
            self._clips |= dict.fromkeys(step.outputs, clip)
        return results
