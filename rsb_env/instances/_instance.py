"""An instance: a network with a property."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path

from .._deadline import NEVER, Deadline
from ..formats._network import Network
from ..formats._property import Property


class Instance(ABC):
    """Small and cheap to copy between processes; nothing is read until `load`."""

    name: str  # unique within its suite
    timeout: float  # seconds

    @abstractmethod
    def load(self, deadline: Deadline = NEVER) -> tuple[Network, Property]: ...

    def _sources(self) -> Sequence[Path | bytes]:
        """All that the verdict depends on, the network first, so that a stored result notices a change."""
        return ()
