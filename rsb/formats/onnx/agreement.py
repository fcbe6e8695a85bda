"""The check that an imported network computes what its file does."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import scipy  # loads `special`, which is slow to import, on first use

from rsb.support import Deadline

from ..layers import Affine, Layer
from ..network import Network
from ..rounding import Format
from .refusal import Refusal
from .tensor import Head

_SCALES = np.array([0.01, 1.0, 30.0])
_FURTHER_BATCHES, _BATCH = 20, 8
_RELATIVE_TOLERANCE = 1e-4
_ABSOLUTE_TOLERANCE = 1e-6
_FLOAT32_EPSILON = float(np.finfo(np.float32).eps)
_ROUNDING_TRIALS = 4
_ROUNDING_MARGIN = 16
_WIDEST_EXCUSE = 256
_AGREEING_FOR_EACH_EXCUSED = 3
_TOO_FEW_WITH_JUMPS = 24  # between jumps, a sample hides small mistakes


def check_agreement(
    network: Network, head: Head | None, coarsest: Format, deadline: Deadline, box: np.ndarray | None
) -> None:
    """Each output must agree on some sample. A sample may differ only where rounding can explain any difference.

    `coarsest` is the least exact of the floating-point types that the file computes in.
    """
    random = np.random.default_rng(0)
    is_confirmed, agreeing, excused = np.zeros(network.output_size, bool), 0, 0
    too_few = _TOO_FEW_WITH_JUMPS * any(layer.operator.jumps_within is not None for layer in network.layers)
    for samples in map(
        network.rounded, _draw_batches(network.input_size, random) if box is None else _draw_from(box, random)
    ):
        expected = np.array([_replay(network, sample, deadline) for sample in samples])
        actual = _finished(network.evaluate(samples), head)
        # Outside a function's domain, there is nothing to compare.
        is_defined = np.isfinite(expected) & np.isfinite(actual)
        errors = np.where(is_defined, np.abs(actual - expected), 0)
        largest = np.where(is_defined, np.abs(actual), 0).max(axis=1)
        tolerance = _ABSOLUTE_TOLERANCE + (_RELATIVE_TOLERANCE + (coarsest.unit if head else 0)) * largest
        excess = errors.max(axis=1) - tolerance
        worst = errors.max()
        for sample in np.flatnonzero(excess > 0) if network.rounding and not head else ():
            deadline.check()
            is_lost, is_explained = _by_the_tape(network, samples[sample], expected[sample], worst)
            is_defined[sample] &= ~is_lost
            errors[sample, is_lost | is_explained] = 0
            excess[sample] = errors[sample].max() - tolerance[sample]
        if (excess > 0).any():
            # Large terms that cancel leave rounding errors out of proportion to the outputs. Measure how large.
            spread, is_unstable = _measure_rounding(network, samples, coarsest, random, deadline)
            spread = np.where(is_defined, spread, 0).max(axis=1)
            excess -= _ROUNDING_MARGIN * np.where(np.isfinite(spread), spread, 0)
            if (is_wrong := (excess > 0) & np.isfinite(spread) & ~is_unstable).any():
                sample = np.argmax(excess * is_wrong)
                index = np.argmax(errors[sample])
                raise Refusal(
                    f"the imported network differs from onnxruntime on a sample input: "
                    f"output {index} is {actual[sample, index]:.7g} against {expected[sample, index]:.7g}"
                )
        is_confirmed |= is_defined[excess <= 0].any(axis=0)
        agreeing += is_defined[excess <= 0].any(axis=1).sum()
        excused += (excess > 0).sum()
        is_convincing = is_confirmed.all() and agreeing > _AGREEING_FOR_EACH_EXCUSED * excused
        if is_convincing and agreeing > too_few:
            break
    if is_convincing:
        return
    if excused:
        raise Refusal(
            f"the imported network differs from onnxruntime on {excused} of {agreeing + excused} sample inputs, "
            "at which rounding may decide a jump or an overflow"
        )
    raise Refusal(f"output {is_confirmed.argmin()} is not finite on any sample input, so the import cannot be checked")


def _by_the_tape(
    network: Network, sample: np.ndarray, outputs: np.ndarray, error: float
) -> tuple[np.ndarray, np.ndarray]:
    """Which outputs may overflow or wrap around, and which differ by about as much as a run is allowed to.

    The intervals of a deep network are far wider than that, and would excuse anything.
    """
    assert network.rounding and network.output.slots is not None
    lower, upper, _ = (ends[:, 0] for ends in network.rounding.on(sample, sample).of(network.output.slots))
    return np.isnan(lower), (lower <= outputs) & (outputs <= upper) & (upper - lower <= _WIDEST_EXCUSE * error)


def _draw_batches(size: int, random: np.random.Generator) -> Iterator[np.ndarray]:
    shape = (len(_SCALES), size)
    yield np.vstack([random.random(shape), random.standard_normal(shape)]) * np.tile(_SCALES, 2)[:, None]
    for _ in range(_FURTHER_BATCHES):  # clouds of many sizes in many places, in search of the functions' domains
        centres, radii = 10 ** random.uniform(-2, 3, (_BATCH, 1)), 10 ** random.uniform(-2, 1, (_BATCH, 1))
        yield centres * (random.choice([-1, 1], (_BATCH, 1)) + radii * random.uniform(-1, 1, (_BATCH, size)))


def _draw_from(box: np.ndarray, random: np.random.Generator) -> Iterator[np.ndarray]:
    """An input that lacks an end is drawn as usual. Some are corners, as only the ends may be categories."""
    for samples in _draw_batches(box.shape[1], random):
        shares = random.random(samples.shape)
        shares[::3] = shares[::3].round()
        within = box[0] + (box[1] - box[0]) * shares
        yield np.where(np.isfinite(within), within, samples.clip(*box))


def _finished(scores: np.ndarray, head: Head | None) -> np.ndarray:
    if head is None:
        return scores
    return (scipy.special.softmax if head.operator == "Softmax" else scipy.special.log_softmax)(scores, axis=1)


def _replay(network: Network, sample: np.ndarray, deadline: Deadline) -> np.ndarray:
    deadline.check()
    try:
        outputs = network.replay(sample)
    except Exception as error:  # onnxruntime's errors share no narrower base
        raise Refusal(f"onnxruntime cannot run the file: {error}") from None
    if outputs.size != network.output_size:
        raise Refusal(f"the imported network has {network.output_size} outputs, but onnxruntime gives {outputs.size}")
    return outputs


def _measure_rounding(
    network: Network, samples: np.ndarray, coarsest: Format, random: np.random.Generator, deadline: Deadline
) -> tuple[np.ndarray, np.ndarray]:
    """How far noise of the size of rounding moves each output [samples, outputs], if it crosses no jump.

    Also, for each sample, whether it may cross one, or overflow.
    """
    exact = network.variables(samples)
    outputs = network.output.weight @ exact + network.output.bias[:, None]
    noisy = partial(_rounded_sums, coarsest=coarsest, random=random)
    spread, is_unstable = np.zeros_like(outputs), (np.abs(exact) > coarsest.largest).any(axis=0)
    for _ in range(_ROUNDING_TRIALS):
        deadline.check()
        variables = samples.T
        for layer in network.layers:
            z = noisy(layer, variables)
            if layer.operator.jumps_within is not None:
                neurons, may_jump = _frozen(layer, exact[: len(variables)], z)
                is_unstable |= may_jump
            else:
                neurons = layer.apply(z)
                if error := layer.operator.runtime_error * _FLOAT32_EPSILON:
                    neurons += error * np.maximum(np.abs(neurons), 1) * random.standard_normal(z.shape)
            variables = np.vstack([variables, neurons])
        spread = np.maximum(spread, np.abs(noisy(network.output, variables) - outputs))
    return spread.T, is_unstable


def _frozen(layer: Layer, exact: np.ndarray, noisy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A staircase's values without noise, and for each sample whether the noise comes near one of its jumps."""
    z, size = layer.weight @ exact + layer.bias[:, None], _magnitude(layer, exact)
    # A binarised network's sums often lie on a jump. They are of whole numbers, which nothing rounds.
    reach = _ROUNDING_MARGIN * np.abs(noisy - z) * ((size % 1 != 0) | (size > 1 / _FLOAT32_EPSILON))
    return layer.apply(z), np.any(layer.apply(z + reach) > layer.apply(z - reach), axis=0)


def _magnitude(affine: Affine, variables: np.ndarray) -> np.ndarray:
    return affine.magnitude @ np.abs(variables) + np.abs(affine.bias)[:, None]


def _rounded_sums(affine: Affine, variables: np.ndarray, coarsest: Format, random: np.random.Generator) -> np.ndarray:
    bias = affine.bias[:, None]
    size = _FLOAT32_EPSILON * _magnitude(affine, variables)
    if coarsest.unit > _FLOAT32_EPSILON:  # the sums run in float32, and only their operands and results are narrower
        size += coarsest.unit / 2 * np.sqrt(affine.weight.power(2) @ variables**2 + bias**2)
    return affine.weight @ variables + bias + size * random.standard_normal(size.shape)
