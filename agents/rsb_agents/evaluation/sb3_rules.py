"""A Stable-Baselines3 model as a branching rule, on the observations that it was trained on."""

from copy import deepcopy
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.vec_env import (
    DummyVecEnv,
    VecCheckNan,
    VecEnv,
    VecEnvWrapper,
    VecMonitor,
    VecNormalize,
    VecVideoRecorder,
)

from rsb.support import InputError
from rsb_env import AgentRule, WeightedActions, env_for

from .sb3_actors import Actor, actor_of, is_countable

_ONLY_WATCHING = (VecCheckNan, VecMonitor, VecVideoRecorder)


def sb3_rule(model: BaseAlgorithm | BasePolicy, observation: Any) -> AgentRule:
    """`observation` is as `AgentRule` takes it, a vector env, or None for the model's own env."""
    policy, trained_on = (model.policy, model.get_env()) if isinstance(model, BaseAlgorithm) else (model, None)
    vector = observation if isinstance(observation, VecEnv) else trained_on
    actor = actor_of(policy)
    while isinstance(vector, VecEnvWrapper):
        if isinstance(vector, VecNormalize):
            actor = partial(_normalised, _snapshot(vector), actor)
        elif not isinstance(vector, _ONLY_WATCHING):
            raise InputError(f"{type(vector).__name__} cannot be applied to the observation of one subproblem")
        vector = vector.venv
    if observation is None or isinstance(observation, VecEnv):
        observation = "shortlist" if vector is None else _one_env_of(vector)
    env = observation if isinstance(observation, gymnasium.Env) else env_for(observation)([], observation)
    if isinstance(policy.action_space, gymnasium.spaces.Box) and isinstance(
        env.action_space, gymnasium.spaces.Discrete
    ):
        env = WeightedActions(env)
    for kind in "observation", "action":
        if (wanted := getattr(policy, f"{kind}_space")) != (given := getattr(env, f"{kind}_space")):
            raise InputError(
                f"the model has the {kind}s {_brief(wanted)}, not {_brief(given)}; "
                "pass an env like the one that it was trained on as observation="
            )
    rule = AgentRule(actor, env, with_masks=True)
    rule.is_metered = is_countable(policy) and not rule.runs_other_code
    return rule


def _one_env_of(vector: VecEnv) -> Any:
    if isinstance(vector, DummyVecEnv):
        return vector.envs[0]
    if any(vector.env_is_wrapped(kind, 0)[0] for kind in (gymnasium.ObservationWrapper, gymnasium.ActionWrapper)):
        raise InputError("the model's wrappers are in other processes; pass one such env as observation=")
    return vector.get_attr("observer", 0)[0]


def _snapshot(normaliser: VecNormalize) -> VecNormalize:
    return deepcopy(normaliser)  # its own __getstate__ leaves out the envs under it


def _normalised(normaliser: VecNormalize, actor: Actor, observation: Any, masks: np.ndarray) -> Any:
    return actor(normaliser.normalize_obs(observation), masks)


def _brief(space: gymnasium.Space[Any]) -> str:
    if isinstance(space, gymnasium.spaces.Dict):
        return ", ".join(f"{key} {part.shape}" for key, part in space.items())
    return f"{space!r:.60}"
