"""The data that the kernel works on.

With the stable neurons folded out, a network is z = R v + bias and h = f(z) over the variables v = (x, h), where
x lies in [-1, 1]. The inputs and each layer are padded to whole vectors; a padding neuron has the interval [0, 0].
"""

from typing import NamedTuple

import numpy as np

from rsb.compiled import (
    STREAM,
    VECTOR,
    WIDTH,
    Blocks,
    Confined,
    Pointer,
    blocks,
    charge,
    copy,
    in_lanes,
    inlined,
    one_function,
    pointer,
)
from rsb.operators import is_rectifier


class Folded(NamedTuple):
    inputs: int
    neurons: int
    rows: Blocks  # R in float32
    columns: Blocks  # its transpose
    bias: np.ndarray  # float32 [neurons]
    exact_rows: Blocks  # R in float64
    exact_bias: np.ndarray
    error: np.ndarray  # float64 [neurons]: a bound on all rounding in the use of that row
    kind: np.ndarray  # int8 [neurons / WIDTH]: the operator of each vector
    width: np.ndarray  # float32 [neurons]: of each interval at the root, and positive
    box: np.ndarray  # float32 [2 * inputs]: the lower ends of x, then the upper; ±1 until a move narrows them
    cut_owner: np.ndarray  # int32 [cuts, padded]: the last neurons are cuts, each of this neuron; -1 if of none
    is_rounded: int  # 1 if `error` holds the allowance for a run's rounding, which float32 would notice
    ball: np.ndarray  # packed, if x lies in one too; otherwise empty


class Objective(NamedTuple):
    """Affine rows over the variables. A subproblem is closed when a weighted mean of them is positive all over it."""

    rows: np.ndarray  # float32 [rows, variables]
    exact_rows: np.ndarray  # float64
    bias: np.ndarray  # float64 [rows]
    error: np.ndarray  # float64 [rows]


class Dual(NamedTuple):
    """The state of one subproblem, as pointers into one float32 array, in this order."""

    lower: Pointer  # [neurons] each: the interval of z
    upper: Pointer
    low_slope: Pointer  # a line below f on the interval; for a ReLU the slope is α
    low_shift: Pointer
    high_slope: Pointer  # a line above f
    high_shift: Pointer
    beta: Pointer  # the multiplier of z <= upper where positive, and of z >= lower where negative
    multiplier: Pointer  # λ, the coefficient of z in the bound
    z: Pointer  # R point + bias
    mean_z: Pointer  # averages over the iterations, which approach the relaxation's own minimiser
    mean_h: Pointer
    tangent: Pointer  # of a curve: where the lines touch the envelopes
    low_knee: Pointer  # of a curve: the convex envelope is straight above this point
    high_knee: Pointer  # of a curve: the concave envelope is straight below this point
    held: Pointer  # the multipliers of the neuron's cuts, summed: the share of its coefficient that they took over
    coefficient: Pointer  # [variables] each: the bound's coefficient of each variable
    point: Pointer  # the variables at which the bound is reached
    weight: Pointer  # [objective rows]: they sum to one
    meter: Pointer  # no part of the state: where the work on it is charged


_NO_ROWS, _NO_EXACT_ROWS = blocks.no_rows(np.float32), blocks.no_rows(np.float64)
_F, _D = np.zeros(0, np.float32), np.zeros(0)
NO_FOLDED = Folded(
    0, 0, _NO_ROWS, _NO_ROWS, _F, _NO_EXACT_ROWS, _D, _D, _F.astype(np.int8), _F, _F, _F.astype(np.int32), 0, _D
)
NO_OBJECTIVE = Objective(_F.reshape(0, 0), _D.reshape(0, 0), _D, _D)

NEURON_FIELDS = Dual._fields.index("coefficient")


def state_size(folded: Folded, objective_rows: int) -> int:
    return NEURON_FIELDS * folded.neurons + 2 * (folded.inputs + folded.neurons) + -(-objective_rows // WIDTH) * WIDTH


compiled_state_size = inlined(state_size)


def view(folded: Folded, state: np.ndarray) -> Dual:
    """The fields of a state as numpy views, for Python code."""
    split = NEURON_FIELDS * folded.neurons
    variables = folded.inputs + folded.neurons
    per_variable = state[split : split + 2 * variables].reshape(2, variables)
    per_neuron = state[:split].reshape(NEURON_FIELDS, folded.neurons)
    return Dual._make([*per_neuron, *per_variable, state[split + 2 * variables :], None])


@inlined
def unpack(folded: Folded, state: Pointer, meter: Pointer) -> Dual:
    return unpack_fields(state, folded.neurons, folded.inputs + folded.neurons, meter)


@inlined
def unpack_fields(state: Pointer, n: int, variables: int, meter: Pointer) -> Dual:
    return Dual(
        pointer(state, 0),
        pointer(state, n),
        pointer(state, 2 * n),
        pointer(state, 3 * n),
        pointer(state, 4 * n),
        pointer(state, 5 * n),
        pointer(state, 6 * n),
        pointer(state, 7 * n),
        pointer(state, 8 * n),
        pointer(state, 9 * n),
        pointer(state, 10 * n),
        pointer(state, 11 * n),
        pointer(state, 12 * n),
        pointer(state, 13 * n),
        pointer(state, 14 * n),
        pointer(state, NEURON_FIELDS * n),
        pointer(state, NEURON_FIELDS * n + variables),
        pointer(state, NEURON_FIELDS * n + 2 * variables),
        pointer(meter, 0),
    )


@inlined
def with_parts(folded: Folded, error: np.ndarray, box: np.ndarray) -> Folded:
    return Folded(
        folded.inputs, folded.neurons, folded.rows, folded.columns, folded.bias, folded.exact_rows, folded.exact_bias,
        error, folded.kind, folded.width, box, folded.cut_owner, folded.is_rounded, folded.ball,
    )  # fmt: skip


@inlined
def confined(folded: Folded, slopes: Pointer) -> Confined:
    return one_function(folded.ball, slopes, pointer(folded.box, 0), pointer(folded.box, folded.inputs))


@inlined
def confined_lanes(folded: Folded, slopes: Pointer) -> Confined:
    return in_lanes(folded.ball, slopes, pointer(folded.box, 0), pointer(folded.box, folded.inputs))


@inlined
def kind_at(folded: Folded, neuron: int) -> int:
    return folded.kind[np.uintp(neuron) // np.uintp(WIDTH)]


@inlined
def is_curved(folded: Folded, neuron: int) -> bool:
    return not is_rectifier(kind_at(folded, neuron))


@inlined
def charge_pass(folded: Folded, meter: Pointer, per_neuron: int, per_input: int) -> None:
    """For a pass over all variables, given its cost on each vector of neurons and of inputs."""
    charge(meter, VECTOR, per_neuron * folded.neurons // WIDTH)
    charge(meter, STREAM, per_input * folded.inputs // WIDTH)


@inlined
def copy_state(source: Pointer, target: Pointer, size: int, meter: Pointer) -> None:
    charge(meter, STREAM, size // WIDTH)
    copy(source, target, size)
