"""An ONNX file as layers of ReLUs and sigmoids, in the order of its nodes."""

from collections.abc import Callable
from itertools import pairwise
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper

from .matrices import Matrix, compact, magnitudes, widened
from .rejection import read_bytes, require, require_room, within
from .rounding import FLOAT32, FLOAT64, Enclosure, Format, approximated, one_term
from .tensors import Tensor, added, as_tensor, joined, run_as, scaled, summed, variables

_MOST_BYTES, _MOST_VALUES = 1 << 30, 1_000_000
_FORMATS: dict[int, Format] = {TensorProto.FLOAT: FLOAT32, TensorProto.DOUBLE: FLOAT64}
_SIGMOID_ERROR, _TANH_ERROR = 8, 16  # that a runtime is assumed to keep to, in units
_ABSENT = -1


class Layer(NamedTuple):
    activation: str  # relu or sigmoid; empty for the outputs
    argument: Tensor
    weights: list[tuple[int, Matrix, Matrix]]  # for each group of variables that it reads, with their magnitudes
    bias: np.ndarray
    terms: np.ndarray  # of each row


class Network(NamedTuple):
    groups: list[slice]  # of variables: the inputs, and then each layer's neurons
    layers: list[Layer]
    output: Layer
    kind: Format


def read_network(source: str | Path | onnx.ModelProto) -> Network:
    """Raises Rejected, with the name of the node, for what certificates do not cover."""
    with within("the network" if isinstance(source, onnx.ModelProto) else source):
        if not isinstance(model := source, onnx.ModelProto):
            model = onnx.ModelProto.FromString(read_bytes(Path(model), _MOST_BYTES))
            onnx.load_external_data_for_model(model, str(Path(str(source)).parent))
        return _Reader().read(model)


def _array(tensor: TensorProto) -> np.ndarray:
    require(tensor.data_location != TensorProto.EXTERNAL, f"the values of {tensor.name} are not loaded")
    return numpy_helper.to_array(tensor)


class _Reader:
    """A method with the name of an operator computes it. Its keywords are the attributes that it knows."""

    def read(self, model: onnx.ModelProto) -> Network:
        graph, versions = model.graph, [one.version for one in model.opset_import if one.domain in ("", "ai.onnx")]
        require(len(versions) == 1 and versions[0] >= 7, "certificates need an ONNX network of opset 7 or later")
        known: dict[str, Any] = {tensor.name: _array(tensor) for tensor in graph.initializer}
        inputs = {value.name: value.type.tensor_type for value in graph.input if value.name not in known}
        require(inputs and len(known) == len(graph.initializer), "it has no input, or two weights with one name")
        kind, first = next(iter(inputs.values())).elem_type, 0
        for name, declared in inputs.items():
            require(declared.elem_type == kind in _FORMATS, f"input {name}: certificates need float32, or else float64")
            shape = [length.dim_value or int(axis == 0) for axis, length in enumerate(declared.shape.dim)]
            require(declared.HasField("shape") and min(shape, default=1) > 0, f"input {name} has no fixed shape")
            require(first + prod(shape) <= _MOST_VALUES, "it has more than a million inputs")
            known[name], first = variables(shape, first), first + prod(shape)
        self.starts, self.layers = [0, first], list[Layer]()
        needed, nodes = {value.name for value in graph.output}, []
        for index, node in reversed(list(enumerate(graph.node))):
            if needed.intersection(node.output):
                needed.update(filter(None, node.input))
                nodes.append((index, node))
        for index, node in reversed(nodes):
            with within(f"node {node.name or index!r} ({node.op_type})"):
                is_known = node.domain in ("", "ai.onnx") and node.op_type[:1].isupper() and hasattr(self, node.op_type)
                require(is_known and not any(node.output[1:]), "certificates do not cover this operator")
                require(node.output[0] not in known, "its result is defined twice")
                attributes = {one.name: onnx.helper.get_attribute_value(one) for one in node.attribute}
                operands = (known[name] if name else None for name in node.input)
                known[node.output[0]] = getattr(self, node.op_type)(*operands, **attributes)
        output = self._layer("", joined([as_tensor(known[value.name]) for value in graph.output]))
        require(len(output.bias) <= _MOST_VALUES, "it has more than a million outputs")
        return Network([slice(*pair) for pair in pairwise(self.starts)], self.layers, output, _FORMATS[kind])

    def _layer(self, activation: str, argument: Tensor) -> Layer:
        weight, bias = argument.affine()
        weight, is_read = widened(weight, self.starts[-1]), np.bincount(weight.indices, minlength=self.starts[-1])
        groups = np.flatnonzero(np.add.reduceat(is_read, self.starts[:-1])).tolist()
        blocks = {group: compact(weight[:, self.starts[group] : self.starts[group + 1]]) for group in groups}
        weights = [(group, block, magnitudes(block)) for group, block in blocks.items()]
        return Layer(activation, argument, weights, bias, np.diff(weight.indptr))

    def _neurons(self, activation: str, argument: Tensor) -> Tensor:
        require(isinstance(argument, Tensor) and argument.places.size, "it does not depend on the inputs")
        self.layers.append(self._layer(activation, argument))
        self.starts.append(self.starts[-1] + argument.places.size)
        return variables(argument.places.shape, self.starts[-2])

    def Relu(self, x: Tensor) -> Tensor:
        return self._neurons("relu", x)

    def Sigmoid(self, x: Tensor) -> Tensor:
        exact = self._neurons("sigmoid", x)
        return run_as(exact, lambda kind, y: approximated(y, _SIGMOID_ERROR * kind.library_unit), exact)

    def Tanh(self, x: Tensor) -> Tensor:
        def enclose(kind: Format, y: Enclosure) -> Enclosure:
            return approximated(one_term(2 * y.lower - 1, 2 * y.upper - 1), _TANH_ERROR * kind.library_unit)

        neurons = self._neurons("sigmoid", scaled(x, 2.0))
        return run_as(self.Sub(scaled(neurons, 2.0), np.ones(())), enclose, neurons)

    def Add(self, a: Any, b: Any) -> Tensor:
        return added(as_tensor(a), as_tensor(b))

    def Sub(self, a: Any, b: Any) -> Tensor:
        return self.Add(a, self.Neg(b))

    def Neg(self, a: Any) -> Any:
        return scaled(a, -1.0) if isinstance(a, Tensor) else -a

    def Mul(self, a: Any, b: Any) -> Tensor:
        return scaled(a, _constant(b)) if isinstance(a, Tensor) else scaled(as_tensor(b), a)

    def Div(self, a: Any, b: np.ndarray) -> Tensor:
        require(_constant(b).dtype.kind == "f", "certificates do not cover the division of whole numbers")
        return scaled(as_tensor(a), 1 / b.astype(float), 3, is_computed=bool((np.abs(np.frexp(b)[0]) != 0.5).any()))

    def MatMul(self, a: Any, b: Any) -> Tensor:
        (left, right), is_first = (_shape_of(a), _shape_of(b)), isinstance(a, Tensor)
        require(left[-1] == right[-min(len(right), 2)], f"the shapes {left} and {right} do not fit")
        x, y = (a.positions(), _constant(b)) if is_first else (a, as_tensor(b).positions())
        x, y = np.atleast_2d(x)[..., :, None, :], y if y.ndim == 1 else y.swapaxes(-1, -2)[..., None, :, :]
        product = summed(a, x, y) if is_first else summed(as_tensor(b), y, x)
        shape = (*np.broadcast_shapes(left[:-2], right[:-2]), *left[-2:-1], *right[1:][-1:])
        return _moved(product, lambda places: places.reshape(shape))

    def Gemm(
        self, a: Any, b: Any, c: Any = None, *, alpha: float = 1, beta: float = 1, transA: int = 0, transB: int = 0
    ) -> Tensor:
        product = self.MatMul(self.Transpose(a) if transA else a, self.Transpose(b) if transB else b)
        product = product if alpha == 1 else scaled(product, alpha)
        return product if c is None else self.Add(product, c if beta == 1 else scaled(as_tensor(c), beta))

    def BatchNormalization(
        self, x: Tensor, *constants: np.ndarray, epsilon: float = float(np.float32(1e-5)), momentum: float = 0,
        spatial: int = 1, training_mode: int = 0,
    ) -> Tensor:  # fmt: skip
        """A run may work out the factor in its own type, which takes up to six roundings."""
        shape = -1, *[1] * (x.places.ndim - 2)
        scale, shift, mean, variance = (_constant(one).astype(float).reshape(shape) for one in constants)
        require(spatial and not training_mode and (variance + epsilon).min() > 1e-20, "it has no fixed, finite factor")
        how = scale / (divisor := np.sqrt(variance + epsilon)), 7, True, divisor
        return self.Add(added(scaled(x, *how), scaled(as_tensor(-mean), *how)), shift)

    def Conv(self, x: Tensor, filters: np.ndarray, bias: Any = None, *, group: int = 1, **spacing: Any) -> Tensor:
        (count, depth, *kernel), (batch, channels, *_) = _constant(filters).shape, x.places.shape
        require(channels == depth * group and spacing.pop("kernel_shape", kernel) == kernel, "its filters do not fit")
        taps, shape = _windows(x, kernel, **spacing)
        require_room(count * depth * taps[:, 0].size)
        taps = taps.reshape(batch, group, 1, depth, prod(shape), -1).swapaxes(3, 4)
        taps = taps.reshape(*taps.shape[:4], -1)
        factors = filters.reshape(group, count // group, 1, -1) * (taps != _ABSENT)
        sums = _moved(summed(x, np.maximum(taps, 0), factors), lambda places: places.reshape(batch, count, *shape))
        return sums if bias is None else self.Add(sums, _constant(bias).reshape(count, *[1] * len(shape)))

    def AveragePool(self, x: Tensor, *, count_include_pad: int = 0, **spacing: Any) -> Tensor:
        taps, shape = _windows(x, **spacing)
        counts = taps.shape[-1] if count_include_pad else (taps != _ABSENT).sum(axis=-1, keepdims=True)
        means = summed(x, np.maximum(taps, 0), (taps != _ABSENT) / counts, is_mean=True)
        return _moved(means, lambda places: places.reshape(*taps.shape[:2], *shape))

    def GlobalAveragePool(self, x: Tensor) -> Tensor:
        return self.AveragePool(x, kernel_shape=x.places.shape[2:])

    def ReduceMean(self, x: Tensor, axes: Any = None, *, keepdims: int = 1, noop_with_empty_axes: int = 0) -> Tensor:
        require(axes is not None and len(axes), "certificates need it to name its axes")
        groups = np.moveaxis(x.positions(), tuple(axes), range(-len(axes), 0))
        groups = groups.reshape(*groups.shape[: -len(axes)], -1)
        means = summed(x, groups, np.array(1 / groups.shape[-1]), is_mean=True)
        return self.Unsqueeze(means, axes) if keepdims else means

    def MaxPool(self, x: Tensor, *, storage_order: int = 0, **spacing: Any) -> Tensor:
        """A knockout tournament in each window, with max(a, b) = a + relu(b - a), and a layer for each round."""
        taps, shape = _windows(x, **spacing)
        players = np.take_along_axis(taps, np.argsort(taps == _ABSENT, axis=-1, kind="stable"), axis=-1)
        require((players[..., 0] != _ABSENT).all(), "a window holds only padding")
        while (players[..., 1:] != _ABSENT).any():
            players = np.pad(players, ((0, 0),) * 3 + ((0, players.shape[-1] % 2),), constant_values=_ABSENT)
            first, second, size = players[..., 0::2], players[..., 1::2], x.places.size
            is_paired, is_alone = second != _ABSENT, (second == _ABSENT) & (first != _ABSENT)
            matches, match_of = np.unique(first[is_paired] * size + second[is_paired], return_inverse=True)
            byes, bye_of = np.unique(first[is_alone], return_inverse=True)
            a, b = x.take(matches // size), x.take(matches % size)
            excess = self.Relu(run_as(self.Sub(b, a), _of_difference, a, b))
            x = joined([run_as(added(a, excess), _of_maximum, a, b, excess), x.take(byes)])
            players = np.full(first.shape, _ABSENT)
            players[is_paired], players[is_alone] = match_of, len(matches) + bye_of
        return x.take(players[..., 0].reshape(*taps.shape[:2], *shape))

    def GlobalMaxPool(self, x: Tensor) -> Tensor:
        return self.MaxPool(x, kernel_shape=x.places.shape[2:])

    def Constant(self, *, value: Any = None, value_ints: Any = None) -> np.ndarray:
        return np.array(value_ints, np.int64) if value is None else _array(value)

    def Shape(self, x: Any, *, start: int = 0, end: int | None = None) -> np.ndarray:
        return np.array(_shape_of(x)[start:end], np.int64)

    def Identity(self, x: Any) -> Any:
        return x

    def Flatten(self, x: Any, *, axis: int = 1) -> Any:
        return _moved(x, lambda array: array.reshape(prod(array.shape[:axis]), -1))

    def Reshape(self, x: Any, shape: np.ndarray, *, allowzero: int = 0) -> Any:
        lengths = [_shape_of(x)[axis] if one == 0 and not allowzero else one for axis, one in enumerate(shape.tolist())]
        return _moved(x, lambda array: array.reshape(lengths))

    def Transpose(self, x: Any, *, perm: Any = None) -> Any:
        return _moved(x, lambda array: array.transpose(perm))

    def Squeeze(self, x: Any, axes: Any = None) -> Any:
        require(axes is None or len(axes), "certificates need it to name its axes, or to have no list of them")
        return _moved(x, lambda array: array.squeeze(None if axes is None else tuple(axes)))

    def Unsqueeze(self, x: Any, axes: Any) -> Any:
        return _moved(x, lambda array: np.expand_dims(array, tuple(axes)))

    def Gather(self, x: Any, indices: np.ndarray, *, axis: int = 0) -> Any:
        require_room(prod(_shape_of(x)) // _shape_of(x)[axis] * _constant(indices).size)
        return _moved(x, lambda array: np.asarray(array.take(indices, axis)))

    def Concat(self, *parts: Any, axis: int) -> Any:
        require_room(sum(sizes := [prod(_shape_of(part)) for part in parts]))
        if not any(isinstance(part, Tensor) for part in parts):
            return np.concatenate(parts, axis)
        tensors = list(map(as_tensor, parts))
        positions = [one.positions() + start for one, start in zip(tensors, np.cumsum([0, *sizes]), strict=False)]
        return joined(tensors).take(np.concatenate(positions, axis))


def _constant(value: Any) -> np.ndarray:
    require(isinstance(value, np.ndarray), "certificates need one of its operands to be a constant")
    return value


def _shape_of(value: Any) -> tuple[int, ...]:
    return (value.places if isinstance(value, Tensor) else value).shape


def _moved(value: Any, move: Callable[[np.ndarray], np.ndarray]) -> Any:
    return Tensor(value.values, move(value.places)) if isinstance(value, Tensor) else move(value)


def _windows(
    x: Tensor, kernel_shape: Any, strides: Any = None, dilations: Any = None, pads: Any = None,
    auto_pad: bytes = b"NOTSET", ceil_mode: int = 0,
) -> tuple[np.ndarray, tuple[int, ...]]:  # fmt: skip
    """The positions [batch, channel, window, tap] that each window reads, and the shape of the windows."""
    rank = len(kernel_shape)
    strides, dilations, pads = strides or [1] * rank, dilations or [1] * rank, pads or [0] * 2 * rank
    is_plain = auto_pad == b"NOTSET" or (auto_pad == b"VALID" and not any(pads))
    require(is_plain and not ceil_mode, "certificates do not cover auto_pad or ceil_mode")
    is_whole = x.places.ndim - 2 == len(strides) == len(dilations) == len(pads) / 2 == rank
    require(is_whole and min(*strides, *dilations, *kernel_shape) > 0, "its window does not fit its input")
    padding = [(0, 0), (0, 0), *zip(pads[:rank], pads[rank:], strict=True)]
    require_room(prod(length + sum(both) for length, both in zip(x.places.shape, padding, strict=True)))
    padded = np.pad(x.positions(), padding, constant_values=_ABSENT)
    reach = [(taps - 1) * dilation + 1 for taps, dilation in zip(kernel_shape, dilations, strict=True)]
    windows: Any = np.lib.stride_tricks.sliding_window_view(padded, reach, tuple(range(2, 2 + rank)))
    windows = windows[(..., *(slice(None, None, step) for step in (*strides, *dilations)))]
    require_room(windows.size)
    return windows.reshape(*windows.shape[:2], -1, prod(kernel_shape)), windows.shape[2 : 2 + rank]


def _of_difference(kind: Format, a: Enclosure, b: Enclosure) -> Enclosure:
    """A run compares the two, which rounds nothing."""
    return one_term(b.lower - a.upper, b.upper - a.lower, a.error + b.error)


def _of_maximum(kind: Format, a: Enclosure, b: Enclosure, excess: Enclosure) -> Enclosure:
    lower, upper = (
        np.maximum(a.lower + excess.lower, b.lower),
        np.minimum(a.upper + excess.upper, np.maximum(a.upper, b.upper)),
    )
    return one_term(lower, upper, a.error)
