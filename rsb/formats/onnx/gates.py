"""Steps, in one form however a file spells them, so that all gates on one value are one neuron and need one split."""

import numpy as np

from .builder import Builder
from .recording import exactly, recorder
from .tensor import Computed


@exactly()
def gate(value: Computed, builder: Builder) -> Computed:
    """1 where the value is at least zero, and otherwise 0."""
    value, tape = _before_relu(value, builder) or value, recorder().tape
    weight = value.weight.sorted_indices()
    if not np.diff(weight.indptr).all():  # only its weights tell a number from its multiples
        return builder.activate(value, "step")
    numbers = tape.origins(value.slots) if tape and value.slots is not None else np.zeros(0)
    parts = weight.indptr.astype(int), weight.indices.astype(int), weight.data, value.bias + 0.0, numbers
    if (key := tuple(part.tobytes() for part in parts)) not in builder.gates:
        builder.gates[key] = builder.activate(value, "step")
    return builder.gates[key].reshape(value.shape)


def _before_relu(value: Computed, builder: Builder) -> Computed | None:
    """-relu(z) is at least zero just where -z is. A traced gradient has that form."""
    weight, tape = value.weight, recorder().tape
    if not (weight.nnz and (np.diff(weight.indptr) == 1).all() and (weight.data == -1).all()) or value.bias.any():
        return None
    if tape and tape.is_rounded(value.recorded()):
        return None
    for layer in builder.layers:
        rows = weight.indices - layer.weight.shape[1]
        if layer.activation == "relu" and rows.min() >= 0 and rows.max() < len(layer.bias):
            return -Computed(layer.bias.shape, layer.weight, layer.bias, slots=layer.slots).take(
                rows.reshape(value.shape)
            )
    return None
