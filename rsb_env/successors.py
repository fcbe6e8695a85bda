"""Observation wrappers for the successors too."""

from itertools import takewhile
from typing import Any

import gymnasium
from gymnasium.utils import RecordConstructorArgs

from .layers import check_layer, layers_of, observed
from .search_env import Probe


class WrappedSuccessors(gymnasium.Wrapper[Any, Any, Any, Any], RecordConstructorArgs):
    """Applies every observation wrapper beneath it to `info["successors"]`, and to the successors of a probe."""

    def __init__(self, env: gymnasium.Env[Any, Any]) -> None:
        RecordConstructorArgs.__init__(self)
        gymnasium.Wrapper.__init__(self, env)
        for layer in layers_of(env):
            check_layer(layer)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        return observation, self._with_wrapped(info)

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        return observation, reward, terminated, truncated, self._with_wrapped(info)

    def probe(self, action: int) -> Probe:
        """As the env's own `probe`, with wrapped successors."""
        probe: Probe = self.env.get_wrapper_attr("probe")(action)
        return probe._replace(successors=self._wrapped(probe.successors))

    def _with_wrapped(self, info: dict[str, Any]) -> dict[str, Any]:
        """A reset has none, nor has a step in which a wrapper resets the env."""
        return info | {"successors": self._wrapped(info["successors"])} if "successors" in info else info

    def _wrapped(self, successors: tuple[Any, Any]) -> tuple[Any, Any]:
        above, below = successors
        unapplied = takewhile(lambda layer: not isinstance(layer, WrappedSuccessors), layers_of(self.env))
        for layer in reversed(list(unapplied)):
            if isinstance(layer, gymnasium.ObservationWrapper):
                above, below = observed(layer, above), observed(layer, below)
        return above, below
