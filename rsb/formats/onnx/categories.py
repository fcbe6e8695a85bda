"""The encoders of categories in ai.onnx.ml. The categories are numbers."""

import numpy as np

from .builder import Builder
from .element_types import cast
from .labels import INDEX
from .limits import TENSOR_ELEMENTS
from .logic import is_zero
from .node import Node, Operator, Typed
from .recording import exactly
from .refusal import Refusal
from .roundings import naming_a_place
from .tensor import Computed, as_computed, as_weights

_FLOAT = np.dtype(np.float32)


def _matches(values: Computed, keys: np.ndarray, builder: Builder) -> tuple[Computed, Computed]:
    """For whole numbers: whether each equals each key [values, keys], and whether it equals none."""
    edges, places = np.unique([keys - 0.5, keys + 0.5], return_inverse=True)  # neighbours share a step
    TENSOR_ELEMENTS.check(values.size * len(edges))
    past = builder.activate(values.reshape((-1, 1)) - edges, "step")
    matches = past.weighted_sums(past.positions()[:, places.reshape(2, -1).T], np.array([1, -1]), builder.deadline)
    signs = np.bincount(places.ravel(), np.repeat([-1, 1], len(keys)))
    return matches, past.weighted_sums(past.positions(), signs, builder.deadline) + 1.0


def _keys(node: Node, name: str) -> np.ndarray:
    keys = as_weights(node.attribute(name))
    if len(np.unique(keys)) < len(keys) or np.abs(keys).max() >= 2.0**52:
        raise Refusal(f"attribute {name} must list different numbers below 2^52")
    return keys


@exactly()
def _one_hot_encoder(node: Node) -> Typed:
    keys, values = _keys(node, "cats_int64s"), as_computed(cast(node, INDEX).value)
    matches, is_unknown = _matches(values, keys, node.builder)
    if not node.flag("zeros", 1):  # the run fails on any other number
        if is_unknown.is_constant and is_unknown.bias.any():
            raise Refusal("a fixed input is none of the categories, so every run fails")
        matches = naming_a_place(matches, is_unknown, 1)
    return Typed(matches.reshape((*values.shape, len(keys))), _FLOAT)


@exactly()
def _label_encoder(node: Node) -> Typed:
    values, builder = node.computed(0), node.builder
    if node.type_of(0).kind == "f":
        matches = is_zero(values.reshape((-1, 1)) - _keys(node, "keys_floats"), False, builder)
    else:
        matches, _ = _matches(values, _keys(node, "keys_int64s"), builder)
    defaults = node.attribute("default_int64", -1), node.attribute("default_float", 0.0)
    node.without_effect("default_string")
    is_whole = not node.attribute("values_floats", [])
    codes, default = (
        as_weights(node.attribute("values_int64s" if is_whole else "values_floats")),
        defaults[not is_whole],
    )
    coded = matches.weighted_sums(matches.positions(), codes - default, builder.deadline) + float(default)
    return Typed(coded.reshape(values.shape), INDEX if is_whole else _FLOAT)


OPERATORS: dict[str, Operator] = {
    "ai.onnx.ml.LabelEncoder": _label_encoder,
    "ai.onnx.ml.OneHotEncoder": _one_hot_encoder,
}
