"""Whether a network's folded form fits, and whether its layers are better kept."""

import numpy as np

from rsb.compiled import WIDTH
from rsb.formats import Network, Region
from rsb.support import InputError

from .expressions import MAX_BLOCKS
from .folding import MOST_KEPT_BLOCKS
from .kernel import Folded
from .large import forecast_blocks

_MOST_WEIGHTS_IN_LAYERS = 2 * MOST_KEPT_BLOCKS * WIDTH  # unrolled; about half of the neurons are dead
_MOST_DENSITY = 0.6  # folded weights for each unrolled one, for the same reason


def is_foreseen_too_dense(network: Network, region: Region) -> bool:
    """A convolution's sums, what it reads, and the rows that read it are all held at once."""
    return network.is_large and 3 * forecast_blocks(network, np.flatnonzero(region.lower < region.upper)) > MAX_BLOCKS


def is_denser_than_its_layers(network: Network, folded: Folded) -> bool:
    return len(folded.rows.values) > _MOST_DENSITY * network.weights


def has_room_for_layers(network: Network) -> bool:
    return network.is_large and network.weights <= _MOST_WEIGHTS_IN_LAYERS


def refuse_if_foreseen_too_large(network: Network, region: Region) -> None:
    if not has_room_for_layers(network) and is_foreseen_too_dense(network, region):
        raise too_large(network)


def too_large(network: Network) -> InputError:
    return InputError(
        f"{network.source}: too large on this box: its folded form passes {MOST_KEPT_BLOCKS * WIDTH:,} weights, "
        f"or {MAX_BLOCKS * WIDTH:,} while it is made"
    )
