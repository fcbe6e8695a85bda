"""The same function in fewer layers. However small it is, a layer costs the bounds a fixed time and a whole vector."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from .convolution import PADDING, Convolution
from .layers import Affine, Layer, Products
from .rows import part, slots_of, stacked


def merged(layers: Sequence[Layer], output: Affine) -> tuple[tuple[Layer, ...], Affine]:
    """Drop the neurons that the output does not depend on, and join layers of one kind that lie equally deep."""
    firsts = np.array([affine.weight.shape[1] for affine in (*layers, output)])
    kept, reads = _needed(layers, output)
    depths = np.zeros(len(layers) + 1, int)  # the inputs come first
    groups: dict[tuple, list[int]] = {}
    for index, (layer, rows) in enumerate(zip(layers, kept, strict=True)):
        if len(rows):
            depths[index + 1] = depth = 1 + depths[np.searchsorted(firsts, reads[index], "right")].max(initial=0)
            kind = index if isinstance(layer, Convolution) else type(layer)
            key = depth, kind, layer.activation, layer.limits, layer.base is None
            groups.setdefault(key, []).append(index)
    ordered = [groups[key] for key in sorted(groups, key=lambda key: key[0])]
    if ordered == [[index] for index in range(len(layers))] and sum(map(len, kept)) == firsts[-1] - firsts[0]:
        return tuple(layers), output  # most networks are plain chains, and copying their weights takes time

    places, count = np.arange(firsts[-1], dtype=np.int32), int(firsts[0])
    joined: list[Layer] = []
    for members in ordered:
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


def _needed(layers: Sequence[Layer], output: Affine) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """For each layer, the rows that the output depends on, and the variables that those read."""
    is_read, needed, reads = np.zeros(output.weight.shape[1], bool), [], []
    is_read[output.weight.indices] = True
    for layer in reversed(layers):
        own = is_read[layer.weight.shape[1] :][: len(layer.bias)]
        if isinstance(layer, Products):
            own = np.tile(own[: len(own) // 2], 2)
        elif isinstance(layer, Convolution):  # a window keeps all of its filters
            own = np.repeat(own.reshape(len(layer.weight.sources), -1).any(axis=1), layer.weight.data.shape[1])
        needed.append(np.flatnonzero(own))
        reads.append(_columns(layer, needed[-1]))
        is_read[reads[-1]] = True
    return needed[::-1], reads[::-1]


def _sources(layer: Convolution, rows: np.ndarray) -> np.ndarray:
    filters = layer.weight.data.shape[1]
    return layer.weight.sources[rows[::filters] // filters]


def _columns(layer: Layer, rows: np.ndarray) -> np.ndarray:
    if isinstance(layer, Convolution):
        return replace(layer.weight, sources=_sources(layer, rows)).indices
    is_read = np.zeros(layer.weight.shape[1], bool)
    for affine in filter(None, (layer, layer.base)):
        is_read[_rows(affine, rows).weight.indices.astype(np.intp)] = True
    return np.flatnonzero(is_read)


def _rows(affine: Affine, rows: np.ndarray) -> Affine:
    return affine if len(rows) == len(affine.bias) else part(affine, rows)


def _stacked(parts: Sequence[tuple[Affine, np.ndarray]], places: np.ndarray, width: int) -> Affine:
    """Some rows of each, with their variables moved to new places."""
    whole = stacked([_rows(affine, rows) for affine, rows in parts])
    weight = csr_array((whole.weight.data, places[whole.weight.indices], whole.weight.indptr), (len(whole.bias), width))
    return replace(whole, weight=weight.sorted_indices())
