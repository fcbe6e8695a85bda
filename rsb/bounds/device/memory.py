"""How large a batch may be, and the way to the device and back."""

import numpy as np
import torch
from torch import Tensor

from rsb.bounds.kernel import Folded

_BYTES_OF_A_VARIABLE = 4 * 48  # in one member: its fields, Adam's moments, the best iterate and what a step makes
_MOST_BYTES = 1 << 31  # a batch is also laid out in the host's memory
_SHARE_OF_FREE_MEMORY = 0.25  # other threads have batches of their own


def members_that_fit(folded: Folded, device: str) -> int:
    """At least one."""
    room = float(_MOST_BYTES)
    if torch.device(device).type == "cuda":
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        room = min(room, _SHARE_OF_FREE_MEMORY * (torch.cuda.mem_get_info(device)[0] + cached))
    return max(int(room) // (_BYTES_OF_A_VARIABLE * (folded.inputs + folded.neurons)), 1)


def uploaded(array: np.ndarray, device: str | torch.device) -> Tensor:
    """A copy. Real numbers become float32, and whole ones int64."""
    kind = {"f": torch.float32, "b": torch.bool}.get(array.dtype.kind, torch.int64)
    return torch.tensor(array, dtype=kind, device=device)


def downloaded(tensor: Tensor) -> np.ndarray:
    """The host waits for the device here."""
    return tensor.cpu().numpy()
