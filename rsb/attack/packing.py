"""A network and its goals in float32, laid out for evaluation at sixteen points at once.

The variables are the inputs, each layer's neurons, the outputs, and one spare that pads short blocks.
"""

from collections.abc import Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from rsb.compiled import kernel
from rsb.formats import Affine, Goal, Layer, Network, Products
from rsb.operators import kind_of

BLOCK = 8  # rows that share one list of columns, so that one load feeds eight multiplications
LINEAR, PRODUCTS = -1, -2  # in place of an operator's kind


class Weights(NamedTuple):
    kinds: np.ndarray  # [layers], with the outputs as the last layer
    first_variable: np.ndarray  # [layers + 1]
    first_block: np.ndarray  # [layers + 1]
    rows: np.ndarray  # [blocks * BLOCK], as variables
    bias: np.ndarray  # [blocks * BLOCK]
    first_column: np.ndarray  # [blocks + 1]
    columns: np.ndarray  # as variables
    entries: np.ndarray  # [columns * BLOCK]


class Goals(NamedTuple):
    first_row: np.ndarray  # [goals + 1]
    limits: np.ndarray  # [rows]
    first_column: np.ndarray  # [rows + 1]
    columns: np.ndarray  # as variables
    entries: np.ndarray


_PACKED: WeakKeyDictionary[Network, Weights] = WeakKeyDictionary()


def weights_of(network: Network) -> Weights:
    # Threads that race here only pack the same weights twice.
    if network not in _PACKED:
        _PACKED[network] = _pack_network(network)
    return _PACKED[network]


def pack_goals(goals: Sequence[Goal], weights: Weights) -> Goals:
    first_row = _offsets([len(goal.limits) for goal in goals])
    limits = np.concatenate([goal.limits for goal in goals], dtype=np.float32)
    matrix = np.concatenate([goal.outputs for goal in goals])
    variables = np.arange(*weights.first_variable[-2:])
    if any(goal.inputs is not None for goal in goals):
        size = weights.first_variable[0]
        inputs = [np.zeros((len(goal.limits), size)) if goal.inputs is None else goal.inputs for goal in goals]
        matrix, variables = np.hstack([matrix, np.concatenate(inputs)]), np.append(variables, np.arange(size))
    rows, columns = np.nonzero(matrix)
    first_column = np.searchsorted(rows, np.arange(len(limits) + 1))
    return Goals(first_row, limits, first_column, variables[columns], matrix[rows, columns].astype(np.float32))


def _offsets(counts: Sequence[int] | np.ndarray) -> np.ndarray:
    offsets = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=offsets[1:])
    return offsets


def _kind(layer: Layer) -> int:
    if isinstance(layer, Products):
        return PRODUCTS
    return LINEAR if layer.operator.is_identity else kind_of(layer.activation)


def _pack_network(network: Network) -> Weights:
    layers = (*network.layers, network.output)
    kinds = np.array([*map(_kind, network.layers), LINEAR])
    first_variable = network.input_size + _offsets([len(layer.bias) for layer in layers])
    packed = [
        _pack_layer(layer, first, first_variable[-1]) for layer, first in zip(layers, first_variable[:-1], strict=True)
    ]
    rows, bias, counts, columns, entries = (np.concatenate(parts) for parts in zip(*packed, strict=True))
    first_block = _offsets([-(-len(layer.bias) // BLOCK) for layer in layers])
    return Weights(kinds, first_variable, first_block, rows, bias, _offsets(counts), columns, entries)


def _pack_layer(layer: Affine, first: int, spare: int) -> tuple[np.ndarray, ...]:
    starts, indices = layer.weight.indptr.astype(np.int64), layer.weight.indices.astype(np.int32, copy=False)
    order = np.append(_similar_rows_together(starts, indices), np.full(-len(layer.bias) % BLOCK, -1))
    counts = np.zeros(len(order) // BLOCK, np.int64)
    columns, places = np.empty(len(indices), np.int32), np.empty(len(indices), np.int64)
    _merge_columns(starts, indices, order, np.full(first, -1), counts, columns, places)
    entries = np.zeros(counts.sum() * BLOCK, np.float32)
    _add_entries(entries, places[: starts[-1]], np.ascontiguousarray(layer.weight.data))
    rows, bias = np.where(order < 0, spare, first + order), np.where(order < 0, 0, layer.bias[order])
    return rows, bias.astype(np.float32), counts, columns[: counts.sum()], entries


def _similar_rows_together(starts: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """The channels of a convolution at one position read the same columns, but for any skip, which comes first."""
    if not len(indices):
        return np.arange(len(starts) - 1)
    lengths, last = np.diff(starts), starts[1:] - 1
    return np.lexsort((indices[last - lengths // 2], lengths, indices[last]))


@kernel
def _merge_columns(
    starts: np.ndarray,
    indices: np.ndarray,
    order: np.ndarray,
    latest: np.ndarray,
    counts: np.ndarray,
    columns: np.ndarray,
    places: np.ndarray,
) -> None:
    """List each block's columns, and give each nonzero its place among the entries."""
    used = 0
    for block in range(len(counts)):
        first = used
        for member in range(BLOCK):
            row = order[block * BLOCK + member]
            if row < 0:
                break
            for nonzero in range(starts[row], starts[row + 1]):
                column = indices[nonzero]
                if latest[column] < first:
                    latest[column], columns[used] = used, column
                    used += 1
                places[nonzero] = latest[column] * BLOCK + member
        counts[block] = used - first


@kernel
def _add_entries(entries: np.ndarray, places: np.ndarray, data: np.ndarray) -> None:
    for nonzero in range(len(places)):
        entries[places[nonzero]] += data[nonzero]
