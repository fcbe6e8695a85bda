"""Fitting networks, plainly or against perturbed inputs."""

import math
import zlib
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, cross_entropy, linear

from .catalogue import CLASS_COUNT, IMAGE_SHAPE, Architecture, BuiltinNetwork, Method

_BATCH_SIZE = 100
# Sigmoids need large weights to leave their linear part.
_PEAK_LEARNING_RATE = {"relu": 4e-3, "sigmoid": 2e-2, "tanh": 1e-2, "leaky": 4e-3}
_ACTIVATIONS: dict[str, Callable[[], nn.Module]] = {
    "relu": nn.ReLU,
    "sigmoid": nn.Sigmoid,
    "tanh": nn.Tanh,
    "leaky": partial(nn.LeakyReLU, 0.1),
}
_WEIGHT_DECAY = 1.0
_L1_PENALTY = 1e-4
_PGD_STEPS = 3
_PRUNED_SHARE = 0.8  # of each layer's weights, from half-way on

Criterion = Callable[[Tensor, Tensor], Tensor]


class Threat(NamedTuple):
    """How robust training moves the inputs."""

    radius: float  # of an attack
    deviation: float  # of noise
    least: float  # no input moves beyond these
    most: float
    ramp: float = 0.0  # the share of the steps over which the radius grows, as a large one stops all learning at first


class Skip(nn.Sequential):
    def forward(self, inputs: Tensor) -> Tensor:
        return inputs + super().forward(inputs)


def fit(network: BuiltinNetwork, images: Tensor, labels: Tensor, epochs: int = 30) -> nn.Sequential:
    """Train on images in [0, 1]. The seed comes from the name, so no network depends on the rest of the table."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(zlib.crc32(network.name.encode()))
        model, steps = build(network.architecture), epochs * math.ceil(len(images) / _BATCH_SIZE)
        orders = (torch.randperm(len(images)) for _ in range(epochs))
        batches = ((images[own], labels[own]) for order in orders for own in order.split(_BATCH_SIZE))
        descend(model, network.architecture, network.method, batches, steps, Threat(0.06, 0.25, 0, 1), cross_entropy)
    return model


def build(
    architecture: Architecture, shape: tuple[int, ...] = IMAGE_SHAPE, outputs: int = CLASS_COUNT
) -> nn.Sequential:
    activation, model = _ACTIVATIONS[architecture.activation], nn.Sequential()

    def add(layer: nn.Module, keeps_shape: bool) -> None:
        layers = layer, activation()
        model.extend([Skip(*layers)] if architecture.skips and keeps_shape and len(model) > 1 else layers)

    channels = shape[0]
    for convolution in architecture.convolutions:
        sizes = convolution.channels, convolution.kernel, convolution.stride
        add(nn.Conv2d(channels, *sizes, padding=1), sizes == (channels, 3, 1))
        channels = convolution.channels
    model.append(nn.Flatten())
    features = model(torch.zeros(1, *shape)).shape[1]
    for width in architecture.widths:
        layer = nn.Linear(features, width)
        # With torch's default scale the signal fades in deep, narrow networks, and many neurons die.
        gain: Any = architecture.activation.replace("leaky", "relu")
        nn.init.kaiming_uniform_(layer.weight, nonlinearity=gain)
        add(layer, features == width)
        features = width
    return model.append(nn.Linear(features, outputs))


def descend(
    model: nn.Module,
    architecture: Architecture,
    method: Method,
    batches: Iterable[tuple[Tensor, Tensor]],
    steps: int,
    threat: Threat,
    criterion: Criterion,
) -> None:
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=_WEIGHT_DECAY * (method == "decay"))
    peak_rate = _PEAK_LEARNING_RATE[architecture.activation]
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, peak_rate, total_steps=steps)
    pruned: list[tuple[Tensor, Tensor]] = []
    for step, (inputs, targets) in enumerate(batches, 1):
        optimiser.zero_grad()
        grown = threat._replace(radius=threat.radius * (step / max(threat.ramp * steps, step)))
        if method == "noise":
            inputs = (inputs + threat.deviation * torch.randn_like(inputs)).clamp(threat.least, threat.most)
        elif method in ("fgsm", "pgd"):
            inputs = _attack(model, inputs, targets, _PGD_STEPS if method == "pgd" else 1, grown, criterion)
        loss = criterion(model(inputs), targets)
        if method == "l1":
            loss = loss + _L1_PENALTY * sum(parameter.abs().sum() for parameter in model.parameters())
        elif method == "interval":
            radius = torch.full_like(inputs, threat.radius * step / steps / 2)
            centre, radius = _enclosure(model, inputs, radius)
            worst = centre + radius * (1 - 2 * torch.eye(centre.shape[1])[targets])
            loss = loss + criterion(worst, targets) * step / steps / 4
        loss.backward()
        optimiser.step()
        schedule.step()
        if method == "pruned" and step == steps // 2:
            weights = [parameter.data for parameter in model.parameters() if parameter.dim() > 1]
            pruned = [(weight, weight.abs() < weight.abs().quantile(_PRUNED_SHARE)) for weight in weights[:-1]]
        for weight, is_pruned in pruned:
            weight.masked_fill_(is_pruned, 0)


def _enclosure(layer: nn.Module, centre: Tensor, radius: Tensor) -> tuple[Tensor, Tensor]:
    """Of the outputs on a box, by interval arithmetic."""
    if isinstance(layer, nn.Sequential):
        box = centre, radius
        for part in layer:
            box = _enclosure(part, *box)
        return (centre + box[0], radius + box[1]) if isinstance(layer, Skip) else box
    if isinstance(layer, nn.Linear):
        return layer(centre), linear(radius, layer.weight.abs())
    if isinstance(layer, nn.Conv2d):
        return layer(centre), conv2d(radius, layer.weight.abs(), None, layer.stride, layer.padding)
    lower, upper = layer(centre - radius), layer(centre + radius)
    return (lower + upper) / 2, (upper - lower) / 2


def _attack(
    model: nn.Module, inputs: Tensor, targets: Tensor, steps: int, threat: Threat, criterion: Criterion
) -> Tensor:
    """Climb the loss by the sign of its gradient, within the attack radius. One step is FGSM."""
    lower, upper = (inputs - threat.radius).clamp(min=threat.least), (inputs + threat.radius).clamp(max=threat.most)
    step_size = 1.5 * threat.radius / steps
    for _ in range(steps):
        inputs = inputs.detach().requires_grad_()
        (gradient,) = torch.autograd.grad(criterion(model(inputs), targets), inputs)
        inputs = (inputs.detach() + step_size * gradient.sign()).clamp(lower, upper)
    return inputs
