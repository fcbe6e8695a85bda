"""What an agent sees of a subproblem, and which neuron each action splits."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
from gymnasium import spaces

from .._errors import InputError
from ..branching._features import FEATURE_LIMIT, FEATURE_NAMES, OMEGA_CEILING, FeatureSettings, describe
from ..verifier._neuron_problem import NeuronProblem
from ..verifier._problem import Subproblem

Observation = dict[str, np.ndarray]


class View(NamedTuple):
    observation: Observation
    choices: np.ndarray  # int [admissible actions]: action k splits choices[k]; all later actions are masked


class Observer(Protocol):
    """The space must hold the observation of all zeros, which stands for a subproblem that needs no split."""

    actions: int
    space: spaces.Dict

    def __call__(self, subproblem: Subproblem) -> View: ...


class Shortlist:
    """One action for each shortlisted candidate."""

    def __init__(self, features: FeatureSettings | None = None) -> None:
        self.features = features or FeatureSettings()
        self.actions = self.features.shortlist_size
        self.space = _space(self.actions)

    def __call__(self, subproblem: Subproblem) -> View:
        return _view(subproblem, self.features, None)


class AllCandidates:
    """One action for every candidate: the shortlist first, then the others with no lookahead and the floor of ω."""

    def __init__(self, features: FeatureSettings | None = None, actions: int = 1024) -> None:
        self.features = features or FeatureSettings()
        self.actions = max(actions, self.features.shortlist_size)
        self.space = _space(self.actions)

    def __call__(self, subproblem: Subproblem) -> View:
        if (count := np.count_nonzero(subproblem.problem.candidates(subproblem))) > self.actions:
            raise InputError(
                f"{count} candidates do not fit {self.actions} actions; use AllCandidates(actions={count})"
            )
        return _view(subproblem, self.features, self.actions)


OBSERVERS: dict[str, Callable[[FeatureSettings | None], Observer]] = {"shortlist": Shortlist, "all": AllCandidates}


def _space(actions: int) -> spaces.Dict:
    """Every entry is flat, as Stable-Baselines3 requires."""
    return spaces.Dict(
        features=spaces.Box(-FEATURE_LIMIT, FEATURE_LIMIT, (actions * len(FEATURE_NAMES),)),
        mask=spaces.MultiBinary(actions),
        omega=spaces.Box(0, OMEGA_CEILING, (actions,)),
    )


def _view(subproblem: Subproblem, settings: FeatureSettings, rows: int | None) -> View:
    assert isinstance(subproblem.problem, NeuronProblem)
    count, neurons, omega, features = describe(subproblem.problem, subproblem, settings, rows)
    return View({"features": features.ravel(), "mask": (omega > 0).view(np.int8), "omega": omega}, neurons[:count])
