"""A counterexample as the tensors that a VNN-LIB 2.0 query declares."""

from dataclasses import dataclass

import numpy as np

from .witness import Witness


@dataclass(frozen=True, eq=False)
class Assignment(Witness):
    """A counterexample to a VNN-LIB 2.0 query. Its flat `inputs` and `outputs` are those of all networks in turn.

    Attributes:
        tensors: Each declared tensor by its name, in the declared order and shape.
        element_types: The declared type of each, such as `float32` or `real`.
    """

    tensors: dict[str, np.ndarray]
    element_types: dict[str, str]
