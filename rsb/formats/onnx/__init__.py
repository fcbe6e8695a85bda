"""The ONNX importer."""

from .embedding import add_prefix, embeddable
from .file import STANDARD_DOMAINS, class_numbers, classes_of, map_keys, read_model, stored_tensors, weight_files
from .reader import read_network
from .replay import start_session, unoptimised

__all__ = [
    "STANDARD_DOMAINS",
    "add_prefix",
    "class_numbers",
    "classes_of",
    "embeddable",
    "map_keys",
    "read_model",
    "read_network",
    "start_session",
    "stored_tensors",
    "unoptimised",
    "weight_files",
]
