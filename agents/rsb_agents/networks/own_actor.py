"""An actor of a user's own design, in training."""

import numpy as np
import torch
from torch import Tensor, nn

from rsb.strategies.policies import LOGIT_LIMIT
from rsb.support import blamed_on, load_function

from .batch import Observations
from .freezing import ByPosition, as_onnx


class _Limited(ByPosition):
    def forward(self, *inputs: Tensor) -> Tensor:
        return LOGIT_LIMIT * torch.tanh(super().forward(*inputs) / LOGIT_LIMIT)


class OwnScores(nn.Module):
    """The actor's log weights [batch, candidates], from the class `FILE.py:CLASS`."""

    def __init__(self, name: str, features: int, width: int, with_edges: bool = False) -> None:
        super().__init__()
        self._name, self._features, make = name, features, load_function(name)
        with blamed_on(name):
            module = make(features, width)
        self.own = _Limited(module, name, with_edges)

    def decoder_state(self, observations: Observations) -> None:
        """It has none."""

    def forward(self, observations: Observations) -> Tensor:
        with blamed_on(self._name):
            return self.own(*(observations[name] for name in self.own.inputs))

    def as_onnx(self, rows: int) -> np.ndarray:
        return as_onnx(self.own, self._name, rows, self._features)
