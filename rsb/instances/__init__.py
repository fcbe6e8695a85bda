"""Built-in networks, instance generation and named suites."""

from .box import BoxInstance
from .digests import digest, external_weights_digest, instance_digests
from .folder import make_folder
from .images import read_images
from .instance import Instance
from .loading import SUITES, load_suite, unique_names
from .suites import RECIPES, make_suite

__all__ = [
    "RECIPES",
    "SUITES",
    "BoxInstance",
    "Instance",
    "digest",
    "external_weights_digest",
    "instance_digests",
    "load_suite",
    "make_folder",
    "make_suite",
    "read_images",
    "unique_names",
]
