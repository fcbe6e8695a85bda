"""A frozen policy as a branching rule, and its file: safetensors with versioned metadata."""

import json
import zlib
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from .._errors import InputError
from ..verifier._neuron_problem import NeuronProblem
from ..verifier._problem import Subproblem
from ._features import FEATURE_NAMES, FEATURE_VERSION, FeatureSettings, describe
from ._heuristics import NeuronRule
from ._set_network import SetNetwork, weight_shapes

POLICY_FILE = "policy.safetensors"  # its name in a run folder
_FORMAT_VERSION = 1
_METADATA_KEY = "rsb_policy"  # a single key, because safetensors writes several in no fixed order
_NETWORK_KIND = "set"


class Policy(NeuronRule):
    """Splits the shortlisted candidate with the largest ω·weight. It keeps no state, so threads may share it."""

    def __init__(self, weights: dict[str, np.ndarray], features: FeatureSettings) -> None:
        width = weights["embed.bias"].size if "embed.bias" in weights else 0
        if not width or {name: array.shape for name, array in weights.items()} != weight_shapes(
            len(FEATURE_NAMES), width
        ):
            raise InputError(f"the weights are not those of a set network on {len(FEATURE_NAMES)} features")
        if not all(array.dtype == np.float32 and np.isfinite(array).all() for array in weights.values()):
            raise InputError("the weights are not all finite float32 numbers")
        self.weights, self.features, self._network = weights, features, SetNetwork(weights)

    def choose(self, problem: NeuronProblem, subproblem: Subproblem) -> int:
        count, neurons, omega, features = describe(problem, subproblem, self.features)
        return int(neurons[self._network.best(count, omega, features)])

    def save(self, path: str | Path) -> None:
        """Write the file in one move, so that an interrupted run leaves the earlier policy whole."""
        metadata = {
            "format_version": _FORMAT_VERSION,
            "network": _NETWORK_KIND,
            "feature_version": FEATURE_VERSION,
            "features": asdict(self.features),
            "checksum": _checksum(self.weights),
        }
        partial = Path(f"{path}.partial")
        partial.write_bytes(save(self.weights, {_METADATA_KEY: json.dumps(metadata)}))
        partial.replace(path)


def policy_file(file_or_run_folder: str | Path) -> Path:
    path = Path(file_or_run_folder)
    return path / POLICY_FILE if path.is_dir() else path


def load_policy(file_or_run_folder: str | Path) -> Policy:
    path = policy_file(file_or_run_folder)
    if not path.is_file():
        raise InputError(f"{path}: no such policy file")
    try:
        with safe_open(path, "numpy") as file:
            metadata = json.loads((file.metadata() or {})[_METADATA_KEY])
            _check_versions(metadata)
            names = file.keys()
            weights = {name: file.get_tensor(name) for name in names}
        if _checksum(weights) != metadata["checksum"]:
            raise InputError("damaged: the weights do not match their checksum")
        if metadata["features"].keys() != asdict(FeatureSettings()).keys():
            raise InputError("made for other feature settings than this version of rsb has")
        return Policy(weights, FeatureSettings(**metadata["features"]))
    except (InputError, OSError) as error:
        raise InputError(f"{path}: {error}") from None
    except (SafetensorError, AttributeError, KeyError, RecursionError, TypeError, ValueError):
        raise InputError(f"{path}: damaged, or not a policy file") from None


def _check_versions(metadata: dict[str, Any]) -> None:
    for key, known in (
        ("format_version", _FORMAT_VERSION),
        ("network", _NETWORK_KIND),
        ("feature_version", FEATURE_VERSION),
    ):
        if metadata[key] != known:
            raise InputError(f"its {key} is {metadata[key]!r}, but this version of rsb runs only {known!r}")


def _checksum(weights: dict[str, np.ndarray]) -> int:
    return zlib.crc32(b"".join(weights[name].tobytes() for name in sorted(weights)))
