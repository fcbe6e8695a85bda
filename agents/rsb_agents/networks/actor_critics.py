"""All of the agent's networks, in the form that Stable-Baselines3 calls a policy."""

import copy
from typing import Any

import torch
from gymnasium import spaces
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor

from rsb.strategies.policies import Describer, Policy
from rsb_agents.settings import AgentSettings

from .actor import Scores, frozen, logits_of, scores_for
from .batch import Observations, trimmed
from .pointer import PointerCritics
from .set_network import SetCritics


class ActorCritics(BasePolicy):
    actor: Scores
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
        self._settings, self.describer = settings, describer
        self.actor = scores_for(describer, settings)
        if settings.network == "pointer" and describer.encoder:
            sizes = describer.encoder.settings, settings.width, settings.glimpses
            self.critics = PointerCritics(settings.critics, *sizes, settings.critic_output == "scalar")
        else:
            self.critics = SetCritics(settings.critics, describer.width, settings.width)
        self.slow_critics = copy.deepcopy(self.critics).requires_grad_(False)
        learned = [*self.actor.parameters(), *self.critics.parameters()]
        self.optimizer = torch.optim.AdamW(learned, schedule(1), fused=True)

    def logits(self, observations: Observations) -> Tensor:
        """[batch, candidates]: the logarithm of ω times a learned weight. An untrained actor follows the heuristic."""
        return logits_of(self.actor, observations, self._settings)

    def q(self, observations: Observations, slow: bool = False) -> Tensor:
        """[critics, batch, candidates]. No gradient reaches the actor through its decoder state."""
        with torch.no_grad():
            decoder_state = self.actor.decoder_state(observations)
        return (self.slow_critics if slow else self.critics)(observations, decoder_state)

    def freeze(self) -> Policy:
        """The actor as it is now, as a branching rule that needs no torch."""
        return frozen(self.actor, self.describer, self._settings)

    def _predict(self, observation: Any, deterministic: bool = False) -> Tensor:
        logits = self.logits(trimmed(observation, self.device))
        return logits.argmax(-1) if deterministic else torch.distributions.Categorical(logits=logits).sample()
