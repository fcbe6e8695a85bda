"""An agent of the environment as a branching rule of the verifier."""

import traceback
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from gymnasium import ActionWrapper, ObservationWrapper, wrappers

from rsb.search import Move, Opening, Subproblem, WithOpening, plain_split
from rsb.support import InputError, OutOfTime

from .actions import admissible, holds_omega, weighted_action
from .choosing import env_for
from .layers import Env, Layer, check_layer, detached, layers_of, observed
from .observations import Observer, Rows, copied, dropping_surplus, move_behind, splitting_of
from .roots import opening_for
from .search_env import SearchEnv
from .weighted import WeightedActions

_OF_THE_EPISODE = (wrappers.TimeAwareObservation, wrappers.AddRenderObservation, wrappers.StickyAction)
_WITHOUT_CODE = (
    WeightedActions,
    wrappers.FlattenObservation,
    wrappers.FilterObservation,
    wrappers.NormalizeObservation,
)


class AgentRule(WithOpening):
    """Shows a policy what the environment would show it at each subproblem, and plays its action.

    Where the verifier splits inputs and the observation describes neurons, or the other way round, the verifier's own
    choice is played. Where there are more candidates than actions, the policy sees the shortlist and as many others as
    fit. With an observation of moves it is a strategy, which makes every kind of move.

    Args:
        policy: A function from an observation to an action.
        observation: What an environment takes under that name, or an env. The env's wrappers of observations and of
            actions are applied too, and the env itself is never stepped.
        with_masks: Call `policy(observation, action_masks)`.

    Attributes:
        observation_space: The space of what the policy is given.
        action_space: The space of what it must return.
    """

    def __init__(
        self, policy: Callable[..., Any], observation: str | Observer | Env = "shortlist", with_masks: bool = False
    ) -> None:
        env = observation if isinstance(observation, gymnasium.Env) else env_for(observation)([], observation)
        self._policy, self._with_masks, self._observer = policy, with_masks, dropping_surplus(_observer_of(env))
        self._splitting = splitting_of(self._observer)
        self._layers = [detached(layer) for layer in layers_of(env) if _matters(layer)]
        self.observation_space, self.action_space = env.observation_space, env.action_space

    @property
    def runs_other_code(self) -> bool:
        """Whether a user's code besides the policy takes part in a decision."""
        observer = self._observer
        is_ours = type(observer).__module__ == Rows.__module__ and not (
            isinstance(observer, Rows) and observer.describer.own.names
        )
        return not (is_ours and all(type(layer) in _WITHOUT_CODE for layer in self._layers))

    @property
    def opening(self) -> Opening | None:
        return opening_for(self._splitting)

    def __call__(self, subproblem: Subproblem) -> Move:
        subproblem.check_open()
        if self._splitting not in (subproblem.problem.splits, "moves", "opening"):
            return plain_split(subproblem)
        observation, choices = self._observer(subproblem)
        try:
            action = self._act(copied(observation), observation["omega"], len(choices))
        except (InputError, OutOfTime):
            raise
        except Exception as error:
            raise InputError(f"{_place_of(error)}{type(error).__name__}: {error}") from error
        choice = choices.item(admissible(action, self._observer.actions, len(choices)))
        return move_behind(self._observer, subproblem, choice, self)

    def _act(self, observation: Any, omega: np.ndarray, candidates: int) -> Any:
        for layer in reversed(self._layers):
            if isinstance(layer, ObservationWrapper):
                observation = observed(layer, observation)
            elif isinstance(layer, WeightedActions) and holds_omega(observation):
                omega = observation["omega"].copy()
        masks = [np.arange(self._observer.actions) < candidates] if self._with_masks else []
        action = self._policy(observation, *masks)
        for layer in self._layers:
            if isinstance(layer, ActionWrapper):
                action = layer.action(action)
            elif isinstance(layer, WeightedActions):
                action = weighted_action(omega, action)
        return action


def bare_observer(env: Env) -> Observer:
    """The observer of an env whose wrappers leave observations and actions as they are."""
    observer = _observer_of(env)
    for layer in filter(_matters, layers_of(env)):
        raise InputError(f"a file cannot hold what {type(layer).__name__} does; pass the env without that wrapper")
    return observer


def _observer_of(env: Env) -> Observer:
    if not isinstance(env.unwrapped, SearchEnv):
        raise InputError(f"the env must be Branching-v0, Proof-v0 or Proof-v1, not {type(env.unwrapped).__name__}")
    return env.unwrapped.observer


def _matters(layer: Layer) -> bool:
    check_layer(layer)
    if isinstance(layer, _OF_THE_EPISODE):
        raise InputError(f"{type(layer).__name__} depends on the episode so far, and the verifier has no episodes")
    if isinstance(layer, ObservationWrapper | ActionWrapper | WeightedActions):
        return True
    if layer.action_space != layer.env.action_space:
        raise InputError(f"{type(layer).__name__} changes actions, so it must be a gymnasium.ActionWrapper")
    return False


def _place_of(error: Exception) -> str:
    """The first line of the caller's own code in the traceback."""
    for frame, line in traceback.walk_tb(error.__traceback__):
        if frame.f_globals.get("__package__") != __package__:
            return f"{frame.f_code.co_filename}, line {line}: "
    return ""
