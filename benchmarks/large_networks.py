"""Seeded convolutional networks for `large.py`, each trained for a moment on synthetic images."""

import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

_ROOM = 1.1


class Residual(nn.Module):
    """The block of VNN-COMP's CIFAR-100 networks, which has no ReLU after its sum."""

    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(
            *_normalised(inputs, outputs, 3, stride, 1), nn.ReLU(), *_normalised(outputs, outputs, 3, 1, 1)
        )
        self.skip = nn.Sequential(*_normalised(inputs, outputs, 1, stride, 0)) if stride > 1 else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return self.branch(x) + self.skip(x)


def _normalised(inputs: int, outputs: int, kernel: int, stride: int, padding: int) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, kernel, stride, padding, bias=False), nn.BatchNorm2d(outputs)]


def resnet() -> nn.Module:
    """2.5 million parameters and 55,460 ReLUs, from 3×32×32 to 100 classes."""
    blocks = (Residual(64 if block == 0 else 128, 128, 1 + (block % 4 == 0)) for block in range(8))
    head = nn.Flatten(), nn.Linear(2048, 100), nn.ReLU(), nn.Linear(100, 100)
    return nn.Sequential(*_normalised(3, 64, 3, 2, 0), nn.ReLU(), *blocks, *head)


def any_size() -> nn.Module:
    """Four convolutions and a mean over the image, to 10 classes."""
    layers = (
        part
        for shape in ((3, 16, 3, 1), (16, 32, 3, 2), (32, 32, 3, 1), (32, 32, 3, 1))
        for part in (*_normalised(*shape, 1), nn.ReLU())
    )
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(32, 10))


def images(labels: Tensor, side: int) -> Tensor:
    """Each class has a coarse pattern of its own, under noise."""
    patterns = torch.rand(100, 3, 4, 4, generator=torch.Generator().manual_seed(1))
    smooth = nn.functional.interpolate(patterns[labels], side, mode="bilinear")
    return (smooth + 0.1 * torch.randn(smooth.shape)).clamp(0, 1)


def trained(make: Callable[[], nn.Module], classes: int, steps: int) -> nn.Module:
    torch.manual_seed(0)
    model = make()
    optimiser = torch.optim.AdamW(model.parameters(), 1e-3)
    for _ in range(steps):
        labels = torch.randint(classes, (32,))
        optimiser.zero_grad()
        nn.functional.cross_entropy(model(images(labels, 32)), labels).backward()
        optimiser.step()
    return model.eval()


def near_a_boundary(model: nn.Module, side: int, radius: float) -> Tensor:
    """A blend of two classes whose margin is a little more than the box takes from it to first order."""
    torch.manual_seed(2)
    first, second = images(torch.arange(2), side)[:, None]
    label, safe, unsafe = model(first).argmax(), 0.0, 1.0
    for _ in range(20):
        share = (safe + unsafe) / 2
        image = torch.lerp(first, second, share).requires_grad_()
        scores = model(image)[0]
        margin = scores[label] - scores[torch.arange(len(scores)) != label].max()
        is_safe = margin > _ROOM * radius * torch.autograd.grad(margin, image)[0].abs().sum()
        safe, unsafe = (share, unsafe) if is_safe else (safe, share)
    return torch.lerp(first, second, safe)


def export(model: nn.Module, image: Tensor, path: Path) -> None:
    """The image goes beside the network."""
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(model, (image,), path, dynamo=False)
    np.save(path.with_suffix(".npy"), image.numpy().ravel())
