"""One episode: the search in compiled code, and the part of each move that needs Python."""

import ctypes
import sys
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from rsb import stepping
from rsb.compiled import lookaheads_done, workspace
from rsb.search import (
    FOR_ALL_GOALS,
    Budget,
    Move,
    Outcome,
    Problem,
    Rebound,
    Search,
    Subproblem,
    engine,
    on_path,
    requested,
)
from rsb.stepping import BLOCK, Stack, Trial, View
from rsb.strategies.features import made_by
from rsb.support import InputError

from .observations import Observation, Rows
from .recording import generator_from
from .rewards import Transition
from .roots import RootCache
from .task import Task
from .tree import Tree

_NO_ROWS = np.zeros(0, np.float32), np.zeros((0, 0), np.float32)
_UNSEEDED = np.random.default_rng(0)  # until an episode starts
_COUNTS = "moves", "subproblems", "work", "opening_work", "lookaheads", "undecided", "found_witness"


class _Held:
    """A reference to a view or a trial. It keeps alive the problems that their nodes point to."""

    def __init__(self, address: int, release: Callable[[np.ndarray], None], owner: object) -> None:
        self._addresses, self._release, self._owner = np.array([address]), release, owner

    def __del__(self) -> None:
        self._release(self._addresses)


class _Seen(NamedTuple):
    """Of a view that Python made."""

    subproblem: Subproblem
    observation: Observation | None  # None where the view holds all of it
    view: _Held


@dataclass
class _Known:
    """What Python has made, by address."""

    seen: dict[int, _Seen] = field(default_factory=dict)
    problems: dict[int, Problem] = field(default_factory=dict)  # by their questions
    trials: list[_Held] = field(default_factory=list)
    roots: dict[Subproblem, int] = field(default_factory=dict)


class Episode(Stack):
    """A watched one makes its moves in Python, and so has its tree, its moves and the path to each subproblem.

    Otherwise the views of the opening and the trials between them are made once, for all episodes of the task.
    """

    def __init__(self, task: Task, is_watched: bool = True) -> None:
        self.task, self._rules = task, task.rules
        super().__init__(
            views=np.zeros(2 * BLOCK, np.int64), trials=np.zeros(task.observer.actions, np.int64), dives=task.dive,
            is_watched=is_watched,
        )  # fmt: skip
        self.cache, self.index, self.random = task.suite, 0, _UNSEEDED
        self.tree, self.made = Tree([]), list[Move]()
        self._own, self._shared, self._roots = _Known(), _Known(), list[Subproblem]()
        self._earlier_actions: list[int] = []
        self._outcomes: dict[int, Outcome] = {}  # of the current view, by action
        self._rewards: dict[int, float] = {}  # of the current view's trials, by address, if it is watched
        self._later_sides: np.random.Generator | None = None
        self._judge: Search | None = None

    def __del__(self, is_exiting: Callable[[], bool] = sys.is_finalizing) -> None:
        if not is_exiting():  # by then the globals may be gone
            stepping.clear_stack.call(self)

    def __getitem__(self, count: str) -> Any:
        return getattr(self, count)

    def start(self, cache: RootCache, index: int, random: np.random.Generator) -> None:
        stepping.clear_stack.call(self)
        for count in _COUNTS:
            setattr(self, count, 0)
        task, (roots, self.undecided, self.root_work, kept, _) = self.task, cache.analysis(index)
        self.cache, self.index, self.random, self._later_sides = cache, index, random, None
        self._own, self._earlier_actions, self._outcomes, self._rewards = _Known(), [], {}, {}
        if self.is_watched:
            self._shared, self.tree, self.made = self._own, Tree(roots, task.is_proof), []
        else:
            self._shared = kept.setdefault(task, _Known())
        if task.dive:
            roots = [roots[place] for place in random.permutation(len(roots))]
        else:
            roots = sorted(roots, key=lambda root: -root.bound)
        self._roots = [root for root in roots if root.needs_a_move]
        self.is_short = task.is_proof and random.random() < task.short_share
        self._begin_block()
        self.waiting, self.wants_python = len(self._roots), True
        self.catch_up()

    def copy(self, random: np.random.Generator) -> "Episode":
        """Views and trials never change, so the two share them."""
        twin = self.changed(views=self.views.copy(), trials=self.trials.copy())
        stepping.copy_stack.call(twin)
        twin._own = replace(self._own, seen=dict(self._own.seen), problems=dict(self._own.problems))
        twin.random, twin._roots, twin._judge, twin._rewards = random, list(self._roots), None, dict(self._rewards)
        twin._later_sides = self._later_sides and generator_from(self._later_sides.bit_generator.state)
        twin._earlier_actions, twin._outcomes = list(self._earlier_actions), dict(self._outcomes)
        if self.is_watched:
            twin._shared, twin.tree, twin.made = twin._own, self.tree.copy(), list(self.made)
        return twin

    @property
    def address(self) -> int:
        return ctypes.addressof(self)

    @property
    def played(self) -> list[int]:
        return self._earlier_actions + self.actions[: self.moves - len(self._earlier_actions)]

    @property
    def verdict(self) -> str:
        return "sat" if self.found_witness else "unknown" if self.current or self.waiting or self.undecided else "unsat"

    def subproblem(self, view: int) -> Subproblem:
        if seen := self._seen(view):
            return seen.subproblem
        problem = self._problem((held := View.from_address(view)).question)
        return problem.subproblem(problem.hold(ctypes.addressof(held.node), 1))

    def observation(self, view: int) -> Observation | None:
        """None where the view holds all of it."""
        return seen.observation if (seen := self._seen(view)) else None

    def transition(self, address: int) -> Transition:
        trial = Trial.from_address(address)
        count, move = trial.children, requested(self._problem(trial.question).relaxation, trial.request)
        return Transition(
            trial.parent_bound, tuple(trial.bounds[:count]), tuple(map(bool, trial.views[:count])), trial.depth,
            trial.lookaheads, trial.root_bound, trial.work, self.root_work, move, trial.splits, trial.found_witness,
        )  # fmt: skip

    def reward(self, address: int) -> float:
        """Of a trial of the current view."""
        if (reward := self._rewards.get(address)) is None:
            reward = self.task.reward(self.transition(address))
        if self.is_watched:
            self._rewards[address] = reward
        return reward

    def trial(self, action: int) -> int:
        """Of an admissible action."""
        if not (trials := self.trials)[action]:
            self._judge = self._judge or Search([])
            trials[action] = self.make_trial(self.current, action, self._judge)
        return trials.item(action)

    def commit(self, action: int) -> None:
        """It must have been tried."""
        stepping.commit.call(np.array([self.address]), np.array([action]))
        self.catch_up()

    def catch_up(self) -> None:
        """Python's part of the last commit. After an error it may be called again."""
        if not self.wants_python:
            return
        if self.is_watched and len(self.made) < self.moves:
            action = self.actions[(self.moves - 1) % BLOCK]
            self.tree.grow(outcome := self._outcomes.get(action) or self._outcomes[0])
            self.made.append(outcome.move)
            self._outcomes, self._rewards = {}, {}
        for view in [view for view in self._own.seen if View.from_address(view).references == 1]:
            del self._own.seen[view]
        if self.moves == len(self._earlier_actions) + BLOCK:
            self._earlier_actions += self.actions[:]
            self._begin_block()
        if self._roots and not (self.height or self.found_witness):
            self._push_a_root()
        self.wants_python = False

    def make_trial(self, view: int, action: int, judge: Search) -> int:
        """A reference to it. Threads may do this at once, each with a judge of its own."""
        parent, held = self.subproblem(view), View.from_address(view)
        trial = Trial.from_address(address := stepping.new_trial.call(held, action, self._rules, workspace()))
        mine = _Held(address, stepping.release_trials.call, self._shared.problems)
        move = made_by(requested(parent.problem.relaxation, trial.request), None)
        is_for_all = type(move) in FOR_ALL_GOALS and parent.is_opening
        outcome = self._opening(parent, move) if is_for_all else judge.outcome_of(parent, move)
        is_kept = (is_for_all or bool(parent.others)) and view in self._shared.seen and not self.is_watched
        if outcome.witness and self.task.is_proof:  # it ends the search, so no child needs a move
            outcome = outcome._replace(continues=(False,) * len(outcome.children))
        children, trial.found_witness = outcome.children, outcome.witness is not None
        trial.children, trial.splits = len(children), 2 * (children[0].depth > parent.depth)
        trial.subproblems, trial.undecided, trial.work = (
            outcome.subproblems,
            outcome.undecided,
            trial.work + outcome.work,
        )
        trial.regret = trial.splits + sum(child.node.smallest for child in children) - parent.node.smallest
        trial.kind = engine.PARTING if parent.others and len(children) == 2 else trial.kind
        for side, child in enumerate(children):
            trial.bounds[side] = child.bound
            if outcome.continues[side]:
                trial.views[side] = below = self._observe(child, held.run, self._shared if is_kept else self._own)
                View.from_address(below).references += 1
        trial.references += 1
        if is_kept:
            self._shared.trials.append(mine)
            held.known[action] = address
        elif view == self.current:
            self._outcomes[action] = outcome._replace(work=trial.work)
        return address

    def _opening(self, parent: Subproblem, move: Move) -> Outcome:
        """Such a move may take seconds, and every episode on the instance meets it, so it is made only once."""
        goals = tuple(id(one.problem.goals[0]) for one in (parent, *parent.others))
        # The idle moves seed an attack, and say whether a descent follows the move.
        key = parent.problem.relaxation, goals, move, min(parent.idle, 1) if type(move) is Rebound else parent.idle

        def made() -> Outcome:
            with (budget := Budget()).counting():
                return Search([parent], budget).probe(move)

        known = self.cache.remembered(self.index, key, made)
        (child,) = known.children
        assert child.last
        (request := parent.problem.request_for(parent, move)).work = child.last.work
        children = on_path((replace(child, node=child.problem.copy_of(child)),), parent, move, request)
        return known._replace(parent=parent, children=children)

    def _observe(self, subproblem: Subproblem, run: int, known: _Known) -> int:
        observer, before, problem = self.task.observer, lookaheads_done(), subproblem.problem
        observation, choices = observer(subproblem)
        rows, fits = _NO_ROWS, 0 < len(choices) <= observer.actions
        if isinstance(observer, Rows):
            rows = observation["omega"], observation["features"].reshape(observer.actions, -1)
            fits &= rows[1].shape[1] == observer.describer.width
        if not fits:
            raise InputError(
                f"{type(observer).__name__} must give 1 to `actions` choices, and rows of its describer's width"
            )
        omega, features = (np.ascontiguousarray(part[: len(choices)], np.float32) for part in rows)
        codes, slots = np.ascontiguousarray(choices, np.int32), len(choices) * (known is self._shared)
        address = stepping.new_view.call(
            subproblem.node, codes, omega, features, lookaheads_done() - before, run, slots
        )
        view = View.from_address(address)
        view.is_opening, view.is_for_python = subproblem.is_opening, self.is_watched or bool(subproblem.others)
        known.problems[view.question] = problem
        if known is self._shared and not self.is_watched:
            goals = subproblem, *subproblem.others
            self.cache.count(self.index, features.nbytes + sum(goal.state.nbytes for goal in goals))
        held = _Held(address, stepping.release_views.call, problem)
        known.seen[address] = _Seen(subproblem, observation if self.is_watched else None, held)
        return address

    def _seen(self, view: int) -> _Seen | None:
        return self._own.seen.get(view) or self._shared.seen.get(view)

    def _problem(self, question: int) -> Problem:
        return self._shared.problems.get(question) or self._own.problems[question]

    def _push_a_root(self) -> None:
        root, known = self._roots[-1], self._shared
        view = known.roots.get(root) or self._observe(root, 0, known)
        if not self.is_watched:
            known.roots[root] = view
        stepping.push.call(self, view)
        self._roots.pop()
        self.waiting = len(self._roots)

    def _begin_block(self) -> None:
        if self.dives:
            if self.moves:  # from a copy, so that which instance comes next does not depend on the actions
                self._later_sides = self._later_sides or generator_from(self.random.bit_generator.state)
            self.sides[:] = (self._later_sides or self.random).integers(2, size=BLOCK).tolist()
        if self.height + BLOCK + 2 > len(views := self.views):
            self.views = np.append(views, views)
