"""The actor and the critics: networks over a set of candidates, of any size and in any order."""

import copy
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor, nn

from rsb_env.branching._features import OMEGA_FLOOR
from rsb_env.branching._set_network import LOGIT_LIMIT

from ._settings import AgentSettings

Observations = dict[str, Tensor]  # the env's entries in float32, each with a leading batch axis
MASKED_LOGIT = -1e9  # finite, so that a probability of zero times its logarithm is zero


class _Layers(nn.Module):
    """One linear layer for each member of an ensemble, applied in a single product: [members, rows, inputs]."""

    def __init__(self, members: int, inputs: int, outputs: int, bias: bool = True, gain: float = 2.0) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(members, inputs, outputs) * (gain / inputs) ** 0.5)
        self.bias = nn.Parameter(torch.zeros(members, outputs)) if bias else None

    def forward(self, rows: Tensor) -> Tensor:
        if self.bias is None:
            return torch.bmm(rows, self.weight)
        return torch.baddbmm(self.bias[:, None], rows, self.weight)


class _SetNetwork(nn.Module):
    """Scores each candidate against the mean of them all. Its scores start at zero."""

    def __init__(self, members: int, features: int, width: int) -> None:
        super().__init__()
        self._members = members
        self.embed, self.encode = _Layers(members, features, width), _Layers(members, width, width)
        self.context = _Layers(members, width, width, gain=1)
        self.compare = _Layers(members, width, width, bias=False, gain=1)
        self.score = _Layers(members, width, 1, bias=False, gain=0)

    def forward(self, observations: Observations) -> tuple[Tensor, Tensor]:
        """Scores [members, batch, actions] with a mean of zero, and summaries [members, batch, width]."""
        mask = observations["mask"]
        shares, shape = mask / mask.sum(-1, keepdim=True).clamp(min=1), (self._members, *mask.shape)
        rows = observations["features"].reshape(1, mask.numel(), -1).expand(self._members, -1, -1)
        encoded = self.encode(self.embed(rows).relu_()).relu_()
        summary = (encoded.view(*shape, -1) * shares[..., None]).sum(-2)
        compared = (self.compare(encoded).view(*shape, -1) + self.context(summary)[:, :, None]).relu_()
        scores = self.score(compared.flatten(1, 2)).view(shape)
        return scores - (scores * shares).sum(-1, keepdim=True), summary


class Actor(nn.Module):
    """Logits [batch, actions] of ω times a learned weight, so that an untrained actor follows the heuristic."""

    def __init__(self, features: int, width: int) -> None:
        super().__init__()
        self.network = _SetNetwork(1, features, width)

    def forward(self, observations: Observations) -> Tensor:
        log_weights = LOGIT_LIMIT * torch.tanh(self.network(observations)[0][0] / LOGIT_LIMIT)
        logits = observations["omega"].clamp(min=OMEGA_FLOOR).log() + log_weights
        return logits.masked_fill(observations["mask"] == 0, MASKED_LOGIT)

    def frozen_weights(self) -> dict[str, np.ndarray]:
        return {name: weight[0].cpu().numpy().copy() for name, weight in self.network.state_dict().items()}


class Critics(nn.Module):
    """Q [critics, batch, actions], as the value of the state plus an advantage of each candidate."""

    def __init__(self, members: int, features: int, width: int) -> None:
        super().__init__()
        self.network = _SetNetwork(members, features, width)
        self.value = nn.Sequential(_Layers(members, width, width), nn.ReLU(), _Layers(members, width, 1, gain=0.1))

    def forward(self, observations: Observations) -> Tensor:
        advantages, summary = self.network(observations)
        return self.value(summary) + advantages


class ActorCritics(BasePolicy):
    """All of the agent's networks, in the form that Stable-Baselines3 calls a policy."""

    def __init__(
        self, observation_space: spaces.Dict, action_space: spaces.Discrete, schedule: Schedule, settings: AgentSettings
    ) -> None:
        super().__init__(observation_space, action_space)
        features = spaces.flatdim(observation_space["features"]) // int(action_space.n)
        self.actor = Actor(features, settings.width)
        self.critics = Critics(settings.critics, features, settings.width)
        self.slow_critics = copy.deepcopy(self.critics).requires_grad_(False)
        learned = [*self.actor.parameters(), *self.critics.parameters()]
        self.optimizer = torch.optim.AdamW(learned, schedule(1), fused=True)

    def _predict(self, observation: Any, deterministic: bool = False) -> Tensor:
        logits = self.actor({key: entry.float() for key, entry in observation.items()})
        return logits.argmax(-1) if deterministic else torch.distributions.Categorical(logits=logits).sample()
