"""Why a verdict is `unknown`."""

UNCONFIRMED = "The only counterexamples found are not numbers of the input type, or onnxruntime does not confirm them."
ROUNDING = "The margin is lost in float64 rounding, and the network is too large for rational arithmetic."
CURVES = "The sigmoids' intervals are as narrow as they can be made, and the bound is still not positive."
OVERFLOW = "The network's values on the box pass the range of float32."
QUEUE = "The open subproblems would pass their budget of memory."
PART = "A part of the box that is too narrow to split needs too many splits of neurons."
