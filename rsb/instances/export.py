"""Write a fitted network as a plain ONNX graph. torch's exporter would add stack traces and local paths."""

import onnx
from onnx import helper, numpy_helper
from torch import nn

from .catalogue import CLASS_COUNT, IMAGE_SHAPE
from .fitting import Skip

_OPERATORS = {
    nn.Conv2d: "Conv",
    nn.Flatten: "Flatten",
    nn.LeakyReLU: "LeakyRelu",
    nn.Linear: "Gemm",
    nn.ReLU: "Relu",
    nn.Sigmoid: "Sigmoid",
    nn.Tanh: "Tanh",
    Skip: "Add",
}
# Old versions, so that other verifiers can read the files too.
_OPSET = 13
_IR_VERSION = 7


def to_onnx(
    model: nn.Sequential, name: str, shape: tuple[int, ...] = IMAGE_SHAPE, classes: int = CLASS_COUNT
) -> onnx.ModelProto:
    layers = [one for part in model for one in ((*part, part) if isinstance(part, Skip) else (part,))]
    values = ["image", *(f"hidden{index}" for index in range(len(layers) - 1)), "logits"]
    nodes, weights = [], []
    for index, layer in enumerate(layers):
        layer_weights = [
            numpy_helper.from_array(parameter.detach().numpy(), f"{kind}{index}")
            for kind, parameter in layer.named_parameters(recurse=False)
        ]
        inputs = [values[index], *(weight.name for weight in layer_weights)]
        inputs += [values[index - len(layer)]] if isinstance(layer, Skip) else []
        node = helper.make_node(_OPERATORS[type(layer)], inputs, [values[index + 1]])
        node.attribute.extend(helper.make_attribute(key, value) for key, value in _attributes(layer).items())
        nodes.append(node)
        weights.extend(layer_weights)
    image = helper.make_tensor_value_info(values[0], onnx.TensorProto.FLOAT, [1, *shape])
    logits = helper.make_tensor_value_info(values[-1], onnx.TensorProto.FLOAT, [1, classes])
    graph = helper.make_graph(nodes, name, [image], [logits], weights)
    exported = helper.make_model(graph, ir_version=_IR_VERSION, opset_imports=[helper.make_opsetid("", _OPSET)])
    onnx.checker.check_model(exported, full_check=True)
    return exported


def _attributes(layer: nn.Module) -> dict[str, object]:
    if isinstance(layer, nn.Conv2d):
        return {"kernel_shape": layer.kernel_size, "strides": layer.stride, "pads": layer.padding * 2}
    if isinstance(layer, nn.Linear):
        return {"transB": 1}
    return {"alpha": layer.negative_slope} if isinstance(layer, nn.LeakyReLU) else {}
