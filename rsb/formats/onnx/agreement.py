"""The check that an imported network computes what its file does."""

import numpy as np
import scipy  # loads `special`, which is slow to import, on first use

from rsb.support import Deadline

from ..layers import Affine
from ..network import Network
from .refusal import Refusal
from .tensor import Head

_SCALES = np.array([0.01, 1.0, 30.0])
_RELATIVE_TOLERANCE = 1e-4
_ABSOLUTE_TOLERANCE = 1e-6
_FLOAT32_EPSILON = float(np.finfo(np.float32).eps)
_ROUNDING_TRIALS = 4
_ROUNDING_MARGIN = 16


def check_agreement(network: Network, head: Head | None, deadline: Deadline) -> None:
    random = np.random.default_rng(0)
    shape = (len(_SCALES), network.input_size)
    samples = np.vstack([random.random(shape), random.standard_normal(shape)]) * np.tile(_SCALES, 2)[:, None]
    samples = samples.astype(network.input_dtype).astype(np.float64)
    expected = np.array([_replay(network, sample, deadline) for sample in samples])

    def finished(scores: np.ndarray) -> np.ndarray:
        if head is None:
            return scores
        return (scipy.special.softmax if head == "Softmax" else scipy.special.log_softmax)(scores, axis=1)

    scores = network.evaluate(samples)
    actual = finished(scores)
    error = np.abs(actual - expected).max(axis=1)
    tolerance = _ABSOLUTE_TOLERANCE + _RELATIVE_TOLERANCE * np.abs(actual).max(axis=1)
    if (error <= tolerance).all():
        return
    # Large terms that cancel leave rounding errors out of proportion to the outputs. Measure how large.
    spread = np.zeros_like(scores)
    for _ in range(_ROUNDING_TRIALS):
        deadline.check()
        spread = np.maximum(spread, np.abs(_evaluate_with_rounding(network, samples, random) - scores))
    excess = error - tolerance - _ROUNDING_MARGIN * spread.max(axis=1)
    if not (excess <= 0).all():
        sample = np.argmax(excess)
        index = np.argmax(np.abs(actual - expected)[sample])
        raise Refusal(
            f"the imported network differs from onnxruntime on a sample input: "
            f"output {index} is {actual[sample, index]:.7g} against {expected[sample, index]:.7g}"
        )


def _replay(network: Network, sample: np.ndarray, deadline: Deadline) -> np.ndarray:
    deadline.check()
    try:
        outputs = network.replay(sample)
    except Exception as error:  # onnxruntime's errors share no narrower base
        raise Refusal(f"onnxruntime cannot run the file: {error}") from None
    if outputs.size != network.output_size:
        raise Refusal(f"the imported network has {network.output_size} outputs, but onnxruntime gives {outputs.size}")
    if not np.isfinite(outputs).all():
        raise Refusal("in onnxruntime, the outputs for a sample input are not finite")
    return outputs


def _evaluate_with_rounding(network: Network, samples: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """`Network.evaluate`, with noise in each sum of the size that float32 would leave."""

    def noisy(affine: Affine, variables: np.ndarray) -> np.ndarray:
        magnitude = abs(affine.weight) @ np.abs(variables) + np.abs(affine.bias)[:, None]
        noise = _FLOAT32_EPSILON * magnitude * random.standard_normal(magnitude.shape)
        return affine.weight @ variables + affine.bias[:, None] + noise

    variables = samples.T
    for layer in network.layers:
        z = noisy(layer, variables)
        neurons = layer.apply(z)
        if error := layer.operator.runtime_error:
            neurons += error * _FLOAT32_EPSILON * random.standard_normal(z.shape)
        variables = np.vstack([variables, neurons])
    return noisy(network.output, variables).T
