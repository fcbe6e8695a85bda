"""Digests of what instances hold, so that a stored result is not kept for other networks or properties."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from rsb.formats.onnx import weight_files

from .instance import Instance


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def instance_digests(instances: Sequence[Instance]) -> dict[str, str]:
    """By name. A missing file counts as empty, and is left to whoever loads it."""

    @cache
    def of_source(source: Path, is_network: bool) -> bytes:
        return _of_file(source) + (external_weights_digest(source) if is_network else b"")

    def of_instance(instance: Instance) -> str:
        sources = enumerate(instance._sources())
        return digest(b"".join(of_source(one, place == 0) if isinstance(one, Path) else one for place, one in sources))

    return {instance.name: of_instance(instance) for instance in instances}


def external_weights_digest(network: Path) -> bytes:
    """Of the other files in which a network keeps weights; empty if it has none."""
    return b"".join(map(_of_file, weight_files(network)))


def _of_file(path: Path) -> bytes:
    with suppress(OSError):
        if path.is_file():  # a device or a pipe may never end
            with open(path, "rb") as file:
                return hashlib.file_digest(file, "sha256").digest()
    return b""
