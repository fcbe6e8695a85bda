"""What every part needs: errors, deadlines, files, flags, plug-ins and progress bars."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
