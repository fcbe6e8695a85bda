"""A sound branch-and-bound verifier for neural networks. It loads neither Gymnasium nor torch."""

import os

import lazy_loader

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # or onnxruntime reports on each model to its maker

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
