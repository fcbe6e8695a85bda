"""The dual-successor variant of soft actor-critic, with no entropy term."""

from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.type_aliases import GymEnv
from stable_baselines3.common.utils import LinearSchedule, polyak_update
from stable_baselines3.common.vec_env import VecEnv
from torch import Tensor

from rsb_env._errors import InputError
from rsb_env.branching._policy import Policy
from rsb_env.environment import Probe

from ._networks import MASKED_LOGIT, ActorCritics
from ._replay import Batch, DualSuccessorBuffer
from ._settings import AgentSettings
from ._targets import target_for


class DualSuccessorSAC(OffPolicyAlgorithm):
    """Learns the return of the subtree under a split, from the values of both of its children."""

    env: VecEnv
    policy: ActorCritics

    def __init__(self, env: GymEnv, settings: AgentSettings | None = None, seed: int | None = None) -> None:
        self.settings = settings = settings or AgentSettings()
        super().__init__(
            ActorCritics,
            env,
            LinearSchedule(settings.learning_rate, settings.learning_rate * settings.final_rate_share, 1),
            buffer_size=settings.buffer_size,
            learning_starts=settings.warm_up,
            batch_size=settings.batch_size,
            replay_buffer_class=DualSuccessorBuffer,  # type: ignore[arg-type]  # SB3 needs only add and sample
            replay_buffer_kwargs={"siblings": settings.siblings},
            policy_kwargs={"settings": settings},
            device="cpu",
            support_multi_env=True,
            seed=seed,
            sde_support=False,
        )
        self.target = target_for(self.env.get_attr("reward", 0)[0], settings)
        self.train_freq = max(1, round(settings.steps_per_update / self.n_envs))  # each steps every env once
        self.gradient_steps = max(1, round(self.n_envs / settings.steps_per_update))
        self._random = np.random.default_rng(seed)
        self._siblings: list[list[tuple[int, Probe]]] = []
        self._setup_model()

    def train(self, gradient_steps: int, batch_size: int) -> None:
        networks, settings = self.policy, self.settings
        self._update_learning_rate(networks.optimizer)
        for _ in range(gradient_steps):
            batch: Batch = self.replay_buffer.sample(batch_size)  # type: ignore[assignment, union-attr]
            mask = batch.observations["mask"]

            # Critics. Unlike the paper, several actions are tried at a state, and the error in their differences
            # weighs more than the error that they share, because only the differences decide a choice.
            targets = self.bellman_targets(batch)
            q = networks.critics(batch.observations)
            errors = q.gather(-1, batch.actions.expand(len(q), -1, -1)) - targets
            shared = errors.mean(-1, keepdim=True)
            critic_loss = shared.square().mean() + settings.sibling_weight * (errors - shared).square().mean()

            # Actor. The paper maximises Q. Matching a softmax of the standardised advantages gives every state a
            # gradient of the same size, also where the actor is already sure of a wrong action.
            logits = networks.actor(batch.observations)
            q, shares = q.detach().mean(0), mask / mask.sum(-1, keepdim=True)
            advantages = q - (q * shares).sum(-1, keepdim=True)
            if settings.actor_loss == "match":
                spread = (advantages.square() * shares).sum(-1, keepdim=True).sqrt() + 1e-6
                wanted = (advantages / (settings.temperature * spread)).masked_fill(mask == 0, MASKED_LOGIT)
                actor_loss = torch.nn.functional.cross_entropy(logits, wanted.softmax(-1))
            else:
                actor_loss = -(logits.softmax(-1) * advantages).sum(-1).mean()

            networks.optimizer.zero_grad()
            (critic_loss + actor_loss).backward()  # they share no parameter
            networks.optimizer.step()
            polyak_update(networks.critics.parameters(), networks.slow_critics.parameters(), settings.target_averaging)

            self._n_updates += 1
            agreement = (logits.argmax(-1) == batch.observations["omega"].argmax(-1)).float().mean()
            self.logger.record_mean("train/critic_loss", critic_loss.item())
            self.logger.record_mean("train/actor_loss", actor_loss.item())
            self.logger.record_mean("train/target", targets.mean().item())
            self.logger.record_mean("train/heuristic_agreement", agreement.item())

    @torch.no_grad()
    def bellman_targets(self, batch: Batch) -> Tensor:
        """[batch, siblings], from the most pessimistic slow critic's value of each child that continues."""
        values = torch.zeros(batch.successor_masks.shape, device=self.device)
        if batch.successor_masks.any():
            logits, q = self.policy.actor(batch.successors), self.policy.slow_critics(batch.successors).amin(0)
            if self.settings.backup == "greedy":
                values[batch.successor_masks] = q.gather(-1, logits.argmax(-1, keepdim=True))[:, 0]
            else:
                values[batch.successor_masks] = (q * logits.softmax(-1)).sum(-1)
        return self.target.bellman(batch.rewards, values, batch.successor_masks)

    def _sample_action(
        self, learning_starts: int, action_noise: Any = None, n_envs: int = 1
    ) -> tuple[np.ndarray, np.ndarray]:
        """Choose each env's action, and probe its siblings while the state is still current."""
        assert isinstance(self._last_obs, dict)
        settings, observations = self.settings, self._last_obs
        with torch.no_grad():
            tensors = {key: torch.as_tensor(entry, device=self.device).float() for key, entry in observations.items()}
            logits = self.policy.actor(tensors).cpu().numpy()
        noise = self._random.gumbel(size=(2, *logits.shape))
        follows = (self._random.random(n_envs) < settings.heuristic_share) | (self.num_timesteps < learning_starts)
        actions = np.where(
            follows, observations["omega"].argmax(-1), (logits + settings.exploration * noise[0]).argmax(-1)
        )

        self._siblings = []
        for env, ranking in enumerate(np.argsort(-logits - settings.sibling_exploration * noise[1])):
            others = ranking[(ranking != actions[env]) & (observations["mask"][env, ranking] > 0)]
            siblings = np.resize(np.append(others, actions[env]), settings.siblings - 1).tolist()  # repeats if too few
            self._siblings.append([(a, self.env.env_method("probe", a, indices=env)[0]) for a in siblings])
        return actions, actions

    def _store_transition(
        self, replay_buffer: Any, buffer_action: Any, new_obs: Any, reward: Any, dones: Any, infos: list[dict[str, Any]]
    ) -> None:
        infos = [info | {"siblings": siblings} for info, siblings in zip(infos, self._siblings, strict=True)]
        super()._store_transition(replay_buffer, buffer_action, new_obs, reward, dones, infos)

    def freeze(self) -> Policy:
        """The actor as it is now, as a branching rule that needs no torch."""
        return Policy(self.policy.actor.frozen_weights(), self.env.get_attr("observer", 0)[0].features)

    def save_weights(self, path: str | Path) -> None:
        """Write the actor and all critics, from which an agent with the same settings can train on."""
        save_file(self.policy.state_dict(), path)

    def load_weights(self, path: str | Path) -> None:
        try:
            self.policy.load_state_dict(load_file(path))
        except (OSError, RuntimeError, SafetensorError):
            raise InputError(f"{path}: not the weights of an agent with these settings") from None

    @classmethod
    def _refuse_pickle(cls, *arguments: Any, **keywords: Any) -> NoReturn:
        raise InputError("Stable-Baselines3's files hold pickles; use save_weights and load_weights, or freeze().save")

    save = load = set_parameters = save_replay_buffer = load_replay_buffer = _refuse_pickle

    def _get_torch_save_params(self) -> tuple[list[str], list[str]]:
        return ["policy", "policy.optimizer"], []
