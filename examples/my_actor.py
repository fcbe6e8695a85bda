"""A policy network. In a config: `agent.network: examples/my_actor.py:Attention`."""

from torch import Tensor, nn


class Attention(nn.Module):
    """Each candidate attends to the others."""

    def __init__(self, features: int, width: int) -> None:
        super().__init__()
        self.embed, self.query, self.score = nn.Linear(features, width), nn.Linear(width, width), nn.Linear(width, 1)
        nn.init.zeros_(self.score.weight)  # so that an untrained policy follows the heuristic

    def forward(self, features: Tensor, mask: Tensor) -> Tensor:
        """Log weights [batch, candidates] from features [batch, candidates, features]; `mask` is 0 for padding."""
        rows = self.embed(features).relu()
        affinity = self.query(rows) @ rows.mT / rows.shape[-1] ** 0.5
        attention = (affinity - 1e9 * (1 - mask[:, None])).softmax(-1)
        return self.score((rows + attention @ rows).relu())[..., 0]
