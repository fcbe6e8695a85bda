"""Digests of what instances hold, so that a stored result is not kept for other networks or properties."""

import gzip
import hashlib
import zlib
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from google.protobuf.message import DecodeError
from onnx import ModelProto

from rsb.formats.onnx import stored_tensors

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
    with suppress(OSError, EOFError, ValueError, zlib.error, DecodeError):
        content = network.read_bytes()
        content = gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content
        if b"location" in content:  # most networks need no parsing
            tensors = stored_tensors(ModelProto.FromString(content).graph)
            names = {entry.value for tensor in tensors for entry in tensor.external_data if entry.key == "location"}
            return b"".join(_of_file(network.parent / name) for name in sorted(names))
    return b""


def _of_file(path: Path) -> bytes:
    with suppress(OSError):
        if path.is_file():  # a device or a pipe may never end
            with open(path, "rb") as file:
                return hashlib.file_digest(file, "sha256").digest()
    return b""
