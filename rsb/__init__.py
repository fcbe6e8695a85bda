"""A sound branch-and-bound verifier for neural networks. It loads neither Gymnasium nor torch."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
