from .arithmetic import Arithmetic, checked_arithmetic
from .assignment import Assignment
from .ball import Ball
from .box import box_property
from .cases import cases_of, whole_numbers
from .convolution import PADDING, Convolution, SharedWeights
from .input_rows import is_input_row, rows_of, shared_input_rows, shrunk
from .layers import Affine, Layer, Products
from .merging import merged
from .network import Network, Port, spans
from .property import Goal, Property, Region
from .rows import neuron_of, part, stacked
from .vnncomp import (
    ListedInstance,
    named_networks,
    read_instance_list,
    write_instance_list,
    write_result,
    written_tensor,
)
from .witness import Case, Witness

__all__ = [
    "PADDING",
    "Affine",
    "Arithmetic",
    "Assignment",
    "Ball",
    "Case",
    "Convolution",
    "Goal",
    "Layer",
    "ListedInstance",
    "Network",
    "Port",
    "Products",
    "Property",
    "Region",
    "SharedWeights",
    "Witness",
    "box_property",
    "cases_of",
    "checked_arithmetic",
    "is_input_row",
    "merged",
    "named_networks",
    "neuron_of",
    "part",
    "read_instance_list",
    "rows_of",
    "shared_input_rows",
    "shrunk",
    "spans",
    "stacked",
    "whole_numbers",
    "write_instance_list",
    "write_result",
    "written_tensor",
]
