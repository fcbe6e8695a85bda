"""An actor of a user's own design. It is frozen as ONNX, so that its policy runs without torch or the user's file."""

import copy
import logging
import warnings

import numpy as np
import torch
from torch import Tensor, nn

from rsb.strategies.features import Description
from rsb.strategies.policies import LOGIT_LIMIT, ONNX_ENTRY, ActorShape, Describer, OnnxNetwork, Policy
from rsb.support import InputError, blamed_on, load_function

from .batch import Observations

_TOLERANCE = 1e-3


class _Limited(nn.Module):
    def __init__(self, scores: nn.Module) -> None:
        super().__init__()
        self.scores = scores

    def forward(self, features: Tensor, mask: Tensor) -> Tensor:
        scores = self.scores(features, mask)
        if scores.shape != mask.shape:
            raise ValueError(f"forward must give the shape {tuple(mask.shape)} of the mask, not {tuple(scores.shape)}")
        return LOGIT_LIMIT * torch.tanh(scores / LOGIT_LIMIT)


class OwnScores(nn.Module):
    """The actor's log weights [batch, candidates], from the class `FILE.py:CLASS`."""

    def __init__(self, name: str, features: int, width: int) -> None:
        super().__init__()
        self._name, self._features, make = name, features, load_function(name)
        with blamed_on(name):
            self.own = _Limited(make(features, width))

    def decoder_state(self, observations: Observations) -> None:
        """It has none."""

    def forward(self, observations: Observations) -> Tensor:
        with blamed_on(self._name):
            return self.own(observations["features"], observations["mask"])

    def as_onnx(self, rows: int) -> np.ndarray:
        return _as_onnx(self.own, self._name, rows, self._features)


def freeze_module(module: nn.Module, describer: Describer, multiply: bool = False) -> Policy:
    """Freezes a torch module to a policy that splits the candidate with the highest score.

    Args:
        module: Its `forward(features, mask)` takes [batch, candidates, features] and [batch, candidates], and returns
            scores [batch, candidates]. They must not depend on the rows whose mask is 0.
        describer: This says what the rows of features are. `describer_of(env)` returns it.
        multiply: If this is true, the logarithm of the heuristic's score ω is added to each score.

    Returns:
        The policy runs without torch, and its `save(path)` writes a policy file.
    """
    content = _as_onnx(module, type(module).__name__, describer.size, describer.width)
    return Policy({ONNX_ENTRY: content}, ActorShape("onnx", multiply=multiply), describer)


def _as_onnx(module: nn.Module, name: str, rows: int, width: int) -> np.ndarray:
    """The bytes of the graph, once it is seen to score a padded shortlist as torch scores the bare one."""
    module, count = copy.deepcopy(module).eval(), (rows + 1) // 2
    mask = (np.arange(rows) < count).astype(np.float32)
    features = np.random.default_rng(0).standard_normal((rows, width), np.float32) * mask[:, None]
    padded = torch.tensor(features[None]), torch.tensor(mask[None])
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it lists the torchvision operators that it lacks
    with blamed_on(name), warnings.catch_warnings(action="ignore"), torch.random.fork_rng(), torch.no_grad():
        program = torch.onnx.export(module, padded, input_names=["features", "mask"], dynamo=True, verbose=False)
        expected = module(*(part[:, :count] for part in padded))[0].numpy()
    assert program is not None
    graph = (model := program.model_proto).graph
    for part in graph, *graph.node, *graph.input, *graph.output, *graph.value_info:
        del part.metadata_props[:]  # stack traces, with the paths of the user's files
    content = np.frombuffer(model.SerializeToString(), np.uint8)
    frozen = OnnxNetwork(content, rows, width).logits(Description(count, mask, mask, features))
    if not np.allclose(frozen, expected, atol=_TOLERANCE):
        raise InputError(f"{name}: its scores must be finite, and must not depend on rows whose mask is 0")
    return content
