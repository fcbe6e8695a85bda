"""Without VNNI, onnxruntime on x86 adds pairs of products with int8 weights in 16 bits, and so runs another network."""

from functools import cache

import numpy as np
from onnx import parser

from .quantisers import Grid
from .refusal import Refusal
from .replay import start_session
from .tensor import Computed

_SAFE_CODE = 64  # two products with 255 then fit
_TERMS = 64
_PROBE = f"""
    <ir_version: 8, opset_import: ["": 13]>
    probe (uint8[rows, {_TERMS}] x, int8[{_TERMS}, {_TERMS}] w) => (int32[rows, {_TERMS}] y) {{
        y = MatMulInteger(x, w)
    }}
"""


def refuse_saturation(weight: np.ndarray | Computed, grid: Grid) -> None:
    if grid.zero.dtype != np.int8 or not sums_saturate():
        return
    if isinstance(weight, Computed) or np.abs(grid.codes_of(weight), dtype=int).max(initial=0) > _SAFE_CODE:
        raise Refusal(
            f"on this processor onnxruntime's sums saturate with int8 weights beyond ±{_SAFE_CODE}; quantise with "
            "reduce_range=True or with uint8 weights, or use a processor with VNNI"
        )


@cache
def sums_saturate() -> bool:
    session, weights = start_session(parser.parse_model(_PROBE)), np.full((_TERMS, _TERMS), 127, np.int8)
    # A single row has a kernel of its own.
    sums = (session.run(None, {"x": np.full((rows, _TERMS), 255, np.uint8), "w": weights})[0] for rows in (1, 8))
    return any((one != _TERMS * 255 * 127).any() for one in sums)
