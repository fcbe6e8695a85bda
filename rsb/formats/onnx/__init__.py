"""The ONNX importer."""

from .embedding import add_prefix, embeddable
from .file import STANDARD_DOMAINS, read_model, stored_tensors
from .reader import read_network
from .replay import start_session, unoptimised

__all__ = [
    "STANDARD_DOMAINS",
    "add_prefix",
    "embeddable",
    "read_model",
    "read_network",
    "start_session",
    "stored_tensors",
    "unoptimised",
]
