"""The frozen pointer actor in numpy. It mirrors `rsb_agents`' pointer network, which tests hold it to."""

import numpy as np
import scipy  # loads `special`, which is slow to import, on first use

from rsb.compiled import BLOCK, WIDTH, spend
from rsb.strategies.features import Description

from .graph_encoder import GraphSettings
from .set_network import LOGIT_LIMIT


def pointer_shapes(graph: GraphSettings, width: int, glimpses: int) -> dict[str, tuple[int, ...]]:
    """The names and shapes are torch's: each weight is [outputs, inputs]."""
    linear = {"fusion.joined": (width, graph.width * (graph.raw + graph.gcn))}
    if graph.raw:
        linear["fusion.raw"] = graph.width, graph.raw_width
    shapes: dict[str, tuple[int, ...]] = {"start": (width,)}
    for name in *(f"reader.glimpses.{index}" for index in range(glimpses)), "pointer":
        linear[f"{name}.query"] = width, width
        shapes |= {f"{name}.key.weight": (width, width), f"{name}.score.weight": (1, width)}
    for name, shape in linear.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    for name in "reader.encoder.{}_ih_l0", "reader.encoder.{}_hh_l0", "reader.decoder.{}_ih", "reader.decoder.{}_hh":
        shapes |= {name.format("weight"): (4 * width, width), name.format("bias"): (4 * width,)}
    return shapes


class PointerNetwork:
    def __init__(self, weights: dict[str, np.ndarray], graph: GraphSettings, glimpses: int) -> None:
        self._weights, self._raw, self._glimpses = weights, graph.raw_width, glimpses

    def logits(self, description: Description) -> np.ndarray:
        """log ω plus the clipped score of each candidate."""
        weights, count, previous = self._weights, description.count, description.previous
        assert previous is not None
        spend(BLOCK, count * sum(weight.size for weight in weights.values()) // WIDTH)
        rows = np.vstack([description.features[:count], previous])
        if self._raw:
            rows = np.hstack([self._linear("fusion.raw", rows[:, : self._raw]), rows[:, self._raw :]])
        fused = self._linear("fusion.joined", rows)
        encoded, memory = self._lstm("reader.encoder.{}_l0", fused[:count], *np.zeros((2, fused.shape[1]), np.float32))
        state = fused[count] if previous.any() else weights["start"]
        query = self._lstm("reader.decoder.{}", state[None], encoded[-1], memory)[0][0]
        for index in range(self._glimpses):
            scores = self._attend(f"reader.glimpses.{index}", encoded, query)
            shares = np.exp(scores - scores.max())
            query = shares @ encoded / shares.sum()
        return np.log(description.omega[:count]) + LOGIT_LIMIT * np.tanh(self._attend("pointer", encoded, query))

    def _linear(self, name: str, inputs: np.ndarray) -> np.ndarray:
        return inputs @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"]

    def _attend(self, name: str, encoded: np.ndarray, query: np.ndarray) -> np.ndarray:
        keys = encoded @ self._weights[f"{name}.key.weight"].T
        return np.tanh(keys + self._linear(f"{name}.query", query)) @ self._weights[f"{name}.score.weight"][0]

    def _lstm(
        self, name: str, inputs: np.ndarray, output: np.ndarray, memory: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The output after each input, and the last memory."""
        from_input, from_output, *biases = (
            self._weights[name.format(part)] for part in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
        )
        outputs, width = np.empty_like(inputs), len(output)
        for step, driven in enumerate(inputs @ from_input.T + sum(biases)):
            z = driven + from_output @ output
            gates = scipy.special.expit(z)
            memory = gates[width : 2 * width] * memory + gates[:width] * np.tanh(z[2 * width : 3 * width])
            outputs[step] = output = gates[3 * width :] * np.tanh(memory)
        return outputs, memory
