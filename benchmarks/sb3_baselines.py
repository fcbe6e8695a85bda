"""MaskablePPO and SAC as they are, with our actor as their policy's network, so that it freezes as ours does.

They never make a checkpoint, so a run cannot be resumed.
"""

from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from sb3_contrib import MaskablePPO
from stable_baselines3 import SAC
from stable_baselines3.common.callbacks import ConvertCallback
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper, VecNormalize
from torch import Tensor, nn

from rsb_agents import (
    Actor,
    AgentSettings,
    Callback,
    Policy,
    State,
    describer_of,
    load_torch_state,
    torch_state,
    trimmed,
)

_DISCOUNT = 0.995
_LARGEST_WEIGHT = 0.9  # of SAC's mean action, as its tanh never reaches 1


class _InPasses(VecEnvWrapper):
    """Rewards are in passes over the network, so that large networks do not drown out the others."""

    def __init__(self, env: VecEnv) -> None:
        super().__init__(env)
        self._column = describer_of(env).menu.features.index("pass_work")

    def reset(self) -> Any:
        self._last: Any = self.venv.reset()
        return self._last

    def step_wait(self) -> Any:
        scale = np.exp(-2 * self._last["features"][:, self._column])
        self._last, rewards, dones, infos = self.venv.step_wait()
        return self._last, rewards * scale, dones, infos


class _Dives(_InPasses):
    """Each path down a tree is an episode, whose return is minus the logarithm of Knuth's estimate of the tree's work.

    Under the plain reward PPO never sees a tree end, and learns to make the cheapest move. SAC does better with that.
    """

    def reset(self) -> Any:
        self._width, self._estimate = np.ones((2, self.num_envs))
        return super().reset()

    def step_wait(self) -> Any:
        observations, rewards, dones, infos = super().step_wait()
        children = np.array([sum(info["successor_masks"]) for info in infos])
        for env in np.flatnonzero(children == 0):
            infos[env]["TimeLimit.truncated"] = False
        estimate, dones = self._estimate - self._width * rewards, dones | (children == 0)
        rewards = np.log(self._estimate / estimate).astype(np.float32)
        self._width, self._estimate = np.where(dones, 1, [self._width * children, estimate])
        return observations, rewards, dones, infos


class _Weighted(_InPasses):
    """`WeightedActions` for a vector environment."""

    def __init__(self, env: VecEnv) -> None:
        super().__init__(env)
        self.action_space = spaces.Box(0, 1, (describer_of(env).size,))

    def step_async(self, actions: np.ndarray) -> None:
        self.venv.step_async((self._last["omega"] * (actions + 1e-9)).argmax(1))


class _Rows(BaseFeaturesExtractor):
    """For a critic: each row's own embedding, and a wider one of the first row, which holds all about the state."""

    def __init__(self, space: spaces.Dict, of_a_row: int = 4, of_the_state: int = 64) -> None:
        (rows,), (numbers,) = space["omega"].shape or (), space["features"].shape or ()
        super().__init__(space, rows * of_a_row + of_the_state)
        self.row = nn.Sequential(nn.Linear(numbers // rows, 16), nn.ReLU(), nn.Linear(16, of_a_row))
        self.state = nn.Sequential(nn.Linear(numbers // rows, of_the_state), nn.ReLU())

    def forward(self, observations: dict[str, Tensor]) -> Tensor:
        rows = observations["features"].view(*observations["mask"].shape, -1)
        return torch.cat([(self.row(rows) * observations["mask"][..., None]).flatten(1), self.state(rows[:, 0])], 1)


class _Logits(nn.Module):
    def __init__(self, actor: Actor) -> None:
        super().__init__()
        self.actor = actor

    def forward(self, observations: dict[str, Tensor]) -> Tensor:
        return _padded(self.actor(trimmed(observations)), observations)


class _MeanAction(_Logits):
    """Before the tanh. The weight of each move is in proportion to the actor's, so both choose the same."""

    def forward(self, observations: dict[str, Tensor]) -> Tensor:
        short = trimmed(observations)
        scores = _padded(self.actor.scores(short).masked_fill(short["mask"] == 0, -30), observations)
        means = torch.logit(_LARGEST_WEIGHT * (scores - scores.amax(1, keepdim=True)).exp(), 1e-9) / 2
        return means * observations["mask"]  # or the rows that ω excludes anyway would count against the entropy


def _padded(rows: Tensor, observations: dict[str, Tensor]) -> Tensor:
    return nn.functional.pad(rows, (0, observations["mask"].shape[1] - rows.shape[1]), value=-30)


class _Baseline:
    model: Any
    optimiser: torch.optim.Optimizer  # the actor's

    def __init__(self, env: VecEnv, settings: AgentSettings, seed: int) -> None:
        torch.manual_seed(seed)
        self.actor = Actor(describer_of(env), settings)
        self.arguments: dict[str, Any] = {
            "learning_rate": LinearSchedule(rate := settings.learning_rate, rate * settings.final_rate_share, 1),
            "gamma": _DISCOUNT, "seed": seed * env.num_envs, "device": "cpu", "batch_size": settings.batch_size,
        }  # fmt: skip

    def fit(self, steps: int, callback: Callback) -> None:
        self.model.learn(steps, ConvertCallback(lambda own, _: callback.on_step(own["dones"])))

    def freeze(self) -> Policy:
        return self.actor.freeze()

    def export_state(self) -> State:
        return State(torch_state(self.model.policy, self.optimiser), {})

    def restore_state(self, state: State) -> None:
        load_torch_state(state.arrays, self.model.policy, self.optimiser)


class Ppo(_Baseline):
    def __init__(self, env: VecEnv, settings: AgentSettings, seed: int) -> None:
        super().__init__(env, settings, seed)
        shape = {"features_extractor_class": _Rows, "share_features_extractor": False}
        self.model = MaskablePPO(
            "MultiInputPolicy", VecNormalize(_Dives(env), norm_obs=False, gamma=_DISCOUNT), n_steps=48, n_epochs=3,
            policy_kwargs=shape | {"net_arch": {"pi": [], "vf": [64]}}, **self.arguments,
        )  # fmt: skip
        policy = self.model.policy
        policy.features_extractor = policy.pi_features_extractor = _Logits(self.actor)
        policy.action_net = nn.Identity()
        self.optimiser = policy.optimizer = torch.optim.Adam(policy.parameters(), eps=1e-5)


class Sac(_Baseline):
    def __init__(self, env: VecEnv, settings: AgentSettings, seed: int) -> None:
        super().__init__(env, settings, seed)
        self.model = SAC(
            "MultiInputPolicy", VecNormalize(_Weighted(env), norm_obs=False, gamma=_DISCOUNT), ent_coef="auto_0.01",
            buffer_size=settings.buffer_size, learning_starts=settings.warm_up,
            policy_kwargs={"features_extractor_class": _Rows, "net_arch": {"pi": [], "qf": [128, 128]}},
            **self.arguments,
        )  # fmt: skip
        actor, rows = self.model.actor, describer_of(env).size
        actor.features_extractor, actor.mu, actor.log_std = (
            _MeanAction(self.actor),
            nn.Identity(),
            nn.Linear(rows, rows),
        )
        nn.init.zeros_(actor.log_std.weight)
        nn.init.constant_(actor.log_std.bias, -1)
        self.optimiser = actor.optimizer = torch.optim.Adam(actor.parameters())
