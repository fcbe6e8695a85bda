"""The operators on codes that the QOperator format has, spelt as the QDQ nodes from which onnxruntime fuses them."""

from collections.abc import Iterator
from dataclasses import replace

from onnx import AttributeProto, NodeProto, helper

from .quantisers import DEQUANTISE, QUANTISE
from .refusal import Refusal
from .schedule import Step

_UNARY = ("AveragePool", "GlobalAveragePool", "LeakyRelu", "Sigmoid")
# The operator on real numbers, and where the result's scale and the bias stand among the inputs.
_KERNELS: dict[str, tuple[str, int, int | None]] = {
    "QLinearConv": ("Conv", 6, 8),
    "QLinearMatMul": ("MatMul", 6, None),
    "com.microsoft.QGemm": ("Gemm", 7, 6),
    "com.microsoft.QLinearConcat": ("Concat", 0, None),
    **{f"com.microsoft.QLinear{name}": (name, 6, None) for name in ("Add", "Mul")},
    **{f"com.microsoft.QLinear{name}": (name, 3, None) for name in _UNARY},
}


def without_integer_kernels(steps: list[Step]) -> list[Step]:
    names = (name for step in steps for name in (*step.inputs, *step.outputs))
    prefix = "/" * max(map(len, names), default=0)  # longer than any name in the file, with what follows it
    return [part for step in steps for part in (_spelt(step, prefix) if step.operator in _KERNELS else [step])]


def _spelt(step: Step, prefix: str) -> Iterator[Step]:
    operator, scale_at, bias_at = _KERNELS[step.operator]
    attributes, inputs = {one.name: one for one in step.proto.attribute}, (*step.inputs, *[""] * 9)
    for name, usual in {"channels_last": 0, "ceil_mode": 0, **({"alpha": 1} if operator == "Gemm" else {})}.items():
        if name in attributes and ((given := attributes.pop(name)).i or given.f) != usual:
            raise Refusal(f"{step.place}: attribute {name} is supported only as {usual}")

    def part(kind: str, reads: tuple[str, ...], role: str, *own: AttributeProto) -> Step:
        proto = NodeProto(op_type=kind, name=step.proto.name, attribute=own)
        return replace(step, proto=proto, inputs=reads, outputs=(f"{prefix}{step.index}/{role}",))

    is_transposed = "transB" in attributes and attributes["transB"].i
    axis = helper.make_attribute("axis", 0 if operator == "Conv" or is_transposed else -1)
    starts = range(2, len(step.inputs), 3) if operator == "Concat" else range(0, min(scale_at, 6), 3)
    operands = [part(DEQUANTISE, inputs[start : start + 3], str(start), axis) for start in starts]
    if bias_at and inputs[bias_at]:
        yield (scale := part("Mul", (inputs[1], inputs[4]), "scale"))
        operands.append(part(DEQUANTISE, (inputs[bias_at], *scale.outputs), "bias", helper.make_attribute("axis", -1)))
    yield from operands
    last = part(operator, tuple(one.outputs[0] for one in operands), "result", *attributes.values())
    if inputs[scale_at] or operator != "Gemm":
        yield last
        last = part(QUANTISE, (*last.outputs, *inputs[scale_at : scale_at + 2]), "codes")
    yield replace(last, outputs=step.outputs)
