"""The wrappers around an env, applied to observations that did not come from its own steps."""

from collections.abc import Iterator
from copy import copy, deepcopy
from typing import Any

import gymnasium
from gymnasium import ObservationWrapper, Wrapper, wrappers
from gymnasium.utils.env_checker import data_equivalence

from rsb.support import InputError

Env = gymnasium.Env[Any, Any]
Layer = Wrapper[Any, Any, Any, Any]

_WITH_MEMORY = (wrappers.DelayObservation, wrappers.FrameStackObservation, wrappers.MaxAndSkipObservation)
_LIBRARIES = ("gymnasium", "minari", "rsb_env", "sb3_contrib", "stable_baselines3")


class Spaces(gymnasium.Env[Any, Any]):
    """Stands in for an env under a wrapper that is used on its own."""

    def __init__(self, observation_space: gymnasium.Space[Any], action_space: gymnasium.Space[Any]) -> None:
        self.observation_space, self.action_space = observation_space, action_space


class _Showing(Spaces):
    shown: Any

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        return deepcopy(self.shown), {"instance": "", "passed_over": 0}


def layers_of(env: Env) -> Iterator[Layer]:
    """The outermost comes first."""
    while isinstance(env, Wrapper):
        yield env
        env = env.env


def check_layer(layer: Layer) -> None:
    """Refuses a wrapper whose effect on an observation cannot be had from its method `observation`."""
    name = type(layer).__name__
    if isinstance(layer, _WITH_MEMORY):
        raise InputError(f"{name} mixes the observations of several steps, so it cannot describe one subproblem")
    if not isinstance(layer, ObservationWrapper) and _changes_observations(layer):
        raise InputError(f"{name} changes observations, so it must be a gymnasium.ObservationWrapper")


def observed(layer: ObservationWrapper[Any, Any, Any], observation: Any) -> Any:
    """What the wrapper makes of an observation, which does not count towards any running statistics."""
    if not (isinstance(layer, wrappers.NormalizeObservation) and layer.update_running_mean):
        return layer.observation(observation)
    layer.update_running_mean = False
    try:
        return layer.observation(observation)
    finally:
        layer.update_running_mean = True


def detached(layer: Layer) -> Layer:
    """A copy that cannot read the env, which is at another subproblem, and that later training leaves alone."""
    twin = copy(layer)
    twin.env = Spaces(layer.env.observation_space, layer.env.action_space)
    if isinstance(twin, wrappers.NormalizeObservation):
        twin.obs_rms = deepcopy(twin.obs_rms)
    return twin


def _changes_observations(layer: Layer) -> bool:
    if layer.observation_space != layer.env.observation_space:
        return True
    if type(layer).reset.__module__.partition(".")[0] in _LIBRARIES:  # resetting theirs may start a log or a video
        return False
    twin, inner = copy(layer), _Showing(layer.env.observation_space, layer.env.action_space)
    space = deepcopy(inner.observation_space)
    space.seed(0)
    twin.env, inner.shown = inner, space.sample()
    try:
        return not data_equivalence(twin.reset()[0], inner.shown, exact=True)
    except (AttributeError, KeyError):  # it reads more of the env than a stand-in has, and is taken on trust
        return False
