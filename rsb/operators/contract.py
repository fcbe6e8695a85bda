"""What a nonlinearity f has to provide. `tests/operators/` holds every registered one to it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

State = Any
"""A subproblem in compiled code: the pointers of `rsb.bounds.kernel.Dual`. `j` is the first neuron of a vector."""

Line = tuple[Any, Any]  # slope and shift


@dataclass(frozen=True)
class Operator:
    """A proof rests on the flags, `jumps_within`, the functions on float64 arrays, and `least_term` of its code.

    Mistakes in the rest can only slow the search down.
    """

    name: str
    is_rectifier: bool  # f is max(z, 0), so a neuron whose sign is known is linear and is folded out
    is_never_negative: bool
    narrowest: float  # an interval that is no wider is not split
    runtime_error: float  # the error of onnxruntime's f, in float32 epsilons of 1 or of f, whichever is larger

    # On float64 arrays. Outside the domain of f the results are not finite.
    exact: Callable[[np.ndarray], np.ndarray]
    image: Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]  # of intervals, to within a rounding
    linearised: Callable[..., tuple[np.ndarray, ...]]  # (lower, upper), stable for a ReLU: slope, shift, largest miss

    # On torch tensors: (the fields of `Dual` by name) to the lines below and above
    batched_lines: Callable[[Mapping[str, Any]], tuple[Line, Line]]

    stake: float = 1.0  # how far f rises over a typical interval, against a ReLU
    jumps_within: float | None = None  # f is a staircase, with a jump at each whole number up to this magnitude
    price: int = 0  # of `least_term` on one vector, in float64 evaluations of a curve
    is_linked: bool = False  # its code is compiled apart from the kernels

    @property
    def is_identity(self) -> bool:
        return self.name == "identity"

    @property
    def is_piecewise_linear(self) -> bool:
        return self.is_rectifier or self.is_identity or self.jumps_within is not None


@dataclass(frozen=True)
class Code:
    """What kernels call. The ReLU's and the sigmoid's is compiled into them, and all other operators are linked."""

    # On float32 vectors
    value: Callable[..., Any]  # (z)
    derivative: Callable[..., Any]  # (z, f(z))
    blurred_derivative: Callable[..., Any]  # (z, reach): smoothed over about that distance, for the attack
    split_point: Callable[..., Any]  # (lower, upper)
    enclose: Callable[..., Any]  # (state, j): fit both lines to the interval
    place_lines: Callable[..., Any]  # (state, j): set both lines from `low_slope` or `tangent`, whichever is learned
    line_gradient: Callable[..., Any]  # (state, j, coefficient, z): of the bound, in what is learned
    turn_lines: Callable[..., Any]  # (state, j, step, direction): move what is learned, and place the lines

    # In float64
    least_term: Callable[..., Any]  # vectors (a, λ, lower, upper): in each lane, at most the least a f(z) - λ z
    exact_value: Callable[..., Any]  # (z), on one number
    gap: Callable[..., Any]  # (lower, upper), on numbers: about how far the lines stray from f
