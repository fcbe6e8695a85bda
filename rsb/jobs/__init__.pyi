from .base import Workers
from .choosing import cores, declare_workers, open_workers

__all__ = ["Workers", "cores", "declare_workers", "open_workers"]
