"""From a torch module to ONNX, so that its policy runs without torch or the user's file."""

import copy
import inspect
import logging
import warnings
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import torch
from torch import Tensor, nn

from rsb.strategies.policies import (
    EDGES_AXIS,
    NODES_AXIS,
    ONNX_ENTRY,
    ActorShape,
    Describer,
    OnnxNetwork,
    Policy,
    actor_inputs,
    made_up_description,
)
from rsb.support import InputError, blamed_on
from rsb_env import Observer, Rows, bare_observer, observer_named

_ROW_INPUTS = ("features", "mask")
_GRAPH_INPUTS = ("nodes", "edge_index", "edge_weight", "candidates")
_TOLERANCE = 1e-3


def freeze_module(
    module: nn.Module,
    describer: str | Observer | gymnasium.Env[Any, Any] | Describer = "shortlist",
    multiply: bool = False,
    *,
    path: str | Path | None = None,
) -> Policy:
    """Freezes a torch module to a policy that splits the candidate with the highest score.

    Args:
        module: Its `forward` takes `features` [batch, candidates, features], and `mask` [batch, candidates] if it has a
            second argument. Under the observation `edges` it takes, by name, any of those and of `nodes`, `edge_index`,
            `edge_weight` and `candidates`, as `collate` gives them. It returns scores [batch, candidates] or [batch,
            candidates, 1], which must not depend on the rows whose mask is 0.
        describer: This says what the module reads. It is what the environment takes as `observation`, an env, or what
            `describer_of(env)` returns.
        multiply: If this is true, the logarithm of the heuristic's score ω is added to each score.
        path: The policy file is written there.

    Returns:
        The policy runs without torch, and its `save(path)` writes a policy file.
    """
    if not isinstance(module, nn.Module):
        raise InputError(f"only a torch module can be frozen, not {module!r:.60}")
    describer, name = _describer_of(describer), type(module).__name__
    content = as_onnx(ByPosition(module, name, bool(describer.edges)), name, describer.size, describer.width)
    policy = Policy({ONNX_ENTRY: content}, ActorShape("onnx", multiply=multiply), describer)
    if path is not None:
        policy.save(path)
    return policy


def _describer_of(source: Any) -> Describer:
    if isinstance(source, Describer):
        return source
    observer = bare_observer(source) if isinstance(source, gymnasium.Env) else observer_named(source)
    if not isinstance(observer, Rows):
        raise InputError("a frozen module reads a row for each candidate; use the observation shortlist, all or edges")
    return observer.describer


class ByPosition(nn.Module):
    """Takes the tensors that `inputs` names, and gives a user's module those that it asks for."""

    def __init__(self, scores: nn.Module, name: str, with_edges: bool) -> None:
        super().__init__()
        self.scores, self.with_edges = scores, with_edges
        self.inputs = _ROW_INPUTS + _GRAPH_INPUTS * with_edges
        with blamed_on(name):
            parameters = inspect.signature(scores.forward).parameters.values()
        needed = [one.name for one in parameters if one.default is one.empty and one.kind == one.POSITIONAL_OR_KEYWORD]
        if not with_edges and (len(needed) > len(_ROW_INPUTS) or "edge_index" in needed):
            raise InputError(f"{name}: forward takes {', '.join(needed)}, but only the observation edges has a graph")
        if with_edges and (unknown := [one for one in needed if one not in self.inputs]):
            raise InputError(f"{name}: forward may take {', '.join(self.inputs)}, but not {unknown[0]}")
        self._asked = [one.name for one in parameters if one.name in self.inputs]
        self._takes_mask = len(parameters) > 1 or any(one.kind == one.VAR_POSITIONAL for one in parameters)

    def forward(self, *inputs: Tensor) -> Tensor:
        given = dict(zip(self.inputs, inputs, strict=True))
        if self.with_edges:
            scores = self.scores(**{name: given[name] for name in self._asked})
        else:
            scores = self.scores(*inputs[: 1 + self._takes_mask])
        if scores.shape not in (wanted := given["mask"].shape, (*wanted, 1)):
            raise ValueError(f"forward must give the shape {tuple(wanted)} of the mask, not {tuple(scores.shape)}")
        return scores if scores.dim() == 2 else scores[..., 0]


def as_onnx(module: ByPosition, name: str, rows: int, width: int) -> np.ndarray:
    """The bytes of the graph, once it is seen to score a padded shortlist as torch scores the bare one."""
    module = copy.deepcopy(module).cpu().eval()
    traced, other = (made_up_description(rows, width, module.with_edges, seed) for seed in (0, 1))
    bare = other._replace(omega=other.omega[: other.count], features=other.features[: other.count])
    with blamed_on(name), warnings.catch_warnings(action="ignore"), torch.random.fork_rng(devices=[]), torch.no_grad():
        expected = module(*map(torch.tensor, actor_inputs(bare).values()))[0].numpy()
        content = _exported(module, tuple(map(torch.tensor, actor_inputs(traced).values())))
    frozen = OnnxNetwork(content, rows, width, module.with_edges)
    with blamed_on(name):
        scores = frozen.logits(other)
    if not (np.isfinite(expected).all() and np.allclose(scores, expected, _TOLERANCE, _TOLERANCE)):
        raise InputError(f"{name}: its scores must be finite, and must not depend on rows whose mask is 0")
    return content


def _exported(module: ByPosition, inputs: tuple[Tensor, ...]) -> np.ndarray:
    axes = {"nodes": {0: NODES_AXIS}, "edge_index": {1: EDGES_AXIS}, "edge_weight": {0: EDGES_AXIS}}
    varying = (tuple(axes.get(name) for name in module.inputs),) if module.with_edges else None
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it lists the torchvision operators that it lacks
    try:
        program = torch.onnx.export(
            module, inputs, input_names=module.inputs, dynamic_shapes=varying, dynamo=True, verbose=False
        )
    except torch.onnx.OnnxExporterError as error:  # its own message fills a screen
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise ValueError(f"torch cannot export it to ONNX: {cause:.200}") from error
    assert program is not None
    graph = (model := program.model_proto).graph
    for part in graph, *graph.node, *graph.input, *graph.output, *graph.value_info:
        del part.metadata_props[:]  # stack traces, with the paths of the user's files
    return np.frombuffer(model.SerializeToString(), np.uint8)
