"""The default actor and critics: networks over a set of candidates, of any size and in any order."""

import numpy as np
import torch
from torch import Tensor, nn

from rsb.compiled import WIDTH, workspace
from rsb.strategies.policies import LOGIT_LIMIT, score_sets, weight_shapes

from .batch import Observations


def _come_first(mask: Tensor) -> bool:
    return bool(mask[:, 0].all() and (mask[:, 1:] <= mask[:, :-1]).all())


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
        self._members, self._width = members, width
        self.embed, self.encode = _Layers(members, features, width), _Layers(members, width, width)
        self.context = _Layers(members, width, width, gain=1)
        self.compare = _Layers(members, width, width, bias=False, gain=1)
        self.score = _Layers(members, width, 1, bias=False, gain=0)

    def scores(self, observations: Observations) -> tuple[Tensor, Tensor]:
        """Scores [members, batch, actions] with a mean of zero, and summaries [members, batch, width]."""
        mask = observations["mask"]
        if mask.is_cpu and not torch.is_grad_enabled() and self._width % WIDTH == 0 and _come_first(mask):
            return self._compiled_scores(observations["features"], mask)
        shares, shape = mask / mask.sum(-1, keepdim=True).clamp(min=1), (self._members, *mask.shape)
        rows = observations["features"].reshape(1, mask.numel(), -1).expand(self._members, -1, -1)
        encoded = self.encode(self.embed(rows).relu_()).relu_()
        summary = (encoded.view(*shape, -1) * shares[..., None]).sum(-2)
        compared = (self.compare(encoded).view(*shape, -1) + self.context(summary)[:, :, None]).relu_()
        scores = self.score(compared.flatten(1, 2)).view(shape)
        return scores - (scores * shares).sum(-1, keepdim=True), summary

    def _compiled_scores(self, features: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """Valuing the successors is most of an update, and the frozen policy's kernel does it twice as fast."""
        rows, offered = (np.ascontiguousarray(one.numpy(), np.float32) for one in (features, mask))
        parts = [self.get_parameter(name).flatten(1) for name in weight_shapes(0, 0)]
        scores, summaries = torch.zeros(self._members, *mask.shape), torch.empty(self._members, len(mask), self._width)
        for weights, own, summary in zip(torch.cat(parts, 1), scores, summaries, strict=True):
            flat = rows.reshape(mask.numel(), -1)
            score_sets.call(weights.clone().numpy(), flat, offered, own.numpy(), summary.numpy(), workspace())
        return scores, summaries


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
