"""An evolution strategy on the logarithm of the work. Each pair of searches moves the policy one way and the other."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
import torch
from stable_baselines3.common.vec_env import VecEnv

from rsb.memo import using_the_disk
from rsb.search import Budget, search_from
from rsb.strategies.features import GATE_INPUTS
from rsb.support import InputError
from rsb_agents.networks import Actor, Describer, Policy
from rsb_agents.settings import AgentSettings, options_of, require_range
from rsb_env import Reward

from .protocol import Callback, State
from .vector_envs import describer_of, native

_PAIRS = 16  # between two changes of the policy
_LARGEST_DIFFERENCE = 0.7  # in the logarithm of the work, so that no one tree throws the policy far
_MOST_GROWTH = 5.0  # of an instance's work from one visit to the next, at which a search is given up
_CHEAP = 2e7  # of work; a dearer instance is visited less often
_RECENCY = 3.0  # the policy is a mean of the iterates, each weighted by its number to this power
_FIRST_SCORES = 0.1  # the size that is taken for the last layer's weights while they are zero
# What moves in each unit of the gate: an input, the value about which it turns, and by how much.
_OF_THE_GATE = ("one", 0.0, 0.15), ("log_pass_work", 10.3, 0.15), ("after_split", 0.5, 0.15), ("has_curves", 0.0, 0.15)


class Evolution:
    """It moves the last layer of a set network, and the gate of its menu."""

    def __init__(self, env: VecEnv, options: "EvolutionStrategy.Options", random: np.random.Generator) -> None:
        self._task, self._options, self._random = env.get_attr("task", 0)[0], options, random
        self._threads = vector.threads if (vector := native(env)) else 1
        self._costs = np.zeros(len(self._task.suite))  # at the last visit
        self._points = np.zeros((2, 0))  # the iterate, and the mean
        self._rounds = np.zeros(1)

    def policy(self, start: Policy) -> Policy:
        return self._moved(start, self._points[1]) if self._points.size else start

    def step(self, start: Policy, callback: Callback) -> bool:
        """One search counts as one step, and as one episode."""
        if not self._points.size:
            self._points = np.zeros((2, start.shape.width + self._gate_of(start).shape[0] * len(_OF_THE_GATE)))
        task, random, (point, mean) = self._task, self._random, self._points
        odds = (1 if task.weights is None else task.weights) / np.sqrt(np.maximum(self._costs, _CHEAP))
        drawn, ways = random.choice(len(odds), _PAIRS, p=odds / odds.sum()), random.normal(size=(_PAIRS, len(point)))
        policies = [self._moved(start, point + side * way) for way in ways for side in (1, -1)]
        with ThreadPoolExecutor(self._threads) as pool:
            costs = np.reshape(list(pool.map(self._cost, drawn.repeat(2).tolist(), policies)), (_PAIRS, 2))
        self._costs[drawn], differences = costs.min(1), np.log(costs[:, 0] / costs[:, 1])
        point -= self._options.evolution_rate * differences.clip(-_LARGEST_DIFFERENCE, _LARGEST_DIFFERENCE) @ ways
        self._rounds += 1
        mean += (_RECENCY + 1) / (self._rounds + _RECENCY) * (point - mean)
        callback.logger.record_mean("train/evolution_difference", float(np.abs(differences).mean()))
        return callback.on_step(np.ones(2 * _PAIRS, bool))

    def arrays(self) -> dict[str, np.ndarray]:
        return {"evolution.costs": self._costs, "evolution.points": self._points, "evolution.rounds": self._rounds}

    def restore(self, arrays: dict[str, np.ndarray]) -> None:
        self._costs, self._points, self._rounds = (arrays[name].copy() for name in self.arrays())

    def _cost(self, index: int, policy: Policy) -> float:
        roots, _, root_work, *_ = self._task.suite.analysis(index)
        cap = min(_MOST_GROWTH * self._costs[index] or math.inf, self._options.evolution_work)
        with using_the_disk():
            verdict = search_from(roots, policy, budget := Budget(max_work=cap))
        return 1.0 + root_work + (budget.work if verdict in ("sat", "unsat") else 2 * cap)

    @staticmethod
    def _gate_of(policy: Policy) -> np.ndarray:
        return np.reshape(policy.describer.menu.gate, (-1, len(GATE_INPUTS) + 1))

    def _moved(self, start: Policy, point: np.ndarray) -> Policy:
        scores, gate, width = start.weights["score.weight"], self._gate_of(start), start.shape.width
        size = self._options.evolution_spread * (float(np.sqrt(np.mean(scores**2))) or _FIRST_SCORES)
        for (name, centre, spread), steps in zip(
            _OF_THE_GATE, point[width:].reshape(len(_OF_THE_GATE), -1), strict=True
        ):
            gate[:, GATE_INPUTS.index(name)] += spread * steps
            gate[:, 0] -= centre * spread * steps
        weights = start.weights | {"score.weight": (scores + size * point[:width, None]).astype(np.float32)}
        menu = start.describer.menu.changed(gate=gate.tolist())
        return replace(start, weights=weights, describer=replace(start.describer, menu=menu))


class EvolutionStrategy:
    """An `Algorithm` that needs no critic. It judges a policy by whole searches, its own thinking included.

    Args:
        env: This is a vector environment of `ProofEnv`. Only its instances and their weights are used.
        settings: These are the agent's settings, with `EvolutionStrategy.Options` in their `options`.
        seed: The same seed and settings give the same policy.
    """

    @dataclass(frozen=True)
    class Options:
        """The settings that only this algorithm has.

        Attributes:
            evolution_spread: The size of a trial step, as a share of that of the last layer's weights.
            evolution_rate: The share of a trial step that is taken for a difference of 1 in the logarithm of the work.
            evolution_work: A search is given up after so much work.
        """

        evolution_spread: float = 0.25
        evolution_rate: float = 0.03
        evolution_work: float = 2e9

        def __post_init__(self) -> None:
            require_range(self, 1e-9, 1e3, "evolution_spread", "evolution_rate")
            require_range(self, 1, math.inf, "evolution_work")

    def __init__(self, env: VecEnv, settings: AgentSettings, seed: int) -> None:
        torch.manual_seed(seed)
        env.seed(seed * env.num_envs)
        env.reset()  # a checkpoint holds their episodes
        self._start, self._random = Actor(describer_of(env), settings).freeze(), np.random.default_rng(seed)
        self._evolution = Evolution(env, options_of(settings, self.Options), self._random)

    @staticmethod
    def check(settings: AgentSettings, describer: Describer, reward: Reward) -> None:
        """Refuses all but the set network on a menu of moves, with the reward that its searches measure."""
        if not (settings.network == "set" and describer.offers_moves and reward.name == "metered_work"):
            raise InputError(f"{settings.algorithm} needs a Proof env.id, the reward metered_work and the network set")

    def start_from(self, policy: Policy) -> None:
        """Goes on from a policy's weights and menu."""
        self._start = replace(policy, opener=None)

    def fit(self, steps: int, callback: Callback) -> None:
        """Learns within a training run, until that has made `steps` searches in all."""
        while callback.steps < steps:
            callback.checkpoint()
            if not self._evolution.step(self._start, callback):
                break

    def freeze(self) -> Policy:
        """Returns the policy at a running mean of the iterates."""
        return self._evolution.policy(self._start)

    def export_state(self) -> State:
        """Returns the iterates, the instances' costs and the agent's own random generator."""
        return State(self._evolution.arrays(), {"agent_random": self._random.bit_generator.state})

    def restore_state(self, state: State) -> None:
        """Takes over what `export_state` returned."""
        self._evolution.restore(state.arrays)
        self._random.bit_generator.state = state.data["agent_random"]
