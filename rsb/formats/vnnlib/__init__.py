"""VNN-LIB specifications: versions 1.0 and 2.0 in, version 1.0 out."""

from .reader import read_property
from .writer import write_property

__all__ = ["read_property", "write_property"]
