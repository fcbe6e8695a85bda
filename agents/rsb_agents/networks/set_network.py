"""The default actor and critics: networks over a set of candidates, of any size and in any order."""

import torch
from torch import Tensor, nn

from rsb.strategies.policies import LOGIT_LIMIT

from .batch import Observations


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

    def scores(self, observations: Observations) -> tuple[Tensor, Tensor]:
        """Scores [members, batch, actions] with a mean of zero, and summaries [members, batch, width]."""
        mask = observations["mask"]
        shares, shape = mask / mask.sum(-1, keepdim=True).clamp(min=1), (self._members, *mask.shape)
        rows = observations["features"].reshape(1, mask.numel(), -1).expand(self._members, -1, -1)
        encoded = self.encode(self.embed(rows).relu_()).relu_()
        summary = (encoded.view(*shape, -1) * shares[..., None]).sum(-2)
        compared = (self.compare(encoded).view(*shape, -1) + self.context(summary)[:, :, None]).relu_()
        scores = self.score(compared.flatten(1, 2)).view(shape)
        return scores - (scores * shares).sum(-1, keepdim=True), summary


class SetScores(_SetNetwork):
    """The actor's log weights [batch, candidates]."""

    def __init__(self, features: int, width: int) -> None:
        super().__init__(1, features, width)

    def decoder_state(self, observations: Observations) -> None:
        """A set network has none."""

    def forward(self, observations: Observations) -> Tensor:
        return LOGIT_LIMIT * torch.tanh(self.scores(observations)[0][0] / LOGIT_LIMIT)


class SetCritics(_SetNetwork):
    """An ensemble of critics, each of which adds an advantage of each candidate to the value of the state.

    Args:
        members: The ensemble has this many critics.
        features: Each candidate has this many features, which is the `width` of the describer.
        width: Each layer has this many units.
    """

    def __init__(self, members: int, features: int, width: int) -> None:
        super().__init__(members, features, width)
        self.value = nn.Sequential(_Layers(members, width, width), nn.ReLU(), _Layers(members, width, 1, gain=0.1))

    def forward(self, observations: Observations, decoder_state: None = None) -> Tensor:
        """Returns the values [members, batch, candidates]."""
        advantages, summary = self.scores(observations)
        return self.value(summary) + advantages
