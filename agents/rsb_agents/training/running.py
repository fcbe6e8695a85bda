"""One training run, from settings to a run folder."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import DummyVecEnv
from threadpoolctl import threadpool_limits

from rsb import compile_if_needed
from rsb.instances import load_suite
from rsb.strategies import policy_named
from rsb.strategies.features import OwnCode
from rsb.strategies.policies import Describer, GraphEncoder, Policy, load_policy
from rsb.support import InputError, locked, progress_bar
from rsb_agents.algorithms import Algorithm, algorithm_named, checked_algorithm
from rsb_agents.settings import CHECKPOINT_SECONDS, DEFAULT_ALGORITHM, Settings, suite_names
from rsb_env import AllCandidates, BranchingEnv, RootCache, Rows, reward_named

from .checkpoint import Checkpoint
from .inputs import Inputs, inputs_of
from .logs import open_log
from .run_folder import RunFolder, Score
from .supervisor import PROGRESS_STEPS, Supervisor
from .validation import Validation

Say = Callable[[str], None]


def train(
    settings: Settings,
    out: str | Path,
    *,
    algorithm: type[Algorithm] | None = None,
    overwrite: bool = False,
    say: Say | None = None,
    resume: bool = False,
    checkpoint_seconds: float = CHECKPOINT_SECONDS,
) -> Score:
    """Trains a policy into a run folder.

    Args:
        settings: These describe the run, and the folder keeps a copy of them.
        out: This is the run folder.
        algorithm: This class takes the place of the setting `agent.algorithm`. The folder records only its name, so
            pass it again in order to resume.
        overwrite: If this is true, a run that the folder already holds is replaced.
        say: This function gets a line for each event. With it, progress is shown too.
        resume: If this is true, a run of the same settings that the folder holds goes on.
        checkpoint_seconds: At least this much time passes between two checkpoints.

    Returns:
        The result is the validation score of the policy that the folder then holds.

    Raises:
        InputError: The settings, the algorithm or the folder cannot be used.
    """
    if algorithm is not None:
        name = getattr(algorithm, "__name__", "algorithm=")
        checked_algorithm(algorithm, name)
        if settings.agent.algorithm not in (DEFAULT_ALGORITHM, name):
            raise InputError(f"agent.algorithm is {settings.agent.algorithm}, but algorithm= is {name}; give only one")
        settings = replace(settings, agent=replace(settings.agent, algorithm=name))
    with locked(Path(out)):
        return train_locked(settings, RunFolder(out), overwrite, say, resume, checkpoint_seconds, algorithm)


def train_locked(
    settings: Settings,
    folder: RunFolder,
    overwrite: bool,
    say: Say | None,
    resume: bool,
    checkpoint_seconds: float = CHECKPOINT_SECONDS,
    algorithm: type[Algorithm] | None = None,
) -> Score:
    """As `train`, for a caller that holds the folder's lock."""
    quiet, say = say is None, say or (lambda line: None)
    if folder.holds_run and not (resume or overwrite):
        raise InputError(f"{folder.path}: already holds a run; pass --resume or --overwrite, or choose another --out")
    inputs = inputs_of(settings)
    if resume := resume and folder.holds_run:
        folder.check_resumable(settings, inputs)
    if not (resume and folder.finished):
        algorithm = algorithm or algorithm_named(settings.agent.algorithm)
        torch.set_num_threads(1)  # the networks are too small to gain from more, and sums then keep their order
        with threadpool_limits(1):
            _run(algorithm, settings, inputs, folder, resume, checkpoint_seconds, say, quiet)
    score, env = folder.score(), settings.env
    own = {"features": env.own_features, "heuristic": env.heuristic}
    code = "".join(f":{kind}={name}" for kind, name in own.items() if name)
    suites = ", ".join(suite_names(settings.validation.suite))
    say(f"{folder.policy}{code}: {score.ratio:.3f} of FSB's subproblems on {suites}")
    return score


def _run(
    algorithm: type[Algorithm],
    settings: Settings,
    inputs: Inputs,
    folder: RunFolder,
    resume: bool,
    seconds: float,
    say: Say,
    quiet: bool,
) -> None:
    env = settings.env
    reward, describer = reward_named(env.reward, env.reward_divisor), _describer(settings)
    if hasattr(algorithm, "check"):
        algorithm.check(settings.agent, describer, reward)
    if settings.start_from is not None and not hasattr(algorithm, "start_from"):
        raise InputError(f"{settings.agent.algorithm}: the setting start_from needs a method start_from(policy)")
    start = _starting_policy(settings, describer)
    checkpoint = Checkpoint(folder.checkpoint) if resume else None
    training, held_out = _analysed_suites(settings, inputs, folder, quiet)
    if not (checkpoint and checkpoint.steps):
        folder.start(settings)
        checkpoint = Checkpoint(folder.checkpoint)
    folder.record_inputs(inputs)

    with closing(open_log(folder.logs, settings, checkpoint.steps)) as logger:
        if env.observation == "graph" and env.graph.gcn:
            encoder = (
                GraphEncoder(env.graph, checkpoint.part("gcn"))
                if checkpoint.steps
                else _pretrained(settings, training, held_out, logger, say, quiet)
            )
            describer = Describer(env.features, describer.rows, encoder, describer.own)
        make = partial(BranchingEnv, training, Rows(describer), reward, env.max_steps, env.dive)
        envs = DummyVecEnv([make] * env.copies)
        agent = algorithm(envs, settings.budgeted_agent(), settings.seed)
        if start and hasattr(agent, "start_from"):
            agent.start_from(start)
        validation = Validation(held_out, settings.validation.max_subproblems)
        with progress_bar("Training, ‰", PROGRESS_STEPS, quiet) as advance:
            best = Supervisor(
                settings, agent, envs, logger, validation, folder.policy, checkpoint, seconds, advance, say
            ).run()
    if hasattr(agent, "save_weights"):
        agent.save_weights(folder.weights)
    folder.finish(best)


def _describer(settings: Settings) -> Describer:
    """Any GCN in it has yet to be trained."""
    env = settings.env
    own = OwnCode(env.own_features, env.heuristic)
    if env.observation != "graph":
        return Describer(env.features, AllCandidates().actions if env.observation == "all" else None, own=own)
    zeros = {name: np.zeros(shape, np.float32) for name, shape in env.graph.weight_shapes().items()}
    return Describer(env.features, env.graph.candidates, GraphEncoder(env.graph, zeros), own)


def _starting_policy(settings: Settings, describer: Describer) -> Policy | None:
    if settings.start_from is None:
        return None
    policy, agent = load_policy(policy_named(settings.start_from).file, describer.own), settings.agent
    if policy.shape.network != "set" or policy.describer.encoder or describer.encoder:
        raise InputError(f"{settings.start_from}: training can start only from a set network that reads no graph")
    for name, its, ours in (
        ("env.features.family", policy.describer.features.family, describer.features.family),
        ("agent.network", policy.shape.network, agent.network),
        ("agent.width", policy.shape.width, agent.width),
        ("agent.multiply", policy.shape.multiply, agent.multiply),
    ):
        if its != ours:
            raise InputError(f"{settings.start_from}: made with {name} {its}, not {ours}")
    return policy


def _analysed_suites(settings: Settings, inputs: Inputs, folder: RunFolder, quiet: bool) -> tuple[RootCache, RootCache]:
    training, held_out = (
        _spread(suite_names(part.suite), part.limit, settings.env.features.splitting, Path.cwd(), inputs[name])
        for part, name in ((settings.env, "env.suite"), (settings.validation, "validation.suite"))
    )
    if is_new := not folder.holds_run:  # so that --resume finds the settings; an earlier run stays until all is well
        folder.start(settings)
    try:
        compile_if_needed()
        with progress_bar("Root bounds", len(training) + len(held_out), quiet) as advance:
            for name, cache in ("training", training), ("validation", held_out):
                if not cache.fill(advance):
                    raise InputError(f"none of the {len(cache)} {name} instances needs a split")
    except InputError:
        if is_new:
            folder.clear()
        raise
    return training, held_out


def _pretrained(
    settings: Settings, training: RootCache, held_out: RootCache, logger: Logger, say: Say, quiet: bool
) -> GraphEncoder:
    """The GCN is frozen after pretraining, so the env can embed each subproblem once and for all."""
    from .pretraining import pretrain  # torch-geometric takes seconds to load

    graph = settings.env.graph
    with progress_bar("Pretraining, epochs", settings.pretraining.epochs, quiet) as advance:
        encoder, fit = pretrain(graph, settings.pretraining, training, held_out, settings.seed, logger, advance)
    say(
        f"GCN on held-out subproblems: squared error {fit.error:.4f} ({fit.error_of_the_mean:.4f} for a constant), "
        f"rank correlation {fit.rank_correlation:.2f}"
    )
    return encoder


@lru_cache(2)  # the runs of a study share their roots; the working folder and the digest say what the names hold
def _spread(
    suites: tuple[str, ...],
    limit: int | None,
    splitting: Literal["neurons", "inputs"],
    working_folder: Path,
    digest: str,
) -> RootCache:
    """A user's suite may list its networks one after another, so its first instances would not stand for it."""
    instances = [instance for suite in suites for instance in load_suite(suite)]
    chosen = np.random.default_rng(0).permutation(len(instances))[:limit]
    return RootCache([instances[index] for index in sorted(chosen.tolist())], splitting=splitting)
