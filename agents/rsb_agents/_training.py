"""One training run, from settings to a run folder."""

import shutil
from collections.abc import Callable
from dataclasses import asdict
from functools import lru_cache, partial
from pathlib import Path
from typing import Literal

import numpy as np
import torch
import yaml
from stable_baselines3.common.logger import Logger, configure
from stable_baselines3.common.vec_env import DummyVecEnv
from threadpoolctl import threadpool_limits

from rsb_env._errors import InputError
from rsb_env._progress import progress_bar
from rsb_env._warm_up import compile_if_needed
from rsb_env.branching._describer import Describer
from rsb_env.branching._graph_encoder import GraphEncoder
from rsb_env.branching._policy import POLICY_FILE
from rsb_env.environment import BranchingEnv, RootCache
from rsb_env.environment._observations import OBSERVERS, Observer, Rows
from rsb_env.environment._rewards import reward_named
from rsb_env.instances import load_suite

from ._algorithm import DualSuccessorSAC
from ._settings import SETTINGS_FILE, WEIGHTS_FILE, Settings, suite_names
from ._supervisor import PROGRESS_STEPS, Supervisor
from ._validation import Score, Validation

_LOG_FOLDER = "tensorboard"


def train(
    settings: Settings, out: str | Path, overwrite: bool = False, say: Callable[[str], None] | None = None
) -> Score:
    """Train into the folder `out`, and return the validation score of the policy that it then holds.

    With `say`, which gets a line for each event, progress is shown too.
    """
    out, quiet, say = Path(out), say is None, say or (lambda line: None)
    if not overwrite and any((out / name).exists() for name in (SETTINGS_FILE, POLICY_FILE, WEIGHTS_FILE, _LOG_FOLDER)):
        raise InputError(f"{out}: already holds a run; choose another --out, or pass --overwrite")
    reward = reward_named(settings.env.reward, settings.env.max_subproblems)
    settings.agent.check_reward(reward)
    training, held_out = (
        _spread(suite_names(part.suite), part.limit, settings.env.features.splitting)
        for part in (settings.env, settings.validation)
    )
    compile_if_needed()
    torch.set_num_threads(1)  # the networks are too small to gain from more, and sums then keep their order
    with threadpool_limits(1):
        with progress_bar("Root bounds", len(training) + len(held_out), quiet) as advance:
            for name, cache in ("training", training), ("validation", held_out):
                if not cache.fill(advance):
                    raise InputError(f"none of the {len(cache)} {name} instances needs a split")
        _start_run(out, settings)
        logger = configure(str(out / _LOG_FOLDER), ["tensorboard"])
        try:
            observer = _observer(settings, training, held_out, logger, say, quiet)
            make = partial(BranchingEnv, training, observer, reward, settings.env.max_steps, settings.env.dive)
            agent = DualSuccessorSAC(DummyVecEnv([make] * settings.env.copies), settings.agent, settings.seed)
            agent.set_logger(logger)
            validation = Validation(held_out, settings.validation.max_subproblems)
            with progress_bar("Training, ‰", PROGRESS_STEPS, quiet) as advance:
                supervisor = Supervisor(settings, agent.freeze, validation, out / POLICY_FILE, advance, say)
                agent.learn(settings.steps, supervisor, log_interval=None)  # type: ignore[arg-type]  # no logs of SB3's
        finally:
            logger.close()
    agent.save_weights(out / WEIGHTS_FILE)
    suites = ", ".join(suite_names(settings.validation.suite))
    say(f"{out / POLICY_FILE}: {supervisor.best.ratio:.3f} of FSB's subproblems on {suites}")
    return supervisor.best


def _observer(
    settings: Settings,
    training: RootCache,
    held_out: RootCache,
    logger: Logger,
    say: Callable[[str], None],
    quiet: bool,
) -> Observer:
    """The GCN is frozen after pretraining, so the env can embed each subproblem once and for all."""
    env = settings.env
    if env.observation != "graph":
        return OBSERVERS[env.observation](env.features)
    if env.graph.gcn:
        from ._pretraining import pretrain  # torch-geometric takes seconds to load

        with progress_bar("Pretraining, epochs", settings.pretraining.epochs, quiet) as advance:
            encoder, fit = pretrain(env.graph, settings.pretraining, training, held_out, settings.seed, logger, advance)
        say(
            f"GCN on held-out subproblems: squared error {fit.error:.4f} ({fit.error_of_the_mean:.4f} for a constant), "
            f"rank correlation {fit.rank_correlation:.2f}"
        )
    else:
        encoder = GraphEncoder(env.graph, {})
    return Rows(Describer(env.features, env.graph.candidates, encoder))


@lru_cache(2)  # the runs of a study share their roots
def _spread(suites: tuple[str, ...], limit: int | None, splitting: Literal["neurons", "inputs"]) -> RootCache:
    """A user's suite may list its networks one after another, so its first instances would not stand for it."""
    instances = [instance for suite in suites for instance in load_suite(suite)]
    chosen = np.random.default_rng(0).permutation(len(instances))[:limit]
    return RootCache([instances[index] for index in sorted(chosen.tolist())], splitting=splitting)


def _start_run(out: Path, settings: Settings) -> None:
    """Remove only what an earlier run wrote."""
    out.mkdir(parents=True, exist_ok=True)
    for name in WEIGHTS_FILE, POLICY_FILE:
        (out / name).unlink(missing_ok=True)
    if (out / _LOG_FOLDER).exists():
        shutil.rmtree(out / _LOG_FOLDER)
    (out / SETTINGS_FILE).write_text(yaml.safe_dump(asdict(settings), sort_keys=False), encoding="utf-8")
