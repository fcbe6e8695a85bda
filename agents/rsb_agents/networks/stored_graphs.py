"""The graphs of packed states as plain arrays, for a checkpoint."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import repeat

import numpy as np

from rsb.strategies.features import EdgeList

from .batch import Packed
from .graphs import shared


def graph_arrays(states: Sequence[Packed]) -> dict[str, np.ndarray]:
    """Nothing for states without graphs. An array that several states share is stored once."""
    graphs = [state.graph for state in states if state.graph]
    arrays = {}
    for name, parts in zip(EdgeList._fields, zip(*graphs, strict=True), strict=False):
        distinct = {id(part): part for part in parts}
        places = {key: place for place, key in enumerate(distinct)}
        arrays[f"graph_{name}"] = np.concatenate(list(distinct.values()))
        arrays[f"graph_{name}_lengths"] = np.array([len(part) for part in distinct.values()])
        arrays[f"graph_{name}_places"] = np.array([places[id(part)] for part in parts])
    return arrays


def graphs_in(arrays: Mapping[str, np.ndarray]) -> Iterator[EdgeList | None]:
    """For each state in turn, what `graph_arrays` took from it."""
    if "graph_nodes" not in arrays:
        return repeat(None)
    columns = []
    for name in EdgeList._fields:
        distinct = np.split(arrays[f"graph_{name}"], arrays[f"graph_{name}_lengths"].cumsum()[:-1])
        distinct = list(map(shared, distinct)) if name in ("links", "weights") else distinct
        columns.append([distinct[place] for place in arrays[f"graph_{name}_places"]])
    return map(EdgeList, *columns)
