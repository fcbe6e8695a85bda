"""Why a verdict is `unknown`."""

from rsb.bounds import OutOfDomain

UNCONFIRMED = "The only counterexamples found are not numbers of the input type, or onnxruntime does not confirm them."
ROUNDING = "The margin is lost in float64 rounding, and the network is too large for rational arithmetic."
CURVES = "The curves' intervals are as narrow as they can be made, and the bound is still not positive."
OVERFLOW = "The network's values on the box pass the range of float32."
QUEUE = "The open subproblems would pass their budget of memory."
PART = "A part of the box that is too narrow to split needs too many splits of neurons."


def of_overflow(error: OverflowError) -> str:
    if not isinstance(error, OutOfDomain):
        return OVERFLOW
    lower, upper = error.interval
    return (
        f"On a part of the box the argument of {error.function} may lie anywhere from {lower:.3g} to {upper:.3g}, "
        "and on some of that the function is undefined or too large."
    )
