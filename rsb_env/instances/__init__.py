"""Built-in networks, instance generation and named suites."""

from ._box import BoxInstance
from ._instance import Instance
from ._loading import SUITES, load_suite

__all__ = ["SUITES", "BoxInstance", "Instance", "load_suite"]
