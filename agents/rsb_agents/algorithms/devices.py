"""The torch device on which an algorithm's networks learn."""

import torch

from rsb.support import InputError, one_line


def checked_device(device: torch.device | str) -> torch.device:
    """`auto` is a CUDA GPU if there is one. An absent device is refused; Stable-Baselines3 would take the CPU."""
    if device == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        found = torch.device(device)
    except (RuntimeError, TypeError):
        raise InputError(f"device must be cpu, auto or a torch device such as cuda:0, not {device!r}") from None
    try:
        torch.zeros(1, device=found).cpu()
    except Exception as error:  # each backend has its own way to be absent
        raise InputError(f"device {device}: torch cannot use it here: {one_line(error).split('. ')[0]}") from None
    return found
