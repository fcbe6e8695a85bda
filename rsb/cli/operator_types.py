"""The element types on which each operator can be imported: those that ONNX, the importer and onnxruntime all allow."""

from collections import defaultdict

import numpy as np
from onnx import TensorProto, defs
from onnxruntime.capi.onnxruntime_pybind11_state import get_all_opkernel_def
from scipy.sparse import csr_array

from rsb.formats.onnx import CONSTANT_OPERATORS, NUMBER_TYPES, OPERATORS, Computed, Refusal, Typed, check_types
from rsb.formats.vnnlib import REAL

_ON_ANY_TYPE = "If", "Loop", *CONSTANT_OPERATORS  # the importer works these out itself


def operator_types() -> dict[str, list[str]]:
    """An empty list stands for all types."""
    kernels = defaultdict(list)
    for kernel in get_all_opkernel_def():
        if kernel.provider == "CPUExecutionProvider":
            kernels[f"{kernel.domain}.{kernel.op_name}".lstrip(".")].append(kernel.type_constraints)
    return {name: [REAL, *_types(name, kernels[name])] for name in OPERATORS} | {name: [] for name in _ON_ANY_TYPE}


def _types(operator: str, kernels: list[dict[str, list[str]]]) -> list[str]:
    domain, _, name = operator.rpartition(".")
    data = _data(defs.get_schema(name, domain))
    runnable = {word for kernel in kernels for word in kernel.get(data.type_str, ())} or data.types
    found = []
    for number, dtype in NUMBER_TYPES.items():
        word = f"tensor({TensorProto.DataType.Name(number).lower()})"
        # A float needs no kernel of its own: float16 is widened, and float64 has the reference evaluator.
        if word in data.types and (dtype.kind == "f" or word in runnable) and _is_imported(operator, dtype):
            found.append(dtype.name)
    return found


def _data(schema: defs.OpSchema) -> defs.OpSchema.FormalParameter:
    """The tensor whose type is the operator's: for Where a branch and not the mask, and for Less an operand."""
    result = schema.outputs[0]
    return next((one for one in schema.inputs if one.type_str == result.type_str), [*schema.inputs, result][0])


def _is_imported(operator: str, dtype: np.dtype) -> bool:
    try:
        check_types(operator, [Typed(Computed((1,), csr_array(np.ones((1, 1))), np.zeros(1)), dtype)])
    except Refusal:
        return False
    return True
