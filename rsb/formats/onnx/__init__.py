"""The ONNX importer."""

from .file import read_model, stored_tensors
from .reader import read_network
from .replay import start_session

__all__ = ["read_model", "read_network", "start_session", "stored_tensors"]
