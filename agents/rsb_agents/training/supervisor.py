"""What happens between training steps: progress, logs, validation, checkpoints and keeping the best policy."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Figure, Logger

from rsb.strategies.policies import Policy
from rsb.support import InputError
from rsb_agents.algorithms import Algorithm
from rsb_agents.settings import WAITS, Settings

from .callbacks import Progress, TrainingCallback
from .checkpoint import Checkpoint
from .environments import env_maker, instance_weights
from .episodes import LoggedEpisodes
from .insight import calibration, exact_calibration, trees_side_by_side
from .opening import PlannedOpening
from .run_folder import Score
from .stored import VALIDATION
from .validation import Validation

PROGRESS_STEPS = 1000
_STEPS_BETWEEN_LOGS = 1000
_CALIBRATION_TREES = 8


@dataclass
class _Counts:
    episodes: int = 0
    rounds: int = 0
    logged_steps: int = 0


@dataclass(eq=False)
class Supervisor:
    """The `Callback` that an algorithm is given."""

    settings: Settings
    agent: Algorithm
    env: LoggedEpisodes
    logger: Logger
    validation: Validation
    policy_file: Path
    saved: Checkpoint
    checkpoint_seconds: float
    advance: Callable[[int], None]
    say: Callable[[str], None]
    callbacks: Sequence[TrainingCallback]
    device: torch.device
    suites: np.ndarray  # of the training instances
    draws_always: bool  # and not only at the end; a picture costs as much as a thousand steps
    opening: PlannedOpening | None

    def __post_init__(self) -> None:
        self.sb3_callbacks = [callback for callback in self.callbacks if isinstance(callback, BaseCallback)]
        self._is_stopped = False
        self.steps, self.best, self._counts, self._shown = self.saved.steps, Score(math.inf, 0, 0), _Counts(), 0
        for name in WAITS:
            if (cut := getattr(self.settings.budgeted_agent(), name)) < (given := getattr(self.settings.agent, name)):
                self.say(f"agent.{name} is cut from {given} to {cut} steps, a third of the run's budget")
        if self.steps:
            state = self.saved.restore(self.agent, self.env)
            self.best, self._counts = Score(*state["best"]), _Counts(**state["counts"])
            self.say(f"resuming at step {self.steps}")
        self._saved_time = time.perf_counter()
        self._restart_speed()
        self._weigh()

    def run(self) -> Score:
        """Train to the end, and return the score of the policy that was kept."""
        if not self.steps:
            # An untrained actor is only the heuristic, so it starts the curve but is never the run's result.
            self._validate(may_keep=self.settings.start_from is not None)
            self.logger.dump(0)
            self._restart_speed()
        self.agent.fit(self.settings.steps, self)
        if not self.steps:
            raise InputError(f"{type(self.agent).__name__}.fit must call callback.on_step(dones) after each step")
        if not self._has_learned:
            raise InputError(
                f"the run ended at step {self.steps}, before the actor's first update; give it more "
                "steps or episodes, or lower agent.warm_up, .actor_delay, .steps_per_update or .critic_updates"
            )
        if not (self._is_stopped and self.best.ratio < math.inf):  # a callback stops a run right after a validation
            self.draws_always = True
            self._log(validate=True)
        return self.best

    def checkpoint(self) -> None:
        if self.steps and time.perf_counter() >= self._saved_time + self.checkpoint_seconds:
            state: dict[str, Any] = {"best": list(self.best), "counts": asdict(self._counts)}
            self.saved.save(self.agent, self.env, self.steps, state)
            self._saved_time = time.perf_counter()

    def on_step(self, dones: np.ndarray) -> bool:
        self.steps += len(dones)
        settings, counts = self.settings, self._counts
        counts.episodes += int(np.sum(dones))
        done = self._weigh()
        self.advance(int(done * PROGRESS_STEPS) - self._shown)
        self._shown = int(done * PROGRESS_STEPS)
        if counts.rounds < (due := int(done * settings.validation.rounds)) and done < 1:
            counts.rounds = due
            self._log(validate=True)
        elif self.steps >= counts.logged_steps + _STEPS_BETWEEN_LOGS and done < 1:
            self._log(validate=False)
        return counts.episodes < (settings.episodes or math.inf) and not self._is_stopped

    def _weigh(self) -> float:
        """Set the instances' weights for the share of the run that is done, and return that."""
        settings = self.settings
        done = min(max(self.steps / settings.steps, self._counts.episodes / (settings.episodes or math.inf)), 1)
        own = self.opening.weights if self.opening else None
        if (weights := instance_weights(settings.env, self.suites, done, own)) is not None:
            self.env.set_attr("weights", weights, 0)  # all envs share them
        return done

    @property
    def _has_learned(self) -> bool:
        return getattr(self.agent, "actor_updates", self.steps) > 0

    def _restart_speed(self) -> None:
        self._speed_from = self.steps, time.perf_counter()

    def _log(self, validate: bool) -> None:
        if steps := self.steps - self._speed_from[0]:
            self.logger.record("time/steps_per_second", steps / (time.perf_counter() - self._speed_from[1]))
        self.logger.record("time/episodes", self._counts.episodes)
        if validate:
            self._validate(may_keep=self._has_learned)
        self.logger.dump(self.steps)
        self._counts.logged_steps = self.steps
        self._restart_speed()

    def _validate(self, may_keep: bool) -> None:
        if not isinstance(policy := self.agent.freeze(), Policy):
            raise InputError(f"{type(self.agent).__name__}.freeze must return a Policy, not {type(policy).__name__}")
        policy = replace(policy, opener=self.opening.opener) if self.opening else policy
        validation, baseline = self.validation, self.validation.baseline_name
        score = validation.score(policy)
        for name, value in zip(("ratio", "solved", f"solved_by_{baseline.lower()}"), score, strict=True):
            self.logger.record(f"{VALIDATION}/{name}", value)
        for name, value in validation.details.items():
            self.logger.record(name, value)
        self._look_inside(policy)
        if is_best := may_keep and (score.ratio <= self.best.ratio or self.settings.validation.keep == "last"):
            self.best = score
            policy.save(self.policy_file)
        self.say(
            f"step {self.steps}: {score.ratio:.3f} of {validation.unit} ({validation.precision()}), "
            f"{score.solved:.0%} solved ({baseline} {score.baseline_solved:.0%}){', saved' if is_best else ''}"
        )
        if self.steps:
            self._call_back(Progress(self.steps, score, policy, self.agent, self.logger))

    def _call_back(self, progress: Progress) -> None:
        try:
            answers = [callback(progress) for callback in self.callbacks if not isinstance(callback, BaseCallback)]
        except Exception:
            self.logger.dump(self.steps)  # so that a pruned trial's curve has its last point
            raise
        self._is_stopped |= any(isinstance(answer, bool | np.bool_) and not answer for answer in answers)

    def _look_inside(self, policy: Policy) -> None:
        validation = self.validation
        small = validation.small_instances()[:_CALIBRATION_TREES]
        if self.draws_always:
            trees = trees_side_by_side(policy, validation, small[0])
            self.logger.record(f"trees/policy_beside_{validation.baseline_name.lower()}", Figure(trees, close=False))
        if hasattr(self.agent, "critic") and (critic := self.agent.critic()):
            reward, budget = self.env.get_attr("reward_function", 0)[0], validation.small_budget()
            make = env_maker(self.settings.env, validation.cache, policy.describer, reward)
            is_proof = self.settings.env.is_proof
            env = make(max_work=budget.max_work) if is_proof else make(max_steps=budget.max_subproblems // 2)
            measure = exact_calibration if self.settings.env.is_tabular else calibration
            for name, value in measure(critic, policy, env, small, self.device).items():
                self.logger.record(f"calibration/{name}", value)
