"""Fit one catalogued network to labelled images."""

import math
import zlib

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from .catalogue import CLASS_COUNT, IMAGE_SHAPE, Architecture, BuiltinNetwork, Method

_BATCH_SIZE = 100
_PEAK_LEARNING_RATE = {"relu": 4e-3, "sigmoid": 2e-2}  # sigmoids need large weights to leave their linear part
_WEIGHT_DECAY = 1.0
_L1_PENALTY = 1e-4
_NOISE_DEVIATION = 0.25
_ATTACK_RADIUS = 0.06
_PGD_STEPS = 3


def fit(network: BuiltinNetwork, images: Tensor, labels: Tensor, epochs: int = 30) -> nn.Sequential:
    """Train on images in [0, 1]. The seed comes from the name, so no network depends on the rest of the table."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(zlib.crc32(network.name.encode()))
        model = _build(network.architecture)
        peak_rate = _PEAK_LEARNING_RATE[network.architecture.activation]
        optimiser = torch.optim.AdamW(model.parameters(), weight_decay=_WEIGHT_DECAY * (network.method == "decay"))
        steps = epochs * math.ceil(len(images) / _BATCH_SIZE)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, peak_rate, total_steps=steps)
        for _ in range(epochs):
            for batch in torch.randperm(len(images)).split(_BATCH_SIZE):
                optimiser.zero_grad()
                _loss(model, network.method, images[batch], labels[batch]).backward()
                optimiser.step()
                schedule.step()
    return model


def _build(architecture: Architecture) -> nn.Sequential:
    activation = {"relu": nn.ReLU, "sigmoid": nn.Sigmoid}[architecture.activation]
    model = nn.Sequential()
    channels = IMAGE_SHAPE[0]
    for convolution in architecture.convolutions:
        model.append(nn.Conv2d(channels, convolution.channels, convolution.kernel, convolution.stride, padding=1))
        model.append(activation())
        channels = convolution.channels
    model.append(nn.Flatten())
    features = model(torch.zeros(1, *IMAGE_SHAPE)).shape[1]
    for width in architecture.widths:
        layer = nn.Linear(features, width)
        # With torch's default scale the signal fades in deep, narrow networks, and many neurons die.
        nn.init.kaiming_uniform_(layer.weight, nonlinearity=architecture.activation)
        model.extend([layer, activation()])
        features = width
    return model.append(nn.Linear(features, CLASS_COUNT))


def _loss(model: nn.Module, method: Method, images: Tensor, labels: Tensor) -> Tensor:
    if method == "noise":
        images = (images + _NOISE_DEVIATION * torch.randn_like(images)).clamp(0, 1)
    elif method in ("fgsm", "pgd"):
        images = _attack(model, images, labels, steps=_PGD_STEPS if method == "pgd" else 1)
    loss = cross_entropy(model(images), labels)
    if method == "l1":
        loss = loss + _L1_PENALTY * sum(parameter.abs().sum() for parameter in model.parameters())
    return loss


def _attack(model: nn.Module, images: Tensor, labels: Tensor, steps: int) -> Tensor:
    """Climb the loss by the sign of its gradient, within the attack radius. One step is FGSM."""
    lower, upper = (images - _ATTACK_RADIUS).clamp(min=0), (images + _ATTACK_RADIUS).clamp(max=1)
    step_size = 1.5 * _ATTACK_RADIUS / steps
    for _ in range(steps):
        images = images.detach().requires_grad_()
        (gradient,) = torch.autograd.grad(cross_entropy(model(images), labels), images)
        images = (images.detach() + step_size * gradient.sign()).clamp(lower, upper)
    return images
