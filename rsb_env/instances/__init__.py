"""Another address for the names of `rsb.instances`, which programs rely on."""

from rsb.instances import SUITES, BoxInstance, Instance, load_suite

__all__ = ["SUITES", "BoxInstance", "Instance", "load_suite"]
