"""Behaviour trees with neural leaves: reading, running, checking, drawing and exporting them."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
