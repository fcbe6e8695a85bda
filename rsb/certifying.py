"""Reading an instance for a search that writes a certificate."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

import rsb_check
from rsb.formats.onnx import read_network
from rsb.formats.queries import Query, Source, read_query

from .formats import Arithmetic
from .support import Deadline, InputError


def read_certifiable(
    network: Source | Mapping[str, Source], specification: str | Path, deadline: Deadline, arithmetic: Arithmetic
) -> Query:
    """With the layers as the checker numbers them. Raises InputError for anything that it would refuse to read."""
    if isinstance(network, Mapping):
        raise InputError(f"{specification}: a certificate speaks of one network, in VNN-LIB 1.0")
    for path in network, specification:
        if isinstance(path, str | Path) and Path(path).is_fifo():
            raise InputError(f"{path}: a certificate speaks of files, and a pipe can be read only once")
    query = read_query(network, specification, deadline, partial(read_network, is_literal=True), arithmetic)
    try:
        theirs = rsb_check.read_network(network)
        rsb_check.read_specification(specification, theirs.groups[0].stop, len(theirs.output.bias))
    except rsb_check.Rejected as rejection:
        raise InputError(str(rejection)) from None
    if not (ours := query.network).is_literal:
        raise InputError(
            f"{ours.source}: certificates cover only a network whose file has its shape and needs no constants"
        )
    if [(one.activation, len(one.bias)) for one in ours.layers] != [
        (one.activation, len(one.bias)) for one in theirs.layers
    ]:
        raise InputError(f"{ours.source}: certificates do not cover a layer whose neurons read no input")
    return query
