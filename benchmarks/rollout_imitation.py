"""Imitation of rollouts: the policy finishes the subtree after each of a few moves, and learns which was cheapest."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from room import rollout
from stable_baselines3.common.vec_env import VecEnv
from torch.nn.functional import cross_entropy

from rsb.search import Subproblem
from rsb.strategies.features import move_of, only_code
from rsb_agents import (
    Actor,
    AgentSettings,
    Callback,
    Packed,
    Policy,
    State,
    collate,
    describer_of,
    load_torch_state,
    options_of,
    torch_state,
)

_DIVES, _LONGEST_DIVE = 8, 80  # between two changes of the policy; in moves
_PATIENCE = 2.0  # times the least work so far, at which a rollout is given up
_SHARPNESS = 15.0  # of the softmax over the logarithms of the work

_Label = tuple[Packed, np.ndarray, np.ndarray]  # with the actions that were tried, and the work after each


class RolloutImitation:
    """One labelled state is one step. It never makes a checkpoint, so a run cannot be resumed."""

    @dataclass(frozen=True)
    class Options:
        rollout_work: float = 3e7  # a state is labelled if the policy finishes its subtree within so much

    def __init__(self, env: VecEnv, settings: AgentSettings, seed: int) -> None:
        torch.manual_seed(seed)
        self.settings, self.options, self.task = (
            settings,
            options_of(settings, self.Options),
            env.get_attr("task", 0)[0],
        )
        self.actor, self.random = Actor(describer_of(env), settings), np.random.default_rng(seed)
        self.optimiser = torch.optim.AdamW(self.actor.parameters())

    def fit(self, steps: int, callback: Callback) -> None:
        settings, labels = self.settings, list[_Label]()
        while callback.steps < steps:
            policy, odds = self.freeze(), self.task.weights / self.task.weights.sum()
            roots = [
                root for index in self.random.choice(len(odds), _DIVES, p=odds) for root in self.task.suite.roots(index)
            ]
            labels += (new := [label for root in roots for label in self._labels(root, policy)])
            left = 1 - callback.steps / steps * (1 - settings.final_rate_share)
            self.optimiser.param_groups[0]["lr"] = settings.learning_rate * left
            for _ in range(math.ceil(len(new) / settings.steps_per_update)):
                self._update([labels[place] for place in self.random.integers(len(labels), size=settings.batch_size)])
            callback.on_step(np.zeros(len(new), bool))

    def _labels(self, current: Subproblem, policy: Policy) -> Iterator[_Label]:
        """Up a random dive, for as long as the subtrees are small enough."""
        path, menu = list[Subproblem](), policy.describer.menu
        while len(path) < _LONGEST_DIVE:
            path.append(current)
            if not (children := [child for child in current.probe(policy(current)).children if child.needs_a_move]):
                break
            current = children[self.random.integers(len(children))]
        for state in reversed(path):
            if only_code(state, menu) is not None or (rows := policy.describer(state)).count < 2:
                continue
            logits = policy.logits(rows)
            drawn = logits + self.settings.sibling_exploration * self.random.gumbel(size=rows.count)
            drawn[logits.argmax()] = np.inf
            actions, works = np.resize(np.argsort(-drawn), self.settings.siblings), list[float]()
            for code in rows.neurons[actions].tolist():
                cap = _PATIENCE * min(works) if works else self.options.rollout_work
                if math.isinf(work := rollout(state, move_of(state, code, menu), policy, cap)) and not works:
                    return
                works.append(cap if math.isinf(work) else work)
            yield Packed(rows.features[: rows.count], rows.omega[: rows.count], None), actions, np.log(works)

    def _update(self, labels: list[_Label]) -> None:
        states, actions, logs = zip(*labels, strict=True)
        logits = self.actor(collate(states)).gather(1, torch.tensor(np.array(actions)))
        self.optimiser.zero_grad()
        cross_entropy(logits, (-_SHARPNESS * torch.tensor(np.array(logs), dtype=torch.float32)).softmax(1)).backward()
        self.optimiser.step()

    def freeze(self) -> Policy:
        return self.actor.freeze()

    def export_state(self) -> State:
        return State(torch_state(self.actor, self.optimiser), {})

    def restore_state(self, state: State) -> None:
        load_torch_state(state.arrays, self.actor, self.optimiser)
