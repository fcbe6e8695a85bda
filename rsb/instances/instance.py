"""An instance: a network with a property."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path

from rsb.formats import Arithmetic, Network, Property
from rsb.formats.queries import Source
from rsb.formats.vnnlib import write_property
from rsb.support import NEVER, Deadline, InputError


class Instance(ABC):
    """A network with a property. It is cheap to copy between processes, as no file is read until it is used.

    Attributes:
        name: A name that is unique within its suite.
        timeout: Its default limit in seconds.
        arithmetic: What its verdict speaks of: `rounded` for the network as it runs, or `exact` for real numbers.
    """

    name: str
    timeout: float
    arithmetic: Arithmetic = "rounded"

    @abstractmethod
    def load(self, deadline: Deadline = NEVER) -> tuple[Network, Property]: ...

    def files(self, folder: Path) -> tuple[Source | Mapping[str, Source], Path]:
        """As `rsb.verify` takes them. If it has no specification, one is written to the folder."""
        write_property(self.load()[1], specification := folder / "property.vnnlib")
        return self._model(), specification

    def _model(self) -> Source:
        raise InputError(f"{self.name}: it has no ONNX network")

    def _sources(self) -> Sequence[Path | bytes]:
        """What the verdict depends on besides the arithmetic, the network first, so that a change is noticed."""
        return ()
