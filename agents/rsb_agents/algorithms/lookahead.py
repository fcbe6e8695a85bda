"""An actor-critic that plans one move ahead, and distils the plans.

The critic values states alone. A probed move is worth its own cost plus the values of its children, and the actor
learns from the differences between the moves that were probed at one state.
"""

import copy
import math
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np
import torch
from stable_baselines3.common.utils import polyak_update
from stable_baselines3.common.vec_env import VecEnv
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from rsb.strategies.features import OMEGA_FLOOR
from rsb.strategies.policies import ActorShape
from rsb.support import InputError
from rsb_agents.networks import Describer, Policy, load_torch_state, torch_state
from rsb_agents.settings import AgentSettings, options_of, require_range
from rsb_env import Reward

from .collector import collecting, with_siblings
from .evolution import Evolution, EvolutionStrategy
from .probed import Probed, ProbedMoves
from .protocol import Callback, State
from .vector_envs import describer_of

_LARGEST_VALUE = 14.0  # keeps an early overestimate from feeding on itself
_LEAST_COST = 0.01
_NEEDED = "pass_work", "price"
_LAYERS = ("embed.weight", "embed.bias"), ("encode.weight", "encode.bias"), ("compare.weight", "context.bias")


def _perceptron(*sizes: int) -> nn.Sequential:
    layers = [one for pair in pairwise(sizes) for one in (nn.Linear(*pair), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


class _Networks(nn.Module):
    """The actor is a set network that ignores the other rows, so an update needs only those that were probed."""

    def __init__(self, describer: Describer, width: int, critic_width: int) -> None:
        super().__init__()
        self.actor = _perceptron(describer.width, width, width, width, 1)
        self.critic = _perceptron(describer.width, critic_width, critic_width, 1)
        self.slow_critic = copy.deepcopy(self.critic).requires_grad_(False)
        self._pass_work = describer.menu.features.index("pass_work")

    def logits(self, rows: Tensor, omega: Tensor) -> Tensor:
        return self.actor(rows)[..., 0] + omega.clamp(min=OMEGA_FLOOR).log()

    def value(self, states: Tensor, slow: bool = False) -> Tensor:
        """The logarithm of the cost. It is learned in passes over the network, so that it holds for any size."""
        return 2 * ((self.slow_critic if slow else self.critic)(states)[:, 0] + states[:, self._pass_work]) + 2.5


class LookaheadAC:
    """The `Algorithm` of the learned strategy. It ends by polishing its policy as `EvolutionStrategy` would.

    Args:
        env: This is a vector environment of `Proof-v1`.
        settings: These are the agent's settings, with `LookaheadAC.Options` in their `options`.
        seed: The same seed and settings give the same policy.
    """

    @dataclass(frozen=True)
    class Options(EvolutionStrategy.Options):
        """The settings that only this algorithm has, besides those of `EvolutionStrategy`.

        Attributes:
            critic_width: Units in each layer of the critic, which costs a policy nothing.
            sharpness: The actor matches a softmax of the probed moves' values times this.
            caution: This share of log ω is left out of that match, so the policy keeps nearer to ω than it learns to.
            pessimism: The critic's error counts so much more where it hoped for too little cost, and less elsewhere.
            thrift: A move is probed less often by its price to this power.
            weight_decay: Of AdamW.
            polish: So many of the run's last steps are searches of the evolution strategy, up to a third of them all.
        """

        critic_width: int = 128
        sharpness: float = 33.0
        caution: float = 0.6
        pessimism: float = 0.2
        thrift: float = 0.7
        weight_decay: float = 0.03
        polish: int = 0

        def __post_init__(self) -> None:
            super().__post_init__()
            require_range(self, 1, 4096, "critic_width")
            require_range(self, 0, 0.99, "pessimism")
            require_range(self, 0, math.inf, "sharpness", "caution", "thrift", "weight_decay", "polish")

    def __init__(self, env: VecEnv, settings: AgentSettings, seed: int) -> None:
        torch.manual_seed(seed)
        env.seed(seed * env.num_envs)  # env i gets this plus i
        self.env, self.settings, self.options = env, settings, options_of(settings, self.Options)
        self._describer, self._random = describer_of(env), np.random.default_rng(seed)
        self.networks = _Networks(self._describer, settings.width, self.options.critic_width)
        learned = [*self.networks.actor.parameters(), *self.networks.critic.parameters()]
        self.optimiser = torch.optim.AdamW(learned, weight_decay=self.options.weight_decay, fused=True)
        self.memory, self._evolution = ProbedMoves(settings.buffer_size), Evolution(env, self.options, self._random)
        self.actor_updates = self._updates = 0
        self._has_start = False

    @staticmethod
    def check(settings: AgentSettings, describer: Describer, reward: Reward) -> None:
        """Refuses what `EvolutionStrategy` does, another backup, and a menu without the features that it reads."""
        EvolutionStrategy.check(settings, describer, reward)
        backup = settings.successors, settings.successor_masks, settings.target, settings.discount, settings.entropy
        if backup != ("both", "continuation", "log_size", 1, 0) or not settings.multiply:
            raise InputError("LookaheadAC needs the default successors, masks, target, discount, entropy and multiply")
        if not set(_NEEDED) <= set(describer.menu.features):
            raise InputError(f"LookaheadAC needs a menu with the features {' and '.join(_NEEDED)}, as Proof-v1 has")

    def start_from(self, policy: Policy) -> None:
        """Takes over the weights and the gate of a policy that this algorithm made."""
        if policy.weights["context.weight"].any():
            raise InputError("LookaheadAC can go on only from a policy that it made")
        state = {"6.weight": torch.tensor(policy.weights["score.weight"].T), "6.bias": torch.zeros(1)}
        for place, names in enumerate(_LAYERS):
            weight, bias = (torch.tensor(policy.weights[name].T) for name in names)
            state |= {f"{2 * place}.weight": weight, f"{2 * place}.bias": bias}
        self.networks.actor.load_state_dict(state)
        self._describer = replace(self._describer, menu=self._describer.menu.changed(gate=policy.describer.menu.gate))
        self._has_start = True

    def fit(self, steps: int, callback: Callback) -> None:
        """Learns within a training run, until that has taken `steps` steps in all."""
        settings, learning = self.settings, steps - min(self.options.polish, steps // 3)
        if not callback.steps:
            self.env.reset()
        while callback.steps < learning:
            callback.checkpoint()
            left = 1 - callback.steps / learning * (1 - settings.final_rate_share)
            self.optimiser.param_groups[0]["lr"] = settings.learning_rate * left
            due = (callback.steps - settings.warm_up) // settings.steps_per_update
            choose = partial(self._actions, is_early=callback.steps < settings.warm_up and not self._has_start)
            with collecting(self.env, self.memory, settings, choose, self._random) as actions:
                while self._updates < due and self.memory.added:
                    self._update(self.memory.sample(settings.batch_size, self._random), callback)
            if not callback.on_step(self.env.step(actions)[2]):
                return
        while callback.steps < steps:
            callback.checkpoint()
            if not self._evolution.step(self._unpolished(), callback):
                return

    @torch.no_grad()
    def _actions(self, observations: dict[str, np.ndarray], is_early: bool) -> np.ndarray:
        settings, mask, omega = self.settings, observations["mask"], torch.from_numpy(observations["omega"])
        rows = observations["features"].reshape(*mask.shape, -1)
        logits = 2 * omega.log() if is_early else self.networks.logits(torch.from_numpy(rows), omega)
        scores, noise = np.where(mask, logits.numpy(), -1e9), self._random.gumbel(size=(2, *mask.shape))
        prices = 2 * rows[..., self._describer.menu.features.index("price")].clip(0)  # logarithms, against a split
        preferences = scores + settings.sibling_exploration * (noise[1] - self.options.thrift * prices)
        preferences[np.arange(len(mask)), scores.argmax(1)] = 1e9  # the critic's target needs the actor's own choice
        played = (scores + settings.exploration * noise[0]).argmax(1)
        return with_siblings(played, preferences, mask.sum(-1), settings.siblings)

    def _update(self, batch: Probed, callback: Callback) -> None:
        networks, options = self.networks, self.options
        with torch.no_grad():
            below = networks.value(batch.successors, slow=True).clamp(max=_LARGEST_VALUE).exp()
            q = (
                batch.costs.flatten()
                .index_add(0, batch.owners, below)
                .view_as(batch.costs)
                .clamp(min=_LEAST_COST)
                .log()
            )
        logits = networks.logits(batch.rows, batch.omega)
        errors = networks.value(batch.states) - q.gather(1, logits.argmax(1, keepdim=True))[:, 0]
        critic_loss = (errors.square() * (1 - options.pessimism * errors.sign())).mean()
        bold = logits - options.caution * batch.omega.clamp(min=OMEGA_FLOOR).log()
        actor_loss, with_actor = (
            cross_entropy(bold, (-options.sharpness * q).softmax(1)),
            callback.steps >= self.settings.actor_delay,
        )
        self.optimiser.zero_grad()
        (critic_loss + actor_loss if with_actor else critic_loss).backward()
        self.optimiser.step()
        polyak_update(networks.critic.parameters(), networks.slow_critic.parameters(), self.settings.target_averaging)
        self._updates, self.actor_updates = self._updates + 1, self.actor_updates + with_actor
        callback.logger.record_mean("train/critic_loss", critic_loss.item())
        callback.logger.record_mean("train/actor_loss", actor_loss.item())

    def _unpolished(self) -> Policy:
        state, width = self.networks.actor.state_dict(), self.settings.width
        weights = {
            "context.weight": np.zeros((width, width), np.float32),
            "score.weight": state["6.weight"].numpy().T.copy(),
        }
        for place, names in enumerate(_LAYERS):
            for name, part in zip(names, ("weight", "bias"), strict=True):
                weights[name] = state[f"{2 * place}.{part}"].numpy().T.copy()
        return Policy(weights, ActorShape(width=width), self._describer)

    def freeze(self) -> Policy:
        """Returns the present actor, as a strategy that needs no torch."""
        return self._evolution.policy(self._unpolished())

    def export_state(self) -> State:
        """Returns the networks, the optimiser, the polish so far and the agent's own random generator."""
        data = {"updates": [self._updates, self.actor_updates], "agent_random": self._random.bit_generator.state}
        return State(torch_state(self.networks, self.optimiser) | self._evolution.arrays(), data)

    def restore_state(self, state: State) -> None:
        """Takes over what `export_state` returned."""
        load_torch_state(state.arrays, self.networks, self.optimiser)
        self._evolution.restore(state.arrays)
        self._updates, self.actor_updates = state.data["updates"]
        self._random.bit_generator.state = state.data["agent_random"]
