"""An instance: a network with a property."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path

from rsb.formats import Network, Property
from rsb.support import NEVER, Deadline


class Instance(ABC):
    """Small and cheap to copy between processes; nothing is read until `load`."""

    name: str  # unique within its suite
    timeout: float  # seconds

    @abstractmethod
    def load(self, deadline: Deadline = NEVER) -> tuple[Network, Property]: ...

    def _sources(self) -> Sequence[Path | bytes]:
        """All that the verdict depends on, the network first, so that a stored result notices a change."""
        return ()
