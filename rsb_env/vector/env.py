"""Gymnasium's vector environment over many searches. docs/learn/vector.md describes it."""

import threading
from collections.abc import Sequence
from copy import copy
from typing import Any, Self

import numpy as np
from gymnasium.error import AlreadyPendingCallError, NoAsyncCallError, ResetNeeded
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from rsb import stepping
from rsb.jobs import cores
from rsb.stepping import FOLDED_RUN, Counts, Trial, View, records
from rsb.support import InputError

from ..batches import observations_at, rewards_of
from ..branching import BranchingEnv
from ..episode import Episode
from ..observations import Observation
from ..proof import ProofEnv
from ..search_env import COUNTS, Probe, SearchEnv
from ..tabular import TabularEnv
from ..tree import KIND_NAMES
from .crew import Crew, Work
from .experience import Gathering, Trying

Steps = tuple[Observation, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]
_KIND_NAMES = np.array(KIND_NAMES, object)
_RESET = -1  # as the action of an env that starts a new episode


class SearchVectorEnv(VectorEnv):
    """Copies of an env, whose moves compiled code makes on threads. `gymnasium.make_vec` gives one.

    Args:
        env: This is a `BranchingEnv`, a `TabularEnv` or a `ProofEnv` with no wrapper.
        num_envs: The number of copies.
        threads: By default there is one for each core. The steps are the same for any number.
        batch_size: `recv` waits for so many envs, by default all.
        autoreset_mode: One of Gymnasium's three. `send` and `recv` need the first.
    """

    def __init__(
        self, env: SearchEnv, num_envs: int, threads: int | None = None, batch_size: int | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
    ) -> None:  # fmt: skip
        if not isinstance(env, SearchEnv):
            raise InputError(f"the env must be a BranchingEnv or a ProofEnv with no wrapper, not {type(env).__name__}")
        if (type(env).step, type(env).reset) != (SearchEnv.step, SearchEnv.reset):
            raise InputError(f"{type(env).__name__} has a step or a reset of its own, which only a SyncVectorEnv calls")
        for name, count in ("num_envs", num_envs), ("threads", threads), ("batch_size", batch_size):
            if not (count is None or (isinstance(count, int | np.integer) and count >= 1)):
                raise InputError(f"{name} must be a whole number of at least 1, not {count!r}")
        if (batch_size or 0) > num_envs:
            raise InputError(f"batch_size must be at most num_envs, which is {num_envs}, not {batch_size}")
        self.task, self.render_mode, self._crew = env.task, env.render_mode, Crew(threads or cores())
        self.metadata = env.metadata | {"autoreset_mode": AutoresetMode(autoreset_mode)}
        self.single_observation_space, self.single_action_space = env.observation_space, env.action_space
        blank = env.clone()
        blank.episode = Episode(self.task, is_watched=not self.task.is_compiled or env.render_mode is not None)
        blank._np_random = blank._first_state = None
        self._take([blank.clone() for _ in range(num_envs)], batch_size)

    def _take(self, envs: list[SearchEnv], batch_size: int | None) -> None:
        self.envs, self.num_envs, self.batch_size = envs, len(envs), batch_size or len(envs)
        self._is_over = np.zeros(len(envs), bool)  # and not yet reset
        self._begun: dict[int, dict[str, Any]] = {}  # the infos of resets that are yet to be reported
        self._sent_at, self._sent = np.zeros(len(envs), int), np.zeros(len(envs), np.int64)  # zero for an idle env
        self._under_way: list[Work] = []
        self._sends, self._done, self._woken = 0, np.zeros(1, np.int64), threading.Condition()
        self._spaces: tuple[Any, Any] | None = None
        self._note_episodes()

    def _note_episodes(self) -> None:
        """An env that a call made watch its moves has a new one."""
        self._episodes = [env.episode for env in self.envs]
        self._stacks = np.array([episode.address for episode in self._episodes])

    @property
    def threads(self) -> int:
        return self._crew.threads

    @property
    def observation_space(self) -> Any:  # type: ignore[override]
        return self._batched_spaces()[0]

    @property
    def action_space(self) -> Any:  # type: ignore[override]
        return self._batched_spaces()[1]

    def _batched_spaces(self) -> tuple[Any, Any]:
        """They take longer to make than a clone does."""
        self._spaces = self._spaces or (
            batch_space(self.single_observation_space, self.num_envs),
            batch_space(self.single_action_space, self.num_envs),
        )
        return self._spaces

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: Any = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Env k gets the seed plus k. The options are those of one env, `reset_mask`, or a list with each env's."""
        self._begin_all(seed, options)
        return self.current_observation(), self._begun_infos(np.arange(self.num_envs))

    def _begin_all(self, seed: int | Sequence[int | None] | None, options: Any) -> None:
        seeds = [None if seed is None else int(seed) + k for k in range(self.num_envs)] if np.ndim(seed) == 0 else seed  # type: ignore[arg-type]
        if not isinstance(options, list):
            options = dict(options or {})
            wanted, options = options.pop("reset_mask", True), [options] * self.num_envs
        else:
            wanted = True
        if not (len(seeds) == len(options) == self.num_envs and np.shape(wanted) in ((), (self.num_envs,))):  # type: ignore[arg-type]
            raise InputError(f"a list of seeds or options, or a reset_mask, must have the length {self.num_envs}")
        if np.all(wanted):
            self._abandon()
        else:
            self._idle(None)
        for env in np.flatnonzero(np.broadcast_to(wanted, self.num_envs)).tolist():
            self._begin(env, seeds[env], options[env])  # type: ignore[index]

    def step(self, actions: Any) -> Steps:
        """Make a move in each env. `info["successors"]` has the entries of an observation, each [envs, 2, ...]."""
        envs = self._idle(None)
        due = self._mark_resets(envs, actions := self._checked(actions, envs, 1))
        work = self._crew.begin(Work(self._episodes, self._stacks, envs, actions))
        for env in due:  # while the other threads make moves
            self._begin(env)
        work.finish()
        return self._commit(envs, actions)

    def async_reset(self, *, seed: int | Sequence[int | None] | None = None, options: Any = None) -> None:
        """Reset every env. `recv` then gives their first observations."""
        self._begin_all(seed, options)
        self._send(np.arange(self.num_envs), np.full(self.num_envs, _RESET))

    def send(self, actions: Any, env_id: Any = None) -> None:
        """Start a step in each of these envs, by default all, and return at once."""
        envs = self._idle(env_id)
        for env in self._mark_resets(envs, actions := self._checked(actions, envs, 1)):
            self._begin(env)
        self._send(envs, actions)

    def recv(self) -> Steps:
        """The steps of `batch_size` envs that have finished theirs. `info["env_id"]` says which."""
        if len(waiting := np.flatnonzero(self._sent_at)) < self.batch_size:
            raise NoAsyncCallError(
                f"recv needs {self.batch_size} envs with a step under way, not {len(waiting)}", "send"
            )
        with self._woken:
            while not (errors := self._errors()):
                if len(ready := waiting[records(Counts, self._stacks[waiting])["is_ready"]]) >= self.batch_size:
                    break
                self._woken.wait()
        if errors:
            self._abandon()  # no step that was under way is made
            raise errors[0]
        envs = np.sort(ready[np.argsort(self._sent_at[ready], kind="stable")[: self.batch_size]])
        self._sent_at[envs] = 0
        *steps, info = self._commit(envs, self._sent[envs])
        return *steps, info | {"env_id": envs}  # type: ignore[return-value]

    def probe(self, actions: Any, env_id: Any = None) -> Probe:
        """What `actions` [envs] or [envs, tries] would give. Each part of the result has their shape, and then 2."""
        envs = self._idle(env_id)
        actions = self._checked(actions, envs, min(max(np.ndim(actions), 1), 2))
        admissible = self._admissible(envs, actions.reshape(len(envs), -1))
        addresses = Trying(self._crew, self._episodes, self._stacks, envs, admissible, False).trials()
        return self._reports(envs, addresses.reshape(actions.shape))[0]

    def gather(self, actions: np.ndarray, envs: np.ndarray, folds: bool) -> Gathering:
        """As `probe`, for a replay buffer. The other threads work on it until this one asks for the result."""
        admissible = self._admissible(self._idle(envs), self._checked(actions, envs, 2))
        return Gathering(self._crew, self._episodes, self._stacks, envs, admissible, folds)

    def is_folded(self) -> np.ndarray:
        """bool [envs]: whether the current move is one that `gather` folds into the move above it."""
        return records(View, self._counts()["current"].copy())["run"] % FOLDED_RUN != 0

    def clone(self, env_id: Any = None) -> Self:
        """A vector env with a copy of each of these envs, by default all. An env may be named several times."""
        envs, twin = self._idle(env_id, is_distinct=False), copy(self)
        twin._crew = Crew(self._crew.threads, self._crew.pool)
        twin._take([self.envs[env].clone() for env in envs.tolist()], None)
        twin._is_over = self._is_over[envs]
        return twin

    def current_observation(self) -> Observation:
        """Returns a copy of each env's latest observation."""
        return observations_at(self.task, self._episodes, self._counts()["current"])

    def action_masks(self) -> np.ndarray:
        """bool [envs, actions]: true for an action that is on offer."""
        return np.arange(self.task.observer.actions) < self._counts()["offered"][:, None]

    def call(self, name: str, *arguments: Any, **keywords: Any) -> tuple[Any, ...]:
        """Call a method of each env, or get an attribute."""
        return tuple(self.call_some(range(self.num_envs), name, *arguments, **keywords))

    def call_some(self, envs: Sequence[int], name: str, /, *arguments: Any, **keywords: Any) -> list[Any]:
        self._idle(envs, is_distinct=False)
        try:
            found = [getattr(self.envs[env], name) for env in envs]
            return [one(*arguments, **keywords) if hasattr(one, "__self__") else one for one in found]
        finally:
            if any(self.envs[env].episode is not self._episodes[env] for env in envs):
                self._note_episodes()
            if name in ("reset", "replay"):
                self._is_over[list(envs)] = [not self.envs[env].episode.current for env in envs]

    def get_attr(self, name: str) -> tuple[Any, ...]:
        return self.call(name)

    def set_attr(self, name: str, values: Any) -> None:
        """A list or a tuple has a value for each env, but the `weights` are one array for all."""
        is_each = isinstance(values, list | tuple) and name != "weights"
        for env, value in zip(self.envs, values if is_each else [values] * self.num_envs, strict=True):
            setattr(env, name, value)

    def render(self) -> tuple[Any, ...]:
        return self.call("render")

    def close_extras(self, **keywords: Any) -> None:
        self._abandon()

    def _counts(self) -> np.ndarray:
        return records(Counts, self._stacks)

    def _idle(self, env_id: Any, is_distinct: bool = True) -> np.ndarray:
        self._crew.settle()
        envs = np.arange(self.num_envs) if env_id is None else np.asarray(env_id)
        if env_id is not None:
            is_known = (
                envs.ndim == 1
                and len(envs)
                and envs.dtype.kind in "iu"
                and 0 <= envs.min() <= envs.max() < self.num_envs
            )
            if not is_known or (is_distinct and len(set(envs.tolist())) < len(envs)):
                raise InputError(f"env_id must list {'distinct ' * is_distinct}envs from 0 to {self.num_envs - 1}")
        if (is_busy := self._sent_at[envs] > 0).any():
            raise AlreadyPendingCallError(f"env {envs[is_busy][0]} has a step under way; call recv() first", "send")
        return envs.astype(np.int64, copy=False)

    def _checked(self, actions: Any, envs: np.ndarray, axes: int) -> np.ndarray:
        given, size = np.asarray(actions), self.task.observer.actions
        is_shaped = given.ndim == axes and len(given) == len(envs) and given.size and given.dtype.kind in "iu"
        if not (is_shaped and 0 <= given.min() <= given.max() < size):
            raise InputError(f"each of {len(envs)} envs needs an action from 0 to {size - 1}, not {actions!r:.60}")
        return given.astype(np.int64)

    def _admissible(self, envs: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """An env whose search is over has none."""
        offered = records(Counts, self._stacks[envs])["offered"][:, None]
        return np.where(offered == 0, _RESET, np.where(actions < offered, actions, 0))

    def _mark_resets(self, envs: np.ndarray, actions: np.ndarray) -> list[int]:
        """In the actions. Returns the envs whose next episode is yet to begin."""
        self._catch_up(envs)  # which an error may have left undone
        is_over = self._is_over[envs]
        is_due = is_over & (self.metadata["autoreset_mode"] == AutoresetMode.NEXT_STEP)
        if ((is_over | (records(Counts, self._stacks[envs])["offered"] == 0)) & ~is_due).any():
            raise ResetNeeded("an env has no episode under way; call reset()")
        actions[is_due | np.isin(envs, list(self._begun)) if self._begun else is_due] = _RESET
        return envs[is_due].tolist()

    def _begin(self, env: int, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        self._begun[env], self._is_over[env] = self.envs[env].begin(seed, options), False

    def _send(self, envs: np.ndarray, actions: np.ndarray) -> None:
        if self.metadata["autoreset_mode"] != AutoresetMode.NEXT_STEP:
            raise InputError("send and recv need the autoreset_mode NextStep")
        for env in envs.tolist():
            self._episodes[env].is_ready = False
        self._sends += 1
        self._sent_at[envs], self._sent[envs] = self._sends, actions
        work = Work(self._episodes, self._stacks, envs, actions)
        work.done, work.wake_every = self._done, self.batch_size
        self._under_way = [one for one in self._under_way if not all(map(_has_succeeded, one.helpers))]
        self._under_way.append(work)
        self._crew.send(work, self._woken)
        for helper in work.helpers:
            helper.add_done_callback(self._wake)

    def _wake(self, _: object) -> None:
        with self._woken:
            self._woken.notify_all()

    def _errors(self) -> list[BaseException]:
        ended = (helper for work in self._under_way for helper in work.helpers if helper.done())
        return list(filter(None, (helper.exception() for helper in ended)))

    def _catch_up(self, envs: np.ndarray) -> None:
        for env in envs[records(Counts, self._stacks[envs])["wants_python"]].tolist():
            self._episodes[env].catch_up()

    def _abandon(self) -> None:
        self._crew.settle()
        for work in self._under_way:
            work.abandon()
        self._under_way = []
        self._sent_at[:] = self._done[:] = 0

    def _episodes_of(self, envs: np.ndarray) -> list[Episode]:
        return list(map(self._episodes.__getitem__, envs.tolist()))

    def _reports(self, envs: np.ndarray, addresses: np.ndarray) -> tuple[Probe, np.ndarray]:
        """With the trials' records. An address of zero gives zeros."""
        trials, episodes = records(Trial, flat := addresses.ravel()), self._episodes_of(envs)
        made, rewards, tries = np.flatnonzero(flat), np.zeros(len(flat)), len(flat) // len(envs)
        owners = episodes if len(made) == len(flat) == len(envs) else [episodes[k] for k in (made // tries).tolist()]
        rewards[made] = rewards_of(self.task, owners, flat[made], trials[made])
        views, bounds = (trials[name].reshape(*addresses.shape, 2).copy() for name in ("views", "bounds"))
        parts: Any = rewards.reshape(addresses.shape), observations_at(self.task, episodes, views), views != 0, bounds
        return Probe(*parts), trials

    def _commit(self, envs: np.ndarray, actions: np.ndarray) -> Steps:
        """Nothing changes until the rewards are known, so an error in one leaves every env as it was."""
        stacks, steps, addresses = self._stacks[envs], actions != _RESET, np.empty(len(envs), np.int64)
        stepping.trials_of.call(stacks, actions, addresses)
        probe, trials = self._reports(envs, addresses)
        is_masked = actions >= records(Counts, stacks)["offered"]
        stepping.commit.call(stacks[steps], actions[steps])
        self._catch_up(envs)
        counts, episodes = records(Counts, stacks), self._episodes_of(envs)
        terminated, truncated = counts["offered"] == 0, self.task.is_spent(counts) & steps
        info = dict(zip(Probe._fields[1:], probe[1:], strict=True)) | {"masked_action": is_masked}
        info |= {name: counts[name] * steps for name in COUNTS}
        info |= {"move": _KIND_NAMES[trials["kind"]]} if self.task.is_proof else {}
        info |= {"regret": trials["regret"].copy()} if self.task.is_tabular else {}
        ends = {place: episodes[place] for place in np.flatnonzero(terminated).tolist()}
        verdicts = {
            place: {"verdict": one.verdict, "arithmetic": one.cache.instances[one.index].arithmetic}
            for place, one in ends.items()
        }
        info = _marked(info, steps) | _joined(verdicts, len(envs))
        self._is_over[envs] = is_over = terminated | truncated
        if self.metadata["autoreset_mode"] == AutoresetMode.SAME_STEP and is_over.any():
            info |= self._final(info, counts["current"], is_over)
            for env in np.flatnonzero(is_over).tolist():
                self._begin(env)
            counts = self._counts()
        observations = observations_at(self.task, episodes, counts["current"])
        return observations, probe.reward, terminated, truncated, info | self._begun_infos(envs)  # type: ignore[return-value]

    def _final(self, info: dict[str, Any], views: np.ndarray, is_over: np.ndarray) -> dict[str, Any]:
        ended, observations = np.flatnonzero(is_over).tolist(), np.full(self.num_envs, None)
        seen = observations_at(self.task, [self._episodes[env] for env in ended], views[ended])
        observations[ended] = [{key: rows[place] for key, rows in seen.items()} for place in range(len(ended))]
        last = {key: entry & is_over if key.startswith("_") else entry for key, entry in info.items()}
        return _marked({"final_obs": observations, "final_info": last}, is_over)

    def _begun_infos(self, envs: np.ndarray) -> dict[str, Any]:
        places = enumerate(envs.tolist()) if self._begun else ()
        return _joined({place: self._begun.pop(env) for place, env in places if env in self._begun}, len(envs))


def _has_succeeded(helper: Any) -> bool:
    return helper.done() and not helper.exception()


def _marked(info: dict[str, Any], is_there: np.ndarray) -> dict[str, Any]:
    """Gymnasium says under `_key` which envs have an entry."""
    return info | {f"_{key}": is_there.copy() for key in info}


def _joined(infos: dict[int, dict[str, Any]], count: int) -> dict[str, Any]:
    """From the infos of some envs, which have the same keys."""
    if not infos:
        return {}
    places, joined = list(infos), {}
    for key, example in infos[places[0]].items():
        joined[key] = np.full(count, None) if isinstance(example, str) else np.zeros(count, int)
        joined[key][places] = [info[key] for info in infos.values()]
    return _marked(joined, np.bincount(places, minlength=count) > 0)


def _vector(kind: type[SearchEnv], num_envs: int, arguments: dict[str, Any]) -> SearchVectorEnv:
    own = {name: arguments.pop(name) for name in ("threads", "batch_size", "autoreset_mode") if name in arguments}
    return SearchVectorEnv(kind(**arguments), num_envs, **own)


def branching_vector(num_envs: int = 1, **arguments: Any) -> SearchVectorEnv:
    return _vector(BranchingEnv, num_envs, arguments)


def proof_vector(num_envs: int = 1, **arguments: Any) -> SearchVectorEnv:
    return _vector(ProofEnv, num_envs, arguments)


def tabular_vector(num_envs: int = 1, **arguments: Any) -> SearchVectorEnv:
    return _vector(TabularEnv, num_envs, arguments)
