"""A network and its goals in float32, laid out for evaluation at sixteen points at once.

The variables are the inputs, each layer's neurons, the outputs, and one spare that pads short blocks.
"""

from collections.abc import Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from rsb.compiled import kernel
from rsb.formats import PADDING, Affine, Convolution, Goal, Layer, Network, Products
from rsb.operators import kind_of

BLOCK = 8  # rows that share one list of columns, so that one load feeds eight multiplications
LINEAR, PRODUCTS = -1, -2  # in place of an operator's kind


class Weights(NamedTuple):
    kinds: np.ndarray  # [layers], with the outputs as the last layer
    first_variable: np.ndarray  # [layers + 1]
    first_block: np.ndarray  # [layers + 1]
    rows: np.ndarray  # [blocks * BLOCK], as variables
    bias: np.ndarray  # [blocks * BLOCK]
    first_column: np.ndarray  # [blocks] each; the blocks of a convolution share their columns and their entries
    end_column: np.ndarray
    first_entry: np.ndarray
    columns: np.ndarray  # as variables
    entries: np.ndarray  # BLOCK for each column of a block


class _Packed(NamedTuple):
    """One layer, with its columns and entries counted from its own first."""

    rows: np.ndarray
    bias: np.ndarray
    first_column: np.ndarray
    end_column: np.ndarray
    first_entry: np.ndarray
    columns: np.ndarray
    entries: np.ndarray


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
    packed, columns, entries = [], 0, 0
    for layer, first in zip(layers, first_variable[:-1], strict=True):
        place = first, first_variable[-1]
        own = _pack_convolution(layer, *place) if isinstance(layer, Convolution) else _pack_layer(layer, *place)
        shifted = own.first_column + columns, own.end_column + columns, own.first_entry + entries
        packed.append((own.rows, own.bias, *shifted, own.columns, own.entries))
        columns, entries = columns + len(own.columns), entries + len(own.entries)
    first_block = _offsets([len(own[0]) // BLOCK for own in packed])
    return Weights(kinds, first_variable, first_block, *map(np.concatenate, zip(*packed, strict=True)))


def _pack_convolution(layer: Convolution, first: int, spare: int) -> _Packed:
    """The spare variable is zero, so it serves for the padding too."""
    sources, (terms, filters) = layer.weight.sources, layer.weight.data.shape
    channel, window = np.arange(filters + -filters % BLOCK), np.arange(len(sources))[:, None]
    rows = np.where(channel < filters, first + window * filters + channel, spare).ravel()
    entries = np.pad(layer.weight.data.astype(np.float32), ((0, 0), (0, -filters % BLOCK))).reshape(terms, -1, BLOCK)
    starts, first_entry = (part.ravel() for part in np.broadcast_arrays(window * terms, channel[::BLOCK] * terms))
    columns = np.where(sources == PADDING, np.int32(spare), sources).ravel()
    bias = np.zeros(len(rows), np.float32)
    return _Packed(rows, bias, starts, starts + terms, first_entry, columns, entries.swapaxes(0, 1).ravel())


def _pack_layer(layer: Affine, first: int, spare: int) -> _Packed:
    starts, indices = layer.weight.indptr.astype(np.int64), layer.weight.indices.astype(np.int32, copy=False)
    order = np.append(_similar_rows_together(starts, indices), np.full(-len(layer.bias) % BLOCK, -1))
    counts = np.zeros(len(order) // BLOCK, np.int64)
    columns, places = np.empty(len(indices), np.int32), np.empty(len(indices), np.int64)
    _merge_columns(starts, indices, order, np.full(first, -1), counts, columns, places)
    entries = np.zeros(counts.sum() * BLOCK, np.float32)
    _add_entries(entries, places[: starts[-1]], np.ascontiguousarray(layer.weight.data))
    rows, bias = np.where(order < 0, spare, first + order), np.where(order < 0, 0, layer.bias[order])
    ends = _offsets(counts)
    return _Packed(rows, bias.astype(np.float32), ends[:-1], ends[1:], BLOCK * ends[:-1], columns[: ends[-1]], entries)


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
