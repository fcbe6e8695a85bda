"""What an algorithm reads from a vector env, besides its steps."""

from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecEnv

from rsb.strategies.policies import Describer
from rsb.support import InputError
from rsb_env import Probe, Rows


def describer_of(env: VecEnv) -> Describer:
    """Returns what makes the environments' rows of features, which a frozen policy needs in order to make them too."""
    if not isinstance(observer := env.get_attr("observer", 0)[0], Rows):
        raise InputError("the agent needs a row for each candidate; `train` turns the graph into such rows")
    return observer.describer


def observations_of(env: VecEnv) -> dict[str, np.ndarray]:
    """Returns the batch of observations that the last step or reset gave, as is needed after resuming."""
    observations = env.env_method("current_observation")
    return {key: _stacked([one[key] for one in observations]) for key in observations[0]}


def _stacked(entries: list[Any]) -> np.ndarray:
    """Graphs differ in size, so each stays one object."""
    return np.fromiter(entries, object) if isinstance(entries[0], tuple) else np.stack(entries)


def probes_of(env: VecEnv, actions: np.ndarray) -> list[list[Probe]]:
    """Returns what each of the `actions` [envs, tries] would give in its environment, without taking it."""
    calls = [(index, (action,)) for index, row in enumerate(actions.tolist()) for action in row]
    if hasattr(env.unwrapped, "call_each"):
        probes = env.unwrapped.call_each("probe", calls)
    else:
        probes = [env.env_method("probe", *arguments, indices=index)[0] for index, arguments in calls]
    tries = actions.shape[1]
    return [probes[index * tries : (index + 1) * tries] for index in range(len(actions))]
