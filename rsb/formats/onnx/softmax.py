"""Softmax and LogSoftmax, as the network's head or anywhere in it."""

import math
from dataclasses import replace

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from .arithmetic import knockout
from .builder import Builder
from .ledger import Ledger
from .node import Node, Operator
from .refusal import Refusal
from .tensor import Computed, Head, Masked, Value, join_flat

_DISTANT = 1e3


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
    groups = np.moveaxis(scores.positions(), axis, -1)
    # Scores that a mask has moved far down go last, or the tournament would round the others away.
    is_distant = tensor.bias[groups] < tensor.bias[groups].max(axis=-1, keepdims=True) - _DISTANT
    total = log_sum_exp(scores, np.take_along_axis(groups, np.argsort(is_distant, kind="stable"), -1), builder)
    logarithms = scores - total.reshape(np.expand_dims(total.positions(), axis).shape)
    if head == "LogSoftmax":
        return builder.named(logarithms, (-math.inf, 0.0))
    return builder.activate(logarithms, "exp", (-math.inf, 0.0))


def masked_softmax(tensor: Computed, is_hidden: np.ndarray, axis: int, builder: Builder) -> Computed:
    """Of the elements that are not hidden. The others get zero."""
    lines, is_shown = (
        np.moveaxis(array, axis, -1).reshape(-1, tensor.shape[axis])
        for array in (tensor.positions(), ~np.broadcast_to(is_hidden, tensor.shape))
    )
    counts, sources = is_shown.sum(axis=1, keepdims=True), np.zeros(tensor.size, int)
    shares: list[Value] = [np.zeros(1)]
    for count in np.unique(counts[counts > 0]):
        members = lines[is_shown & (counts == count)].reshape(-1, count)
        sources[members.ravel()] = sum(part.size for part in shares) + np.arange(members.size)
        shares.append(softmax(tensor.take(members), 1, builder))
    return join_flat(shares).take(sources.reshape(tensor.shape))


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
    if isinstance(tensor, Masked):
        if (is_hidden := tensor.is_hidden.reshape(tensor.shape)).all(axis).any():
            raise Refusal("a mask hides all of the scores in a row")
        return masked_softmax(tensor, is_hidden, axis, node.builder).reshape(shape)
    if tensor.shape[axis] == tensor.size:
        return replace(tensor, head=head).reshape(shape)
    return ranked_softmax(tensor, axis, node.builder, node.ledger, head).reshape(shape)


OPERATORS: dict[str, Operator] = {"LogSoftmax": _softmax, "Softmax": _softmax}
