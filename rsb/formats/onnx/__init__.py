"""The ONNX importer."""

from .constants import OPERATORS as CONSTANT_OPERATORS
from .element_types import check_types
from .embedding import add_prefix, embeddable
from .file import (
    NUMBER_TYPES,
    STANDARD_DOMAINS,
    class_numbers,
    classes_of,
    map_keys,
    read_inputs,
    read_model,
    stored_tensors,
    weight_files,
)
from .graph import OPERATORS
from .node import Typed
from .reader import read_network, refusals_of
from .refusal import Refusal
from .replay import start_session, unoptimised
from .shapes import Shape, fix_declared_shapes, fix_shapes, infer_shapes
from .tensor import Computed
