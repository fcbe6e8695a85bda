"""From a subproblem to the rows that an actor reads. The environment and the frozen policy share this step."""

from dataclasses import dataclass, field

import numpy as np

from rsb.compiled import Struct, Workspace, borrow, clear, inlined, pointer, workspace
from rsb.search import Subproblem
from rsb.search.engine import Node
from rsb.strategies.features import (
    FIRST_MENU,
    KERNELS,
    Choices,
    CompiledMenu,
    Description,
    EdgeSettings,
    FeatureSettings,
    Menu,
    OwnCode,
    Shortlisting,
    describe,
    edge_list,
    rows_for,
    shortlisting_of,
)
from rsb.support import InputError

from .graph_encoder import GraphEncoder


class Describing(Struct):
    """A describer for compiled code."""

    shortlisting: Shortlisting
    menu: CompiledMenu
    kernel: int  # the address of the family's, or zero for the family `moves`
    splits_inputs: bool
    rows: int
    columns: int


@inlined
def blank_rows(describing: Describing, space: Workspace) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For the codes, ω and the features."""
    features = borrow(space, (describing.rows, describing.columns), np.float32)
    clear(pointer(features, 0), features.size)  # what is borrowed ends on a whole vector
    return borrow(space, describing.rows, np.int32), borrow(space, describing.rows, np.float32), features


@dataclass(frozen=True)
class Describer:
    features: FeatureSettings = field(default_factory=FeatureSettings)
    rows: int | None = None  # with more than the shortlist needs, other candidates fill them
    encoder: GraphEncoder | None = None  # its rows take the place of the features
    own: OwnCode = field(default_factory=OwnCode)
    edges: EdgeSettings | None = None  # with these, the graph itself comes beside the rows
    menu: Menu = FIRST_MENU  # for the family `moves`

    def __post_init__(self) -> None:
        if (self.encoder or self.edges) and self.features.splitting == "inputs":
            raise InputError("the graph has no features for splitting inputs")
        if self.encoder and self.features.family == "moves":
            raise InputError("a graph encoder describes neurons, and no other moves")
        if self.own.features and self.encoder:
            raise InputError("the graph observation takes no features of your own")
        if self.own.names and self.features.splitting == "inputs":
            raise InputError("features and heuristics of your own describe neurons, so they cannot split inputs")

    @property
    def size(self) -> int:
        return rows_for(self.features, self.rows, self.menu)[0]

    @property
    def offers_moves(self) -> bool:
        return self.features.family == "moves"

    @property
    def splitting(self) -> Choices:
        """What its actions choose among, which says where they start."""
        return "opening" if self.offers_moves and not self.menu.fixed_opening else self.features.splitting

    @property
    def shared_columns(self) -> int:
        """How many of the first are alike in all rows."""
        return self.menu.shared_columns * self.offers_moves

    @property
    def width(self) -> int:
        if self.encoder is None:
            return rows_for(self.features, self.rows, self.menu)[1] + self.own.width
        return self.encoder.settings.raw_width + self.encoder.settings.embedding_width

    def compiled(self) -> Describing | None:
        """None where a part of the description needs Python."""
        if self.encoder or self.edges or self.own.names:
            return None
        features, shortlisting = self.features, shortlisting_of(self.features, self.rows is not None)
        describing = Describing(
            shortlisting=shortlisting,
            menu=self.menu.compiled,
            splits_inputs=features.splitting == "inputs",
            rows=self.size,
            columns=self.width,
        )
        if features.family != "moves":
            rows = np.zeros(0, np.int32), np.zeros(0, np.float32), np.zeros((0, 0), np.float32)
            describing.kernel = KERNELS[features.family].address(shortlisting, Node(), *rows, workspace())
        return describing

    def __call__(self, subproblem: Subproblem) -> Description:
        description, problem = describe(subproblem, self.features, self.rows, self.menu), subproblem.problem
        if self.own.names:
            description = self.own.applied(subproblem, description, self.menu if self.offers_moves else None)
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
