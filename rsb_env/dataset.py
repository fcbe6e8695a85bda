"""A strategy's transitions, with both successors, as a Minari dataset."""

from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from rsb.search import Strategy, Subproblem
from rsb.strategies import branching_named, strategy_named
from rsb.support import InputError, progress_bar

from .agent_rule import bare_observer
from .graph_space import GraphSpace
from .layers import Env
from .proof import ProofEnv
from .search_env import SearchEnv

_KEPT_INFOS = ("successors", "successor_masks", "bounds", "subproblems", "lookaheads", "work", "root_work", "regret")


def write_dataset(
    dataset_id: str,
    env: Env,
    rule: str | Path | Callable[[Subproblem], Any] = "fsb",
    *,
    episodes: int | None = None,
    explore: float = 0.0,
    seed: int = 0,
    quiet: bool = True,
) -> Any:
    """Plays one episode on each instance that needs a split, and stores them in Minari's folder of datasets.

    Args:
        dataset_id: A name such as `rsb/fsb-v0`, which must not be taken.
        env: `Branching-v0`, `Proof-v0` or `Tabular-v0`, with no wrapper of its observations or actions.
        rule: What `action_of` takes.
        episodes: Stop after so many.
        explore: The share of steps that play a random action.
        seed: The same seed gives the same data.
        quiet: Show no progress.

    Returns:
        The `minari.MinariDataset`. It appears under its name only once it is whole.
    """
    try:
        import minari
        from minari.dataset.minari_dataset import parse_dataset_id
        from minari.dataset.minari_storage import MinariStorage
        from minari.namespace import create_namespace, list_local_namespaces
        from minari.storage import get_dataset_path
    except ImportError:
        raise InputError("datasets need Minari; install the extra rsb[minari]") from None
    try:
        namespace, *_ = parse_dataset_id(dataset_id)
    except (ValueError, TypeError):
        raise InputError(f"{dataset_id}: a dataset's name has the form NAMESPACE/NAME-v0 or NAME-v0") from None
    searching = _checked(env, episodes, explore)
    strategy = (strategy_named if isinstance(searching, ProofEnv) else branching_named)(rule)
    if (folder := get_dataset_path(dataset_id)).exists():
        raise InputError(f"{folder}: already exists; choose another name, or run `minari delete {dataset_id}`")
    name = str(rule) if isinstance(rule, str | Path) else getattr(rule, "__name__", type(rule).__name__)
    about = {"algorithm_name": name, "description": f"{name} with explore={explore} and seed={seed}"}
    with TemporaryDirectory(prefix=".", dir=get_dataset_path()) as hidden:
        (partial := Path(hidden, "dataset")).mkdir()
        storage = MinariStorage.new(partial / "data", env.observation_space, env.action_space, env.spec)
        storage.update_metadata({"dataset_id": dataset_id, "minari_version": minari.__version__, **about})
        with progress_bar("Episodes", episodes or searching.instance_count, quiet) as advance:
            for episode, outcome in islice(_episodes(env, searching, strategy, explore, seed), episodes):
                storage.update_episodes([minari.data_collector.EpisodeBuffer(**episode)])
                storage.update_episode_metadata([outcome], [storage.total_episodes - 1])
                advance()
        if namespace and namespace not in list_local_namespaces():
            create_namespace(namespace)
        partial.rename(folder)
    return minari.load_dataset(dataset_id)


def _checked(env: Env, episodes: int | None, explore: float) -> SearchEnv:
    if any(isinstance(part, GraphSpace) for part in bare_observer(env).space.values()):
        raise InputError("Minari has no space for graphs with edges; use the observation shortlist, all or graph")
    if not (episodes is None or (type(episodes) is int and episodes >= 1)) or not 0 <= explore <= 1:
        raise InputError("episodes must be a whole number of at least 1, and explore a share from 0 to 1")
    assert isinstance(env.unwrapped, SearchEnv)
    return env.unwrapped


def _episodes(
    env: Env, searching: SearchEnv, rule: Strategy, explore: float, seed: int
) -> Iterator[tuple[dict[str, Any], dict[str, str]]]:
    """The fields of each episode's buffer, and its metadata."""
    index, random = 0, np.random.default_rng(seed)
    while index < searching.instance_count:
        start: Any = {"seed": int(random.integers(2**31)), "options": {"instance": index}}
        observation, first = env.reset(**start)
        index += first["passed_over"] + 1
        if index > searching.instance_count:  # the last ones needed no split, so it began again at the first
            return
        observations, infos, steps, ended = [observation], [], [], False
        while not ended:
            strays = random.random() < explore
            action = random.integers(searching.action_masks().sum()) if strays else searching.action_of(rule)
            observation, reward, terminated, truncated, info = env.step(int(action))
            observations.append(observation)
            infos.append({key: info[key] for key in _KEPT_INFOS if key in info})
            steps.append((action, reward, terminated, truncated))
            ended = terminated or truncated
        columns = zip(("actions", "rewards", "terminations", "truncations"), zip(*steps, strict=True), strict=True)
        played = {name: np.array(column) for name, column in columns}
        seen = {"observations": _stacked(observations), "infos": _after_zeros(_stacked(infos))}
        outcome = {"verdict": info.get("verdict") or "timeout", "arithmetic": searching.recording()["arithmetic"]}
        yield start | played | seen, {"instance": first["instance"], **outcome}


def _stacked(rows: Any) -> Any:
    """Each entry gets a first axis for the rows. A pair, such as the successors, becomes an axis of length 2."""
    if isinstance(rows[0], tuple):
        return _stacked([_stacked(pair) for pair in rows])
    if isinstance(rows[0], dict):
        return {key: _stacked([row[key] for row in rows]) for key in rows[0]}
    return np.array(rows)


def _after_zeros(infos: Any) -> Any:
    """In Minari the first row of the infos is that of `reset`."""
    if isinstance(infos, dict):
        return {key: _after_zeros(entry) for key, entry in infos.items()}
    return np.insert(infos, 0, 0, axis=0)
