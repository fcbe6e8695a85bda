"""Networks and properties, and the VNN-COMP files that list them. The subpackages read ONNX and VNN-LIB."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
