"""A frozen actor of a user's own design, kept in the policy file as ONNX."""

import numpy as np
import onnx
from onnx.external_data_helper import uses_external_data

from rsb.compiled import PRODUCT, WIDTH, spend
from rsb.formats.onnx import start_session, stored_tensors
from rsb.strategies.features import RAW_FEATURES, Description, EdgeList
from rsb.support import InputError

from .onnx_work import OnnxWork

ONNX_ENTRY = "onnx"


class OnnxNetwork:
    """The ONNX graph maps some of the arrays of `actor_inputs` to log weights [1, rows]."""

    def __init__(self, content: np.ndarray, rows: int, width: int, reads_edges: bool = False) -> None:
        try:
            model = onnx.load_from_string(content.tobytes())
            if any(map(uses_external_data, stored_tensors(model.graph))):
                raise ValueError("it refers to another file")
            self._session, self._weights = start_session(model), content.size // 4
            self._inputs = [entry.name for entry in self._session.get_inputs()]
            self._work = OnnxWork(model.graph)
            self.logits(made_up_description(rows, width, reads_edges))
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise InputError(f"onnxruntime cannot run the actor on {width} features: {error}") from None

    def logits(self, description: Description) -> np.ndarray:
        count, omega, graph = description.count, description.omega, description.graph
        inputs = actor_inputs(description)
        (weights,) = self._session.run(None, {name: inputs[name] for name in self._inputs})
        if graph is None:
            spend(PRODUCT, len(omega) * self._weights // WIDTH)
        else:
            self._work.charge(len(graph.nodes), len(graph.links))
        return weights[0, :count] + np.log(omega[:count])


def actor_inputs(description: Description) -> dict[str, np.ndarray]:
    """A batch of one subproblem, by the names of an actor's arguments."""
    rows, graph = len(description.omega), description.graph
    mask = (np.arange(rows) < description.count).astype(np.float32)
    inputs = {"features": description.features[None], "mask": mask[None]}
    if graph is None:
        return inputs
    candidates = np.zeros((1, rows), np.int64)
    candidates[0, : description.count] = graph.candidates
    edge_index = np.ascontiguousarray(graph.links.T, np.int64)
    return inputs | dict(nodes=graph.nodes, edge_index=edge_index, edge_weight=graph.weights, candidates=candidates)


def made_up_description(rows: int, width: int, with_edges: bool, seed: int = 0) -> Description:
    """Random rows, half of which are padding, to try an actor on. Each seed has a graph of another size."""
    random, count = np.random.default_rng(seed), (rows + 1) // 2
    omega = (np.arange(rows) < count).astype(np.float32)
    features = random.standard_normal((rows, width), np.float32) * omega[:, None]
    description = Description(count, np.zeros(rows, np.int32), omega, features)
    if not with_edges:
        return description
    nodes = rows + 17 + 6 * seed
    pairs = np.column_stack(np.triu_indices(min(nodes, 64 + seed), 1)).astype(np.int32)
    links = random.permutation(pairs)[: 3 * nodes + 1]
    raw, weights = (random.standard_normal(shape, np.float32) for shape in ((nodes, len(RAW_FEATURES)), len(links)))
    return description._replace(graph=EdgeList(raw, links, weights, random.permutation(nodes)[:count]))
