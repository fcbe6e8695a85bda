"""A module and its optimiser as plain arrays, where torch's own files would hold pickles."""

from collections.abc import Mapping

import numpy as np
import torch


def torch_state(module: torch.nn.Module, optimiser: torch.optim.Optimizer) -> dict[str, np.ndarray]:
    """Returns copies of a module's weights and of its optimiser's moments. The learning rate is not among them."""
    tensors = {f"networks/{name}": tensor for name, tensor in module.state_dict().items()}
    for place, moments in optimiser.state_dict()["state"].items():
        tensors |= {f"optimiser/{place}/{name}": tensor for name, tensor in moments.items()}
    return {name: tensor.cpu().numpy().copy() for name, tensor in tensors.items()}


def load_torch_state(
    arrays: Mapping[str, np.ndarray], module: torch.nn.Module, optimiser: torch.optim.Optimizer
) -> None:
    """Puts back what `torch_state` returned, and ignores any other arrays."""
    weights, moments = {}, dict[int, dict[str, torch.Tensor]]()
    for key, array in arrays.items():
        match key.split("/", 1):
            case ["networks", name]:
                weights[name] = torch.tensor(array)
            case ["optimiser", moment]:
                place, name = moment.split("/")
                moments.setdefault(int(place), {})[name] = torch.tensor(array)
    module.load_state_dict(weights)
    optimiser.load_state_dict(optimiser.state_dict() | {"state": moments})
