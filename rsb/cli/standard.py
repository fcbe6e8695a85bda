"""What VNN-LIB 2.0 asks of `verify` beyond the search: its errors, its words and its two forms of an assignment."""

import sys
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from rsb.formats import Arithmetic, written_tensor
from rsb.support import NEVER, InputError, replace_file

if TYPE_CHECKING:
    from rsb.formats import Witness
    from rsb.search import Result


def check_query(path: Path, networks: Collection[str], arithmetic: Arithmetic) -> None:
    """Refuse what the verifier would accept, but the standard makes an error."""
    from rsb.formats.vnnlib import REAL, read_specification

    if len(networks) == 1 and arithmetic == "rounded":
        return  # neither error can arise, which saves a reading
    if path.is_fifo():
        raise InputError(f"{path}: a pipe can be read only once, and these options need the query twice")
    for network in read_specification(path, NEVER, "exact").networks:
        if network.equal_to and network.name in networks:
            cause = f"{network.name} is equal-to {network.equal_to}, so it takes no --network"
            raise InputError(f"{path}, line {network.line}: {cause}")
        for tensor in (*network.inputs, *network.outputs):
            if arithmetic == "exact" and tensor.element_type != REAL:
                cause = f"exact arithmetic is not sound for {tensor.element_type}; declare {tensor.name} as real"
                raise InputError(f"{path}, line {tensor.line}: {cause}")


def print_answer(result: "Result", with_assignment: bool) -> None:
    lines: list[str] = ["timed-out" if result.verdict == "timeout" else result.verdict]
    if result.witness and with_assignment:
        lines += (written_tensor(*variable) for variable in _variables(result.witness))
    print("\n".join(lines), flush=True)
    if result.reason:
        print(result.reason, file=sys.stderr, flush=True)


def serialise(witness: "Witness", folder: Path) -> None:
    from onnx import numpy_helper

    for name, _, values in _variables(witness):
        replace_file(folder / f"{name}.pb", numpy_helper.from_array(values, name).SerializeToString())


def _variables(witness: "Witness") -> Iterator[tuple[str, str, np.ndarray]]:
    """Each with its declared type. Version 1.0 declares no tensors, so its X_i and Y_i make one each."""
    from rsb.formats import Assignment
    from rsb.formats.vnnlib import REAL

    tensors, types = {"X": witness.inputs, "Y": witness.outputs}, {"X": REAL, "Y": REAL}
    if isinstance(witness, Assignment):
        tensors, types = witness.tensors, witness.element_types
    for name, values in tensors.items():
        yield name, types[name], values.astype(np.float64) if types[name] == REAL else values
