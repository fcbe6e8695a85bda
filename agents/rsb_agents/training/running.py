"""One training run, from settings to a run folder."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger
from threadpoolctl import threadpool_limits

from rsb import load_kernels
from rsb.formats import Arithmetic
from rsb.instances import joined_arithmetics, load_suite
from rsb.jobs import cores
from rsb.strategies import policy_named
from rsb.strategies.features import Choices, EdgeSettings, OwnCode
from rsb.strategies.policies import Describer, GraphEncoder, Policy, load_policy
from rsb.support import InputError, locked, progress_bar
from rsb_agents.algorithms import (
    Algorithm,
    algorithm_named,
    all_options,
    checked_algorithm,
    checked_device,
    takes_device,
)
from rsb_agents.planning import SearchStarts
from rsb_agents.settings import CHECKPOINT_SECONDS, DEFAULT_ALGORITHM, Settings, suite_names
from rsb_env import AllCandidates, RootCache, Tables, reward_named

from .callbacks import TrainingCallback
from .checkpoint import Checkpoint
from .environments import training_envs
from .episodes import LoggedEpisodes
from .inputs import Inputs, inputs_of, sampled
from .logs import open_log, readable_name
from .opening import PlannedOpening, planned_opening
from .run_folder import RunFolder, Score
from .supervisor import PROGRESS_STEPS, Supervisor
from .validation import validation_kind

Say = Callable[[str], None]


@dataclass(frozen=True)
class _Execution:
    """How a run is carried out. None of this is among its settings, so it may change when the run is resumed."""

    say: Say
    quiet: bool
    checkpoint_seconds: float
    callbacks: Sequence[TrainingCallback]
    device: torch.device
    workers: int
    listed: bool


class _Drawn(NamedTuple):
    roots: RootCache
    suites: np.ndarray  # for each instance, the place of its suite in the settings


def train(
    settings: Settings,
    out: str | Path,
    *,
    algorithm: type[Algorithm] | None = None,
    overwrite: bool = False,
    say: Say | None = None,
    resume: bool = False,
    checkpoint_seconds: float = CHECKPOINT_SECONDS,
    callbacks: TrainingCallback | Sequence[TrainingCallback] = (),
    device: torch.device | str = "cpu",
    workers: int | None = None,
    listed: bool = True,
) -> Score:
    """Trains a policy into a run folder.

    Args:
        settings: These describe the run, and the folder keeps a copy of them.
        out: This is the run folder.
        algorithm: This class takes the place of the setting `agent.algorithm`. The folder records only its name, so
            pass it again in order to resume.
        overwrite: If this is true, a run that the folder already holds is replaced.
        say: This function gets a line for each event. With it, progress is shown too.
        resume: If this is true, a run of the same settings that the folder holds goes on. It keeps its arithmetic
            if the settings name none.
        checkpoint_seconds: At least this much time passes between two checkpoints.
        callbacks: A function is given a `Progress` after each validation, and ends the run by returning False. A
            Stable-Baselines3 callback needs an algorithm that is a Stable-Baselines3 model, as the default is.
        device: The networks learn on this torch device. `auto` takes a CUDA GPU if there is one.
        workers: This many threads train, by default one for each core. The policy is the same for any number.
        listed: If this is false, TensorBoard does not find the run's log. A study shows copies under its own names.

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
        return train_locked(
            settings,
            RunFolder(out),
            overwrite,
            say,
            resume,
            checkpoint_seconds,
            algorithm,
            callbacks,
            device,
            workers,
            listed,
        )


def train_locked(
    settings: Settings,
    folder: RunFolder,
    overwrite: bool,
    say: Say | None,
    resume: bool,
    checkpoint_seconds: float = CHECKPOINT_SECONDS,
    algorithm: type[Algorithm] | None = None,
    callbacks: TrainingCallback | Sequence[TrainingCallback] = (),
    device: torch.device | str = "cpu",
    workers: int | None = None,
    listed: bool = True,
) -> Score:
    """As `train`, for a caller that holds the folder's lock."""
    callbacks = callbacks if isinstance(callbacks, Sequence) else [callbacks]
    how = _Execution(
        say or (lambda line: None),
        not say,
        checkpoint_seconds,
        callbacks,
        checked_device(device),
        cores() if workers is None else workers,
        listed,
    )
    if folder.holds_run and not (resume or overwrite):
        raise InputError(f"{folder.path}: already holds a run; pass --resume or --overwrite, or choose another --out")
    resume = resume and folder.holds_run
    if resume and settings.arithmetic is None:
        settings = replace(settings, arithmetic=folder.saved_settings().arithmetic)
    located = folder.provenance.located(settings) if resume else settings
    inputs = inputs_of(located)
    if resume:
        folder.check_resumable(settings, inputs)
        if folder.has_unknown_inputs:
            print(f"{folder.path}: recorded no digests, so its files may have changed since it began", file=sys.stderr)
    if not (resume and folder.finished):
        if resume and (changed := folder.provenance.changed_versions()):
            how.say(f"the run began with {', '.join(changed)}, so it may not end as it would have")
        kind = algorithm or algorithm_named(located.agent.algorithm)
        _check_execution(kind, settings, how)
        sources = folder.provenance.gather(located, algorithm)
        keeps_sources = resume and located != settings  # the record names the paths in the folder's own settings
        start = partial(folder.start, settings, None if keeps_sources else sources)
        torch.set_num_threads(1)  # the networks are too small to gain from more, and sums then keep their order
        with threadpool_limits(1):
            _run(kind, located, inputs, folder, start, resume, how)
    score, env = folder.score(), located.env
    own = {"features": env.own_features, "heuristic": env.heuristic}
    code = "".join(f":{kind}={name}" for kind, name in own.items() if name)
    suites = ", ".join(suite_names(settings.validation.suite))
    by = validation_kind(env)
    figure = f"{score.ratio:.3f} of {by.unit}"
    how.say(f"{folder.policy}{code}: {figure} on {suites}, in {folder.scored_arithmetic()} arithmetic")
    return score


def _check_execution(algorithm: type[Algorithm], settings: Settings, how: _Execution) -> None:
    name = settings.agent.algorithm
    if not (isinstance(how.workers, int) and how.workers >= 1):
        raise InputError(f"workers must be at least 1, not {how.workers!r}")
    if how.device.type != "cpu" and not takes_device(algorithm):
        raise InputError(f"{name}: the device {how.device} needs a keyword `device` in the algorithm's __init__")
    for callback in how.callbacks:
        if isinstance(callback, BaseCallback) and not issubclass(algorithm, BaseAlgorithm):
            raise InputError(
                f"{name} is no Stable-Baselines3 model, which {type(callback).__name__} needs; pass a function instead"
            )
        if not (isinstance(callback, BaseCallback) or callable(callback)):
            raise InputError(f"a callback is a function or a Stable-Baselines3 callback, not {callback!r:.60}")


def _run(
    algorithm: type[Algorithm],
    settings: Settings,
    inputs: Inputs,
    folder: RunFolder,
    start_folder: Callable[[], None],
    resume: bool,
    how: _Execution,
) -> None:
    env = settings.env
    reward, describer = reward_named(env.reward, env.reward_divisor), _describer(settings)
    logged = replace(settings, agent=replace(settings.agent, options=all_options(algorithm, settings.agent)))
    if hasattr(algorithm, "check"):
        algorithm.check(settings.agent, describer, reward)
    if settings.start_from is not None and not hasattr(algorithm, "start_from"):
        raise InputError(f"{settings.agent.algorithm}: the setting start_from needs a method start_from(policy)")
    start = _starting_policy(settings, describer)
    checkpoint = Checkpoint(folder.checkpoint, how.device) if resume else None
    (training, suites), (held_out, _) = _drawn_suites(settings, inputs)
    opening = None
    with _cleared_on_refusal(folder, start_folder):
        _analyse(settings, training, held_out, how)
        if settings.opening.planned and not (checkpoint and checkpoint.steps):
            opening = planned_opening(settings, training.instances, start, how.workers, how.say, how.quiet)
    if not (checkpoint and checkpoint.steps):
        start_folder()
        checkpoint = Checkpoint(folder.checkpoint, how.device)
    folder.record_inputs(inputs)
    if settings.opening.planned:
        (opening := opening or PlannedOpening.load(folder.checkpoint)).save(folder.checkpoint)
        training = SearchStarts(training.instances, opening.paths)

    with ExitStack() as stack:
        logs = folder.log_folder(readable_name(settings))
        logger = stack.enter_context(closing(open_log(logs, logged, checkpoint.steps, how.listed)))
        if env.observation == "graph" and env.graph.gcn:
            encoder = (
                GraphEncoder(env.graph, checkpoint.part("gcn"))
                if checkpoint.steps
                else _pretrained(settings, training, held_out, logger, how.say, how.quiet)
            )
            describer = Describer(env.features, describer.rows, encoder, describer.own)
        envs = stack.enter_context(closing(training_envs(env, training, describer, reward, how.workers)))
        episodes, placed = LoggedEpisodes(envs, logger), {"device": how.device} if takes_device(algorithm) else {}
        agent = algorithm(episodes, settings.budgeted_agent(), settings.seed, **placed)
        if start and hasattr(agent, "start_from"):
            agent.start_from(start)
        validation = validation_kind(env)(held_out, settings.validation, how.workers)
        advance = stack.enter_context(progress_bar("Training, ‰", PROGRESS_STEPS, how.quiet))
        best = Supervisor(
            settings, agent, episodes, logger, validation, folder.policy, checkpoint, how.checkpoint_seconds, advance,
            how.say, how.callbacks, how.device, suites, how.listed, opening,
        ).run()  # fmt: skip
    if hasattr(agent, "save_weights"):
        agent.save_weights(folder.weights)
    folder.finish(
        best,
        validation.baseline_name.lower(),
        joined_arithmetics(instance.arithmetic for instance in held_out.instances),
    )


def _describer(settings: Settings) -> Describer:
    """Any GCN in it has yet to be trained."""
    env = settings.env
    own, menu = OwnCode(env.own_features, env.heuristic), env.offered
    menu = menu.for_the_search if settings.opening.planned else menu
    if env.observation in ("edges", "unstable_edges"):
        edges = EdgeSettings(env.graph.neuron_mask, "all" if env.observation == "edges" else "unstable")
        return Describer(env.described, own=own, edges=edges, menu=menu)
    if env.observation != "graph":
        return Describer(
            env.described, AllCandidates().actions if env.observation == "all" else None, own=own, menu=menu
        )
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
        (
            "env.id",
            *("Proof-v1" if one.splitting == "opening" else "Proof-v0" for one in (policy.describer, describer)),
        ),
        ("opening.planned", policy.opener is not None, settings.opening.planned),
        ("the menu's features", *(", ".join(one.menu.features) for one in (policy.describer, describer))),
    ):
        if its != ours:
            raise InputError(f"{settings.start_from}: made with {name} {its}, not {ours}")
    return policy


def _drawn_suites(settings: Settings, inputs: Inputs) -> list[_Drawn]:
    how_kept = Tables if settings.env.is_tabular else RootCache, settings.env.splitting
    return [
        _spread(suite_names(part.suite), part.limit, *how_kept, settings.arithmetic, Path.cwd(), inputs[name])
        for part, name in ((settings.env, "env.suite"), (settings.validation, "validation.suite"))
    ]


@contextmanager
def _cleared_on_refusal(folder: RunFolder, start_folder: Callable[[], None]) -> Iterator[None]:
    if is_new := not folder.holds_run:  # so that --resume finds the settings; an earlier run stays until all is well
        start_folder()
    try:
        yield
    except InputError:
        if is_new:
            folder.clear()
        raise


def _analyse(settings: Settings, training: RootCache, held_out: RootCache, how: _Execution) -> None:
    load_kernels()
    caches = {"training": training, "validation": held_out}
    if settings.opening.planned:  # its plans say which roots are needed
        del caches["training"]
    title = "Tables" if settings.env.is_tabular else "Root bounds"
    with progress_bar(title, sum(map(len, caches.values())), how.quiet) as advance:
        for name, cache in caches.items():
            if not cache.fill(advance, how.workers):
                step = "move" if settings.env.is_proof else "split"
                raise InputError(f"none of the {len(cache)} {name} instances needs a {step}")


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


@lru_cache(4)  # the runs of a study share their roots; the working folder and the digest say what the names hold
def _spread(
    suites: tuple[str, ...],
    limit: int | None,
    kind: type[RootCache],
    splitting: Choices,
    arithmetic: Arithmetic | None,
    working_folder: Path,
    digest: str,
) -> _Drawn:
    loaded = {suite: list(load_suite(suite, arithmetic)) for suite in set(suites)}
    instances = [instance for suite in suites for instance in loaded[suite]]
    chosen = sampled(len(instances), limit)
    places = np.repeat(np.arange(len(suites)), [len(loaded[suite]) for suite in suites])
    return _Drawn(kind([instances[index] for index in chosen.tolist()], splitting=splitting), places[chosen])
