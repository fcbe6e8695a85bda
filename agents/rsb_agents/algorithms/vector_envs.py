"""What an algorithm reads from a vector env, besides its steps."""

import numpy as np
from stable_baselines3.common.vec_env import VecEnv

from rsb.strategies.policies import Describer
from rsb.support import InputError
from rsb_env import Probe, Rows, SearchVectorEnv, stacked

from .sb3_env import SearchVecEnv


def describer_of(env: VecEnv) -> Describer:
    """Returns what makes the environments' rows of features, which a frozen policy needs in order to make them too."""
    if not isinstance(observer := env.get_attr("observer", 0)[0], Rows):
        raise InputError("the agent needs a row for each candidate; `train` turns the graph into such rows")
    return observer.describer


def native(env: VecEnv) -> SearchVectorEnv | None:
    return env.unwrapped.vector if isinstance(env.unwrapped, SearchVecEnv) else None


def observations_of(env: VecEnv) -> dict[str, np.ndarray]:
    """Returns the batch of observations that the last step or reset gave, as is needed after resuming."""
    if vector := native(env):
        return vector.current_observation()
    observations = env.env_method("current_observation")
    return {key: stacked([one[key] for one in observations], (env.num_envs,)) for key in observations[0]}


def probes_of(env: VecEnv, actions: np.ndarray) -> list[list[Probe]]:
    """Returns what each of the `actions` [envs, tries] would give in its environment, without taking it."""
    if vector := native(env):
        vector.probe(actions)  # on all threads; each env then knows the result
    rows = enumerate(actions.tolist())
    return [[env.env_method("probe", action, indices=index)[0] for action in row] for index, row in rows]
