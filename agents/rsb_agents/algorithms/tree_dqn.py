"""Deep Q-learning on trees: Q(s, a) = r + γ Σ max Q(s′, ·), summed over the children that have to be split in turn."""

import copy
import math
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from stable_baselines3.common.utils import polyak_update
from stable_baselines3.common.vec_env import VecEnv
from torch import Tensor, nn
from torch.nn.functional import huber_loss

from rsb.support import InputError, is_plugin
from rsb_agents.networks import Actor, Describer, Observations, Policy, load_torch_state, torch_state, trimmed
from rsb_agents.settings import AgentSettings, options_of, require_range
from rsb_env import Reward

from .collector import collecting, with_siblings
from .protocol import Callback, Critic, State
from .replay import Batch, DualSuccessorBuffer
from .targets import target_for
from .vector_envs import describer_of


class _StateValue(nn.Module):
    """max Q [batch], from the mean of the candidates' embeddings."""

    def __init__(self, features: int, width: int) -> None:
        super().__init__()
        self.embed = nn.Sequential(nn.Linear(features, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU())
        self.head = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 1))

    def forward(self, observations: Observations) -> Tensor:
        shares = observations["mask"] / observations["mask"].sum(-1, keepdim=True)
        return self.head((self.embed(observations["features"]) * shares[..., None]).sum(-2))[:, 0]


class _DuelingQ(nn.Module):
    """Q = V + A - max A. The advantages are an actor's logits, so the greedy policy freezes as that actor does."""

    def __init__(self, describer: Describer, settings: AgentSettings, advantage_scale: float) -> None:
        super().__init__()
        self.actor, self.value = Actor(describer, settings), _StateValue(describer.width, settings.width)
        self.slow_value = copy.deepcopy(self.value).requires_grad_(False)
        self._advantage_scale = advantage_scale

    def forward(self, observations: Observations) -> Tensor:
        logits = self.actor(observations)
        return self.value(observations)[:, None] + self._advantage_scale * (logits - logits.amax(-1, keepdim=True))


class TreeDQN:
    """An `Algorithm` that learns the cost of the subtree under each split, and splits where that is least.

    Args:
        env: This is a vector environment of `BranchingEnv` or `ProofEnv`.
        settings: These are the agent's settings, with `TreeDQN.Options` in their `options`.
        seed: The same seed and settings give the same policy.
        device: The networks learn on this torch device.
    """

    @dataclass(frozen=True)
    class Options:
        """The settings that only this algorithm has.

        Attributes:
            epsilon_start: This share of the actions is random at the start.
            epsilon_end: The share falls to this value.
            epsilon_decay_share: It falls linearly, over this share of the run.
            advantage_scale: One unit of the actor's logits is worth this much of Q.
            huber_delta: An error of Q beyond this size counts linearly in the loss, and a smaller one by its square.
        """

        epsilon_start: float = 0.3
        epsilon_end: float = 0.05
        epsilon_decay_share: float = 0.3
        advantage_scale: float = 0.1
        huber_delta: float = 1.0

        def __post_init__(self) -> None:
            require_range(self, 0, 1, "epsilon_start", "epsilon_end")
            require_range(self, 1e-9, 1, "epsilon_decay_share")
            require_range(self, 1e-9, math.inf, "advantage_scale", "huber_delta")

    def __init__(self, env: VecEnv, settings: AgentSettings, seed: int, device: torch.device | str = "cpu") -> None:
        torch.manual_seed(seed)
        np.random.seed(seed)  # the buffer samples with it
        env.seed(seed * env.num_envs)  # env i gets this plus i
        self.env, self.settings, self.options, self.device = env, settings, options_of(settings, self.Options), device
        self.q = _DuelingQ(describer_of(env), settings, self.options.advantage_scale).to(device)
        learned = [*self.q.actor.parameters(), *self.q.value.parameters()]
        self.optimiser = torch.optim.AdamW(learned, settings.learning_rate)
        spaces = env.observation_space, env.action_space
        self.memory = DualSuccessorBuffer(settings.buffer_size, *spaces, device, siblings=settings.siblings)  # type: ignore[arg-type]
        self._target = target_for(settings)
        self._random, self.actor_updates = np.random.default_rng(seed), 0

    @staticmethod
    def check(settings: AgentSettings, describer: Describer, reward: Reward) -> None:
        """Refuses a reward that the target cannot take, another backup, and a network that cannot be frozen."""
        settings.check_reward(reward)
        if (settings.successors, settings.successor_masks) != ("both", "continuation"):
            raise InputError("TreeDQN needs agent.successors both and agent.successor_masks continuation")
        if settings.entropy:
            raise InputError("TreeDQN has no entropy term, so agent.entropy must be 0")
        if is_plugin(settings.network):
            Actor(describer, settings).freeze()

    def fit(self, steps: int, callback: Callback) -> None:
        """Learns within a training run, until that has taken `steps` steps in all."""
        settings = self.settings
        if not callback.steps:
            self.env.reset()
        while callback.steps < steps:
            callback.checkpoint()
            progress = callback.steps / steps
            callback.logger.record("train/epsilon", epsilon := self._epsilon(progress))
            rate = settings.learning_rate * (1 - progress * (1 - settings.final_rate_share))
            self.optimiser.param_groups[0]["lr"] = rate
            waited = min(settings.warm_up, settings.buffer_size // 2)
            due = (callback.steps + self.env.num_envs - waited) // settings.steps_per_update
            choose = partial(self._actions, epsilon=epsilon, is_warming_up=callback.steps < settings.warm_up)
            with collecting(self.env, self.memory, settings, choose, self._random) as actions:
                self._update_until(due, callback)
            self._update_until(due, callback)  # the first round had nothing to learn from
            dones = self.env.step(actions)[2]
            if not callback.on_step(dones):
                break

    def _update_until(self, due: int, callback: Callback) -> None:
        while self.actor_updates < due and self.memory.added:
            loss, target = self._update(self.memory.sample(self.settings.batch_size))  # type: ignore[arg-type]
            callback.logger.record_mean("train/q_loss", loss)
            callback.logger.record_mean("train/target", target)
            callback.logger.record("train/learning_rate", self.optimiser.param_groups[0]["lr"])

    def _epsilon(self, progress: float) -> float:
        options = self.options
        return float(
            np.interp(progress, [0, options.epsilon_decay_share], [options.epsilon_start, options.epsilon_end])
        )

    @torch.no_grad()
    def _actions(self, observations: dict[str, np.ndarray], epsilon: float, is_warming_up: bool) -> np.ndarray:
        settings, logits = self.settings, self.q.actor(trimmed(observations, self.device)).cpu().numpy()
        counts = observations["mask"].sum(-1)
        played = (observations["omega"] if is_warming_up else logits).argmax(-1)
        played = np.where(self._random.random(len(counts)) < epsilon, self._random.integers(counts), played)
        drawn = logits + settings.sibling_exploration * self._random.gumbel(size=logits.shape)
        return with_siblings(played, drawn, counts, settings.siblings)

    @torch.no_grad()
    def _bellman_targets(self, batch: Batch) -> Tensor:
        """[batch, siblings]. Under Q = V + A - max A, the largest Q of a child is its V."""
        values = torch.zeros(batch.successor_masks.shape, device=self.device)
        if batch.successors:
            values[batch.successor_masks] = self.q.slow_value(batch.successors)
        return self._target.bellman(batch.rewards, values, batch.successor_masks)

    def _update(self, batch: Batch) -> tuple[float, float]:
        """Only differences between a state's actions decide a choice, so their error has a weight of its own."""
        targets = self._bellman_targets(batch)
        errors = self.q(batch.observations).gather(-1, batch.actions) - targets
        shared = errors.mean(-1, keepdim=True)
        loss = self._huber(shared) + self.settings.sibling_weight * self._huber(errors - shared)
        self.optimiser.zero_grad()
        loss.backward()
        self.optimiser.step()
        polyak_update(self.q.value.parameters(), self.q.slow_value.parameters(), self.settings.target_averaging)
        self.actor_updates += 1
        return loss.item(), targets.mean().item()

    def _huber(self, errors: Tensor) -> Tensor:
        return huber_loss(errors, torch.zeros_like(errors), delta=self.options.huber_delta)

    def freeze(self) -> Policy:
        """Returns the greedy policy, as a branching rule that needs no torch."""
        return self.q.actor.freeze()

    def critic(self) -> Critic:
        """Returns Q, so that validation can log how well it is calibrated."""
        return Critic(self.q, self._target.to_value, self.settings.discount)

    def export_state(self) -> State:
        """Returns the networks, the optimiser, the count of updates and the agent's own random generator."""
        data = {"updates": self.actor_updates, "agent_random": self._random.bit_generator.state}
        return State(torch_state(self.q, self.optimiser), data)

    def restore_state(self, state: State) -> None:
        """Takes over what `export_state` returned."""
        load_torch_state(state.arrays, self.q, self.optimiser)
        self.actor_updates, self._random.bit_generator.state = state.data["updates"], state.data["agent_random"]
