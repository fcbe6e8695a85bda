"""The ONNX importer."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
from onnx import ModelProto

from rsb.support import NEVER, Deadline, InputError, one_line

from ..arithmetic import Arithmetic
from ..network import Network, Port, spans
from .agreement import check_agreement
from .file import read_inputs, read_model
from .graph import execute, with_head
from .refusal import Refusal
from .repairs import spell_out_foreign_operators
from .replay import Replay, unoptimised
from .tensor import Head

_LONGEST_MESSAGE = 500  # names in a damaged file, and onnxruntime's messages, can hold anything


def read_network(
    file_or_model: str | Path | ModelProto,
    deadline: Deadline = NEVER,
    arithmetic: Arithmetic = "rounded",
    *,
    name: str = "",
    is_literal: bool = False,
    box: np.ndarray | None = None,
) -> Network:
    """Read a `.onnx` or `.onnx.gz` file, and check the result against onnxruntime.

    Raises InputError for a file that cannot be imported faithfully, and OutOfTime once the deadline has passed.
    Messages start with `name`, or else with the path. A literal import moves, joins and drops no neuron.
    With a `box` [2, inputs] the result holds only there, as the inputs that it fixes are constants.
    """
    name = name or ("the network" if isinstance(file_or_model, ModelProto) else str(file_or_model))
    # Values that are not finite are refused where they arise, so numpy's warnings would only repeat that.
    with refusals_of(name), np.errstate(all="ignore"):
        model = read_model(file_or_model if isinstance(file_or_model, ModelProto) else Path(file_or_model), deadline)
        spell_out_foreign_operators(model.graph)
        inputs = read_inputs(model.graph)
        fixed = None if box is None else _fixed_values(inputs, box, arithmetic)
        graph = execute(model, inputs, deadline, arithmetic, is_literal, fixed)
        deadline.check()
        network = Network(
            inputs,
            graph.outputs,
            graph.layers,
            graph.output,
            graph.head is not None,
            Replay(model, inputs, len(graph.output.bias)),
            graph.decisions,
            graph.head and partial(_with_head, name, graph.head),
            name,
            graph.rounding,
            is_literal,
        )
        try:
            check_agreement(network, graph.head, graph.coarsest, deadline, box)
        except Refusal:
            if network.rounding:  # a proof must hold for the optimised graph too
                raise
            check_agreement(unoptimised(network), graph.head, graph.coarsest, deadline, box)
    return network


def _fixed_values(inputs: tuple[Port, ...], box: np.ndarray, arithmetic: Arithmetic) -> np.ndarray:
    """As a run reads them, and NaN for the others. In exact arithmetic only whole numbers count, as they add up."""
    read = np.concatenate([port.rounded(box[0, span]) for port, span in spans(inputs)])
    is_fixed = (box[0] == box[1]) & np.isfinite(read) & ((np.rint(read) == box[0]) | (arithmetic == "rounded"))
    return np.where(is_fixed, read, np.nan)


@contextmanager
def refusals_of(name: str) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        cause = one_line(refusal)
        raise InputError(f"{name}: {cause[:_LONGEST_MESSAGE]}{'...' * (len(cause) > _LONGEST_MESSAGE)}") from None
    except UnicodeDecodeError:
        raise InputError(f"{name}: the file is damaged: one of its names is not text") from None
    except MemoryError:
        raise InputError(f"{name}: the network does not fit in memory") from None


def _with_head(name: str, head: Head, network: Network) -> Network:
    try:
        return with_head(head, network)
    except Refusal as refusal:
        raise InputError(f"{name}: with its {head.operator} written out, it is {refusal}") from None
