"""All of the agent's networks, in the form that Stable-Baselines3 calls a policy."""

import copy
from typing import Any

import torch
from gymnasium import spaces
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor

from rsb.strategies.features import OMEGA_FLOOR
from rsb.strategies.policies import ONNX_ENTRY, ActorShape, Describer, Policy
from rsb.support import InputError, is_plugin
from rsb_agents.settings import AgentSettings

from .batch import MASKED_LOGIT, Observations, trimmed
from .own_actor import OwnScores
from .pointer import PointerCritics, PointerScores
from .set_network import SetCritics, SetScores


class ActorCritics(BasePolicy):
    actor: SetScores | PointerScores | OwnScores
    critics: SetCritics | PointerCritics

    def __init__(
        self,
        observation_space: spaces.Dict,
        action_space: spaces.Discrete,
        schedule: Schedule,
        settings: AgentSettings,
        describer: Describer,
    ) -> None:
        super().__init__(observation_space, action_space)
        kind: Any = "onnx" if is_plugin(settings.network) else settings.network
        self._shape = ActorShape(kind, settings.width, settings.glimpses, settings.multiply)
        self.describer = describer
        if kind != "pointer":
            widths = describer.width, settings.width
            self.actor = SetScores(*widths) if kind == "set" else OwnScores(settings.network, *widths)
            self.critics = SetCritics(settings.critics, describer.width, settings.width)
        elif describer.encoder:
            sizes = describer.encoder.settings, settings.width, settings.glimpses
            self.actor = PointerScores(*sizes)
            self.critics = PointerCritics(settings.critics, *sizes, settings.critic_output == "scalar")
        else:
            raise InputError("the network 'pointer' needs the observation 'graph'")
        self.slow_critics = copy.deepcopy(self.critics).requires_grad_(False)
        learned = [*self.actor.parameters(), *self.critics.parameters()]
        self.optimizer = torch.optim.AdamW(learned, schedule(1), fused=True)

    def logits(self, observations: Observations) -> Tensor:
        """[batch, candidates]: the logarithm of ω times a learned weight. An untrained actor follows the heuristic."""
        logits = self.actor(observations)
        if self._shape.multiply:
            logits = logits + observations["omega"].clamp(min=OMEGA_FLOOR).log()
        return logits.masked_fill(observations["mask"] == 0, MASKED_LOGIT)

    def q(self, observations: Observations, slow: bool = False) -> Tensor:
        """[critics, batch, candidates]. No gradient reaches the actor through its decoder state."""
        with torch.no_grad():
            decoder_state = self.actor.decoder_state(observations)
        return (self.slow_critics if slow else self.critics)(observations, decoder_state)

    def freeze(self) -> Policy:
        """The actor as it is now, as a branching rule that needs no torch."""
        if isinstance(self.actor, OwnScores):
            return Policy({ONNX_ENTRY: self.actor.as_onnx(self.describer.size)}, self._shape, self.describer)
        weights = {name: weight.cpu().numpy().copy() for name, weight in self.actor.state_dict().items()}
        if isinstance(self.actor, SetScores):
            weights = {name: weight[0] for name, weight in weights.items()}
        return Policy(weights, self._shape, self.describer)

    def _predict(self, observation: Any, deterministic: bool = False) -> Tensor:
        logits = self.logits(trimmed(observation, self.device))
        return logits.argmax(-1) if deterministic else torch.distributions.Categorical(logits=logits).sample()
