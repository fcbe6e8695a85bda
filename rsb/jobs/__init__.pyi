from .base import Workers
from .choosing import declare_workers, open_workers

__all__ = ["Workers", "declare_workers", "open_workers"]
