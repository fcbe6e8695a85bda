"""What both environments do: step the verifier's search, and show both successors of each move."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import gymnasium
import numpy as np
from gymnasium.error import ResetNeeded

from rsb import VERIFIER_VERSION
from rsb.compiled import lookaheads_done
from rsb.formats import Arithmetic
from rsb.instances import Instance
from rsb.search import Move, Outcome, Search, Subproblem
from rsb.strategies.features import NeuronGraph, NeuronMask, graph_of, split_choices
from rsb.support import InputError

from .actions import admissible
from .observations import Observation, Observer, View, blank_of, copied, move_behind, splitting_of
from .recording import Recording
from .rendering import as_pixels, as_text
from .rewards import RewardFunction, Transition, reward_named
from .roots import RootCache
from .tree import Tree

Step = tuple[Observation, float, bool, bool, dict[str, Any]]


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


class _Trial(NamedTuple):
    outcome: Outcome
    reward: float
    views: dict[Subproblem, View]  # of the children that continue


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
    ) -> None:
        if render_mode not in (None, *self.metadata["render_modes"]):
            raise InputError(f"render_mode must be ansi or rgb_array, not {render_mode!r}")
        self.render_mode = render_mode
        if max_steps < 1:
            raise InputError(f"max_steps must be at least 1, not {max_steps}")
        self.observer = observer
        self.reward_function = reward_named(reward)
        self.observation_space = self.observer.space
        self.action_space = gymnasium.spaces.Discrete(self.observer.actions)
        splitting = splitting_of(self.observer)
        given = instances if isinstance(instances, RootCache) else RootCache(instances, splitting=splitting)
        self._suite = given.in_arithmetic(arithmetic)
        self._cache = self._suite  # of the episode; a replayed one may be in the other arithmetic
        if self._suite.splitting != splitting:
            raise InputError(f"this observation needs a RootCache with splitting='{splitting}'")
        self._max_steps, self._dive, self._uniform_info = max_steps, dive, uniform_info
        self._blank = blank_of(self.observer)
        self._search = Search([])
        self._views: dict[Subproblem, View] = {}  # of open subproblems, each made once
        self._trials: dict[int, _Trial] = {}  # of the current subproblem, by action
        self._tree, self._recording = Tree([]), Recording()

    @property
    def instance_count(self) -> int:
        return len(self._suite)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Start on a random instance, or on `options["instance"]`, an index. Any that needs no move is passed over."""
        super().reset(seed=seed)
        for passed_over, index in enumerate(self._order(options or {})):
            if roots := self._suite.roots(index):
                self._cache = self._suite
                self._start(index, roots)
                info = {"instance": self._cache.instances[index].name, "passed_over": passed_over}
                if self._uniform_info:
                    nothing = Probe(0, (copied(self._blank), copied(self._blank)), (False, False), (0.0, 0.0))
                    info = self._info(nothing, False) | info
                return self.current_observation(), info
        raise InputError(f"none of the {len(self._suite)} instances needs a {self.step_name}")

    def step(self, action: int) -> Step:
        """Make the move of this action. `info["successors"]` holds the observations of both children."""
        played, search = self._admissible(action), self._search
        trial = self._trial(played)
        self._recording.actions.append(int(action))
        self._recording.moves.append(trial.outcome.move)
        self._tree.grow(trial.outcome)
        del self._views[search.current]
        search.commit(trial.outcome, int(self.np_random.integers(2)) if self._dive else None)
        self._views.update(trial.views)
        self._trials = {}
        probe = self._report(trial)
        info = self._info(probe, bool(played != action))
        truncated = not search.finished and self._is_spent()
        return self.current_observation(), probe.reward, search.finished, truncated, info

    def probe(self, action: int) -> Probe:
        """What `step` would give, without making the move. A step with the same action then costs no bounding."""
        return self._report(self._trial(self._admissible(action)))

    def current_observation(self) -> Observation:
        """Returns a copy of the observation that the last step or reset gave."""
        return copied(self._blank if self._search.finished else self._view().observation)

    def action_masks(self) -> np.ndarray:
        """bool [actions]: true for an action that is on offer."""
        return np.arange(self.observer.actions) < (0 if self._search.finished else len(self._view().choices))

    @abstractmethod
    def action_of(self, rule: str | Path | Callable[[Subproblem], Any]) -> int: ...

    def graph(self, mask: NeuronMask = "unstable") -> NeuronGraph:
        """The current subproblem as a graph of all neurons, whatever the observation."""
        choices = split_choices(self._view().choices)
        return graph_of(self._search.current, mask, choices)

    def render(self) -> Any:
        """The tree so far, as text or as uint8 [height, width, 3]."""
        if self.render_mode is None:
            return None
        return as_text(self._tree) if self.render_mode == "ansi" else as_pixels(self._tree)

    def clone(self) -> Self:
        """An env in the same state, random generator included, whose steps leave this one alone. It bounds nothing."""
        twin = object.__new__(type(self))
        twin.__dict__.update(self.__dict__)
        twin._search, twin._tree, twin._recording = self._search.copy(), self._tree.copy(), self._recording.copy()
        twin._views, twin._trials, twin._np_random = dict(self._views), dict(self._trials), deepcopy(self._np_random)
        return twin

    def __deepcopy__(self, memo: object) -> Self:
        return self.clone()

    def __getstate__(self) -> dict[str, Any]:
        """Compiled code holds the subproblems, so another process plays the episode again."""
        return self.__dict__ | {"_search": bool(self._tree.nodes), "_views": {}, "_trials": {}, "_tree": Tree([])}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _search=Search([]))
        if state["_search"]:
            self.replay(self._recording.stored())
            self._np_random = state["_np_random"]

    def recording(self) -> dict[str, Any]:
        """The episode so far, as plain data that JSON can hold."""
        if not self._tree.nodes:
            raise ResetNeeded("there is no episode to record; call reset()")
        return self._recording.stored()

    def replay(self, recording: Mapping[str, Any]) -> list[Step]:
        """Play a recorded episode again, in its own arithmetic, and return what each step gave. The env can go on."""
        episode, random = Recording.read(recording)
        instances, steps = self._suite.instances, list[Step]()
        if episode.index not in range(len(instances)) or instances[episode.index].name != episode.instance:
            raise InputError(f"the recording is of the instance {episode.instance}, which this env lacks at its place")
        is_alike = instances[episode.index].arithmetic == episode.arithmetic
        self._cache, self._np_random = self._suite.in_arithmetic(None if is_alike else episode.arithmetic), random
        self._start(episode.index, self._cache.roots(episode.index))
        for place, action in enumerate(episode.actions):
            if self._search.finished or not self._repeats(episode, place):
                raise InputError(f"step {place + 1} differs from the recording, which {episode.difference}")
            steps.append(self.step(action))
        if episode.verifier != VERIFIER_VERSION:
            warnings.warn(
                f"the bounds and the work may differ from the recording's, which {episode.difference}", stacklevel=2
            )
        return steps

    def _repeats(self, episode: Recording, place: int) -> bool:
        choice = self._view().choices.item(self._admissible(episode.actions[place]))
        return episode.has(place, self._search.current.problem, choice, self._move_of(choice))

    def _order(self, options: dict[str, Any]) -> list[int]:
        count = len(self._suite)
        if unknown := options.keys() - {"instance", "minari_autoseed"}:  # Minari passes its own option on
            raise InputError(f"no reset option {unknown.pop()!r}; the only one is 'instance'")
        if "instance" not in options:
            return self.np_random.permutation(count).tolist()
        if options["instance"] not in range(count):
            raise InputError(f"instance must be an index from 0 to {count - 1}, not {options['instance']!r}")
        return np.roll(np.arange(count), -options["instance"]).tolist()

    def _start(self, index: int, roots: list[Subproblem]) -> None:
        self._views, self._trials, self._tree = {}, {}, Tree(roots, self._suite.splitting == "moves")
        instance, random = self._cache.instances[index], dict(self.np_random.bit_generator.state)
        self._recording = Recording(instance.name, index, random, arithmetic=instance.arithmetic)
        self._search = Search([] if self._dive else roots)
        if self._dive:
            for place in self.np_random.permutation(len(roots)):
                self._search.adopt(roots[place])

    def _view(self) -> View:
        if self._search.finished:
            raise ResetNeeded(f"there is no subproblem that needs a {self.step_name}; call reset()")
        if (current := self._search.current) not in self._views:
            self._views[current] = self._observe(current)
        return self._views[current]

    def _observe(self, subproblem: Subproblem) -> View:
        before = lookaheads_done()
        observation, choices, _ = self.observer(subproblem)
        return View(observation, choices, lookaheads_done() - before)

    def _admissible(self, action: int) -> int:
        return admissible(action, self.observer.actions, len(self._view().choices))

    def _info(self, probe: Probe, masked_action: bool) -> dict[str, Any]:
        search = self._search
        info = {
            "successors": probe.successors,
            "successor_masks": probe.successor_masks,
            "bounds": probe.bounds,
            "masked_action": masked_action,
            "subproblems": search.subproblems,
            "lookaheads": search.lookaheads,
            "work": search.work,
            "root_work": self._cache.root_work(self._recording.index),
        }
        if self._uniform_info:  # recorders such as Minari's need the same keys from `reset` and from every step
            info |= {"instance": self._recording.instance, "passed_over": 0, "verdict": ""}
        if search.finished:
            info["verdict"] = search.verdict
        if "verdict" in info:
            info["arithmetic"] = self._recording.arithmetic
        return info

    def _is_spent(self) -> bool:
        return self._search.moves >= self._max_steps

    def _move_of(self, choice: int) -> Move:
        return move_behind(self.observer, self._search.current, choice)

    def _outcome(self, move: Move, lookaheads: int) -> Outcome:
        return self._search.probe(move, 0, lookaheads)

    def _trial(self, action: int) -> _Trial:
        if action not in self._trials:
            view, parent = self._view(), self._search.current
            outcome = self._outcome(self._move_of(view.choices.item(action)), view.lookaheads)
            views = {
                child: self._observe(child)
                for child, continues in zip(outcome.children, outcome.continues, strict=True)
                if continues
            }
            transition = Transition(
                parent.bound, tuple(child.bound for child in outcome.children), outcome.continues, parent.depth,
                view.lookaheads, parent.problem.question.root_bound, outcome.work,
                self._cache.root_work(self._recording.index), outcome.move,
                2 * (outcome.children[0].depth > parent.depth), outcome.witness is not None,
            )  # fmt: skip
            self._trials[action] = _Trial(outcome, self.reward_function(transition), views)
        return self._trials[action]

    def _report(self, trial: _Trial) -> Probe:
        children, missing = trial.outcome.children, 2 - len(trial.outcome.children)
        shown = [trial.views[child].observation if child in trial.views else self._blank for child in children]
        first, second = map(copied, shown + [self._blank] * missing)
        bounds = children[0].bound, 0.0 if missing else children[1].bound
        return Probe(trial.reward, (first, second), trial.outcome.continues + (False,) * missing, bounds)
