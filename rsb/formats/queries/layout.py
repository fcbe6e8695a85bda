"""Where the declared variables are among the inputs and outputs that the search sees."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..assignment import Assignment
from ..network import Port, spans
from ..property import Region
from ..vnnlib import Constant, Specification
from ..witness import Witness


class Layout:
    def __init__(
        self, specification: Specification, inputs: Sequence[Port], outputs: Sequence[Port], places: np.ndarray
    ) -> None:
        """The ports are those of all networks in turn. `places` has each declared input's place in the search."""
        self._networks, self._output_size = specification.networks, specification.output_size  # products come later
        self._rounded_asserts, self._judged_asserts = specification.rounded_asserts, specification.judged_asserts
        self._inputs, self._outputs, self._places = inputs, outputs, places

    def confirms(self, inputs: np.ndarray, outputs: np.ndarray) -> bool:
        """Whether the asserts that round hold, both as the standard and as the competition's judge compute them."""
        values, readings = self._values(inputs, outputs), (Constant.typed, Constant.untyped)
        return all(formula.value(values, constant) for formula in self._rounded_asserts for constant in readings)

    def passes_judge(self, inputs: np.ndarray, outputs: np.ndarray) -> bool:
        values = self._values(inputs, outputs)
        is_met = all(formula.value(values, Constant.untyped) for formula in self._judged_asserts)
        return is_met and self.confirms(inputs, outputs)

    def _values(self, inputs: np.ndarray, outputs: np.ndarray) -> Callable[[int], Any]:
        """Each variable as a number of the type that its model gives it."""

        def value(variable: int) -> Any:
            ports, index = (self._inputs, variable) if variable >= 0 else (self._outputs, ~variable)
            number = inputs[self._places[index]] if variable >= 0 else outputs[index]
            dtype = next(port.dtype for port, span in spans(ports) if index < span.stop)
            return number.astype(dtype if dtype.kind in "fiu" else int)

        return value

    def as_declared(self, witness: Witness, regions: Sequence[Region]) -> Witness:
        inputs, outputs = witness.inputs[self._places], witness.outputs[: self._output_size]
        if not self._networks:
            return Witness(inputs, outputs)
        types = {tensor.name: tensor.element_type for one in self._networks for tensor in (*one.inputs, *one.outputs)}
        return Assignment(inputs, outputs, self._tensors(self._in_box(witness, regions), outputs), types)

    def _tensors(self, inputs: np.ndarray, outputs: np.ndarray) -> dict[str, np.ndarray]:
        """Inputs have their declared type, and outputs the type that the model gives them."""
        tensors, inputs, ports = {}, inputs[self._places], iter(self._outputs)
        for network in self._networks:
            for tensor in network.inputs:
                tensors[tensor.name] = inputs[tensor.span].astype(tensor.dtype).reshape(tensor.shape)
            for tensor in network.outputs:
                tensors[tensor.name] = outputs[tensor.span].astype(next(ports).dtype).reshape(tensor.shape)
        return tensors

    def _in_box(self, witness: Witness, regions: Sequence[Region]) -> np.ndarray:
        """A `real` input that is fixed at 0.1 is given as 0.1, and not as the float32 that the network reads."""
        for region in regions:
            lower_open, upper_open = region.open_ends
            lower = np.where(lower_open, np.nextafter(region.lower, np.inf), region.lower)
            upper = np.where(upper_open, np.nextafter(region.upper, -np.inf), region.upper)
            inputs = np.clip(witness.inputs, lower, upper)
            if self._read_alike(inputs, witness.inputs) and any(
                g.is_met(inputs, witness.outputs) for g in region.goals
            ):
                return inputs
        return witness.inputs

    def _read_alike(self, inputs: np.ndarray, exact: np.ndarray) -> bool:
        inputs, exact = inputs[self._places], exact[self._places]
        with np.errstate(over="ignore"):
            return all((port.rounded(inputs[span]) == exact[span]).all() for port, span in spans(self._inputs))
