"""Which batches go to a torch device at all."""

from .kernel import Folded

# An iteration in torch launches about a hundred small operations, in whose time the kernel gets through about so many
# blocks and neurons. It is an estimate, which no GPU has tested.
_LEAST_BATCH = 1 << 19


def is_worth_a_batch(folded: Folded, members: int) -> bool:
    return members * (len(folded.rows.column) + folded.neurons) >= _LEAST_BATCH
