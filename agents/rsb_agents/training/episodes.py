"""The return and length of training episodes, whichever algorithm plays them."""

from typing import Any

import numpy as np
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import VecEnv, VecMonitor

from rsb import VERIFIER_VERSION

from .validation import MOVE_KINDS


class LoggedEpisodes(VecMonitor):
    def __init__(self, envs: VecEnv, logger: Logger) -> None:
        super().__init__(envs)
        self._logger = logger

    def step_wait(self) -> Any:
        observations, rewards, dones, infos = super().step_wait()
        if "move" in infos[0]:
            played = [info["move"] for info in infos]
            for kind in MOVE_KINDS:
                self._logger.record_mean(f"rollout/{kind}_share", played.count(kind) / len(played))
        if "regret" in infos[0]:
            self._logger.record_mean("rollout/regret", sum(info["regret"] for info in infos) / len(infos))
        for index in np.flatnonzero(dones):
            self._logger.record_mean("rollout/ep_rew_mean", float(infos[index]["episode"]["r"]))
            self._logger.record_mean("rollout/ep_len_mean", float(infos[index]["episode"]["l"]))
        return observations, rewards, dones, infos

    def replay(self, index: int, recording: dict[str, Any]) -> None:
        """Puts an env back into its episode, whose steps so far count towards its return and length.

        Another version of the verifier grew other trees, so its episodes give way to new ones.
        """
        if is_outdated := recording.get("verifier") != VERIFIER_VERSION:
            recording = {name: [] if isinstance(entry, list) else entry for name, entry in recording.items()}
            recording |= {"work": 0} if "work" in recording else {}
        (steps,) = self.env_method("replay", recording, indices=index)
        if is_outdated:  # the instance may no longer need a move
            self.env_method("reset", indices=index)
        self.episode_returns[index], self.episode_lengths[index] = sum(step[1] for step in steps), len(steps)
