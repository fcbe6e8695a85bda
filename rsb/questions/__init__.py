"""The usual questions, asked without VNN-LIB: certified accuracy, the largest safe radius, and an output's range."""

from .accuracy import Accuracy, accuracy_of, certified_accuracy
from .bisection import Bracket
from .classifier import Classifier
from .radius import radius_of, safe_radius
from .ranges import Range, output_range
from .record import Row
from .verifier import Verifier
