"""The dual-successor variant of soft actor-critic, by default with no entropy term."""

import math
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from safetensors.torch import save as serialised
from stable_baselines3.common.callbacks import BaseCallback, CallbackList
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.type_aliases import GymEnv, MaybeCallback
from stable_baselines3.common.utils import LinearSchedule, get_system_info, polyak_update
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv
from torch import Tensor
from torch.nn.functional import cross_entropy

from rsb.strategies.features import OwnCode
from rsb.strategies.heuristics import Schedule, Strong
from rsb.strategies.policies import Describer, Policy
from rsb.support import InputError, is_plugin, replace_file
from rsb_agents.networks import MASKED_LOGIT, Actor, load_torch_state, torch_state, trimmed
from rsb_agents.settings import AgentSettings
from rsb_env import Reward, Rows, env_for

from .archive import Place, read_archive, write_archive
from .collector import collecting, with_siblings
from .devices import checked_device
from .protocol import Callback, Critic, State
from .replay import Batch, DualSuccessorBuffer
from .saved_networks import SavedNetworks, settings_in
from .sb3_callback import Sb3Callback
from .targets import target_for
from .vector_envs import describer_of, observations_of
from .wrapper_check import StepCheck, check_wrappers

_OF_THE_CONSTRUCTOR = {"seed", "tensorboard_log", "verbose", "stats_window_size"}


class DualSuccessorSAC(OffPolicyAlgorithm):
    """The default `Algorithm`, which learns the return of the subtree under a split from both of its children.

    It is also a Stable-Baselines3 model, so `learn(steps)` trains it without a run folder.

    Args:
        env: This is a `BranchingEnv` or a `ProofEnv`, or a vector environment of them.
        settings: These are the agent's settings.
        seed: The same seed and settings give the same policy.
        device: The networks learn on this torch device.
        tensorboard_log: `learn` writes its logs under this folder.
        verbose: From 1 on, `learn` prints its logs.
        stats_window_size: The logged return and length are means over this many episodes.
    """

    env: VecEnv
    policy: SavedNetworks
    replay_buffer: DualSuccessorBuffer  # type: ignore[assignment]

    def __init__(
        self,
        env: GymEnv,
        settings: AgentSettings | None = None,
        seed: int | None = None,
        *,
        device: torch.device | str = "cpu",
        tensorboard_log: str | Path | None = None,
        verbose: int = 0,
        stats_window_size: int = 100,
    ) -> None:
        self.settings = settings = settings or AgentSettings()
        super().__init__(
            SavedNetworks,
            env,
            LinearSchedule(settings.learning_rate, settings.learning_rate * settings.final_rate_share, 1),
            buffer_size=settings.buffer_size,
            learning_starts=min(settings.warm_up, settings.buffer_size // 2),
            batch_size=settings.batch_size,
            replay_buffer_class=DualSuccessorBuffer,  # type: ignore[arg-type]  # SB3 needs only add and sample
            replay_buffer_kwargs={"siblings": settings.siblings},
            device=checked_device(device),
            tensorboard_log=None if tensorboard_log is None else str(tensorboard_log),
            verbose=verbose,
            stats_window_size=stats_window_size,
            support_multi_env=True,
            seed=seed,
            sde_support=False,
        )
        describer = self._adopt_env()
        self.policy_kwargs = {"settings": settings, "describer": describer}
        self.train_freq = max(1, round(settings.steps_per_update / self.n_envs))  # each steps every env once
        self.gradient_steps = max(1, round(self.n_envs / settings.steps_per_update))
        self._target, self._random = target_for(settings), np.random.default_rng(seed)
        is_proof = describer.features.family == "moves"
        self._teacher = Schedule() if is_proof else Strong(max(describer.features.by_intercept, 1))
        self._planned: np.ndarray | None = None  # the next actions, which were tried during the last updates
        self._check = StepCheck()
        self.actor_updates = self.decisions = 0  # the second counts states with two or more actions, since it was made
        self._setup_model()
        if seed is not None:
            self.env.seed(seed * self.n_envs)  # env i gets this plus i, so neighbouring seeds would share episodes

    def set_env(self, env: GymEnv, force_reset: bool = True) -> None:
        before = self.env, self._vec_normalize_env
        super().set_env(env, force_reset)
        try:
            self._adopt_env()
        except InputError:
            self.env, self._vec_normalize_env = before
            raise
        self._planned = None

    def _adopt_env(self) -> Describer:
        describer, reward = describer_of(self.env), self.env.get_attr("reward_function", 0)[0]
        self.settings.check_reward(reward)
        check_wrappers(self.env)
        return describer

    @staticmethod
    def check(settings: AgentSettings, describer: Describer, reward: Reward) -> None:
        """Refuses a reward that the target cannot take, and a network that cannot be frozen."""
        settings.check_reward(reward)
        if is_plugin(settings.network):
            Actor(describer, settings).freeze()

    def start_from(self, policy: Policy) -> None:
        """Gives the actor the weights of a policy with a set network of the same width."""
        self.policy.actor.load_state_dict({name: torch.tensor(a[None]) for name, a in policy.weights.items()})

    def fit(self, steps: int, callback: Callback) -> None:
        """Learns within a training run, until that has taken `steps` steps in all."""
        self.set_logger(callback.logger)
        left, is_new = steps - self.num_timesteps, not self.num_timesteps
        self.learn(left, Sb3Callback(callback), None, reset_num_timesteps=is_new)  # type: ignore[arg-type]  # no logs of SB3's

    def _init_callback(self, callback: MaybeCallback, progress_bar: bool = False) -> BaseCallback:
        both = CallbackList([self._check, super()._init_callback(callback, progress_bar)])
        both.init_callback(self)
        return both

    def train(self, gradient_steps: int, batch_size: int) -> None:
        """The next actions are tried meanwhile, so they are always these updates behind."""
        if self._planned is not None or self.env is None or self._last_obs is None:
            return self._update(gradient_steps, batch_size)
        with self._collecting() as self._planned:
            self._update(gradient_steps, batch_size)

    def _update(self, gradient_steps: int, batch_size: int) -> None:
        networks, settings = self.policy, self.settings
        networks.set_training_mode(True)
        self._update_learning_rate(networks.optimizer)
        for _ in range(gradient_steps):
            self._n_updates += 1
            with_actor = self._n_updates % settings.critic_updates == 0 and self.num_timesteps >= settings.actor_delay
            networks.optimizer.zero_grad()
            for part in np.array_split(np.arange(batch_size), settings.minibatches):
                batch: Batch = self.replay_buffer.sample(len(part))  # type: ignore[assignment]
                loss = self._loss(batch, with_actor)
                (loss * len(part) / batch_size).backward()
            networks.optimizer.step()
            self.actor_updates += with_actor or settings.actor_loss == "imitation"
            polyak_update(networks.critics.parameters(), networks.slow_critics.parameters(), settings.target_averaging)

    def _loss(self, batch: Batch, with_actor: bool) -> Tensor:
        """The critics' and the actor's losses, summed: they share no parameter."""
        networks, settings, mask = self.policy, self.settings, batch.observations["mask"]
        if settings.actor_loss == "imitation":
            logits = networks.logits(batch.observations)
            return self._logged_actor_loss(cross_entropy(logits, batch.taught), logits, batch)

        # Critics. Unlike the paper, several actions may be tried at a state, and the error in their differences
        # weighs more than the error that they share, because only the differences decide a choice.
        targets, q = self._bellman_targets(batch), networks.q(batch.observations)
        errors = q.gather(-1, batch.actions.expand(len(q), -1, -1)) - targets
        shared = errors.mean(-1, keepdim=True)
        critic_loss = shared.square().mean() + settings.sibling_weight * (errors - shared).square().mean()
        self.logger.record_mean("train/critic_loss", critic_loss.item())
        self.logger.record_mean("train/target", targets.mean().item())
        if not with_actor:
            return critic_loss

        # Actor. The paper maximises Q. Matching a softmax of the standardised advantages gives every state a
        # gradient of the same size, also where the actor is already sure of a wrong action.
        logits, q = networks.logits(batch.observations), q.detach()
        best = q.amin(0).masked_fill(mask == 0, -math.inf).amax(-1, keepdim=True) if settings.entropy else None
        alpha = 0.0 if best is None else settings.entropy * self._target.slope(best)
        if settings.actor_loss == "expected_q":
            actor_loss = -(logits.softmax(-1) * (q.amin(0) - alpha * logits.log_softmax(-1))).sum(-1).mean()
        else:
            shares = mask / mask.sum(-1, keepdim=True)
            advantages = q.mean(0) - (q.mean(0) * shares).sum(-1, keepdim=True)
            spread = (advantages.square() * shares).sum(-1, keepdim=True).sqrt()
            spread = (spread + 1e-9).clamp(max=settings.largest_spread or math.inf)
            wanted = (advantages / (settings.temperature * spread + alpha)).masked_fill(mask == 0, MASKED_LOGIT)
            actor_loss = cross_entropy(logits, wanted.softmax(-1))
        return critic_loss + self._logged_actor_loss(actor_loss, logits, batch)

    def _logged_actor_loss(self, loss: Tensor, logits: Tensor, batch: Batch) -> Tensor:
        agreement = (logits.argmax(-1) == batch.observations["omega"].argmax(-1)).float().mean()
        self.logger.record_mean("train/actor_loss", loss.item())
        self.logger.record_mean("train/heuristic_agreement", agreement.item())
        return loss

    @torch.no_grad()
    def _bellman_targets(self, batch: Batch) -> Tensor:
        """[batch, siblings], from the most pessimistic slow critic's value of each child that continues."""
        continues = batch.successor_masks
        values = torch.zeros(continues.shape, device=self.device)  # a child that needs no split is worth nothing more
        if continues.any():
            logits, q = self.policy.logits(batch.successors), self.policy.q(batch.successors, slow=True).amin(0)
            if self.settings.backup == "greedy":
                values[continues] = q.gather(-1, logits.argmax(-1, keepdim=True))[:, 0]
            else:
                values[continues] = (q * logits.softmax(-1)).sum(-1)
            if self.settings.entropy:
                entropy = -(logits.softmax(-1) * logits.log_softmax(-1)).sum(-1)
                values[continues] = self._target.with_bonus(values[continues], self.settings.entropy * entropy)
        masks = continues if self.settings.successor_masks == "continuation" else ~continues
        return self._target.bellman(batch.rewards, values, masks)

    def _sample_action(
        self, learning_starts: int, action_noise: Any = None, n_envs: int = 1
    ) -> tuple[np.ndarray, np.ndarray]:
        if (actions := self._planned) is None:
            with self._collecting() as actions:
                pass
        self._planned = None
        self._check.foresee(self.env, actions)
        return actions, actions

    def _collecting(self) -> AbstractContextManager[np.ndarray]:
        teacher = self._teacher if self.settings.actor_loss == "imitation" else None
        return collecting(self.env, self.replay_buffer, self.settings, self._choose, self._random, teacher)

    @torch.no_grad()
    def _choose(self, observations: dict[str, np.ndarray]) -> np.ndarray:
        settings, logits = self.settings, self.policy.logits(trimmed(observations, self.device)).cpu().numpy()
        self.decisions += len(logits)
        noise, is_early = self._random.gumbel(size=(2, *logits.shape)), self.num_timesteps < settings.warm_up
        follows = (self._random.random(len(logits)) < settings.heuristic_share) | is_early
        played = np.where(
            follows, observations["omega"].argmax(-1), (logits + settings.exploration * noise[0]).argmax(-1)
        )
        preferences = logits + settings.sibling_exploration * noise[1]
        return with_siblings(played, preferences, observations["mask"].sum(-1), settings.siblings)

    def _store_transition(
        self, replay_buffer: Any, buffer_action: Any, new_obs: Any, reward: Any, dones: Any, infos: list[dict[str, Any]]
    ) -> None:
        """The buffer got it when the action was tried."""
        self._last_obs = new_obs

    def freeze(self) -> Policy:
        """Returns the present actor as a branching rule that needs no torch. Its `save(path)` writes a policy file."""
        return self.policy.freeze()

    def critic(self) -> Critic | None:
        """Returns the most pessimistic of the critics' values, or None under imitation, which trains no critic."""
        if self.settings.actor_loss == "imitation":
            return None
        return Critic(lambda states: self.policy.q(states).amin(0), self._target.to_value, self.settings.discount)

    @property
    def memory(self) -> DualSuccessorBuffer:
        """Checkpoints save the replay buffer a piece at a time."""
        return self.replay_buffer

    def export_state(self) -> State:
        """Returns the networks, the optimiser, the counters and the agent's own random generator."""
        counts = {"steps": self.num_timesteps, "updates": self._n_updates, "actor_updates": self.actor_updates}
        arrays = torch_state(self.policy, self.policy.optimizer)
        planned = None if self._planned is None else self._planned.tolist()
        return State(arrays, counts | {"agent_random": self._random.bit_generator.state, "planned": planned})

    def restore_state(self, state: State) -> None:
        """Takes over what `export_state` returned."""
        self._take_state(state)
        self._last_obs, planned = observations_of(self.env), state.data.get("planned")
        self._planned = planned and np.array(planned)

    def _take_state(self, state: State) -> None:
        arrays, data = state
        load_torch_state(arrays, self.policy, self.policy.optimizer)
        self.num_timesteps, self._n_updates = data["steps"], data["updates"]
        self.actor_updates = data.get("actor_updates", data["updates"])  # release 0.1.0 did not count them
        self._random.bit_generator.state = data["agent_random"]

    def save_weights(self, path: str | Path) -> None:
        """Writes the actor and all critics, from which an agent with the same settings can train on."""
        # Copies, because safetensors refuses tensors that share memory, as those of a layer that is used twice do.
        weights = {name: weight.cpu().contiguous().clone() for name, weight in self.policy.state_dict().items()}
        replace_file(path, serialised(weights, {"format_version": "1"}))

    def load_weights(self, path: str | Path) -> None:
        """Reads what `save_weights` wrote."""
        try:
            self.policy.load_state_dict(load_file(path))
        except (OSError, RuntimeError, SafetensorError):
            raise InputError(f"{path}: not the weights of an agent with these settings") from None

    def save(self, path: Place, exclude: Any = None, include: Any = None) -> None:
        """Writes a zip file with the settings, the networks, the optimiser and the frozen policy, and no pickle."""
        if exclude or include:
            raise InputError("save writes a fixed set of parts, so it takes no exclude= or include=")
        arrays, data = self.export_state()
        about = {"settings": asdict(self.settings), "seed": self.seed, "envs": self.n_envs, "state": data}
        write_archive(path, "agent", about, arrays, self.freeze())

    @classmethod
    def load(
        cls,
        path: Place,
        env: GymEnv | None = None,
        device: torch.device | str = "cpu",
        custom_objects: Mapping[str, Any] | None = None,
        print_system_info: bool = False,
        force_reset: bool = True,
        *,
        network: str | None = None,
        **keywords: Any,
    ) -> Self:
        """Reads what `save` wrote.

        Args:
            path: The ending `.zip` may be left out.
            env: It is needed in order to learn on, and for an agent with features or a heuristic of your own.
            device: The networks are put on this torch device.
            custom_objects: Their values replace the stored settings of the same names, such as `learning_rate`.
            print_system_info: Print the versions of this system's libraries.
            force_reset: The env is always reset before learning goes on, as the file holds no episodes.
            network: A file runs no code, so an actor of your own must be named again, as `FILE.py:CLASS`.
            **keywords: These replace settings too, or go to the constructor, as `tensorboard_log` does.
        """
        archive = read_archive(path, "agent")
        if print_system_info:
            get_system_info()
        own = {entry.name for entry in fields(AgentSettings)}
        changes = {name: keywords.pop(name) for name in own & keywords.keys()} | dict(custom_objects or {})
        settings, about = (
            settings_in(archive, network, {name: changes[name] for name in own & changes.keys()}),
            archive.about,
        )
        keywords |= {name: changes[name] for name in _OF_THE_CONSTRUCTOR & changes.keys()}
        try:
            keywords = {"seed": about["seed"]} | keywords
            if env is None:  # an env without instances still gives the spaces
                empty = env_for(rows := Rows(archive.policy(OwnCode()).describer))([], rows)
                agent = cls(DummyVecEnv([empty.clone] * about["envs"]), settings, device=device, **keywords)
                agent.env = None  # type: ignore[assignment]
            else:
                agent = cls(env, settings, device=device, **keywords)
            agent.policy.take_weights(archive)
            agent._take_state(State(archive.arrays, about["state"]))
        except KeyError as error:
            raise InputError(f"{archive.name}: damaged: it lacks {error}") from None
        return agent

    def set_parameters(self, load_path_or_dict: Any, exact_match: bool = True, device: Any = "auto") -> None:
        """Takes the networks and the optimiser from what `get_parameters` returned or `save` wrote."""
        if isinstance(load_path_or_dict, Mapping):
            super().set_parameters(dict(load_path_or_dict), exact_match, device)
        else:
            self.policy.take_weights(archive := read_archive(load_path_or_dict, "agent"))
            load_torch_state(archive.arrays, self.policy, self.policy.optimizer)

    def save_replay_buffer(self, path: Place) -> None:
        """Writes the replay buffer as a zip file with no pickle, whatever the name's ending."""
        buffer = self.replay_buffer
        arrays = buffer.export(buffer.added - buffer.size()) if buffer.added else {}
        write_archive(path, "replay buffer", {"first": buffer.added - buffer.size()}, arrays)

    def load_replay_buffer(self, path: Place, truncate_last_traj: bool = True) -> None:
        """Replaces the replay buffer by what `save_replay_buffer` wrote."""
        archive, settings = read_archive(path, "replay buffer"), self.settings
        space: Any = self.observation_space
        buffer = DualSuccessorBuffer(
            settings.buffer_size, space, self.action_space, self.device, self.n_envs, siblings=settings.siblings
        )
        if arrays := archive.arrays:
            states, siblings = arrays["actions"].shape
            width = self.policy.describer.width
            if states > settings.buffer_size or (siblings, arrays["features"].shape[1]) != (settings.siblings, width):
                raise InputError(f"{archive.name}: made with other siblings or features, or a larger buffer_size")
            buffer.restore(archive.about["first"] if states == settings.buffer_size else 0, arrays)
        self.replay_buffer = buffer

    def _get_torch_save_params(self) -> tuple[list[str], list[str]]:
        return ["policy", "policy.optimizer"], []
