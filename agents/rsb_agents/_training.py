"""One training run, from settings to a run folder."""

import shutil
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np
import torch
import yaml
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn
from stable_baselines3.common.logger import configure
from stable_baselines3.common.vec_env import DummyVecEnv
from threadpoolctl import threadpool_limits

from rsb_env._errors import InputError
from rsb_env.branching._policy import POLICY_FILE
from rsb_env.environment import OBSERVERS, BranchingEnv, RootCache
from rsb_env.instances import load_suite

from ._algorithm import DualSuccessorSAC
from ._settings import EnvSettings, Settings
from ._supervisor import Supervisor
from ._validation import Score, Validation

_SETTINGS_FILE, _WEIGHTS_FILE, _LOG_FOLDER = "settings.yaml", "agent.safetensors", "tensorboard"


def train(settings: Settings, out: str | Path, overwrite: bool = False) -> Score:
    """Train into the folder `out`, and return the validation score of the policy that it then holds."""
    out = Path(out)
    if not overwrite and any(
        (out / name).exists() for name in (_SETTINGS_FILE, POLICY_FILE, _WEIGHTS_FILE, _LOG_FOLDER)
    ):
        raise InputError(f"{out}: already holds a run; choose another --out, or pass --overwrite")
    console = Console(highlight=False, markup=False, soft_wrap=True)
    columns = *Progress.get_default_columns(), MofNCompleteColumn(), TimeElapsedColumn()
    torch.set_num_threads(1)  # the networks are too small to gain from more, and sums then keep their order
    with threadpool_limits(1), Progress(*columns, console=console, disable=not console.is_terminal) as progress:
        agent = DualSuccessorSAC(_make_envs(settings.env), settings.agent, settings.seed)
        held_out = _spread(settings.validation.suite, settings.validation.limit)
        console.print(f"Running FSB on {len(held_out)} validation instances, then training for {settings.steps} steps")
        validation = Validation(held_out, settings.validation.max_subproblems)
        agent.env.reset()  # a suite with nothing to split must fail before an earlier run is removed
        _start_run(out, settings)
        agent.set_logger(configure(str(out / _LOG_FOLDER), ["tensorboard"]))
        supervisor = Supervisor(settings, agent.freeze, validation, out / POLICY_FILE, progress)
        try:
            agent.learn(settings.steps, supervisor, log_interval=None)  # type: ignore[arg-type]  # None: no logs of SB3's
        finally:
            agent.logger.close()
    agent.save_weights(out / _WEIGHTS_FILE)
    console.print(
        f"{out / POLICY_FILE}: {supervisor.best.ratio:.3f} of FSB's subproblems on {settings.validation.suite}"
    )
    return supervisor.best


def _make_envs(settings: EnvSettings) -> DummyVecEnv:
    if settings.observation not in OBSERVERS:
        raise InputError(f"no observation '{settings.observation}'; choose one of {', '.join(OBSERVERS)}")
    observer, cache = OBSERVERS[settings.observation](settings.features), _spread(settings.suite, settings.limit)
    make = partial(BranchingEnv, cache, observer, settings.reward, settings.max_steps, settings.dive)
    return DummyVecEnv([make] * settings.copies)


def _spread(suite: str, limit: int | None) -> RootCache:
    """A suite may list its networks one after another, so its first instances would not stand for it."""
    instances = load_suite(suite)
    count = min(limit or len(instances), len(instances))
    return RootCache([instances[index] for index in np.linspace(0, len(instances), count, False, dtype=int).tolist()])


def _start_run(out: Path, settings: Settings) -> None:
    """Remove only what an earlier run wrote."""
    out.mkdir(parents=True, exist_ok=True)
    for name in POLICY_FILE, _WEIGHTS_FILE:
        (out / name).unlink(missing_ok=True)
    if (out / _LOG_FOLDER).exists():
        shutil.rmtree(out / _LOG_FOLDER)
    (out / _SETTINGS_FILE).write_text(yaml.safe_dump(asdict(settings), sort_keys=False))
