"""Reading an instance for a search that writes a certificate."""

from collections.abc import Mapping
from pathlib import Path

from onnx import ModelProto

import rsb_check
from rsb.formats.onnx import read_network
from rsb.formats.queries import Query, read_query

from .formats import Arithmetic, Network
from .support import Deadline, InputError

Source = str | Path | ModelProto


def read_certifiable(
    network: Source | Mapping[str, Source], specification: str | Path, deadline: Deadline, arithmetic: Arithmetic
) -> Query:
    """With the layers as the checker numbers them. Raises InputError for anything that it would refuse to read."""
    if isinstance(network, Mapping):
        raise InputError(f"{specification}: a certificate speaks of one network, in VNN-LIB 1.0")

    def read(source: Source, deadline: Deadline, arithmetic: Arithmetic) -> Network:
        return read_network(source, deadline, arithmetic, is_literal=True)

    query = read_query(network, specification, deadline, read, arithmetic)
    try:
        theirs = rsb_check.read_network(network)
        rsb_check.read_specification(specification, theirs.groups[0].stop, len(theirs.output.bias))
    except rsb_check.Rejected as rejection:
        raise InputError(str(rejection)) from None
    ours = query.network
    if [(one.activation, len(one.bias)) for one in ours.layers] != [
        (one.activation, len(one.bias)) for one in theirs.layers
    ]:
        raise InputError(f"{ours.source}: certificates do not cover a layer whose neurons read no input")
    return query
