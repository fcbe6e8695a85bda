"""Operators that choose elements by a mask or by indices."""

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from .activations import DISTANT
from .labels import one_hot
from .layout import check_result_shape, move
from .limits import TENSOR_ELEMENTS, WEIGHTS
from .node import Node, Operator, Typed
from .recording import exactly
from .refusal import Refusal
from .roundings import known_as, naming_a_place
from .tensor import Computed, Value, as_computed, join_flat


def _positions(value: Value) -> np.ndarray:
    return np.arange(value.size).reshape(value.shape)


def _take_from_both(first: Value, second: Value, positions: np.ndarray) -> Value:
    """The positions of the second tensor follow those of the first."""
    if isinstance(first, Computed) or isinstance(second, Computed):
        return join_flat([first, second]).take(positions)
    return np.append(first, second)[positions]


def choose(mask: np.ndarray, where_true: Value, where_false: Value) -> Value:
    shape = np.broadcast_shapes(mask.shape, where_true.shape, where_false.shape)
    is_computed = isinstance(where_true, Computed) or isinstance(where_false, Computed)
    (TENSOR_ELEMENTS if is_computed else WEIGHTS).check_shape(shape)
    positions = np.where(mask, _positions(where_true), _positions(where_false) + where_true.size)
    return _take_from_both(where_true, where_false, positions)


def _where(node: Node) -> Typed:
    mask, where_true, where_false = node.inputs()
    if not isinstance(mask, Computed):
        return Typed(choose(mask, where_true, where_false), node.type_of(1))
    builder, sides = node.builder, (node.computed(1), node.computed(2))
    if not any((np.abs(side.bias) > DISTANT).any() for side in sides):
        chosen = builder.product(mask, sides[0] - sides[1]) + sides[1]
    else:  # A mask's -1e30 would round the other side away. These switches are dead when off, so their side drops out.
        on, off = builder.relu(mask * 2.0 - 1.0), builder.relu(mask * -2.0 + 1.0)
        chosen = builder.product(on, sides[0]) + builder.product(off, sides[1])
    return Typed(known_as(chosen, "either", *sides), node.type_of(1))


def _trilu(node: Node) -> Value:
    value, offset = node.input(0), int(node.constant(1).item()) if node.has_input(1) else 0
    rows, columns = np.indices(value.shape[-2:], sparse=True)
    is_kept = columns - rows >= offset if node.flag("upper", 1) else columns - rows <= offset
    return choose(is_kept, value, np.zeros((), node.type_of(0)))


@exactly()
def _pick(node: Node, value: Value, options: np.ndarray, indices: Computed) -> Computed:
    """`options` has positions in `value`, with a last axis that the index goes along. The other axes broadcast."""
    TENSOR_ELEMENTS.check_shape(np.broadcast_shapes(options.shape, (*indices.shape, 1)))
    hot, length = one_hot(node, indices, options.shape[-1]), options.shape[-1]
    outcomes = node.ledger.outcomes(indices).values()
    if len(outcomes) < indices.size or not all(
        -length <= one.values.min() <= one.values.max() < length for one in outcomes
    ):
        hot = naming_a_place(hot, indices, length)
    if not isinstance(value, Computed):
        return hot.weighted_sums(hot.positions(), value.ravel()[options], node.builder.deadline)
    terms = node.builder.product(hot, value.take(options))
    return terms.weighted_sums(terms.positions(), 1.0, node.builder.deadline)


def gather(node: Node, value: Value, indices: Value, axis: int) -> Value:
    axis = normalize_axis_index(axis, value.ndim)
    before, after = value.shape[:axis], value.shape[axis + 1 :]
    check_result_shape(value, before + indices.shape + after)
    if not isinstance(indices, Computed):
        return move(value, lambda array: array.take(indices, axis))
    options = np.moveaxis(_positions(value), axis, -1).reshape(*before, *[1] * indices.ndim, *after, -1)
    return _pick(node, value, options, indices.reshape(indices.shape + (1,) * len(after)))


def _gather_elements(node: Node) -> Value:
    value, indices = node.input(0), node.input(1)
    axis = normalize_axis_index(node.attribute("axis", 0), value.ndim)
    grid: list[np.ndarray] = list(np.indices(indices.shape, sparse=True))
    if not isinstance(indices, Computed):
        return move(value, lambda array: array[(*grid[:axis], indices, *grid[axis + 1 :])])
    return _pick(node, value, np.moveaxis(_positions(value), axis, -1)[(*grid[:axis], *grid[axis + 1 :])], indices)


def _one_hot(node: Node) -> Typed:
    indices, (off, on) = node.input(0), node.constant(2).astype(float).reshape(2, 1)
    if node.type_of(0).kind == "f" and (isinstance(indices, Computed) or (indices % 1).any()):
        raise Refusal("the indices must be whole numbers; cast them to INT64 first")
    hot = node.builder.product(one_hot(node, indices, int(node.constant(1).item())), as_computed(on) - off) + off
    return Typed(hot.take(np.moveaxis(hot.positions(), -1, node.attribute("axis", -1))), node.type_of(2))


def _gather_nd(node: Node) -> Value:
    value, indices, batch = node.input(0), node.constant(1), node.attribute("batch_dims", 0)
    check_result_shape(value, indices.shape[:-1] + value.shape[batch + indices.shape[-1] :])
    grid = (*np.indices(indices.shape[:-1], sparse=True)[:batch], *np.moveaxis(indices, -1, 0))
    return move(value, lambda array: array[grid])


def _scatter_nd(node: Node) -> Value:
    value, indices, updates = node.input(0), node.constant(1), node.input(2)
    node.choice("reduction", ("none",))
    positions, grid = _positions(value), tuple(np.moveaxis(indices, -1, 0))
    if len(np.unique(positions[grid])) < updates.size:
        raise Refusal("an index is repeated, which leaves the result undefined")
    positions[grid] = _positions(updates) + value.size
    return _take_from_both(value, updates, positions)


OPERATORS: dict[str, Operator] = {
    "Gather": lambda node: gather(node, node.input(0), node.input(1), node.attribute("axis", 0)),
    "GatherElements": _gather_elements,
    "GatherND": _gather_nd,
    "OneHot": _one_hot,
    "ScatterND": _scatter_nd,
    "Trilu": _trilu,
    "Where": _where,
}
