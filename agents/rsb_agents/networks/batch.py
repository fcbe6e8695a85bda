"""Observations as the networks read them, and as the replay buffer keeps them: with no more rows than candidates."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from rsb.strategies.features import EdgeList

from .graphs import joined, packed_graph

Observations = dict[str, Tensor]
"""float32: `features` [batch, candidates, width], `mask` and `omega` [batch, candidates], `previous` [batch, width].

The observation `edges` adds all graphs as one: `nodes` [nodes, 4], `edge_weight` [edges], and in int64 `edge_index`
[2, edges] and `candidates` [batch, candidates], which index the nodes.
"""

MASKED_LOGIT = -1e9  # finite, so that a probability of zero times its logarithm is zero


class Packed(NamedTuple):
    """One observation without its padding, which is the cheapest form to store."""

    features: np.ndarray  # [candidates, width]
    omega: np.ndarray
    previous: np.ndarray | None
    graph: EdgeList | None = None  # under the observation `edges`


def pack(observation: Mapping[str, Any]) -> Packed:
    """Returns a copy of one observation without its padding."""
    omega, count, previous = observation["omega"], np.count_nonzero(observation["mask"]), observation.get("previous")
    features = observation["features"].reshape(len(omega), -1)
    graph = packed_graph(observation["graph"], observation["candidates"][:count]) if "graph" in observation else None
    return Packed(features[:count].copy(), omega[:count].copy(), None if previous is None else previous.copy(), graph)


def collate(states: Sequence[Packed], device: torch.device | str = "cpu") -> Observations:
    """Returns the states as one batch of tensors, padded to the longest of them."""
    if not states:
        return {}
    features, omega, previous, graphs = zip(*states, strict=True)
    counts = np.fromiter(map(len, omega), int)
    mask = np.arange(counts.max()) < counts[:, None]
    arrays = {"mask": mask.astype(np.float32)}
    for name, parts in ("features", features), ("omega", omega):
        arrays[name] = np.zeros(mask.shape + parts[0].shape[1:], np.float32)
        arrays[name][mask] = np.concatenate(parts)
    if previous[0] is not None:
        arrays["previous"] = np.stack(previous)
    if graphs[0] is not None:
        arrays |= joined(graphs, mask.shape[1])
    return {name: torch.as_tensor(array, device=device) for name, array in arrays.items()}


def trimmed(observations: Mapping[str, Tensor | np.ndarray], device: torch.device | str = "cpu") -> Observations:
    """Returns a vector environment's observations as tensors, with no more rows than the longest of them needs."""
    if "graph" in observations:
        rows = zip(*observations.values(), strict=True)
        return collate([pack(dict(zip(observations, row, strict=True))) for row in rows], device)
    tensors = {name: torch.as_tensor(entry, device=device).float() for name, entry in observations.items()}
    tensors["features"] = tensors["features"].view(*tensors["mask"].shape, -1)
    longest = max(int(tensors["mask"].sum(-1).max()), 1)
    return tensors | {name: tensors[name][:, :longest] for name in ("features", "mask", "omega")}
