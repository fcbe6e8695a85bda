"""The refusal of an unknown operator, with what to do about it."""

from collections.abc import Container

from .refusal import Refusal
from .schedule import Step

# Each has the starts of operators' names, and advice for some producers. "" stands for all others.
_KINDS: list[tuple[tuple[str, ...], dict[str, str]]] = [
    (
        ("Bernoulli", "Multinomial", "Random"),
        {
            "pytorch": "it samples at random, so export in evaluation mode, and a policy with deterministic=True",
            "": "it samples at random, so export a deterministic network",
        },
    ),
    (
        ("ConvInteger", "DynamicQuantize", "MatMulInteger"),
        {"": "quantise the network with quantize_static, not dynamically"},
    ),
    (("com.microsoft.QLinear",), {"": "leave that node unquantised, as with nodes_to_exclude"}),
    (("com.microsoft.Quantize", "com.microsoft.Dequantize"), {"": "quantise to 8 bits, without UseQDQContribOps"}),
    (
        ("Scan", "Sequence", "SplitToSequence", "ConcatFromSequence"),
        {
            "pytorch": "export the module with fixed shapes and without torch.jit.script, so that loops are unrolled",
            "tf2onnx": "build recurrent layers with unroll=True",
            "skl2onnx": "models that keep their training data, such as nearest neighbours, cannot be verified",
            "": "export the network with its loops unrolled",
        },
    ),
    (("ai.onnx.ml.TreeEnsemble",), {"": "decision trees need a verifier for trees"}),
    (("com.microsoft.",), {"": "use the file from before onnxruntime optimised it"}),
    (("org.pytorch.", "pkg.torch."), {"": "export without operator_export_type and custom operators"}),
]
_OTHERWISE = {
    "pytorch": "replace the module that it comes from, or try the other exporter (dynamo=True or False)",
    "tf2onnx": "replace the Keras layer that it comes from",
    "skl2onnx": "leave that step out of the pipeline, and state the property on the step's outputs",
}


def refuse_unknown_operators(steps: list[Step], known: Container[str], producer: str) -> None:
    unknown = [step for step in steps if step.operator not in known]
    # Particular advice comes first: the other unknown operators tend to vanish once it is followed.
    for starts, advice in (*_KINDS, (("",), _OTHERWISE)):
        for step in unknown:
            if str(step.operator).startswith(starts):  # in a damaged file it can be bytes
                cause = f"{step.place}: operator {step.operator} is not supported"
                raise Refusal("; ".join(filter(None, [cause, advice.get(producer, advice.get(""))])))
