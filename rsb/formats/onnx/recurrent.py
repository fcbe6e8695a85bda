"""RNN, GRU and LSTM, unrolled."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..rounding import Approximation
from .activations import clipped, leaky, tanh
from .arithmetic import matrix_product
from .builder import OUTWARD, Builder
from .curves import elu
from .node import Node, Operator
from .recording import is_rounding, recorder
from .refusal import Refusal
from .roundings import below_overflow, through
from .tensor import Computed, Value, as_computed, as_weights, stack

Activation = Callable[[Computed], Computed]

_DIRECTIONS = {"forward": [1], "reverse": [-1], "bidirectional": [1, -1]}
_USUAL_ACTIVATIONS = {"RNN": ["Tanh"], "GRU": ["Sigmoid", "Tanh"], "LSTM": ["Sigmoid", "Tanh", "Tanh"]}
_GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


@dataclass(frozen=True)
class _Cell:
    """One direction. Tensors are [batch, hidden], and the weights come one gate at a time."""

    builder: Builder
    recurrences: np.ndarray  # [gates, hidden, hidden]
    biases: np.ndarray  # [gates, hidden], those of the recurrences
    activations: list[Activation]
    clip: float

    def recur(self, gate: int, state: Computed) -> Computed:
        return as_computed(matrix_product(state, self.recurrences[gate].T, self.builder)) + self.biases[gate]

    def activate(self, index: int, z: Computed) -> Computed:
        return self.activations[index](clipped(z, -self.clip, self.clip, self.builder))


def _rnn(cell: _Cell, drives: list[Computed], states: list[Computed]) -> list[Computed]:
    return [cell.activate(0, drives[0] + cell.recur(0, states[0]))]


def _gru(
    is_reset_last: bool, reach: float, cell: _Cell, drives: list[Computed], states: list[Computed]
) -> list[Computed]:
    [hidden], product = states, cell.builder.product
    update, reset = (cell.activate(0, drives[gate] + cell.recur(gate, hidden)) for gate in range(2))
    memory = product(reset, cell.recur(2, hidden)) if is_reset_last else cell.recur(2, product(reset, hidden))
    fresh = cell.activate(1, drives[2] + memory)
    mixed = fresh + product(update, hidden - fresh)
    if is_rounding():  # a runtime adds (1 - update)·fresh and update·hidden, whose roundings do not cancel
        unit = 4 * recorder().precision.inner.unit
        for side in product(update, fresh), product(update, hidden), fresh:
            mixed = through(Approximation(recorder().precision.inner, 0.0, per_argument=unit), mixed, side)
    return [cell.builder.named(mixed, (-reach, reach) if reach < math.inf else None)]


def _lstm(
    is_coupled: bool, peepholes: np.ndarray, cell: _Cell, drives: list[Computed], states: list[Computed]
) -> list[Computed]:
    (hidden, memory), product = states, cell.builder.product

    def gate(index: int, seen: Computed) -> Computed:
        return cell.activate(0, drives[index] + cell.recur(index, hidden) + seen * peepholes[index])

    admitted = gate(0, memory)
    kept = -admitted + 1.0 if is_coupled else gate(2, memory)
    memory = product(kept, memory) + product(admitted, cell.activate(1, drives[3] + cell.recur(3, hidden)))
    return [product(gate(1, memory), cell.activations[2](memory)), memory]


def _read_activations(node: Node, names: list[str]) -> list[Activation]:
    builder, parameters = (
        node.builder,
        {one: iter(node.attribute(f"activation_{one}", [])) for one in ("alpha", "beta")},
    )

    def take(parameter: str, name: str) -> float:
        # The standard gives them defaults, but onnxruntime takes zero.
        if (value := next(parameters[parameter], None)) is None:
            raise Refusal(f"attribute activation_{parameter} has no value for {name}")
        return value

    def read(name: str) -> Activation:
        if name == "Softplus":
            return lambda z: below_overflow(builder.activate(z, "softplus"), z)
        if name in ("Relu", "Sigmoid", "Softsign"):
            return lambda z: builder.activate(z, name.lower())
        if name == "Tanh":
            return lambda z: tanh(z, builder)
        if name in ("Elu", "LeakyRelu"):
            alpha = take("alpha", name)
            return lambda z: (elu if name == "Elu" else leaky)(z, alpha, builder)
        if name not in ("Affine", "HardSigmoid", "ScaledTanh"):
            raise Refusal(f"activation {name} is not supported")
        alpha, beta = take("alpha", name), take("beta", name)
        if name == "ScaledTanh":
            return lambda z: tanh(z * beta, builder) * alpha
        return lambda z: z * alpha + beta if name == "Affine" else clipped(z * alpha + beta, 0.0, 1.0, builder)

    return [read(name) for name in names]


def _unroll(node: Node) -> list[Value]:
    kind, builder = node.operator, node.builder
    if node.opset < 7:
        raise Refusal("it is supported only from opset 7")
    node.choice("layout", (0,))  # onnxruntime runs no other
    signs = _DIRECTIONS[node.choice("direction", tuple(_DIRECTIONS))]
    sequence, hidden = node.computed(0), node.constant(2).shape[-1]
    (length, batch, _), gates = sequence.shape, (len(signs), _GATES[kind], hidden)
    node.choice("hidden_size", (hidden,))

    def constant(index: int, *shape: int) -> np.ndarray:
        return as_weights(node.constant(index)).reshape(shape) if node.has_input(index) else np.zeros(shape)

    weights, recurrences = as_weights(node.constant(1)).reshape(*gates, -1), constant(2, *gates, hidden)
    biases, peepholes = constant(3, len(signs), 2, *gates[1:]), constant(7, len(signs), 3, hidden)
    lengths = node.constant(4).reshape(batch, 1) if node.has_input(4) else np.full((batch, 1), length)
    if not ((lengths >= 1) & (lengths <= length)).all():
        raise Refusal(f"sequence_lens must be from 1 to {length}")
    shape = len(signs), batch, hidden
    initial = [
        (node.computed(index) if node.has_input(index) else as_computed(np.zeros(shape))).reshape(shape)
        for index in ((5, 6) if kind == "LSTM" else (5,))
    ]

    usual = _USUAL_ACTIVATIONS[kind]
    names = node.attribute("activations", usual * len(signs))
    if len(names) != len(usual) * len(signs) and not (kind == "RNN" and len(names) == 2):  # its default has two
        raise Refusal(f"attribute activations must have {len(usual)} names for each direction")
    activations, clip = _read_activations(node, names), node.attribute("clip", math.inf)

    outputs, finals = [], []
    for direction, sign in enumerate(signs):
        own = slice(direction * len(usual), (direction + 1) * len(usual))
        cell = _Cell(builder, recurrences[direction], biases[direction, 1], activations[own], clip)
        states = [state.take(state.positions()[direction]) for state in initial]
        advance: Callable[..., list[Computed]] = _rnn
        if kind == "LSTM":
            advance = partial(_lstm, node.flag("input_forget"), peepholes[direction])
        elif kind == "GRU":
            # The state is a mixture of the first one and of values of tanh.
            is_bounded = names[own] == usual and not states[0].weight.nnz
            reach = np.abs(states[0].bias).max(initial=1) * OUTWARD if is_bounded else math.inf
            advance = partial(_gru, node.flag("linear_before_reset"), float(reach))
        shown = []
        for time in range(length)[::sign]:
            inputs, is_running = sequence.take(sequence.positions()[time]), time < lengths
            drives = [
                as_computed(matrix_product(inputs, matrix.T, builder)) + bias
                for matrix, bias in zip(weights[direction], biases[direction, 0], strict=True)
            ]
            advanced = advance(cell, drives, states)
            states = [new * is_running + old * ~is_running for new, old in zip(advanced, states, strict=True)]
            shown.append(states[0] * is_running)
        outputs.append(stack(shown[::sign]))
        finals.append(states)
    history = stack(outputs)
    return [history.take(history.positions().swapaxes(0, 1)), *map(stack, zip(*finals, strict=True))]


OPERATORS: dict[str, Operator] = dict.fromkeys(_GATES, _unroll)
