"""What happens between training steps: progress, logs, validation and keeping the best policy."""

import math
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from rich.progress import Progress
from stable_baselines3.common.callbacks import BaseCallback

from rsb_env.branching._policy import Policy

from ._settings import Settings
from ._validation import Score, Validation

_STEPS_BETWEEN_LOGS = 1000


class Supervisor(BaseCallback):
    def __init__(
        self, settings: Settings, freeze: Callable[[], Policy], validation: Validation, file: Path, progress: Progress
    ) -> None:
        super().__init__()
        self.best = Score(math.inf, 0, 0)
        self._freeze, self._validation, self._file, self._progress = freeze, validation, file, progress
        self._task = progress.add_task("Training", total=settings.steps)
        self._due = np.linspace(0, settings.steps, settings.validation.rounds + 1)[1:-1].tolist()
        self._logged_steps, self._logged_time = 0, time.perf_counter()

    def _on_step(self) -> bool:
        self._progress.update(self._task, completed=self.num_timesteps)
        if self._due and self.num_timesteps >= self._due[0]:
            self._due = [step for step in self._due if step > self.num_timesteps]
            self._log(validate=True)
        elif self.num_timesteps >= self._logged_steps + _STEPS_BETWEEN_LOGS:
            self._log(validate=False)
        return True

    def _on_training_end(self) -> None:
        self._log(validate=True)

    def _log(self, validate: bool) -> None:
        if steps := self.num_timesteps - self._logged_steps:
            self.logger.record("time/steps_per_second", steps / (time.perf_counter() - self._logged_time))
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
        self._progress.console.print(
            f"step {self.num_timesteps}: {score.ratio:.3f} of FSB's subproblems, "
            f"{score.solved:.0%} solved (FSB {score.fsb_solved:.0%}){', saved' if is_best else ''}"
        )
