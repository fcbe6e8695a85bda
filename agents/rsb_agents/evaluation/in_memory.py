"""A method that is an object of the calling program, and its way to a worker process."""

import io
import pickle
from functools import lru_cache
from typing import Any

import cloudpickle
import gymnasium

from rsb.search import Strategy
from rsb.support import InputError, describe
from rsb_env import Spaces


class InMemory:
    """Its weights and code cannot be digested, so its rows are never kept from an earlier run."""

    identity = "an object in memory, which each evaluation runs again"

    def __init__(self, label: str, rule: Strategy) -> None:
        self.label, self.rule = label, rule
        self._packed: bytes | None = None

    def packed(self) -> bytes:
        """These bytes go through a pipe to our own workers, and never to a file."""
        if self._packed is None:
            try:
                _Pickler(content := io.BytesIO()).dump(self.rule)
            except Exception as error:
                raise InputError(
                    f"{self.label}: cannot go to a worker, so pass workers=1: {describe(error)}"
                ) from error
            self._packed = content.getvalue()
        return self._packed

    def __reduce__(self) -> tuple[Any, tuple[str, bytes]]:
        return _unpacked, (self.label, self.packed())


@lru_cache(64)
def _unpacked(label: str, packed: bytes) -> InMemory:
    return InMemory(label, pickle.loads(packed))


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """A closure often holds an env, whose search cannot be pickled and is not the one that is evaluated."""
        if isinstance(value, gymnasium.Env) and not isinstance(getattr(value, "env", value), Spaces):
            return Spaces, (value.observation_space, value.action_space)
        return super().reducer_override(value)
