"""Finding, choosing and stacking the rows of a network's affine functions."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array, vstack

from .layers import Affine, Layer


def part(affine: Affine, rows: slice | np.ndarray | list[int]) -> Affine:
    return Affine(affine.weight[rows], affine.bias[rows], slots=slots_of([(affine, rows)]))


def stacked(parts: Sequence[Affine]) -> Affine:
    """Over the variables of the widest."""
    width = max(one.weight.shape[1] for one in parts)
    weights = [
        csr_array((one.weight.data, one.weight.indices, one.weight.indptr), (len(one.bias), width)) for one in parts
    ]
    slots = slots_of([(one, slice(None)) for one in parts])
    return Affine(vstack(weights, format="csr"), np.concatenate([one.bias for one in parts]), slots=slots)


def slots_of(parts: Sequence[tuple[Affine, slice | np.ndarray | list[int]]]) -> np.ndarray | None:
    """Of some rows of each."""
    slots = [one.slots[rows] for one, rows in parts if one.slots is not None]
    return np.concatenate(slots) if slots else None


def neuron_of(layers: Sequence[Layer], variable: int) -> tuple[str, Affine] | None:
    """The activation and the one row that give a variable, unless it is an input."""
    for layer in layers:
        if 0 <= (row := variable - layer.weight.shape[1]) < len(layer.bias):
            return layer.activation, part(layer, [row])
    return None
