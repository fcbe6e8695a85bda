"""One node as an operator sees it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from onnx import AttributeProto, NodeProto, helper

from ..rounding import Doubt, Format
from .builder import Builder
from .file import read_tensor
from .ledger import Ledger
from .refusal import Refusal
from .tensor import Computed, Value, as_computed

_REQUIRED: Any = object()


class Typed(NamedTuple):
    """A computed tensor has no type of its own, and a constant may be held in a wider one than the file gives it."""

    value: Value
    dtype: np.dtype


@dataclass(frozen=True)
class Context:
    """What all nodes of a file share."""

    opset: int
    producer: str
    class_numbers: dict[bytes, int]
    builder: Builder
    ledger: Ledger = field(default_factory=Ledger)
    may_spell_gelu: bool = False
    has_fixed_inputs: bool = False
    doubts: dict[int, tuple[np.ndarray, Doubt]] = field(default_factory=dict)  # see computed_constants.py
    formats_seen: set[Format] = field(default_factory=set)
    executed: Iterator[int] = field(default_factory=count)  # counts nodes, and those of a loop on each trip


class Node:
    """Tracks which attributes were read, so that one the operator does not know is refused and never skipped."""

    def __init__(self, proto: NodeProto, inputs: Sequence[Typed | None], context: Context) -> None:
        self.operator = proto.op_type
        self.outputs = list(proto.output)
        self.opset = context.opset
        self.builder, self.ledger, self.class_numbers = context.builder, context.ledger, context.class_numbers
        self._inputs = inputs
        self._attributes = {attribute.name: attribute for attribute in proto.attribute}
        self._read: set[str] = set()

    def has_input(self, index: int) -> bool:
        return index < len(self._inputs) and self._inputs[index] is not None

    def input(self, index: int) -> Value:
        return self._typed(index).value

    def type_of(self, index: int) -> np.dtype:
        return self._typed(index).dtype

    def _typed(self, index: int) -> Typed:
        typed = self._inputs[index] if index < len(self._inputs) else None
        if typed is None:
            raise Refusal(f"input {index} is missing")
        return typed

    def inputs(self) -> list[Value]:
        return [self.input(index) for index in range(max(len(self._inputs), 1))]

    def computed(self, index: int) -> Computed:
        return as_computed(self.input(index))

    def constant(self, index: int) -> np.ndarray:
        value = self.input(index)
        if isinstance(value, Computed):
            raise Refusal(f"input {index} must be a constant, but depends on the network's input")
        return value

    def attribute(self, name: str, default: Any = _REQUIRED) -> Any:
        self._read.add(name)
        attribute = self._attributes.get(name)
        if attribute is None:
            if default is _REQUIRED:
                raise Refusal(f"attribute {name} is missing")
            return default
        if attribute.type == AttributeProto.TENSOR:
            return read_tensor(attribute.t)
        if attribute.type == AttributeProto.GRAPH:
            return attribute.g
        if attribute.type == AttributeProto.STRING:
            return attribute.s.decode(errors="replace")
        if attribute.type in (AttributeProto.INT, AttributeProto.INTS, AttributeProto.FLOAT, AttributeProto.FLOATS):
            return helper.get_attribute_value(attribute)
        if attribute.type == AttributeProto.STRINGS and name == "classlabels_strings":
            return list(attribute.strings)
        if attribute.type == AttributeProto.STRINGS and name == "activations":
            return [text.decode(errors="replace") for text in attribute.strings]
        raise Refusal(f"attribute {name} has an unsupported type")

    def choice(self, name: str, supported: Sequence[Any], default: Any = _REQUIRED) -> Any:
        """An attribute with few supported values. Unless told otherwise, the first is its default."""
        value = self.attribute(name, supported[0] if default is _REQUIRED else default)
        if value not in supported:
            raise Refusal(f"attribute {name}={value!r} is not supported")
        return value

    def flag(self, name: str, default: int = 0) -> bool:
        return bool(self.choice(name, (0, 1), default))

    def integers(self, name: str, index: int, default: Any = _REQUIRED) -> Any:
        """A list that old opsets hold in attribute `name`, and newer ones in input `index`."""
        if not self.has_input(index):
            return self.attribute(name, default)
        values = self.constant(index)
        if values.dtype.kind not in "iu":
            raise Refusal(f"{name} must hold integers")
        return values.ravel().tolist()

    def number(self, name: str, index: int, default: float) -> float:
        """A number that old opsets hold in attribute `name`, and newer ones in input `index`."""
        return float(self.constant(index).item() if self.has_input(index) else self.attribute(name, default))

    def without_effect(self, *names: str) -> None:
        """Accept attributes that cannot change the result, whatever their value."""
        self._read.update(names)

    def refuse_unread_attributes(self) -> None:
        for name in self._attributes:
            if name not in self._read:
                raise Refusal(f"attribute {name} is not supported")


Operator = Callable[[Node], Value | Typed | list[Value] | list[Typed]]  # a bare result has the type of input 0
