"""What the verifier's intervals say of every run of a network on a box of inputs."""

from contextlib import suppress
from functools import cached_property, lru_cache

import numpy as np

from rsb.formats import Network
from rsb.support import InputError

LARGEST = 1e30  # nothing is proven of larger inputs or outputs

_ROOMY = 1e6  # most networks cannot fail on inputs up to this size, and one look then serves for all boxes
_BOXES_KEPT = 256


def ceiling_of(network: Network) -> float:
    """A run does not fail while `output` is defined and below this size. A head subtracts one score from another."""
    return min(LARGEST, float(np.finfo(network.outputs[0].dtype).max) / 4) if network.softmax else LARGEST


class Ranges:
    """Of a network in rounded arithmetic. A box is [2, inputs], as the network is fed."""

    def __init__(self, network: Network) -> None:
        self._network, self._ends = network, lru_cache(_BOXES_KEPT)(_ends)

    def is_defined(self, box: np.ndarray) -> bool:
        """True only if no run overflows, wraps around, or leaves a domain."""
        return (self._is_defined_widely and bool(np.abs(box).max() <= _ROOMY)) or self._is_defined(box)

    def of(self, box: np.ndarray, output: int) -> tuple[float, float]:
        if (network := self._with_head) is None:
            return -np.inf, np.inf
        if (values := network.labels.get(output)) is not None:
            return float(values[0]), float(values[-1])
        low, high = self._ends(network, box.tobytes())[:, output].tolist()
        return (low, high) if low <= high else (-np.inf, np.inf)

    def _is_defined(self, box: np.ndarray) -> bool:
        return bool(np.abs(self._ends(self._network, box.tobytes())).max() < ceiling_of(self._network))

    @cached_property
    def _is_defined_widely(self) -> bool:
        return self._is_defined(np.outer([-_ROOMY, _ROOMY], np.ones(self._network.input_size)))

    @cached_property
    def _with_head(self) -> Network | None:
        with suppress(InputError):
            return self._network.write_head(self._network) if self._network.write_head else self._network
        return None


def _ends(network: Network, packed: bytes) -> np.ndarray:
    """[2, outputs], or NaN."""
    assert network.rounding and network.output.slots is not None
    if not np.abs(box := np.frombuffer(packed).reshape(2, -1)).max() < LARGEST:
        return np.full((2, network.output_size), np.nan)
    return np.hstack(network.rounding.on(*box).of(network.output.slots)[:2]).T
