"""The frozen actor in compiled code. It mirrors `rsb_agents`' set network, which tests hold it to."""

import math

import numpy as np

from rsb.compiled import (
    PRODUCT,
    WIDTH,
    Pointer,
    Workspace,
    aligned_zeros,
    borrow,
    charge,
    kernel,
    linked,
    load,
    maximum,
    padded,
    pointer,
    splat,
    store,
    total,
    workspace,
)
from rsb.strategies.features import Description

LOGIT_LIMIT = 10.0
_TOGETHER = 4  # rows that share each load of the weights


def weight_shapes(features: int, width: int) -> dict[str, tuple[int, ...]]:
    """Each weight is [inputs, outputs]. The kernel reads them in this order."""
    return {
        "embed.weight": (features, width),
        "embed.bias": (width,),
        "encode.weight": (width, width),
        "encode.bias": (width,),
        "context.weight": (width, width),
        "context.bias": (width,),
        "compare.weight": (width, width),
        "score.weight": (width, 1),
    }


class SetNetwork:
    """Gives each candidate the logit log ω + a bounded correction, from its features and the mean of all of them."""

    def __init__(self, weights: dict[str, np.ndarray], shared_columns: int = 0) -> None:
        """The first `shared_columns` must be alike in all rows."""
        self.shared_columns = shared_columns
        features, width = weights["embed.weight"].shape
        self.width = padded(width)  # the added units are zero and change nothing
        parts = [
            np.pad(
                weights[name], [(0, wanted - given) for wanted, given in zip(shape, weights[name].shape, strict=True)]
            )
            for name, shape in weight_shapes(features, self.width).items()
        ]
        self.weights = aligned_zeros(sum(part.size for part in parts))
        self.weights[:] = np.concatenate([part.ravel() for part in parts])

    def logits(self, description: Description) -> np.ndarray:
        logits = np.empty(description.count, np.float32)
        rows = description.omega, description.features, logits
        write_logits.call(self.weights, self.width, self.shared_columns, *rows, workspace())
        return logits


@linked
def _layer(
    source: Pointer, rows: int, stride: int, inputs: int, weight: Pointer, bias: Pointer, width: int, least: float,
    target: Pointer,
) -> None:  # fmt: skip
    """max(source @ weight + bias, least). It repeats the last row to fill `target` to a multiple of four rows."""
    last = rows - 1
    for row in range(0, rows, _TOGETHER):
        x0, x1 = pointer(source, row * stride), pointer(source, min(row + 1, last) * stride)
        x2, x3 = pointer(source, min(row + 2, last) * stride), pointer(source, min(row + 3, last) * stride)
        for column in range(0, width, WIDTH):
            y0 = y1 = y2 = y3 = load(bias, column)
            for i in range(inputs):
                w = load(weight, i * width + column)
                y0, y1, y2, y3 = y0 + w * x0[i], y1 + w * x1[i], y2 + w * x2[i], y3 + w * x3[i]
            store(target, row * width + column, maximum(y0, least))
            store(target, (row + 1) * width + column, maximum(y1, least))
            store(target, (row + 2) * width + column, maximum(y2, least))
            store(target, (row + 3) * width + column, maximum(y3, least))


@linked
def _write_scores(
    weights: np.ndarray, shared: int, features: np.ndarray, scores: np.ndarray, summary: np.ndarray, space: Workspace
) -> float:
    """Those of the first rows, and the mean of their encodings. Returns the mean score."""
    count, width = len(scores), len(summary)
    memory = borrow(space, 2 * (count + _TOGETHER) * width, np.float32)
    charge(space.meter, PRODUCT, (count * len(weights) - (count - 1) * shared * width) // WIDTH)
    inputs, square = features.shape[1], width * width
    embed = pointer(weights, 0)
    encode = pointer(embed, (inputs + 1) * width)
    context = pointer(encode, square + width)
    compare = pointer(context, square + width)
    score = pointer(compare, square)
    hidden, encoded = pointer(memory, 0), pointer(memory, (count + _TOGETHER) * width)

    _layer(pointer(features, 0), 1, inputs, shared, embed, pointer(embed, inputs * width), width, -np.inf, encoded)
    own, own_weights = pointer(features, shared), pointer(embed, shared * width)
    _layer(own, count, inputs, inputs - shared, own_weights, encoded, width, 0.0, hidden)
    _layer(hidden, count, width, width, encode, pointer(encode, square), width, 0.0, encoded)
    shift = pointer(encoded, (count + _TOGETHER - 1) * width)  # `_layer` never writes this far in either half
    for column in range(0, width, WIDTH):
        summed = splat(np.float32(0))
        for k in range(count):
            summed += load(encoded, k * width + column)
        store(pointer(summary, 0), column, summed / count)
    _layer(pointer(summary, 0), 1, width, width, context, pointer(context, square), width, -np.inf, hidden)
    for column in range(0, width, WIDTH):
        store(shift, column, load(hidden, column))
    _layer(encoded, count, width, width, compare, shift, width, 0.0, hidden)

    mean = 0.0
    for k in range(count):
        terms = splat(np.float32(0))
        for column in range(0, width, WIDTH):
            terms += load(hidden, k * width + column) * load(score, column)
        scores[k] = total(terms)
        mean += scores[k] / count
    return mean


@kernel
def write_logits(
    weights: np.ndarray, width: int, shared: int, omega: np.ndarray, features: np.ndarray, logits: np.ndarray,
    space: Workspace,
) -> None:  # fmt: skip
    mean = _write_scores(weights, shared, features, logits, borrow(space, width, np.float32), space)
    for k in range(len(logits)):
        logits[k] = math.log(omega[k]) + LOGIT_LIMIT * math.tanh(np.float32((logits[k] - mean) / LOGIT_LIMIT))


@kernel
def score_sets(
    weights: np.ndarray, features: np.ndarray, mask: np.ndarray, scores: np.ndarray, summaries: np.ndarray,
    space: Workspace,
) -> None:  # fmt: skip
    """For a batch, whose `features` are [sets · rows, width]. The rows that `mask` [sets, rows] marks come first."""
    for place in range(len(mask)):
        count = space.used = 0
        for k in range(mask.shape[1]):
            count += mask[place, k] > 0
        own = scores[place, : max(count, 1)]
        mean = _write_scores(weights, 0, features[place * mask.shape[1] :], own, summaries[place], space)
        for k in range(len(own)):
            own[k] -= mean
