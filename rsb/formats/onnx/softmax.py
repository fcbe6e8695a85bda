"""Softmax and LogSoftmax, as the network's head or anywhere in it."""

import math
from dataclasses import replace

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from .arithmetic import knockout
from .builder import Builder
from .ledger import Ledger
from .node import Node, Operator
from .tensor import Computed, Head, Value, join_flat


def log_sum_exp(tensor: Computed, groups: np.ndarray, builder: Builder) -> Computed:
    """Of each group of positions along the last axis. A tournament of a + softplus(b - a) cannot overflow."""
    return knockout(tensor.take(groups), lambda a, b: a + builder.activate(b - a, "softplus"))


def softmax(tensor: Computed, axis: int, builder: Builder, head: Head = "Softmax") -> Computed:
    """Written out in neurons, along one axis."""
    if tensor.shape[axis] == 2 and head == "Softmax":
        first, second = (tensor.take(tensor.positions().take([side], axis)) for side in range(2))
        share = builder.activate(first - second, "sigmoid")
        return join_flat([share, -share + 1.0]).take(
            np.concatenate([share.positions() + at for at in (0, share.size)], axis)
        )
    scores = builder.named(tensor)
    total = log_sum_exp(scores, np.moveaxis(scores.positions(), axis, -1), builder)
    logarithms = scores - total.reshape(np.expand_dims(total.positions(), axis).shape)
    if head == "LogSoftmax":
        return builder.named(logarithms, (-math.inf, 0.0))
    return builder.activate(logarithms, "exp", (-math.inf, 0.0))


def ranked_softmax(tensor: Computed, axis: int, builder: Builder, ledger: Ledger, head: Head = "Softmax") -> Computed:
    """The same, and noted, so that whatever only compares the results can compare the scores."""
    results = softmax(tensor, axis, builder, head)
    ledger.note_ranking(results, tensor, axis, is_distribution=head == "Softmax")
    return results


def without_head(value: Value, builder: Builder, ledger: Ledger) -> Value:
    """The file's own tensor, for a reader that needs more than the order of its elements."""
    if not (isinstance(value, Computed) and value.head):
        return value
    return ranked_softmax(replace(value, head=None).reshape((-1,)), 0, builder, ledger, value.head).reshape(value.shape)


def _softmax(node: Node) -> Value:
    tensor = node.computed(0)
    head: Head = "Softmax" if node.operator == "Softmax" else "LogSoftmax"
    shape, axis = tensor.shape, normalize_axis_index(node.attribute("axis", 1 if node.opset < 13 else -1), tensor.ndim)
    if node.opset < 13:  # it spans every axis from `axis` on
        tensor = tensor.reshape((*shape[:axis], -1))
    if tensor.shape[axis] == tensor.size:
        return replace(tensor, head=head).reshape(shape)
    return ranked_softmax(tensor, axis, node.builder, node.ledger, head).reshape(shape)


OPERATORS: dict[str, Operator] = {"LogSoftmax": _softmax, "Softmax": _softmax}
