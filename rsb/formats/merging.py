"""The same function in fewer layers. However small it is, a layer costs the bounds a fixed time and a whole vector."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array, vstack

from .convolution import PADDING, Convolution
from .layers import Affine, Layer, Products
from .rows import slots_of


def merged(layers: Sequence[Layer], output: Affine) -> tuple[tuple[Layer, ...], Affine]:
    """Drop the neurons that the output does not depend on, and join layers of one kind that lie equally deep."""
    firsts = np.array([affine.weight.shape[1] for affine in (*layers, output)])
    kept = _needed_rows(layers, output)
    depths = np.zeros(len(layers) + 1, int)  # the inputs come first
    groups: dict[tuple, list[int]] = {}
    for index, (layer, rows) in enumerate(zip(layers, kept, strict=True)):
        if len(rows):
            read = np.searchsorted(firsts, np.flatnonzero(np.bincount(_columns(layer, rows))), "right")
            depths[index + 1] = depth = 1 + depths[read].max(initial=0)
            kind = index if isinstance(layer, Convolution) else type(layer)
            key = depth, kind, layer.activation, layer.limits, layer.base is None
            groups.setdefault(key, []).append(index)

    places, count = np.arange(firsts[-1], dtype=np.int32), int(firsts[0])
    joined: list[Layer] = []
    for _, members in sorted(groups.items(), key=lambda group: group[0][0]):
        model = layers[members[0]]
        halves = 2 if isinstance(model, Products) else 1
        parts = [(index, np.split(kept[index], halves)[half]) for half in range(halves) for index in members]
        if isinstance(model, Convolution):
            sources = _sources(model, rows := kept[members[0]])
            weight = replace(
                model.weight, sources=np.where(sources == PADDING, sources, places[sources]), columns=count
            )
            joined.append(Convolution(weight, model.bias[rows], slots=slots_of([(model, rows)]), lines=model.lines))
        else:
            affine = _stacked([(layers[index], rows) for index, rows in parts], places, count)
            bases = [(base, rows) for index, rows in parts if (base := layers[index].base)]
            base = _stacked(bases, places, count) if bases else None
            lines = tuple(line for index in members for line in layers[index].lines)
            joined.append(
                replace(model, weight=affine.weight, bias=affine.bias, base=base, slots=affine.slots, lines=lines)
            )
        variables = np.concatenate([firsts[index] + rows for index, rows in parts])
        places[variables] = count + np.arange(len(variables))
        count += len(variables)
    return tuple(joined), _stacked([(output, np.arange(len(output.bias)))], places, count)


def _needed_rows(layers: Sequence[Layer], output: Affine) -> list[np.ndarray]:
    is_read, needed = np.zeros(output.weight.shape[1], bool), []
    is_read[output.weight.indices] = True
    for layer in reversed(layers):
        own = is_read[layer.weight.shape[1] :][: len(layer.bias)]
        if isinstance(layer, Products):
            own = np.tile(own[: len(own) // 2], 2)
        elif isinstance(layer, Convolution):  # a window keeps all of its filters
            own = np.repeat(own.reshape(len(layer.weight.sources), -1).any(axis=1), layer.weight.data.shape[1])
        needed.append(np.flatnonzero(own))
        is_read[_columns(layer, needed[-1])] = True
    return needed[::-1]


def _sources(layer: Convolution, rows: np.ndarray) -> np.ndarray:
    filters = layer.weight.data.shape[1]
    return layer.weight.sources[rows[::filters] // filters]


def _columns(layer: Layer, rows: np.ndarray) -> np.ndarray:
    if isinstance(layer, Convolution):
        return replace(layer.weight, sources=_sources(layer, rows)).indices
    return np.concatenate([_rows(affine, rows).indices for affine in (layer, layer.base) if affine])


def _rows(affine: Affine, rows: np.ndarray) -> csr_array:
    return affine.weight if len(rows) == len(affine.bias) else affine.weight[rows]


def _stacked(parts: Sequence[tuple[Affine, np.ndarray]], places: np.ndarray, width: int) -> Affine:
    """Some rows of each, with their variables moved to new places."""
    moved = [
        csr_array((weight.data, places[weight.indices], weight.indptr), (weight.shape[0], width))
        for weight in (_rows(affine, rows) for affine, rows in parts)
    ]
    weight = vstack(moved, format="csr")
    weight.sort_indices()
    return Affine(weight, np.concatenate([affine.bias[rows] for affine, rows in parts]), slots=slots_of(parts))
