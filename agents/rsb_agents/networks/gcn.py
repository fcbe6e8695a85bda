"""The published graph network, in torch-geometric."""

from typing import Any

import numpy as np
from torch import Tensor, nn
from torch_geometric.nn import GCNConv

from rsb.strategies.features import RAW_FEATURES
from rsb.strategies.policies import GraphEncoder, GraphSettings


class Gcn(nn.Module):
    """Two layers that embed each node, and a head that estimates its FSB score."""

    def __init__(self, settings: GraphSettings) -> None:
        super().__init__()
        self._settings, width = settings, settings.width
        self.first, self.second, self.head = (
            GCNConv(len(RAW_FEATURES), width),
            GCNConv(width, width),
            nn.Linear(width, 1),
        )

    def embed(self, data: Any) -> Tensor:
        """[nodes, width], by the library's own pass over the data of `NeuronGraph.to_data`."""
        edges = data.edge_index, data.edge_weight if self._settings.edge_weights == "magnitude" else None
        return self.second(self.first(data.x, *edges).relu(), *edges).relu()

    def embed_rows(self, mixed: Tensor, rows: Tensor) -> Tensor:
        """The same for some nodes, far faster, from the adjacency times the features and those nodes' rows of it."""
        hidden = (self.first.lin(mixed) + self.first.bias).relu()
        return (self.second.lin(rows @ hidden) + self.second.bias).relu()

    def freeze(self) -> GraphEncoder:
        weights = {}
        for name, layer in ("first", self.first), ("second", self.second):
            weights[f"{name}.weight"] = np.array(layer.lin.weight.detach().numpy().T, order="C")
            weights[f"{name}.bias"] = layer.bias.detach().numpy().copy()
        return GraphEncoder(self._settings, weights)
