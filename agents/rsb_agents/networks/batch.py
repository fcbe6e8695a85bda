"""Observations as the networks read them, and as the replay buffer keeps them: with no more rows than candidates."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

Observations = dict[str, Tensor]
"""float32: `features` [batch, candidates, width], `mask` and `omega` [batch, candidates], `previous` [batch, width]."""

MASKED_LOGIT = -1e9  # finite, so that a probability of zero times its logarithm is zero


class Packed(NamedTuple):
    """One observation without its padding, which is the cheapest form to store."""

    features: np.ndarray  # [candidates, width]
    omega: np.ndarray
    previous: np.ndarray | None


def pack(observation: Mapping[str, np.ndarray]) -> Packed:
    """Returns a copy of one observation without its padding."""
    omega, count, previous = observation["omega"], np.count_nonzero(observation["mask"]), observation.get("previous")
    features = observation["features"].reshape(len(omega), -1)
    return Packed(features[:count].copy(), omega[:count].copy(), None if previous is None else previous.copy())


def collate(states: Sequence[Packed], device: torch.device | str = "cpu") -> Observations:
    """Returns the states as one batch of tensors, padded to the longest of them."""
    if not states:
        return {}
    features, omega, previous = zip(*states, strict=True)
    counts = np.fromiter(map(len, omega), int)
    mask = np.arange(counts.max()) < counts[:, None]
    arrays = {"mask": mask.astype(np.float32)}
    for name, parts in ("features", features), ("omega", omega):
        arrays[name] = np.zeros(mask.shape + parts[0].shape[1:], np.float32)
        arrays[name][mask] = np.concatenate(parts)
    if previous[0] is not None:
        arrays["previous"] = np.stack(previous)
    return {name: torch.as_tensor(array, device=device) for name, array in arrays.items()}


def trimmed(observations: Mapping[str, Tensor | np.ndarray], device: torch.device | str = "cpu") -> Observations:
    """Returns a vector environment's observations as tensors, with no more rows than the longest of them needs."""
    tensors = {name: torch.as_tensor(entry, device=device).float() for name, entry in observations.items()}
    tensors["features"] = tensors["features"].view(*tensors["mask"].shape, -1)
    longest = max(int(tensors["mask"].sum(-1).max()), 1)
    return tensors | {name: tensors[name][:, :longest] for name in ("features", "mask", "omega")}
