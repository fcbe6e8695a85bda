"""The networks and tensors that a VNN-LIB 2.0 query declares."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import limits
from .refusal import Refusal, line_at, quoted

REAL = "real"
ELEMENT_TYPES = (
    REAL,
    *(f"float{bits}" for bits in (16, 32, 64)),
    *(f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)),
)
_DECLARATION = re.compile(r'"[^"\n]*"|\(declare-(?:(network)\s*\w+|(?:input|hidden|output)\s*(\w+)\s+(\w+))')


@dataclass(frozen=True)
class DeclaredTensor:
    name: str
    element_type: str  # `real`, or NumPy's name of the type
    shape: tuple[int, ...]
    line: int
    start: int  # its first element's place among the flat inputs, or among the flat outputs
    node: str | None = None  # the ONNX name of a hidden tensor

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def span(self) -> slice:
        return slice(self.start, self.start + self.size)

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(np.float64 if self.element_type == REAL else self.element_type)


@dataclass(frozen=True)
class DeclaredNetwork:
    name: str
    line: int
    equal_to: str | None
    inputs: tuple[DeclaredTensor, ...]
    outputs: tuple[DeclaredTensor, ...]  # the hidden tensors, and then the graph's outputs


def declared_networks(networks: Iterable[Any], header: str) -> tuple[DeclaredNetwork, ...]:
    """From the package's trees, which keep neither lines nor the words for types, and the text before the asserts."""
    network_lines, written = [], {}
    line, position = 1, 0
    for match in _DECLARATION.finditer(header):
        line, position = line - 1 + line_at(header[position : match.start()], len(header)), match.start()
        if match[1]:
            network_lines.append(line)
        elif match[2]:
            written[match[2]] = match[3], line
    sizes = {"inputs": 0, "outputs": 0}

    def tensor(definition: Any, side: str) -> DeclaredTensor:
        word, line = written[definition.name]
        element_type = REAL if word == "Real" else word
        if element_type not in ELEMENT_TYPES:
            cause = f"the element type {quoted(word)} of {definition.name} is not supported"
            raise Refusal(f"{cause}; use real, float16, float32, float64 or an integer type", line)
        node = definition.onnx_name[1:-1] if definition.onnx_name else None
        made = DeclaredTensor(definition.name, element_type, tuple(definition.shape), line, sizes[side], node)
        sizes[side] += made.size
        if sum(sizes.values()) > limits.MAX_VARIABLES:
            raise Refusal(f"{made.name} is past the limit of {limits.MAX_VARIABLES:,} variables", line)
        return made

    declared: dict[str, DeclaredNetwork] = {}
    for network, line in zip(networks, network_lines, strict=True):
        if network.name in declared:
            raise Refusal(f"the network {network.name} is declared twice", line)
        inputs = tuple(tensor(definition, "inputs") for definition in network.inputs)
        outputs = tuple(tensor(definition, "outputs") for definition in (*network.hidden, *network.outputs))
        declared[network.name] = DeclaredNetwork(network.name, line, network.equal_to or None, inputs, outputs)
    return tuple(declared.values())
