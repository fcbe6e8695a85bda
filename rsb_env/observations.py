"""What an agent sees of a subproblem, and what each action does."""

from collections.abc import Callable
from copy import copy, deepcopy
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
from gymnasium import spaces

from rsb.search import Move, Strategy, Subproblem
from rsb.strategies.features import (
    FIRST_MENU,
    OMEGA_CEILING,
    RAW_FEATURES,
    RAW_LIMIT,
    Choices,
    EdgeSettings,
    FeatureSettings,
    KeptEdges,
    Menu,
    NeuronMask,
    OwnCode,
    describe,
    graph_of,
    menu_named,
    move_of,
)
from rsb.strategies.policies import Describer
from rsb.support import InputError

from .graph_space import GraphSpace

Observation = dict[str, Any]  # arrays, but for the entry `graph`
_LARGEST = float(np.finfo(np.float32).max) / 2
_MOST_NODES = 1 << 30


class View(NamedTuple):
    observation: Observation
    choices: np.ndarray  # int [admissible actions]: action k plays choices[k]; all later actions are masked


class Observer(Protocol):
    """Arrays are flat, as Stable-Baselines3 requires. All zeros stand for a subproblem that needs no split."""

    actions: int
    space: spaces.Dict

    def __call__(self, subproblem: Subproblem) -> View: ...


class Rows:
    """One action and one row of features for each candidate that a describer gives."""

    def __init__(self, describer: Describer) -> None:
        self.describer, self.actions = describer, describer.size
        limit = _LARGEST if describer.encoder or describer.own.features else describer.features.limit
        self.space = _space(self.actions, features=spaces.Box(-limit, limit, (self.actions * describer.width,)))
        if describer.encoder:
            self.space["previous"] = spaces.Box(-limit, limit, (describer.width,))
        if describer.edges:
            self.space["candidates"] = spaces.Box(0, _MOST_NODES, (self.actions,), np.int32)
            self.space["graph"] = GraphSpace(
                spaces.Box(-RAW_LIMIT, RAW_LIMIT, (len(RAW_FEATURES),)), spaces.Box(-_LARGEST, _LARGEST, (1,))
            )

    def __call__(self, subproblem: Subproblem) -> View:
        count, neurons, omega, features, previous, graph = self.describer(subproblem)
        observation: Observation = {"features": features.ravel(), "mask": (omega > 0).view(np.int8), "omega": omega}
        if previous is not None:
            observation["previous"] = previous
        if graph is not None:
            observation["candidates"] = np.pad(
                graph.candidates.astype(np.int32), (0, self.actions - len(graph.candidates))
            )
            observation["graph"] = spaces.GraphInstance(graph.nodes, graph.weights[:, None], graph.links)
        return View(observation, neurons[:count])


class Shortlist(Rows):
    """One action for each shortlisted candidate.

    Args:
        features: The size of the shortlist, and the family of features.
        own_features: `FILE.py:NAME` of a function of `Candidates`, or of a list of them. Each adds a feature.
        heuristic: `FILE.py:NAME` of a function of `Candidates` whose scores become ω.
    """

    def __init__(
        self, features: FeatureSettings | None = None, *, own_features: str | None = None, heuristic: str | None = None
    ) -> None:
        super().__init__(Describer(features or FeatureSettings(), own=OwnCode(own_features, heuristic)))


class AllCandidates(Rows):
    """One action for every candidate: the shortlist first, then the others with no lookahead and the floor of ω."""

    drops_surplus = False

    def __init__(
        self,
        features: FeatureSettings | None = None,
        actions: int = 1024,
        *,
        own_features: str | None = None,
        heuristic: str | None = None,
    ) -> None:
        super().__init__(Describer(features or FeatureSettings(), actions, own=OwnCode(own_features, heuristic)))

    def __call__(self, subproblem: Subproblem) -> View:
        if not self.drops_surplus:
            _check_room("actions", self.actions, subproblem.problem.candidates(subproblem).sum())
        return super().__call__(subproblem)


class Graph:
    """The four raw features of every node, and one action for every candidate. `env.graph()` has the edges."""

    drops_surplus = False

    def __init__(
        self,
        features: FeatureSettings | None = None,
        actions: int = 1024,
        nodes: int = 8192,
        mask: NeuronMask = "unstable",
    ) -> None:
        self._features, self._nodes, self._mask = features or FeatureSettings(), nodes, mask
        if self._features.splitting != "neurons":
            raise InputError(f"the observation graph has no features for {self._features.splitting}")
        self.actions = max(actions, self._features.shortlist_size)
        self.space = _space(
            self.actions,
            nodes=spaces.Box(-RAW_LIMIT, RAW_LIMIT, (nodes * len(RAW_FEATURES),)),
            node_count=spaces.Box(0, nodes, (1,), np.int32),
            candidates=spaces.Box(0, nodes, (self.actions,), np.int32),
        )

    def __call__(self, subproblem: Subproblem) -> View:
        if not self.drops_surplus:
            _check_room("actions", self.actions, subproblem.problem.candidates(subproblem).sum())
        count, neurons, omega, *_ = describe(subproblem, self._features, self.actions)
        graph = graph_of(subproblem, self._mask, neurons[:count])
        _check_room("nodes", self._nodes, len(graph.nodes))
        observation: Observation = {
            "candidates": np.pad(graph.candidates.astype(np.int32), (0, self.actions - count)),
            "mask": (omega > 0).view(np.int8),
            "node_count": np.array([len(graph.nodes)], np.int32),
            "nodes": np.pad(graph.nodes, ((0, self._nodes - len(graph.nodes)), (0, 0))).ravel(),
            "omega": omega,
        }
        return View(observation, neurons[:count])


class GraphWithEdges(Rows):
    """The rows of the shortlist, the node of each, and the graph with its edges, for an actor that passes messages.

    Args:
        features: The size of the shortlist, and the family of features.
        actions: With more than the shortlist needs, other candidates follow it.
        mask: Whether a node's fourth feature marks the `unstable` neurons, or those that were already `branched` on.
        edges: `all`, or only those among the outputs and the neurons that were `unstable` at the root.
    """

    def __init__(
        self,
        features: FeatureSettings | None = None,
        actions: int | None = None,
        mask: NeuronMask = "unstable",
        edges: KeptEdges = "all",
    ) -> None:
        super().__init__(Describer(features or FeatureSettings(), actions, edges=EdgeSettings(mask, edges)))


class Moves(Rows):
    """One action for each move on a menu: the splits of a shortlist, and then the other moves.

    Args:
        features: Its three counts give the size of the shortlist, by default 6, 0 and 2.
        own_features: `FILE.py:NAME` of a function of the subproblem and the list of moves, or of a list of such
            functions. Each gives a number for each move, and adds a feature.
        heuristic: `FILE.py:NAME` of such a function, whose scores become ω.
        edges: With `all` or `unstable`, the observation also holds the graph, as that of `GraphWithEdges` does.
        mask: Whether a node's fourth feature marks the `unstable` neurons, or those that were already `branched` on.
        menu: `v0`, `v1`, a `Menu` or its file. `Proof-v1` puts its own in the place of `v0`.
    """

    def __init__(
        self,
        features: FeatureSettings | None = None,
        *,
        own_features: str | None = None,
        heuristic: str | None = None,
        edges: KeptEdges | None = None,
        mask: NeuronMask = "unstable",
        menu: str | Path | Menu = "v0",
    ) -> None:
        if not isinstance(features, FeatureSettings | None):
            raise InputError(f"features must be a FeatureSettings, not {features!r:.60}")
        features, graph = (
            replace(features or FeatureSettings(by_intercept=6), family="moves"),
            edges and EdgeSettings(mask, edges),
        )
        super().__init__(Describer(features, own=OwnCode(own_features, heuristic), edges=graph, menu=menu_named(menu)))


OBSERVERS: dict[str, Callable[[FeatureSettings | None], Observer]] = {
    "shortlist": Shortlist,
    "all": AllCandidates,
    "graph": Graph,
    "edges": GraphWithEdges,
    "unstable_edges": partial(GraphWithEdges, edges="unstable"),
    "moves": Moves,
    "moves_and_graph": partial(Moves, edges="unstable"),
}


def observer_named(observation: str | Observer) -> Observer:
    if isinstance(observation, str) and observation in OBSERVERS:
        return OBSERVERS[observation](None)
    if isinstance(observation, str | type) or not hasattr(observation, "space"):
        raise InputError(f"no observation {observation!r:.60}; choose one of {', '.join(OBSERVERS)}")
    return observation


def dropping_surplus(observer: Observer) -> Observer:
    """A trained agent cannot be given more actions, so it is offered the shortlist and as many others as fit."""
    if isinstance(observer, AllCandidates | Graph):
        observer = copy(observer)
        observer.drops_surplus = True
    return observer


def splitting_of(observer: Observer) -> Choices:
    return observer.describer.splitting if isinstance(observer, Rows) else "neurons"


def move_behind(observer: Observer, subproblem: Subproblem, choice: int, in_attempts: Strategy | None = None) -> Move:
    """The move that one of the observer's choices stands for."""
    return move_of(
        subproblem, choice, observer.describer.menu if isinstance(observer, Rows) else FIRST_MENU, in_attempts
    )


def offers_moves(observer: Observer) -> bool:
    return isinstance(observer, Rows) and observer.describer.offers_moves


def with_menu(observer: Rows, menu: Menu) -> Rows:
    """In place of the first menu. Any other was named on purpose."""
    if observer.describer.menu != FIRST_MENU:
        return observer
    Rows.__init__(twin := copy(observer), replace(observer.describer, menu=menu))
    return twin


def blank_of(observer: Observer) -> Observation:
    """What stands for a subproblem that needs no split."""
    return {
        key: part.blank() if isinstance(part, GraphSpace) else np.zeros(part.shape or (), part.dtype)
        for key, part in observer.space.items()
    }


def copied(observation: Observation) -> Observation:
    return {
        key: entry.copy() if isinstance(entry, np.ndarray) else deepcopy(entry) for key, entry in observation.items()
    }


def _space(actions: int, **entries: spaces.Space) -> spaces.Dict:
    return spaces.Dict(
        {"mask": spaces.MultiBinary(actions), "omega": spaces.Box(0, OMEGA_CEILING, (actions,)), **entries}
    )


def _check_room(name: str, room: int, needed: int) -> None:
    if needed > room:
        raise InputError(
            f"this instance needs {needed} {name}, but the observation has {room}; give it {name}={needed}"
        )
