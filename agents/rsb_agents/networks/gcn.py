"""The published graph network, in torch-geometric."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.nn import GCNConv, SimpleConv
from torch_geometric.utils import scatter

from rsb.strategies.policies import GraphEncoder, GraphSettings


class Gcn(nn.Module):
    """Two layers that embed each node, and a head that estimates its FSB score."""

    def __init__(self, settings: GraphSettings) -> None:
        super().__init__()
        self._settings, width, channels = settings, settings.width, settings.channels
        self.first, self.second, self.head = (
            GCNConv(channels * settings.node_width, width),
            GCNConv(channels * width, width),
            nn.Linear(width, 1),
        )

    def embed(self, data: Any) -> Tensor:
        """[nodes, width], by the library's own pass over the data of `NeuronGraph.to_data`.

        With the setting `objective`, its `x` needs those features too.
        """
        if self._settings.edge_weights == "signed":
            hidden = _dense(self.first, _signed_messages(data.x, data))
            return _dense(self.second, _signed_messages(hidden, data))
        edges = data.edge_index, data.edge_weight if self._settings.edge_weights == "magnitude" else None
        return self.second(self.first(data.x, *edges).relu(), *edges).relu()

    def embed_rows(self, mixed: Tensor, rows: Tensor) -> Tensor:
        """The same for some nodes, far faster, from the adjacency times the features and those nodes' rows of it."""
        return _dense(self.second, rows @ _dense(self.first, mixed))

    def freeze(self) -> GraphEncoder:
        weights = {}
        for name, layer in ("first", self.first), ("second", self.second):
            weights[f"{name}.weight"] = np.array(layer.lin.weight.detach().numpy().T, order="C")
            weights[f"{name}.bias"] = layer.bias.detach().numpy().copy()
        return GraphEncoder(self._settings, weights)


def _dense(layer: GCNConv, mixed: Tensor) -> Tensor:
    """[nodes, width] from features that are already mixed, with a node's channels in turn."""
    return (layer.lin(mixed.reshape(-1, layer.in_channels)) + layer.bias).relu()


def _signed_messages(features: Tensor, data: Any) -> Tensor:
    channels, is_forward = [features], data.edge_index[0] < data.edge_index[1]
    for direction in is_forward, ~is_forward:
        edges, weights = data.edge_index[:, direction], data.edge_attr[direction, 0]
        lengths = scatter(weights.square(), edges[1], dim_size=len(features)).clamp(min=1e-30).sqrt()
        channels.append(SimpleConv()(features, edges, weights / lengths[edges[1]]))
    return torch.cat(channels, -1)
