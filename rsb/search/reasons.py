"""Why a verdict is `unknown`."""

import numpy as np

from rsb.bounds import OutOfDomain
from rsb.formats.rounding import Hazard

UNCONFIRMED = "The only counterexamples found are not numbers of the input type, or onnxruntime does not confirm them."
ROUNDING = "The margin is lost in float64 rounding, and the network is too large for rational arithmetic."
CURVES = "The curves' intervals are as narrow as they can be made, and the bound is still not positive."
OVERFLOW = "The network's values on the box pass the range of float32."
NO_MARGIN = "A part of the property holds with no margin, which a certificate cannot show."
QUEUE = "The open subproblems would pass their budget of memory."
PART = "A part of the box that is too narrow to split needs too many splits of neurons."

_MOST_SHOWN = 1000  # inputs


def of_overflow(error: OverflowError) -> str:
    if isinstance(error, Hazard):
        cause = f"On a part of the box {error.place} may overflow, wrap around or be undefined when the network runs"
    elif isinstance(error, OutOfDomain):
        lower, upper = error.interval
        cause = (
            f"On a part of the box the argument of {error.function} may lie anywhere from {lower:.3g} to {upper:.3g}, "
            "and on some of that the function is undefined or too large"
        )
    else:
        return OVERFLOW
    if error.inputs is None:
        return f"{cause}."
    shown = np.array2string(error.inputs, 10**6, separator=", ", threshold=_MOST_SHOWN, formatter={"float_kind": str})
    return f"{cause}; an output is NaN or infinite at the inputs {shown}."


def of_close_call(margin: float, allowance: float, holds_exactly: bool) -> str:
    if margin < 0:
        return UNCONFIRMED
    claim = (
        "The property holds in exact arithmetic, but at one input"
        if holds_exactly
        else "At one input the property holds"
    )
    return f"{claim} only by {margin:.3g}, and the allowance for rounding there is {allowance:.3g}."
