"""What all environments do: step the verifier's search, and show both successors of each move."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import gymnasium
import numpy as np
from gymnasium.error import ResetNeeded

from rsb import VERIFIER_VERSION
from rsb.formats import Arithmetic
from rsb.instances import Instance
from rsb.search import Move, Strategy, Subproblem, plan_of
from rsb.stepping import Trial, View
from rsb.strategies.features import NeuronGraph, NeuronMask, graph_of, split_choices
from rsb.support import InputError

from .actions import admissible
from .batches import observations_at
from .episode import Episode
from .observations import Observation, Observer, blank_of, copied, move_behind, splitting_of
from .recording import Recording, generator_from
from .rendering import as_pixels, as_text
from .rewards import Reward, RewardFunction, reward_named
from .roots import RootCache
from .task import Task
from .tree import KIND_NAMES

Step = tuple[Observation, float, bool, bool, dict[str, Any]]
COUNTS = "subproblems", "lookaheads", "work", "root_work"  # in each step's info


class Probe(NamedTuple):
    """What a move gives. The first child of a split has the upper part of the interval.

    Attributes:
        reward: The reward of the step.
        successors: Both children's observations. That of a child which needs no move, or is missing, is all zeros.
        successor_masks: True for a child that needs a move in turn.
        bounds: Both children's bounds. That of a missing child is zero.
    """

    reward: float
    successors: tuple[Observation, Observation]
    successor_masks: tuple[bool, ...]
    bounds: tuple[float, float]


class SearchEnv(gymnasium.Env[Any, Any], ABC):
    """One step makes one move on the current subproblem.

    Attributes:
        observer: This turns each subproblem into an observation.
        reward_function: This gives the reward of each transition.
    """

    step_name: ClassVar[str]  # in messages
    metadata = {"render_modes": ["ansi", "rgb_array"], "render_fps": 4}  # noqa: RUF012  # as Gymnasium declares it

    def __init__(
        self,
        instances: str | Path | Sequence[Instance] | RootCache,
        observer: Observer,
        reward: str | RewardFunction,
        max_steps: int,
        dive: bool,
        render_mode: str | None,
        uniform_info: bool,
        arithmetic: Arithmetic | None,
        weights: Sequence[float] | None,
        **limits: Any,
    ) -> None:
        if render_mode not in (None, *self.metadata["render_modes"]):
            raise InputError(f"render_mode must be ansi or rgb_array, not {render_mode!r}")
        self.render_mode = render_mode
        if max_steps < 1:
            raise InputError(f"max_steps must be at least 1, not {max_steps}")
        self.observation_space, self.action_space = observer.space, gymnasium.spaces.Discrete(observer.actions)
        splitting = splitting_of(observer)
        given = instances if isinstance(instances, RootCache) else RootCache(instances, splitting=splitting)
        if given.splitting != splitting:
            raise InputError(f"this observation needs a RootCache with splitting='{splitting}'")
        self.task = Task(given.in_arithmetic(arithmetic), observer, reward_named(reward), max_steps, dive, **limits)
        self.task.weigh(weights)
        self._uniform_info, self._blank = uniform_info, blank_of(observer)
        self.episode = Episode(self.task)
        self._first_state: Mapping[str, Any] | None = None  # of the generator, once the instance was drawn

    @property
    def observer(self) -> Observer:
        return self.task.observer

    @property
    def reward_function(self) -> Reward:
        return self.task.reward

    @property
    def weights(self) -> np.ndarray | None:
        """How often each instance is drawn. You may set it at any time, which also sets it for all clones."""
        return self.task.weights

    @weights.setter
    def weights(self, weights: Sequence[float] | None) -> None:
        self.task.weigh(weights)

    @property
    def instance_count(self) -> int:
        return len(self.task.suite)

    @property
    def current(self) -> Subproblem:
        return self.episode.subproblem(self._view())

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Start on a random instance, or on `options["instance"]`, an index. Any that needs no move is passed over."""
        info = self.begin(seed, options)
        if self._uniform_info:
            nothing = Probe(0, (copied(self._blank), copied(self._blank)), (False, False), (0.0, 0.0))
            info = self._info(nothing, 0, False, 0) | info
        return self.current_observation(), info

    def begin(self, seed: int | None = None, options: dict[str, Any] | None = None) -> dict[str, Any]:
        """`reset` without the observation."""
        super().reset(seed=seed)
        if options and (unknown := options.keys() - {"instance", "minari_autoseed"}):  # Minari passes its own on
            raise InputError(f"no reset option {unknown.pop()!r}; the only one is 'instance'")
        suite = self.task.suite
        for passed_over, index in enumerate(
            self.task.order(self.np_random, options.get("instance") if options else None)
        ):
            if suite.analysis(index).roots:
                self._start(suite, int(index))
                return {"instance": suite.instances[index].name, "passed_over": passed_over}
        raise InputError(f"none of the {len(suite)} instances needs a {self.step_name}")

    def step(self, action: int) -> Step:
        """Make the move of this action. `info["successors"]` holds the observations of both children."""
        played, episode = self._admissible(action), self.episode
        probe, made = self._report(trial := episode.trial(played)), Trial.from_address(trial)
        kind, regret = made.kind, made.regret
        episode.commit(int(action))
        info = self._info(probe, kind, bool(played != action), regret)
        return self.current_observation(), probe.reward, not episode.current, self.task.is_spent(episode), info

    def probe(self, action: int) -> Probe:
        """What `step` would give, without making the move. A step with the same action then costs no bounding."""
        return self._report(self.episode.trial(self._admissible(action)))

    def current_observation(self) -> Observation:
        """Returns a copy of the observation that the last step or reset gave."""
        return self._observation(self.episode.current)

    def action_masks(self) -> np.ndarray:
        """bool [actions]: true for an action that is on offer."""
        return np.arange(self.observer.actions) < self.episode.offered

    @abstractmethod
    def action_of(self, rule: str | Path | Callable[[Subproblem], Any]) -> int: ...

    def graph(self, mask: NeuronMask = "unstable") -> NeuronGraph:
        """The current subproblem as a graph of all neurons, whatever the observation."""
        return graph_of(self.current, mask, split_choices(self._choices()))

    def render(self) -> Any:
        """The tree so far, as text or as uint8 [height, width, 3]."""
        if self.render_mode is None:
            return None
        self._watch()
        return as_text(self.episode.tree) if self.render_mode == "ansi" else as_pixels(self.episode.tree)

    def clone(self) -> Self:
        """An env in the same state, random generator included, whose steps leave this one alone. It bounds nothing."""
        twin = object.__new__(type(self))
        twin.__dict__.update(self.__dict__)
        twin._np_random = self._np_random and generator_from(self._np_random.bit_generator.state)
        twin.episode = self.episode.copy(twin._np_random or self.episode.random)
        return twin

    def __deepcopy__(self, memo: object) -> Self:
        return self.clone()

    def __getstate__(self) -> dict[str, Any]:
        """Compiled code holds the subproblems, so another process plays the episode again."""
        return self.__dict__ | {"episode": self._first_state and self.position()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, episode=Episode(state["task"]))
        if state["episode"]:
            self.replay(state["episode"])
            self._np_random = self.episode.random = state["_np_random"]

    def recording(self) -> dict[str, Any]:
        """The episode so far, as plain data that JSON can hold."""
        watched = self if self.episode.is_watched else self.clone()
        watched._watch()
        return self._recording(watched.episode.made).stored()

    def position(self) -> dict[str, Any]:
        """A recording without the moves, which cost a vector's env a replay. `replay` checks its work instead."""
        return self._recording(None).stored()

    def replay(self, recording: Mapping[str, Any]) -> list[Step]:
        """Play a recorded episode again, in its own arithmetic, and return what each step gave. The env can go on."""
        episode, random = Recording.read(recording)
        suite, steps = self.task.suite, list[Step]()
        if episode.index not in range(len(suite)) or suite.instances[episode.index].name != episode.instance:
            raise InputError(f"the recording is of the instance {episode.instance}, which this env lacks at its place")
        suite = suite.in_arithmetic(
            None if suite.instances[episode.index].arithmetic == episode.arithmetic else episode.arithmetic
        )
        self._np_random = random
        self._start(suite, episode.index)
        for place, action in enumerate(episode.actions):
            if not (self.episode.current and self._repeats(episode, place)):
                raise InputError(f"step {place + 1} differs from the recording, which {episode.difference}")
            steps.append(self.step(action))
        if episode.work not in (None, self.episode.work):
            raise InputError(f"the work differs from the recording's, which {episode.difference}")
        if episode.verifier != VERIFIER_VERSION:
            warnings.warn(
                f"the bounds and the work may differ from the recording's, which {episode.difference}", stacklevel=2
            )
        return steps

    def _recording(self, moves: list[Move] | None) -> Recording:
        if self._first_state is None:
            raise ResetNeeded("there is no episode to record; call reset()")
        episode = self.episode
        instance, work = episode.cache.instances[episode.index], episode.work if moves is None else None
        return Recording(
            instance.name,
            episode.index,
            dict(self._first_state),
            episode.played,
            moves,
            arithmetic=instance.arithmetic,
            work=work,
        )

    def _repeats(self, episode: Recording, place: int) -> bool:
        choice = self._choices().item(self._admissible(episode.actions[place]))
        return episode.work is not None or episode.has(place, self.current.problem, choice, self._move_of(choice))

    def _start(self, cache: RootCache, index: int) -> None:
        self._first_state = self.np_random.bit_generator.state
        self.episode.start(cache, index, self.np_random)

    def _watch(self) -> None:
        """From now on Python makes the moves, and it makes those so far again."""
        if not self.episode.is_watched:
            position, self.episode = self._first_state and self.position(), Episode(self.task)
            if position:
                self.replay(position)

    def _for(self, strategy: Strategy) -> Subproblem:
        """The current subproblem. A user's strategy may read the path to it."""
        if plan_of(strategy) is None:
            self._watch()
        return self.current

    def _view(self) -> int:
        self.episode.catch_up()
        if not self.episode.current:
            raise ResetNeeded(f"there is no subproblem that needs a {self.step_name}; call reset()")
        return self.episode.current

    def _choices(self) -> np.ndarray:
        return View.from_address(self._view()).codes.copy()

    def _observation(self, view: int) -> Observation:
        if observation := self.episode.observation(view) if view else self._blank:
            return copied(observation)
        return {key: rows[0] for key, rows in observations_at(self.task, [self.episode], np.array([view])).items()}

    def _admissible(self, action: int) -> int:
        self._view()
        return admissible(action, self.observer.actions, self.episode.offered)

    def _info(self, probe: Probe, kind: int, masked_action: bool, regret: int) -> dict[str, Any]:
        episode = self.episode
        instance = episode.cache.instances[episode.index]
        info = {
            "successors": probe.successors,
            "successor_masks": probe.successor_masks,
            "bounds": probe.bounds,
            "masked_action": masked_action,
        } | {name: episode[name] for name in COUNTS}
        if self._uniform_info:  # recorders such as Minari's need the same keys from `reset` and from every step
            info |= {"instance": instance.name, "passed_over": 0, "verdict": ""}
        if not episode.current:
            info["verdict"] = episode.verdict
        if "verdict" in info:
            info["arithmetic"] = instance.arithmetic
        if self.task.is_tabular:
            info["regret"] = regret
        return info | {"move": KIND_NAMES[kind]} if self.task.is_proof else info

    def _move_of(self, choice: int) -> Move:
        return move_behind(self.observer, self.current, choice)

    def _report(self, address: int) -> Probe:
        trial, reward = Trial.from_address(address), self.episode.reward(address)
        (first, second), (upper, lower) = trial.views, trial.bounds
        successors = self._observation(first), self._observation(second)
        return Probe(reward, successors, (bool(first), bool(second)), (upper, lower))
