"""How large the expressions of a network's convolutions will be, from its shapes and before any is made."""

import numpy as np

from rsb.compiled import WIDTH
from rsb.formats import Convolution, Network

_DRAWS = 8


def forecast_blocks(network: Network, free_inputs: np.ndarray) -> float:
    """For the largest convolution, counting only its weights on the inputs.

    Each free input draws an exponential number, and each variable takes the least of those that it depends on. The mean
    of that is one over the size of its receptive field.
    """
    random = np.random.default_rng(0)
    sums: dict[Convolution, np.ndarray] = {}
    for _ in range(_DRAWS):
        least = np.full(network.output.weight.shape[1] + 1, np.inf, np.float32)  # the last stands for padding
        least[free_inputs] = random.exponential(size=len(free_inputs))
        for layer in network.layers:
            own, weight = least[layer.weight.shape[1] :][: len(layer.bias)], layer.weight
            if isinstance(layer, Convolution):
                by_window = least[weight.sources].min(axis=1)
                own[:], sums[layer] = np.repeat(by_window, weight.data.shape[1]), sums.get(layer, 0) + by_window
            elif weight.nnz:
                reads = layer.terms > 0
                own[reads] = np.minimum.reduceat(least[weight.indices], weight.indptr[:-1][reads])
    fields = {layer: np.minimum((_DRAWS - 1) / summed, len(free_inputs)) for layer, summed in sums.items()}
    return max(float(field.sum()) * layer.weight.data.shape[1] / WIDTH for layer, field in fields.items())
