"""The outputs of a joined network, from each file's own run. In one model, onnxruntime would fuse other nodes."""

from collections.abc import Callable, Sequence

import numpy as np

from ..network import Network
from ..vnnlib import Factor, Specification, output_column


class JoinedReplay:
    def __init__(self, networks: Sequence[Network], places: np.ndarray, specification: Specification) -> None:
        starts = np.cumsum([network.input_size for network in networks[:-1]], dtype=int)
        replays: list[Callable[[np.ndarray], np.ndarray]] = [network.replay for network in networks]
        self._runs = list(zip(replays, np.split(places, starts), strict=True))
        self._sides, self._products = specification.sides, specification.products
        self._first_product, self._size = specification.first_product, specification.columns

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        inputs = np.ravel(inputs)
        results = [replay(inputs[places]) for replay, places in self._runs]
        if any(np.isnan(result).all() for result in results):  # as a run that fails gives
            return np.full(self._size, np.nan)
        outputs: list[float] = np.concatenate(results).tolist()

        def value(variable: int) -> float:
            return inputs.item(variable) if variable >= 0 else outputs[output_column(variable, self._first_product)]

        def typed(dtype: np.dtype) -> Callable[[int], np.floating]:
            return lambda variable: dtype.type(value(variable))

        def factor(row: Factor) -> float:
            return sum(c * value(v) for v, c in zip(row.variables, row.coefficients, strict=True)) + row.constant

        outputs += [float(side.value(typed(dtype))) for side, dtype in self._sides]
        for left, right in self._products:
            outputs.append(factor(left) * factor(right))
        return np.array(outputs)
