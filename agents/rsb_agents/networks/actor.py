"""The actor that the settings describe, from its scores to logits and to a frozen policy."""

from typing import Any

from torch import Tensor, nn

from rsb.strategies.features import OMEGA_FLOOR
from rsb.strategies.policies import ONNX_ENTRY, ActorShape, Describer, Policy
from rsb.support import InputError, is_plugin
from rsb_agents.settings import AgentSettings

from .batch import MASKED_LOGIT, Observations
from .own_actor import OwnScores
from .pointer import PointerScores
from .set_network import SetScores

Scores = SetScores | PointerScores | OwnScores


class Actor(nn.Module):
    """A network that scores the candidates, and that can be frozen to a policy. Untrained, it follows the heuristic.

    Args:
        describer: This says what the rows of features are. `describer_of(env)` returns it.
        settings: Their `network`, `width`, `glimpses` and `multiply` choose the network.
    """

    def __init__(self, describer: Describer, settings: AgentSettings) -> None:
        super().__init__()
        self._describer, self._settings = describer, settings
        self.scores = scores_for(describer, settings)

    def forward(self, observations: Observations) -> Tensor:
        """Returns the logits [batch, candidates], which are `MASKED_LOGIT` where there is no candidate."""
        return logits_of(self.scores, observations, self._settings)

    def freeze(self) -> Policy:
        """Returns a copy that takes the action with the largest logit, and that runs without torch."""
        return frozen(self.scores, self._describer, self._settings)


def scores_for(describer: Describer, settings: AgentSettings) -> Scores:
    if is_plugin(settings.network):
        return OwnScores(settings.network, describer.width, settings.width, bool(describer.edges))
    if settings.network == "set":
        return SetScores(describer.width, settings.width)
    if not describer.encoder:
        raise InputError("the network 'pointer' needs the observation 'graph'")
    return PointerScores(describer.encoder.settings, settings.width, settings.glimpses)


def logits_of(scores: Scores, observations: Observations, settings: AgentSettings) -> Tensor:
    logits = scores(observations)
    if settings.multiply:
        logits = logits + observations["omega"].clamp(min=OMEGA_FLOOR).log()
    return logits.masked_fill(observations["mask"] == 0, MASKED_LOGIT)


def frozen(scores: Scores, describer: Describer, settings: AgentSettings) -> Policy:
    kind: Any = "onnx" if is_plugin(settings.network) else settings.network
    shape = ActorShape(kind, settings.width, settings.glimpses, settings.multiply)
    if isinstance(scores, OwnScores):
        return Policy({ONNX_ENTRY: scores.as_onnx(describer.size)}, shape, describer)
    weights = {name: weight.cpu().numpy().copy() for name, weight in scores.state_dict().items()}
    if isinstance(scores, SetScores):
        weights = {name: weight[0] for name, weight in weights.items()}
    return Policy(weights, shape, describer)
