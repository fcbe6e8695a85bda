"""An instance that a program makes, with no specification file."""

import sys
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from onnx import ModelProto

from rsb.formats import Arithmetic, Network, Property, checked_arithmetic
from rsb.formats.queries import box_query
from rsb.support import NEVER, Deadline

from .cache import network_of
from .instance import Instance


@dataclass(eq=False)
class BoxInstance(Instance):
    """An instance that needs no specification file.

    The network, the box, the unsafe set and `arithmetic` are as `rsb.verify_box` takes them. `name` stands for it in
    tables, and `timeout` is its default limit in seconds.
    """

    network: str | Path | ModelProto
    lower: ArrayLike
    upper: ArrayLike
    unsafe: Sequence[tuple[ArrayLike, ArrayLike]]
    _: KW_ONLY
    name: str = "box"
    timeout: float = 30.0
    arithmetic: Arithmetic = "rounded"

    def __post_init__(self) -> None:
        checked_arithmetic(self.arithmetic)

    def load(self, deadline: Deadline = NEVER) -> tuple[Network, Property]:
        box = self.lower, self.upper, self.unsafe, False
        query = box_query(self.network, *box, deadline, network_of, self.arithmetic)
        return query.network, query.prop

    def _model(self) -> str | Path | ModelProto:
        return self.network

    def _sources(self) -> Sequence[Path | bytes]:
        with np.printoptions(threshold=sys.maxsize, floatmode="unique"):
            numbers = repr((self.lower, self.upper, self.unsafe)).encode()
        return self.network.SerializeToString() if isinstance(self.network, ModelProto) else Path(self.network), numbers
