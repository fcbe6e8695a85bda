"""Built-in networks, instance generation and named suites."""

from ._instance import Instance
from ._loading import SUITES, load_suite

__all__ = ["SUITES", "Instance", "load_suite"]
