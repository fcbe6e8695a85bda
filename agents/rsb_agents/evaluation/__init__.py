"""Comparing methods inside the verifier, on the same instances and budget."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
