"""The ONNX importer."""

from pathlib import Path

import numpy as np
from onnx import ModelProto

from rsb_env._deadline import NEVER, Deadline
from rsb_env._errors import InputError
from rsb_env.formats._network import Network
from rsb_env.formats._onnx._agreement import check_agreement
from rsb_env.formats._onnx._file import read_input, read_model
from rsb_env.formats._onnx._graph import execute
from rsb_env.formats._onnx._refusal import Refusal, one_line
from rsb_env.formats._onnx._replay import Replay

__all__ = ["read_network"]


def read_network(file_or_model: str | Path | ModelProto, deadline: Deadline = NEVER) -> Network:
    """Read a `.onnx` or `.onnx.gz` file, and check the result against onnxruntime.

    Raises InputError for a file that cannot be imported faithfully, and OutOfTime once the deadline has passed.
    """
    path = "the network" if isinstance(file_or_model, ModelProto) else file_or_model
    try:
        # Values that are not finite are refused where they arise, so numpy's warnings would only repeat that.
        with np.errstate(all="ignore"):
            model = read_model(
                file_or_model if isinstance(file_or_model, ModelProto) else Path(file_or_model), deadline
            )
            source = read_input(model.graph)
            layers, output, head = execute(model, source, deadline)
            deadline.check()
            network = Network(source.shape, source.dtype, layers, output, head is not None, Replay(model, source))
            check_agreement(network, head, deadline)
    except Refusal as refusal:
        raise InputError(f"{path}: {one_line(refusal)}") from None
    except MemoryError:
        raise InputError(f"{path}: the network does not fit in memory") from None
    return network
