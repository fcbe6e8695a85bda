"""A branch-and-bound verifier for neural networks, and a Gymnasium environment over it."""

from typing import TYPE_CHECKING, Any

import gymnasium

from ._errors import InputError

if TYPE_CHECKING:
    from ._api import Result, verify, verify_box

__all__ = ["InputError", "Result", "verify", "verify_box"]

gymnasium.register("Branching-v0", entry_point="rsb_env.environment:BranchingEnv")


def __getattr__(name: str) -> Any:
    """Load the verifier on first use, so that `rsb --help` does not wait for it."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from . import _api

    return getattr(_api, name)
