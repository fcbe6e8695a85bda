"""A network cut down to what a tree reads of it. A label needs only the scores behind it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import vstack

from rsb.formats import Affine, Network

from ..circuit import Gate


class Read(NamedTuple):
    rows: slice  # of the outputs
    classes: list[int]  # the result if each of the rows is the highest; none for a regression


def as_read(network: Network, gates: list[Gate]) -> tuple[Network, dict[Gate, Read]]:
    weights, biases, reads = [], list[float](), {}
    for gate in gates:
        source, first, classes = _source(network, gate.value[1])
        count = len(classes) or 1
        reads[gate] = Read(slice(len(biases), len(biases) + count), classes)
        weights.append(source.weight[first : first + count])
        biases.extend(source.bias[first : first + count])
    weight, layers = vstack(weights, format="csr"), list(network.layers)
    while layers and not (weight.indices >= layers[-1].weight.shape[1]).any():
        weight = weight[:, : layers.pop().weight.shape[1]]
    return replace(network, layers=tuple(layers), output=Affine(weight, np.array(biases))), reads


def _source(network: Network, output: int | None) -> tuple[Affine, int, list[int]]:
    if output is None:
        return network.output, 0, list(range(network.output_size))
    if network.decisions and (label := network.decisions.labels.get(output)):
        return network.decisions.scores, label.first, list(map(int, label.values))
    return network.output, output, []
