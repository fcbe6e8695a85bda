"""The deterministic action of a Stable-Baselines3 policy, without the cost of its `predict`, and charged as work."""

import inspect
from collections.abc import Callable
from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.preprocessing import is_image_space
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from rsb.compiled import PRODUCT, WIDTH, spend
from rsb.support import InputError

Actor = Callable[[Any, np.ndarray], Any]  # from an observation and the action masks
_STOCK = "torch.nn.modules.", "stable_baselines3.", "sb3_contrib."


def actor_of(policy: BasePolicy) -> Actor:
    if hasattr(policy, "lstm_actor"):
        raise InputError("a recurrent policy remembers its episode, and the verifier has no episodes")
    takes_masks = "action_masks" in inspect.signature(policy.predict).parameters
    if (layers := _layers_of(policy)) and _needs_only_floats(policy.observation_space):
        actor: Actor = _Forward(nn.Sequential(*layers), policy, takes_masks)
    else:
        actor = partial(_predicted, policy, takes_masks)
    return _Charged(actor)


def is_countable(policy: BasePolicy) -> bool:
    """A module from elsewhere may do arithmetic that torch's counter does not know, or more for some observations."""
    return all(type(module).__module__.startswith(_STOCK) for module in policy.modules())


class _Charged:
    """The products and convolutions are counted in the first decision, and cost what a frozen policy's do."""

    def __init__(self, actor: Actor) -> None:
        self._actor, self._multiply_adds = actor, -1

    def __call__(self, observation: Any, masks: np.ndarray) -> Any:
        if self._multiply_adds < 0:
            with FlopCounterMode(display=False) as counter:
                self._actor(observation, masks)
            self._multiply_adds = counter.get_total_flops() // 2
        spend(PRODUCT, self._multiply_adds // WIDTH)
        return self._actor(observation, masks)


def _predicted(policy: Any, takes_masks: bool, observation: Any, masks: np.ndarray) -> Any:
    return policy.predict(observation, deterministic=True, **{"action_masks": masks} if takes_masks else {})[0]


def _layers_of(policy: Any) -> list[nn.Module] | None:
    """The way to the mode of the distribution. A subclass from elsewhere may have another, so it gets None."""
    match type(policy).__module__:
        case "stable_baselines3.common.policies" | "sb3_contrib.common.maskable.policies" if not policy.squash_output:
            return [policy.pi_features_extractor, policy.mlp_extractor.policy_net, policy.action_net]
        case "stable_baselines3.sac.policies" | "sb3_contrib.tqc.policies":
            return [policy.actor.features_extractor, policy.actor.latent_pi, policy.actor.mu, nn.Tanh()]
        case "stable_baselines3.td3.policies":
            return [policy.actor.features_extractor, policy.actor.mu]
        case "stable_baselines3.dqn.policies":
            return [policy.q_net.features_extractor, policy.q_net.q_net]
    return None


def _needs_only_floats(space: spaces.Space[Any]) -> bool:
    parts = space.values() if isinstance(space, spaces.Dict) else [space]
    return all(isinstance(part, spaces.Box | spaces.MultiBinary) and not is_image_space(part) for part in parts)


class _Forward:
    def __init__(self, network: nn.Module, policy: BasePolicy, takes_masks: bool) -> None:
        self._network, self._takes_masks = deepcopy(network).cpu().eval(), takes_masks
        self._space, self._is_squashed = policy.action_space, policy.squash_output

    def __call__(self, observation: Any, masks: np.ndarray) -> Any:
        with torch.inference_mode():
            if isinstance(observation, dict):
                output = self._network({key: _batch(entry) for key, entry in observation.items()}).numpy()[0]
            else:
                output = self._network(_batch(observation)).numpy()[0]
        if not isinstance(space := self._space, spaces.Box):
            if np.isnan(output).any():
                raise InputError("the model's output is not a number")
            return (np.where(masks, output, -np.inf) if self._takes_masks else output).argmax()
        if self._is_squashed:
            return space.low + 0.5 * (output + 1) * (space.high - space.low)
        return output.clip(space.low, space.high)


def _batch(entry: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(np.asarray(entry, np.float32)[None])
