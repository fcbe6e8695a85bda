"""A frozen policy as a branching rule or a strategy, and its file: safetensors with versioned metadata."""

import json
import zlib
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from rsb.search import (
    FOR_ALL_GOALS,
    Move,
    Opening,
    Strategy,
    Subproblem,
    WithOpening,
    before_splits,
    move_by,
    past_the_opening,
    plain_split,
    plan_for,
)
from rsb.search.engine import Plan
from rsb.strategies.features import (
    FEATURE_VERSION,
    FIRST_MENU,
    Description,
    EdgeSettings,
    FeatureSettings,
    Menu,
    OwnCode,
    menu_from,
    move_of,
    only_code,
)
from rsb.strategies.heuristics import Model
from rsb.support import InputError, replace_file

from .decisions import Actor, decide_move, decide_split
from .describer import Describer
from .graph_encoder import GraphEncoder, GraphSettings
from .onnx_network import ONNX_ENTRY, OnnxNetwork
from .pointer_network import PointerNetwork, pointer_shapes
from .set_network import SetNetwork, weight_shapes

POLICY_FILE = "policy.safetensors"  # its name in a run folder
# 2 adds `edges`, 3 moves, 4 their forecasts and 5 their whole menu. A policy is written in the lowest that holds it.
_FORMAT_VERSIONS = 1, 2, 3, 4, 5
_METADATA_KEY = "rsb_policy"  # a single key, because safetensors writes several in no fixed order
_FORECASTS_OF_FORMAT_3 = Model(
    growth=1.38, tighten_price=0.636, tighten_prior=0.153, tighten_repeat=0.585, tighten_recovery=0.274,
    tighten_floor=0.0148, tighten_spread=0.25, tighten_scaling=0.7, tighten_tilt=3.0,
    cut_price=1.04, cut_prior=0.156, cut_repeat=1.38, cut_recovery=0.245, cut_floor=0.00592, cut_drag=0.295,
    optimise_price=2.48, optimise_gain=0.0121, rebound_price=2.77, rebound_prior=0.282, rebound_growth=0.739,
    split_overhead=4e5, cut_overhead=8e6,
)  # fmt: skip
_GCN_PREFIX, _OPENER_PREFIX = "gcn.", "opener."
_MOST_ROWS, _MOST_GLIMPSES = 65536, 16


@dataclass(frozen=True)
class ActorShape:
    network: Literal["set", "pointer", "onnx"] = "set"
    width: int = 32
    glimpses: int = 1
    multiply: bool = True  # by ω


@dataclass(eq=False)
class Policy(WithOpening):
    """Makes the split, or the move, with the largest ω·weight. It keeps no state, so threads may share it."""

    weights: dict[str, np.ndarray]
    shape: ActorShape
    describer: Describer = field(default_factory=Describer)
    opener: "Policy | None" = None  # it chooses the moves of the opening, until it asks for any other

    def __post_init__(self) -> None:
        shape, encoder, given = self.shape, self.describer.encoder, {name: a.shape for name, a in self.weights.items()}
        numbers = [array for name, array in self._all_weights().items() if name != ONNX_ENTRY]
        if not all(array.dtype == np.float32 and np.isfinite(array).all() for array in numbers):
            raise InputError("the weights are not all finite float32 numbers")
        self.makes_other_moves, self.is_metered = self.describer.offers_moves, not self.describer.own.names
        if self.opener and not self.describer.splitting == self.opener.describer.splitting == "opening":
            raise InputError("only a policy of Proof-v1 can have an opener, or be one")
        self._network: SetNetwork | PointerNetwork | OnnxNetwork
        if shape.network == "onnx" and given.keys() == {ONNX_ENTRY}:
            sizes = self.describer.size, self.describer.width
            self._network = OnnxNetwork(self.weights[ONNX_ENTRY], *sizes, bool(self.describer.edges))
        elif shape.network == "set" and given == weight_shapes(self.describer.width, shape.width):
            self._network = SetNetwork(self.weights, self.describer.shared_columns)
        elif (
            shape.network == "pointer"
            and encoder
            and given == pointer_shapes(encoder.settings, shape.width, shape.glimpses)
        ):
            self._network = PointerNetwork(self.weights, encoder.settings, shape.glimpses)
        else:
            raise InputError(
                f"the weights are not those of a {shape.network} network on {self.describer.width} features"
            )

    def __reduce__(self) -> tuple[Any, ...]:
        return Policy, (self.weights, self.shape, self.describer, self.opener)  # onnxruntime cannot be pickled

    @property
    def opening(self) -> Opening | None:
        return self.describer.menu.opening if self.makes_other_moves else before_splits

    @cached_property
    def plan(self) -> Plan | None:
        """None where a part of the decision is not compiled."""
        if not isinstance(network := self._network, SetNetwork) or not (describing := self.describer.compiled()):
            return None
        actor = Actor(describing=describing, weights=network.weights, width=network.width, multiply=self.shape.multiply)
        actor.shared_columns = network.shared_columns
        return plan_for(decide_move if self.makes_other_moves else decide_split, actor)

    def __call__(self, subproblem: Subproblem) -> Move:
        subproblem.check_open()
        if self.opener and subproblem.is_opening:
            if type(move := self.opener.best_move(subproblem, self)) in FOR_ALL_GOALS:
                return move
            subproblem = past_the_opening(subproblem)
        if self.plan and not (subproblem.is_opening or subproblem.others):
            return move_by(self.plan, subproblem)
        return self.best_move(subproblem, self) if self.knows(subproblem) else plain_split(subproblem)

    def best_move(self, subproblem: Subproblem, in_attempts: Strategy) -> Move:
        if not self.makes_other_moves or (code := only_code(subproblem, self.describer.menu)) is None:
            description = self.describer(subproblem)
            code = description.neurons.item(self.logits(description).argmax())
        return move_of(subproblem, code, self.describer.menu, in_attempts)

    def knows(self, subproblem: Subproblem) -> bool:
        """Whether the policy was made for this kind of split."""
        return self.makes_other_moves or subproblem.problem.splits == self.describer.features.splitting

    def logits(self, description: Description) -> np.ndarray:
        """float32 [description.count]."""
        if not self.shape.multiply:
            description = description._replace(omega=np.ones_like(description.omega))
        return self._network.logits(description)

    def save(self, path: str | Path) -> None:
        weights = self._all_weights()
        metadata = self._metadata() | {"checksum": checksum(weights)}
        replace_file(path, save(weights, {_METADATA_KEY: json.dumps(metadata)}))

    def _metadata(self) -> dict[str, Any]:
        describer = self.describer
        metadata = {
            "format_version": 5 if self.makes_other_moves else 2 if describer.edges else 1,
            "feature_version": FEATURE_VERSION,
            "actor": asdict(self.shape),
            "features": asdict(describer.features),
            "rows": describer.rows,
            "graph": asdict(describer.encoder.settings) if describer.encoder else None,
        }
        if self.makes_other_moves:
            metadata["menu"] = describer.menu.stored()
        if describer.own.names:
            metadata["own"] = describer.own.names
        if describer.edges:
            metadata["edges"] = asdict(describer.edges)
        return metadata | ({"opener": self.opener._metadata()} if self.opener else {})

    def _all_weights(self) -> dict[str, np.ndarray]:
        gcn = self.describer.encoder.weights if self.describer.encoder else {}
        parts = {"": self.weights, _GCN_PREFIX: gcn, _OPENER_PREFIX: self.opener._all_weights() if self.opener else {}}
        return {prefix + name: array for prefix, part in parts.items() for name, array in part.items()}


def policy_file(file_or_run_folder: str | Path) -> Path:
    path = Path(file_or_run_folder)
    return path / POLICY_FILE if path.is_dir() else path


def load_policy(file_or_run_folder: str | Path, own: OwnCode | None = None) -> Policy:
    """A policy that was trained with a user's code needs that code as `own`: a file cannot have any run."""
    path = policy_file(file_or_run_folder)
    if not path.is_file():
        raise InputError(f"{path}: no such policy file")
    try:
        with safe_open(path, "numpy") as file:
            metadata = json.loads((file.metadata() or {})[_METADATA_KEY])
            for key, known in ("format_version", _FORMAT_VERSIONS), ("feature_version", (FEATURE_VERSION,)):
                if metadata[key] not in known:
                    runs = ", ".join(map(str, known))
                    raise InputError(f"its {key} is {metadata[key]!r}, but this version of rsb runs only {runs}")
            names = file.keys()
            weights = {name: file.get_tensor(name) for name in names}
        if checksum(weights) != metadata["checksum"]:
            raise InputError("damaged: the weights do not match their checksum")
        own = own or OwnCode()
        own.check_against(metadata.get("own", {}))
        return _assemble(weights, metadata, own)
    except (InputError, OSError) as error:
        raise InputError(f"{path}: {error}") from None
    except (SafetensorError, AttributeError, KeyError, RecursionError, TypeError, ValueError):
        raise InputError(f"{path}: damaged, or not a policy file") from None


def _assemble(weights: dict[str, np.ndarray], metadata: dict[str, Any], own: OwnCode) -> Policy:
    def settings(kind: Any, key: str) -> Any:
        if metadata[key].keys() - {entry.name for entry in fields(kind)}:  # one that is missing takes its default
            raise InputError(f"made for other {key} settings than this version of rsb has")
        return kind(**metadata[key])

    def taken(prefix: str) -> dict[str, np.ndarray]:
        return {name.removeprefix(prefix): weights.pop(name) for name in list(weights) if name.startswith(prefix)}

    shape, rows, encoder = settings(ActorShape, "actor"), metadata["rows"], None
    if not (rows is None or (type(rows) is int and rows in range(_MOST_ROWS + 1))) or shape.glimpses > _MOST_GLIMPSES:
        raise ValueError
    if metadata["graph"]:
        encoder = GraphEncoder(settings(GraphSettings, "graph"), taken(_GCN_PREFIX))
    opener = _assemble(taken(_OPENER_PREFIX), metadata["opener"], OwnCode()) if "opener" in metadata else None
    edges = settings(EdgeSettings, "edges") if "edges" in metadata else None
    describer = Describer(settings(FeatureSettings, "features"), rows, encoder, own, edges, _menu_in(metadata))
    return Policy(weights, shape, describer, opener)


def _menu_in(metadata: dict[str, Any]) -> Menu:
    if (version := metadata["format_version"]) >= 5:
        return menu_from(metadata["menu"])
    return FIRST_MENU.changed(forecasts=metadata["menu"] if version == 4 else _FORECASTS_OF_FORMAT_3)


def checksum(weights: dict[str, np.ndarray]) -> int:
    return zlib.crc32(b"".join(weights[name].tobytes() for name in sorted(weights)))
