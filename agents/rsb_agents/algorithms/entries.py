"""Entries of a replay buffer, from the observations and probes of any env."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rsb_agents.networks import packed_graph
from rsb_env import Entries, Probe, stacked


def entries_of(observations: Mapping[str, Any], actions: np.ndarray, probes: Sequence[Sequence[Probe]]) -> Entries:
    """Each argument has a row for each entry."""
    states = []
    for place, row in enumerate(probes):
        states.append({key: rows[place] for key, rows in observations.items()})
        states += [probe.successors[side] for probe in row for side in (0, 1) if probe.successor_masks[side]]
    entries = {key: stacked([state[key] for state in states], (len(states),)) for key in observations}
    mask = entries.pop("mask") > 0
    return entries | {
        "actions": actions,
        "rewards": np.array([[probe.reward for probe in row] for row in probes]),
        "masks": np.array([[probe.successor_masks for probe in row] for row in probes]),
        "counts": mask.sum(-1),
        "omega": entries["omega"][mask],
        "features": entries["features"].reshape(*mask.shape, -1)[mask],
    }


def with_packed_graphs(entries: Entries) -> Entries:
    if "candidates" not in entries:
        return dict(entries)
    parts = zip(entries["graph"], entries["candidates"], entries["counts"], strict=True)
    return entries | {"graph": np.fromiter((packed_graph(graph, own[:count]) for graph, own, count in parts), object)}


def with_successors(entries: Entries, is_kept: np.ndarray) -> Entries:
    """Only those that a mask of the shape of `masks` marks."""
    masks, counts = entries["masks"], entries["counts"]
    sizes = masks.sum((1, 2))
    states = np.insert(is_kept[masks], sizes.cumsum() - sizes, True)
    kept = {key: entries[key][states] for key in entries.keys() & {"counts", "previous", "graph", "candidates"}}
    kept |= {key: entries[key][states.repeat(counts)] for key in ("features", "omega")}
    return entries | kept | {"masks": masks & is_kept}
