"""The ONNX importer."""

from .embedding import add_prefix, embeddable
from .file import (
    STANDARD_DOMAINS,
    class_numbers,
    classes_of,
    map_keys,
    read_inputs,
    read_model,
    stored_tensors,
    weight_files,
)
from .reader import read_network, refusals_of
from .replay import start_session, unoptimised
from .shapes import Shape, fix_declared_shapes, fix_shapes, infer_shapes
