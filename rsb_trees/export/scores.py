"""A network cut down to what a tree reads of it. A label needs only the scores behind it."""

from dataclasses import replace
from typing import NamedTuple

from rsb.formats import Affine, Network, merged, part, stacked

from ..circuit import Gate


class Read(NamedTuple):
    rows: slice  # of the outputs
    classes: list[int]  # the result if each of the rows is the highest; none for a regression


def as_read(network: Network, gates: list[Gate]) -> tuple[Network, dict[Gate, Read]]:
    parts, reads, stop = [], {}, 0
    for gate in gates:
        source, first, classes = _source(network, gate.value[1])
        parts.append(part(source, slice(first, first + (len(classes) or 1))))
        start, stop = stop, stop + len(parts[-1].bias)
        reads[gate] = Read(slice(start, stop), classes)
    layers, output = merged(network.layers, stacked(parts))
    return replace(network, layers=layers, output=output), reads


def _source(network: Network, output: int | None) -> tuple[Affine, int, list[int]]:
    if output is None:
        return network.output, 0, list(range(network.output_size))
    if network.decisions and (label := network.decisions.labels.get(output)):
        return network.decisions.scores, label.first, list(map(int, label.values))
    return network.output, output, []
