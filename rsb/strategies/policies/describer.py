"""From a subproblem to the rows that an actor reads. The environment and the frozen policy share this step."""

from dataclasses import dataclass, field

import numpy as np

from rsb.search import Subproblem
from rsb.strategies.features import MENU, Description, EdgeSettings, FeatureSettings, OwnCode, describe, edge_list
from rsb.strategies.heuristics import Model
from rsb.support import InputError

from .graph_encoder import GraphEncoder


@dataclass(frozen=True)
class Describer:
    features: FeatureSettings = field(default_factory=FeatureSettings)
    rows: int | None = None  # with more than the shortlist needs, other candidates fill them
    encoder: GraphEncoder | None = None  # its rows take the place of the features
    own: OwnCode = field(default_factory=OwnCode)
    edges: EdgeSettings | None = None  # with these, the graph itself comes beside the rows
    menu: Model = MENU  # for the family `moves`

    def __post_init__(self) -> None:
        if (self.encoder or self.edges) and self.features.splitting == "inputs":
            raise InputError("the graph has no features for splitting inputs")
        if self.own.features and self.encoder:
            raise InputError("the graph observation takes no features of your own")
        if self.own.names and self.features.splitting == "inputs":
            raise InputError("features and heuristics of your own describe neurons, so they cannot split inputs")

    @property
    def size(self) -> int:
        return max(self.features.shortlist_size, self.rows or 0)

    @property
    def width(self) -> int:
        if self.encoder is None:
            return len(self.features.names) + self.own.width
        return self.encoder.settings.raw_width + self.encoder.settings.embedding_width

    def __call__(self, subproblem: Subproblem) -> Description:
        description, problem = describe(subproblem, self.features, self.rows, self.menu), subproblem.problem
        if self.own.names:
            description = self.own.applied(subproblem, description, self.menu)
        if self.edges:
            choices = description.neurons[: description.count]
            return description._replace(graph=edge_list(subproblem, self.edges, choices))
        if self.encoder is None:
            return description
        # The network's own order, as published. In the shortlist's, an LSTM learns to take the first: that is UPB.
        count, neurons, omega = description.count, description.neurons, description.omega
        order = np.argsort(problem.relaxation.origin[neurons[:count]])
        neurons[:count], omega[:count] = neurons[order], omega[order]
        encoded = self.encoder(subproblem, np.append(neurons[:count], max(subproblem.node.choice, 0)))
        rows = np.zeros((self.size, self.width), np.float32)
        rows[:count] = encoded[:count]
        return description._replace(features=rows, previous=encoded[count] * np.float32(subproblem.node.choice >= 0))
