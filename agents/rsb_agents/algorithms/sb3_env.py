"""The native vector environment as one of Stable-Baselines3."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices

from rsb.support import InputError
from rsb_env import SearchEnv, SearchVectorEnv

_OF_A_RESET = "instance", "passed_over"
_PAIRS = "successor_masks", "bounds"


class SearchVecEnv(VecEnv):
    """It steps as a `DummyVecEnv` of the same envs does, but in compiled code and on threads.

    Args:
        env: This is `Branching-v0`, `Proof-v0`, `Tabular-v0`, or such an env with no wrapper.
        num_envs: The number of copies.
        threads: By default there is one for each core. The steps are the same for any number.
        **arguments: These are those of the environment that `env` names.

    Attributes:
        vector: This is the `SearchVectorEnv` inside, which probes and clones in batches.
    """

    def __init__(self, env: str | SearchEnv, num_envs: int, threads: int | None = None, **arguments: Any) -> None:
        if "max_episode_steps" in arguments or (arguments and not isinstance(env, str)):
            raise InputError(f"SearchVecEnv cannot take {', '.join(arguments)} here; an env's own limit is max_steps")
        single: Any = gymnasium.make(env, **arguments).unwrapped if isinstance(env, str) else env
        self.vector = SearchVectorEnv(single, num_envs, threads, autoreset_mode=AutoresetMode.SAME_STEP)
        super().__init__(num_envs, single.observation_space, single.action_space)

    def reset(self) -> Any:
        observations, info = self.vector.reset(seed=self._seeds, options=self._options)
        self._note_resets(info, range(self.num_envs))
        self._reset_seeds()
        self._reset_options()
        return observations

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> Any:
        observations, rewards, terminated, truncated, info = self.vector.step(self._actions)
        arrays = info["successors"]
        sides = ([dict(zip(arrays, row)) for row in zip(*(a[:, side] for a in arrays.values()))] for side in (0, 1))  # noqa: B905  # quicker
        columns = {"successors": zip(*sides, strict=True), "TimeLimit.truncated": truncated.tolist()}
        for key in ("masked_action", "subproblems", "lookaheads", "work", "root_work", "move", "regret", *_PAIRS):
            if key in info:
                columns[key] = map(tuple, info[key].tolist()) if key in _PAIRS else info[key].tolist()
        infos = [dict(zip(columns, row)) for row in zip(*columns.values())]  # noqa: B905
        ended = np.flatnonzero(dones := terminated | truncated).tolist()
        for env in ended:
            infos[env]["terminal_observation"] = info["final_obs"][env]
            infos[env] |= {key: info[key][env] for key in ("verdict", "arithmetic") if terminated[env]}
        self._note_resets(info, ended)
        return observations, rewards.astype(np.float32), dones, infos

    def _note_resets(self, info: dict[str, Any], envs: Sequence[int]) -> None:
        for env in envs:
            self.reset_infos[env] = {key: info[key].item(env) for key in _OF_A_RESET}

    def close(self) -> None:
        self.vector.close()

    def get_images(self) -> Sequence[np.ndarray | None]:
        return self.vector.render()

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self.vector.envs[env], attr_name) for env in self._listed(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        for env in self._listed(indices):
            setattr(self.vector.envs[env], attr_name, value)

    def env_method(
        self, method_name: str, *arguments: Any, indices: VecEnvIndices = None, **keywords: Any
    ) -> list[Any]:
        return (
            self.vector.call_some(envs, method_name, *arguments, **keywords) if (envs := self._listed(indices)) else []
        )

    def env_is_wrapped(self, wrapper_class: type[gymnasium.Wrapper], indices: VecEnvIndices = None) -> list[bool]:
        return [False] * len(self._listed(indices))

    def _listed(self, indices: VecEnvIndices) -> list[int]:
        return [range(self.num_envs)[index] for index in self._get_indices(indices)]  # negative ones, as in a list
