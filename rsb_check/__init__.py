"""Checks a certificate that a property of a network holds. docs/reference/certificates.md has the format."""

from .network import read_network
from .proof import Proved, check
from .records import MAGIC, VERSION, Kind
from .rejection import Rejected
from .specification import read_specification

__all__ = ["MAGIC", "VERSION", "Kind", "Proved", "Rejected", "check", "read_network", "read_specification"]
