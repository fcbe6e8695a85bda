"""A frozen actor of a user's own design, kept in the policy file as ONNX."""

import numpy as np
import onnx
from onnx.external_data_helper import uses_external_data

from rsb.compiled import CALL, PRODUCT, WIDTH, spend
from rsb.formats.onnx import start_session, stored_tensors
from rsb.strategies.features import Description
from rsb.support import InputError

ONNX_ENTRY = "onnx"


class OnnxNetwork:
    """The graph maps `features` [1, rows, width] and `mask` [1, rows] to log weights [1, rows]."""

    def __init__(self, content: np.ndarray, rows: int, width: int) -> None:
        try:
            model = onnx.load_from_string(content.tobytes())
            if any(map(uses_external_data, stored_tensors(model.graph))):
                raise ValueError("it refers to another file")
            self._session, self._weights = start_session(model), content.size // 4
            ones = np.ones(rows, np.float32)
            self.logits(Description(rows, ones, ones, np.zeros((rows, width), np.float32)))
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise InputError(f"onnxruntime cannot run the actor on {width} features: {error}") from None

    def logits(self, description: Description) -> np.ndarray:
        count, omega = description.count, description.omega
        mask = (np.arange(len(omega)) < count).astype(np.float32)
        (weights,) = self._session.run(None, {"features": description.features[None], "mask": mask[None]})
        spend(CALL, 30)
        spend(PRODUCT, len(omega) * self._weights // WIDTH)
        return weights[0, :count] + np.log(omega[:count])
