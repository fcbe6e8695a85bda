"""Softmax and LogSoftmax, as the network's head or anywhere in it."""

import math
from dataclasses import replace
from typing import Literal

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ..decisions import Ties
from ..rounding import Clipped, Doubt, doubt_of_logarithms, doubt_of_shares
from .arithmetic import knockout
from .builder import Builder
from .ledger import Ledger
from .node import Node, Operator
from .recording import exactly, is_recording, recorder, recording
from .roundings import approximate, through, unless_lost
from .tensor import Computed, Head, Masked, Value, as_computed, join_flat

_DISTANT = 1e3
_DEEPEST = 30.0  # below the highest score, to which a LogSoftmax is held to tell two scores apart


def log_sum_exp(tensor: Computed, groups: np.ndarray, builder: Builder) -> Computed:
    """Of each group of positions along the last axis."""
    precision = recorder().precision
    return approximate(
        _log_sum_exp(tensor, groups, builder), doubt_of_logarithms(groups.shape[-1], precision), precision
    )


def ties_of(head: Head, count: int) -> Ties | None:
    """The sum that the results of a group share has no say in their order."""
    if not is_recording():
        return None
    stored, unit = head.precision.stored, head.precision.inner.unit
    if head.operator == "LogSoftmax":
        depth = _DEEPEST if stored.unit < 1e-6 else 8.0
        margin = 3 * (stored.unit + 2 * unit) * (depth + math.log(count) + 1) + 3 * stored.tiny
        return Ties(margin, depth, doubt_of_logarithms(count, head.precision))
    depth = min(-math.log(2 * count * stored.tiny), 2 * _DEEPEST)
    margin = 3 * (stored.unit + (depth + 16) * unit + head.precision.doubt)
    return Ties(margin, depth, doubt_of_shares(count, head.precision))


def head_of(operator: Literal["Softmax", "LogSoftmax"] = "Softmax") -> Head:
    """As the node that is being executed computes it."""
    return Head(operator, recorder().precision, recorder().place)


@exactly()
def _log_sum_exp(tensor: Computed, groups: np.ndarray, builder: Builder) -> Computed:
    """A tournament of a + softplus(b - a) cannot overflow."""
    return knockout(tensor.take(groups), lambda a, b: a + builder.activate(b - a, "softplus"))


def softmax(tensor: Computed, axis: int, builder: Builder, head: Head) -> Computed:
    """Written out in neurons, along one axis."""
    with recording(recorder()._replace(place=head.place)):
        results, ties = _spelt(tensor, axis, builder, head.operator), ties_of(head, tensor.shape[axis])
        if ties is None:
            return results
        results = approximate(results, ties.doubt, head.precision)
        # An exponential is never negative, and the sum is at least each of its terms.
        ends = (0.0, math.inf) if head.operator == "Softmax" else (-math.inf, ties.doubt.absolute)
        return through(Clipped(*ends), results, results)


@exactly()
def _spelt(tensor: Computed, axis: int, builder: Builder, head: str) -> Computed:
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
    total = _log_sum_exp(scores, np.take_along_axis(groups, np.argsort(is_distant, kind="stable"), -1), builder)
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
    precision = recorder().precision
    shares: list[Value] = [approximate(as_computed(np.zeros(1)), Doubt(0.0, 4 * precision.inner.tiny), precision)]
    for count in np.unique(counts[counts > 0]):
        members = lines[is_shown & (counts == count)].reshape(-1, count)
        sources[members.ravel()] = sum(part.size for part in shares) + np.arange(members.size)
        shares.append(softmax(tensor.take(members), 1, builder, head_of()))
    return unless_lost(join_flat(shares).take(sources.reshape(tensor.shape)), tensor)


def ranked_softmax(tensor: Computed, axis: int, builder: Builder, ledger: Ledger, head: Head) -> Computed:
    """The same, and noted, so that whatever only compares the results can compare the scores."""
    results = softmax(tensor, axis, builder, head)
    ledger.note_ranking(results, tensor, axis, head.operator == "Softmax", ties_of(head, tensor.shape[axis]))
    return results


def without_head(value: Value, builder: Builder, ledger: Ledger) -> Value:
    """The file's own tensor, for a reader that needs more than the order of its elements."""
    if not (isinstance(value, Computed) and value.head):
        return value
    return ranked_softmax(replace(value, head=None).reshape((-1,)), 0, builder, ledger, value.head).reshape(value.shape)


def _softmax(node: Node) -> Value:
    tensor = node.computed(0)
    head = head_of("Softmax" if node.operator == "Softmax" else "LogSoftmax")
    shape, axis = tensor.shape, normalize_axis_index(node.attribute("axis", 1 if node.opset < 13 else -1), tensor.ndim)
    if node.opset < 13:  # it spans every axis from `axis` on
        tensor = tensor.reshape((*shape[:axis], -1))
    if isinstance(tensor, Masked):
        is_shown = tensor.shown_among(np.moveaxis(tensor.positions(), axis, -1))
        return masked_softmax(tensor.shown(), ~np.moveaxis(is_shown, -1, axis), axis, node.builder).reshape(shape)
    if tensor.shape[axis] == tensor.size and not tensor.is_constant:
        return replace(tensor, head=head).reshape(shape)
    return ranked_softmax(tensor, axis, node.builder, node.ledger, head).reshape(shape)


OPERATORS: dict[str, Operator] = {"LogSoftmax": _softmax, "Softmax": _softmax}
