"""Loop, unrolled. The number of trips must not depend on the network's input."""

from collections.abc import Callable
from itertools import count

import numpy as np
from onnx import GraphProto

from .node import Node, Typed
from .refusal import Refusal
from .tensor import Computed, stack

_TRUTH, _COUNTER = np.dtype(bool), np.dtype(np.int64)


def unroll(node: Node, run_body: Callable[[GraphProto, dict[str, Typed]], list[Typed]]) -> list[Typed]:
    body = node.attribute("body")
    node.refuse_unread_attributes()
    if not isinstance(body, GraphProto):
        raise Refusal("its body must be a graph")
    names = [value.name for value in body.input]
    most = node.constant(0).item() if node.has_input(0) else np.inf
    condition = Typed(node.input(1) if node.has_input(1) else np.array(True), _TRUTH)
    carried = [Typed(node.input(index), node.type_of(index)) for index in range(2, len(names))]
    trips: list[list[Typed]] = []
    for trip in count():
        if trip >= most:
            break
        if isinstance(condition.value, Computed):
            raise Refusal("its condition must be a constant, but depends on the network's input")
        if not condition.value.item():
            break
        given = Typed(np.array(trip, _COUNTER), _COUNTER), condition, *carried
        condition, *results = run_body(body, dict(zip(names, given, strict=True)))
        carried = results[: len(carried)]
        trips.append(results[len(carried) :])
    return carried + [Typed(stack([value for value, _ in scan]), scan[0].dtype) for scan in zip(*trips, strict=True)]
