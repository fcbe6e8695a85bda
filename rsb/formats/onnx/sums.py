"""Means, running sums, and sums of magnitudes or of exponentials."""

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from .activations import magnitude
from .arithmetic import reduction_groups, total
from .limits import WEIGHTS
from .node import Node, Operator
from .softmax import log_sum_exp
from .tensor import Value, as_computed


def _mean(node: Node) -> Value:
    return as_computed(total(node)) * (1 / len(node.inputs()))


def _cumulative_sum(node: Node) -> Value:
    tensor = node.computed(0)
    axis = normalize_axis_index(node.constant(1).item(), tensor.ndim)
    WEIGHTS.check(tensor.size * tensor.shape[axis])
    factors = np.tri(tensor.shape[axis], k=-node.flag("exclusive"))
    lines = np.moveaxis(tensor.positions(), axis, -1)[..., None, :]
    sums = tensor.weighted_sums(lines, factors.T if node.flag("reverse") else factors, node.builder.deadline)
    return sums.take(np.moveaxis(sums.positions(), -1, axis))


def _reduce_l1(node: Node) -> Value:
    tensor = magnitude(node.computed(0), node.builder)
    return tensor.weighted_sums(reduction_groups(node, tensor), 1.0, node.builder.deadline)


def _reduce_log_sum_exp(node: Node) -> Value:
    tensor = node.computed(0)
    return log_sum_exp(tensor, reduction_groups(node, tensor), node.builder)


OPERATORS: dict[str, Operator] = {
    "ReduceLogSumExp": _reduce_log_sum_exp,
    "CumSum": _cumulative_sum,
    "Mean": _mean,
    "ReduceL1": _reduce_l1,
}
