"""The file itself, run without any of the importer's code."""

from typing import Any

import numpy as np
import onnxruntime
from onnx import ModelProto, TensorProto, version_converter
from onnxruntime.capi.onnxruntime_pybind11_state import NotImplemented as MissingKernel

from ..network import Port, spans
from .file import read_opset, stored_tensors
from .refusal import Refusal

_OLDEST_ONNXRUNTIME_OPSET = 7
_LOG_ONLY_FATAL = 4


class Replay:
    """Maps flat inputs to the file's flat outputs. It can be pickled, so a Network can go to another process."""

    def __init__(self, model: ModelProto, inputs: tuple[Port, ...]) -> None:
        self._model, self._inputs = model, inputs
        try:
            self._runtime = _start_runtime(model, inputs)
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise Refusal(f"onnxruntime cannot load the file: {error}") from None

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        flat = np.ravel(inputs)
        feeds = {port.name: flat[span].astype(port.dtype).reshape(port.shape) for port, span in spans(self._inputs)}
        return np.concatenate([np.ravel(output) for output in self._runtime.run(None, feeds)], dtype=np.float64)

    def __reduce__(self) -> tuple[type, tuple[ModelProto, tuple[Port, ...]]]:
        return Replay, (self._model, self._inputs)


def _start_runtime(model: ModelProto, inputs: tuple[Port, ...]) -> Any:
    try:
        return start_session(model)
    except Exception as error:
        if read_opset(model) < _OLDEST_ONNXRUNTIME_OPSET:
            lifted = version_converter.convert_version(model, _OLDEST_ONNXRUNTIME_OPSET)
            del lifted.graph.value_info[:]  # the converter leaves untyped entries, which onnxruntime rejects
            return _start_runtime(lifted, inputs)
        has_doubles = any(tensor.data_type == TensorProto.DOUBLE for tensor in stored_tensors(model.graph))
        if not (isinstance(error, MissingKernel) and (has_doubles or any(port.dtype == np.float64 for port in inputs))):
            raise
    # onnxruntime lacks some float64 kernels. A float32 copy would be another network, so ONNX's own
    # evaluator runs the file instead. It is slow to import.
    from onnx.reference import ReferenceEvaluator

    return ReferenceEvaluator(model)


def start_session(model: ModelProto) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = _LOG_ONLY_FATAL
    # The fallback prints to standard output and then retries on the same provider.
    return onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"], enable_fallback=0)
