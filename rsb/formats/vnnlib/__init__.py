"""VNN-LIB specifications: versions 1.0 and 2.0 in, version 1.0 out."""

from .declarations import ELEMENT_TYPES, REAL, DeclaredNetwork, DeclaredTensor
from .equal_inputs import merge_equal_inputs
from .expressions import Constant, Expression
from .formula import Specification
from .products import Factor, output_column
from .reader import property_of, read_property, read_specification, with_its_ball
from .regions import hull
from .writer import write_property
