"""Where the declared variables are among the inputs and outputs that the search sees."""

from collections.abc import Sequence

import numpy as np

from ..assignment import Assignment
from ..network import Port, spans
from ..property import Region
from ..vnnlib import Specification
from ..witness import Witness


class Layout:
    def __init__(
        self, specification: Specification, inputs: Sequence[Port], outputs: Sequence[Port], places: np.ndarray
    ) -> None:
        """The ports are those of all networks in turn. `places` has each declared input's place in the search."""
        self._networks, self._asserts = specification.networks, specification.rounded_asserts
        self._output_size = specification.output_size  # products come after these
        self._inputs, self._outputs, self._places = inputs, outputs, places

    def confirms(self, inputs: np.ndarray, outputs: np.ndarray) -> bool:
        tensors = self._tensors(inputs, outputs)
        return all(rounded.holds(tensors) for rounded in self._asserts)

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
            lower = np.where(_mask(region.lower_open), np.nextafter(region.lower, np.inf), region.lower)
            upper = np.where(_mask(region.upper_open), np.nextafter(region.upper, -np.inf), region.upper)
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


def _mask(is_open: np.ndarray | None) -> np.ndarray | bool:
    return False if is_open is None else is_open
