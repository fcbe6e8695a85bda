"""Built-in networks, instance generation and named suites. Only the fitting of networks loads torch."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
