from .box import box_property
from .cases import cases_of, whole_numbers
from .network import Affine, Layer, Network
from .property import Goal, Property, Region
from .vnncomp import ListedInstance, read_instance_list, write_instance_list, write_result
from .witness import Case, Witness

__all__ = [
    "Affine",
    "Case",
    "Goal",
    "Layer",
    "ListedInstance",
    "Network",
    "Property",
    "Region",
    "Witness",
    "box_property",
    "cases_of",
    "read_instance_list",
    "whole_numbers",
    "write_instance_list",
    "write_result",
]
