"""The graphs of packed states as plain arrays, for a checkpoint."""

from collections.abc import Iterable, Mapping

import numpy as np

from rsb.strategies.features import EdgeList

from .graphs import shared


def graph_arrays(graphs: Iterable[EdgeList]) -> dict[str, np.ndarray]:
    """An array that several states share is stored once."""
    arrays = {}
    for name, parts in zip(EdgeList._fields, zip(*graphs, strict=True), strict=False):
        distinct = {id(part): part for part in parts}
        places = {key: place for place, key in enumerate(distinct)}
        arrays[f"graph_{name}"] = np.concatenate(list(distinct.values()))
        arrays[f"graph_{name}_lengths"] = np.array([len(part) for part in distinct.values()])
        arrays[f"graph_{name}_places"] = np.array([places[id(part)] for part in parts])
    return arrays


def graphs_in(arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Under `graph`, the objects that `graph_arrays` took, if it took any."""
    if "graph_nodes" not in arrays:
        return {}
    columns = []
    for name in EdgeList._fields:
        distinct = np.split(arrays[f"graph_{name}"], arrays[f"graph_{name}_lengths"].cumsum()[:-1])
        distinct = list(map(shared, distinct)) if name in ("links", "weights") else distinct
        columns.append([distinct[place] for place in arrays[f"graph_{name}_places"]])
    return {"graph": np.fromiter(map(EdgeList, *columns), object)}
