"""What onnxruntime makes of the nodes between quantisers. Each rewrite gets an allowance, or the node is refused.

It first drops, merges and reorders nodes, so patterns are matched through all that may get out of their way.
"""

import math
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..rounding import EXACT, Doubt
from . import layout
from .doubts import as_addends, as_factors, doubt_about
from .node import Context, Node, Typed
from .quantisers import DEQUANTISE, QUANTISE, UNIT, Grid, read_grid
from .refusal import Refusal
from .roundings import approximate
from .saturation import refuse_saturation
from .schedule import SHAPE_READERS, Step
from .tensor import Computed

RunStep = Callable[[Step, list[Typed | None], Context], list[Typed]]

_PASSING = frozenset({*layout.OPERATORS, "Cast", "CastLike", "Gather", "MaxPool"})  # quantisers may move across these
_NEUTRAL = {"Add": 0, "Sub": 0, "Mul": 1, "Div": 1}  # with such a constant, the node is dropped
_MERGING = _PASSING | {*_NEUTRAL, "BatchNormalization", "Clip", "Relu", "Sum"}  # into a node before or after them
_WEIGHTED = ("Conv", "ConvTranspose", "Gemm", "MatMul")
# These have no integer kernel, or one that is covered here or by the quantiser's own allowance.
_VETTED = _MERGING.union(
    _WEIGHTED,
    SHAPE_READERS,
    (QUANTISE, "AveragePool", "GlobalAveragePool", "GlobalMaxPool", "ReduceMean", "ReduceSum"),
    ("Elu", "HardSigmoid", "HardSwish", "LeakyRelu", "Neg", "PRelu", "Sigmoid", "Tanh"),
    ("Erf", "Gelu", "InstanceNormalization", "LayerNormalization", "Softplus"),
)
_WIDEST_CODE, _LARGEST_SUM = 255, 0.999 * 2**31
_DEQUANTISING = 8 * UNIT  # an integer kernel never rounds a constant to float32, and has its own scale for a bias
_NO_AXIS = -1  # of scales that have been moved about


class _Sum(NamedTuple):
    """A product of dequantised tensors, which a run may add up in int32."""

    units: np.ndarray  # what 1 stands for, in each channel or in all
    load: int  # the most that it can reach without a bias


class Fusions:
    def __init__(self, steps: list[Step], run: RunStep) -> None:
        self._run = run
        self._writers = {name: step.operator for step in steps for name in step.outputs}
        self._readers: defaultdict[str, set[str]] = defaultdict(set)
        self._quantised: set[str] = set()  # the tensors that may come to feed a quantiser
        for step in reversed(steps):
            for name in step.inputs:
                self._readers[name].add(step.operator)
            if step.operator == QUANTISE or (step.operator in _MERGING and self._is_quantised(step)):
                self._quantised.update(filter(None, step.inputs))
        self._grids: dict[str, Grid] = {}  # of the tensors that may come straight from a dequantiser
        self._sums: dict[str, _Sum] = {}  # that may yet get a bias
        self._reaches: dict[str, float] = {}  # of results that a kernel converts to int32 before it saturates

    def __call__(self, step: Step, inputs: list[Typed | None], context: Context) -> list[Typed]:
        if step.operator in ("If", "Loop"):
            raise Refusal("not supported in a quantised network; export it without control flow")
        results, node = self._run(step, inputs, context), Node(step.proto, inputs, context)
        if step.operator in (QUANTISE, DEQUANTISE):
            self._quantiser(step, node, inputs, results[0], context)
            return results
        self._refuse_unvetted(step, node)
        stray = self._weighted(step, node) if step.operator in _WEIGHTED else self._elementwise(step, node)
        self._pass_on(step, node)
        if stray and isinstance(value := results[0].value, Computed):
            return [Typed(approximate(value, Doubt(0.0, stray), EXACT), results[0].dtype)]
        return results

    def _is_quantised(self, step: Step) -> bool:
        return not self._quantised.isdisjoint(step.outputs)

    def _quantiser(self, step: Step, node: Node, inputs: list[Typed | None], result: Typed, context: Context) -> None:
        grid, source, value = read_grid(node), step.inputs[0], node.input(0)
        if (doubts := doubt_about(inputs[1:], context)) and grid.zero.dtype != np.int32:
            raise Refusal("the graph computes its scale, so rounding decides the codes; fold that constant first")
        if step.operator == DEQUANTISE:
            self._grids[step.outputs[0]] = grid
            if isinstance(result.value, np.ndarray):
                context.doubts[id(result.value)] = result.value, Doubt(_DEQUANTISING + as_factors(doubts).relative, 0.0)
            return
        stays_apart = self._writers.get(source) in ("Flatten", "MaxPool")
        if source in self._grids and not (stays_apart or grid.is_same(self._grids[source])):
            raise Refusal("onnxruntime merges two quantisers in a row into one with a new scale; keep only one")
        if self._reaches.get(source, 0.0) > _LARGEST_SUM / 2 * grid.scale.min():
            raise Refusal("its scale is so much finer than those before it that onnxruntime overflows; calibrate again")
        if isinstance(value, np.ndarray) and any(doubt := as_addends(doubt_about(inputs[:1], context))):
            reach = 2 * (doubt.absolute + doubt.relative * np.abs(value, dtype=float))
            if not np.array_equal(grid.codes_of(value - reach), grid.codes_of(value + reach)):
                raise Refusal("the graph computes a constant so near a tie that rounding decides; fold it first")

    def _refuse_unvetted(self, step: Step, node: Node) -> None:
        read = [node.input(at) for at, name in enumerate(step.inputs) if name in self._grids]
        if not (read and (self._is_quantised(step) or any(isinstance(value, np.ndarray) for value in read))):
            return
        advice = "leave it and the nodes that read it unquantised, as with nodes_to_exclude"
        if step.operator not in _VETTED:
            raise Refusal(f"onnxruntime may compute it in another way on quantised tensors; {advice}")
        if step.operator == "AveragePool" and node.flag("ceil_mode"):
            raise Refusal(f"onnxruntime's integer kernel differs from it with ceil_mode=1; {advice}")

    def _weighted(self, step: Step, node: Node) -> float:
        """Returns how far a run may stray, beyond rounding."""
        (grid, weight_grid), weight = map(self._grids.get, step.inputs[:2]), node.input(1)
        is_dense, is_constant = step.operator in ("Gemm", "MatMul"), isinstance(weight, np.ndarray)
        if is_dense and grid and isinstance(node.input(0), np.ndarray):
            raise Refusal("quantised weights must be the second input")
        if is_dense and weight_grid and is_constant and self._may_quantise_input(step, node):
            raise Refusal(
                "onnxruntime may quantise its input as it runs (MatMulNBits); put a quantiser right after it, "
                "or store its weights as floats"
            )
        if grid and not weight_grid and is_constant and self._is_quantised(step):
            raise Refusal("onnxruntime quantises float weights that lie between quantisers; quantise them in the file")
        if not (grid and weight_grid):
            return 0.0
        if node.attribute("alpha", 1.0) != 1 or node.attribute("beta", 1.0) != 1:
            raise Refusal("on quantised tensors, alpha and beta are supported only as 1")
        channels = 0 if step.operator == "Conv" or node.flag("transB") else 1
        is_by_channel = weight_grid.axis == channels and (weight.ndim == 2 or not is_dense)
        if grid.axis is not None or not (weight_grid.axis is None or is_by_channel):
            raise Refusal("its input needs one scale, and its weights one, or one for each output channel")
        refuse_saturation(weight, weight_grid)
        terms = node.input(0).shape[0 if node.flag("transA") else -1] if is_dense else math.prod(weight.shape[1:])
        total = _Sum(grid.scale.astype(float) * weight_grid.scale, terms * _WIDEST_CODE**2)
        _refuse_overflow(total, 0.0)
        self._sums[step.outputs[0]] = total  # a bias of zeros may be dropped, and make way for another
        return self._biased(step, node, 2, total) if node.has_input(2) else 0.0

    def _may_quantise_input(self, step: Step, node: Node) -> bool:
        source, weight = map(self._writers.get, step.inputs[:2])
        readers = self._readers[step.outputs[0]]
        # To take in a bias, a MatMul of higher rank is put between two Reshapes.
        keeps_source = node.input(0).ndim == 2 or readers <= {"Clip", "Relu"}
        return not (
            readers == {QUANTISE}
            or (source == DEQUANTISE and keeps_source)
            or (weight == DEQUANTISE and node.flag("transB"))
        )

    def _biased(self, step: Step, node: Node, index: int, total: _Sum) -> float:
        if isinstance(bias := node.input(index), Computed):
            return 0.0
        grid, sizes = self._grids.get(step.inputs[index]), np.abs(bias, dtype=float)
        is_whole = grid is not None and grid.zero.dtype == np.int32
        if not (is_whole or self._is_quantised(step)):
            return 0.0
        is_by_channel = bias.shape == total.units.shape
        _refuse_overflow(total, (sizes / (total.units if is_by_channel else total.units.min())).max(initial=0))
        if grid is None or not is_whole:  # a run may round it to the sum's unit
            return float(total.units.max() / 2 + _DEQUANTISING * (total.units.max() + sizes.max(initial=0)))
        scales = grid.scale if is_by_channel and grid.axis == 0 else grid.scale[:, None]
        if not np.allclose(scales, total.units, rtol=_DEQUANTISING / 2, atol=0):
            raise Refusal(
                "onnxruntime takes the scale of an INT32 bias to be the input's times the weights'; make it so"
            )
        return 0.0

    def _elementwise(self, step: Step, node: Node) -> float:
        """Returns how far a run may stray, beyond rounding."""
        stray = 0.0
        if step.operator in ("Add", "Sum") and len(step.inputs) == 2:
            for at, name in enumerate(step.inputs):
                stray += self._biased(step, node, 1 - at, self._sums[name]) if name in self._sums else 0.0
        if step.operator in ("Add", "AveragePool", "Mul") and all(name in self._grids for name in step.inputs):
            ranges = [_WIDEST_CODE * float(self._grids[name].scale.max()) for name in step.inputs]
            self._reaches[step.outputs[0]] = math.prod(ranges) if step.operator == "Mul" else sum(ranges)
            if step.operator == "Add":  # QLinearAdd scales the codes before it takes off their zero points
                stray += 16 * UNIT * sum(ranges)
        return stray

    def _pass_on(self, step: Step, node: Node) -> None:
        if step.operator not in _MERGING:
            return
        if reach := max(self._reaches.get(name, 0.0) for name in (*step.inputs, *step.outputs)):
            self._reaches |= dict.fromkeys(step.outputs, reach)
        for source in _passed(step, node):
            if source in self._sums:
                self._sums |= dict.fromkeys(step.outputs, self._sums[source])
            if grid := self._grids.get(source):
                self._grids |= dict.fromkeys(step.outputs, grid._replace(axis=_moved_axis(grid.axis, node)))


def _passed(step: Step, node: Node) -> list[str]:
    """The inputs that a run may put in the place of the result, or whose quantiser it may repeat there."""
    if step.operator in _NEUTRAL:
        others = zip(step.inputs, reversed(node.inputs()), strict=True)
        neutral = _NEUTRAL[step.operator]
        return [name for name, other in others if isinstance(other, np.ndarray) and np.allclose(other, neutral)]
    is_joining = step.operator in ("Concat", "Sum") and sum(value.size > 0 for value in node.inputs()) > 1
    if is_joining or step.operator not in (*_PASSING, "Sum"):
        return []
    return list(step.inputs if step.operator == "Concat" else step.inputs[:1])


def _moved_axis(axis: int | None, node: Node) -> int | None:
    if axis is None or axis == _NO_AXIS or node.operator == "Identity":
        return axis
    if node.operator != "Transpose":
        return _NO_AXIS
    ndim = node.input(0).ndim
    return [one % ndim for one in node.attribute("perm", range(ndim)[::-1])].index(axis)


def _refuse_overflow(total: _Sum, bias: float) -> None:
    if total.load + bias > _LARGEST_SUM:
        raise Refusal("its sum may overflow INT32 in onnxruntime; use coarser scales, or leave it unquantised")
