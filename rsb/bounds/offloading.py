"""Which batches go to a torch device at all."""

import math

from .kernel import Folded

# An iteration in torch launches about a hundred small operations, in whose time the kernel gets through about so many
# blocks and neurons. It is an estimate, which no GPU has tested.
_LEAST_BATCH = 1 << 19


def least_batch(folded: Folded) -> float:
    """So many bounds on this network are worth a batch. Only the kernel knows a ball."""
    return math.inf if len(folded.ball) else _LEAST_BATCH / max(len(folded.rows.column) + folded.neurons, 1)
