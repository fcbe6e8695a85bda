"""What happens between training steps: progress, logs, validation and keeping the best policy."""

import math
import time
from collections.abc import Callable
from pathlib import Path

from stable_baselines3.common.callbacks import BaseCallback

from rsb_env.branching._policy import Policy

from ._settings import Settings
from ._validation import Score, Validation

PROGRESS_STEPS = 1000
_STEPS_BETWEEN_LOGS = 1000


class Supervisor(BaseCallback):
    def __init__(
        self,
        settings: Settings,
        freeze: Callable[[], Policy],
        validation: Validation,
        file: Path,
        advance: Callable[[int], None],
        say: Callable[[str], None],
    ) -> None:
        super().__init__()
        self.best = Score(math.inf, 0, 0)
        self._settings, self._freeze, self._validation, self._file = settings, freeze, validation, file
        self._advance, self._say = advance, say
        self._episodes = self._shown = self._rounds = self._logged_steps = 0
        self._logged_time = time.perf_counter()

    def _on_step(self) -> bool:
        settings = self._settings
        self._episodes += int(self.locals["dones"].sum())
        by_episodes = self._episodes / (settings.episodes or math.inf)
        done = min(max(self.num_timesteps / settings.steps, by_episodes), 1)
        self._advance(int(done * PROGRESS_STEPS) - self._shown)
        self._shown = int(done * PROGRESS_STEPS)
        if self._rounds < (due := int(done * settings.validation.rounds)) and done < 1:
            self._rounds = due
            self._log(validate=True)
        elif self.num_timesteps >= self._logged_steps + _STEPS_BETWEEN_LOGS:
            self._log(validate=False)
        return by_episodes < 1

    def _on_training_end(self) -> None:
        self._log(validate=True)

    def _log(self, validate: bool) -> None:
        if steps := self.num_timesteps - self._logged_steps:
            self.logger.record("time/steps_per_second", steps / (time.perf_counter() - self._logged_time))
        self.logger.record("time/episodes", self._episodes)
        if validate:
            self._validate()
        self.logger.dump(self.num_timesteps)
        self._logged_steps, self._logged_time = self.num_timesteps, time.perf_counter()

    def _validate(self) -> None:
        policy = self._freeze()
        score = self._validation.score(policy)
        for name, value in score._asdict().items():
            self.logger.record(f"validation/{name}", value)
        if is_best := score.ratio <= self.best.ratio:
            self.best = score
            policy.save(self._file)
        self._say(
            f"step {self.num_timesteps}: {score.ratio:.3f} of FSB's subproblems, "
            f"{score.solved:.0%} solved (FSB {score.fsb_solved:.0%}){', saved' if is_best else ''}"
        )
