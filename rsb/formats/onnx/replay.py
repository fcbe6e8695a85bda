"""The file itself, run without any of the importer's code."""

import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import onnxruntime
from onnx import ModelProto, TensorProto, version_converter
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument
from onnxruntime.capi.onnxruntime_pybind11_state import NotImplemented as MissingKernel

from ..network import Network, Port, spans
from .file import TEXT, class_numbers, map_keys, read_opset, stored_tensors
from .refusal import Refusal

_OLDEST_ONNXRUNTIME_OPSET = 7
_LOG_ONLY_FATAL = 4
_BAD_INDEX = re.compile("out of (data bounds|range)|unknown category", re.IGNORECASE)


class Replay:
    """Maps flat inputs to the file's flat outputs. It can be pickled, so a Network can go to another process.

    It runs with onnxruntime's default optimisations, as users and the competition's judge do. They change the rounding.
    """

    def __init__(self, model: ModelProto, inputs: tuple[Port, ...], output_size: int, optimise: bool = True) -> None:
        self._model, self._inputs, self._output_size, self._optimise = model, inputs, output_size, optimise
        self._class_numbers = class_numbers(model.graph)
        keys = map_keys(model.graph)
        self._keys = [keys.get(output.name) for output in model.graph.output]
        try:
            self._runtime = _start_runtime(model, inputs, optimise)
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise Refusal(f"onnxruntime cannot load the file: {error}") from None

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        flat = np.ravel(inputs)
        feeds = {port.name: flat[span].astype(port.dtype).reshape(port.shape) for port, span in spans(self._inputs)}
        try:
            outputs = self._runtime.run(None, feeds)
        except (Fail, InvalidArgument) as error:
            if _BAD_INDEX.search(str(error)):  # a computed index has a domain, as a logarithm has
                return np.full(self._output_size, np.nan)
            raise
        return np.concatenate(list(map(self._numbers, outputs, self._keys)), dtype=np.float64)

    def _numbers(self, output: Any, keys: list[Any] | None) -> np.ndarray:
        if keys is not None:
            return np.array([row[key] for row in output for key in keys])
        if output.dtype == TEXT:
            return np.array([self._class_numbers[name.encode()] for name in output.flat])
        return np.ravel(output)

    def __reduce__(self) -> tuple[type, tuple[ModelProto, tuple[Port, ...], int, bool]]:
        return Replay, (self._model, self._inputs, self._output_size, self._optimise)


def unoptimised(network: Network) -> Network:
    """An imported network with a second session, which runs each node as it is written."""
    assert isinstance(network.replay, Replay)
    model, inputs, output_size, _ = network.replay.__reduce__()[1]
    return replace(network, replay=Replay(model, inputs, output_size, optimise=False))


def _start_runtime(model: ModelProto, inputs: tuple[Port, ...], optimise: bool) -> Any:
    if optimise:
        with suppress(Exception):  # an optimiser may fail on a sound file, or ask for a kernel that is missing
            return start_session(model, optimise=True)
    try:
        return start_session(model)
    except Exception as error:
        if read_opset(model) < _OLDEST_ONNXRUNTIME_OPSET:
            lifted = version_converter.convert_version(model, _OLDEST_ONNXRUNTIME_OPSET)
            del lifted.graph.value_info[:]  # the converter leaves untyped entries, which onnxruntime rejects
            return _start_runtime(lifted, inputs, optimise)
        has_doubles = any(tensor.data_type == TensorProto.DOUBLE for tensor in stored_tensors(model.graph))
        if not (isinstance(error, MissingKernel) and (has_doubles or any(port.dtype == np.float64 for port in inputs))):
            raise
    # onnxruntime lacks some float64 kernels. A float32 copy would be another network, so ONNX's own
    # evaluator runs the file instead. It is slow to import.
    from onnx.reference import ReferenceEvaluator

    return ReferenceEvaluator(model)


def start_session(model: ModelProto, optimise: bool = False) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    if not optimise:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = _LOG_ONLY_FATAL
    # The fallback prints to standard output and then retries on the same provider.
    return onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"], enable_fallback=0)
