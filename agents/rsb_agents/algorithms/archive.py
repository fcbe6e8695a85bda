"""The zip files that stand in for Stable-Baselines3's pickles: JSON, arrays, and perhaps a frozen policy."""

import io
import json
import zipfile
import zlib
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, NamedTuple

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from rsb.strategies.features import OwnCode
from rsb.strategies.policies import POLICY_FILE, Policy, load_policy
from rsb.support import InputError, replace_file

Place = str | Path | io.BufferedIOBase
Kind = Literal["agent", "networks", "replay buffer"]
_FORMAT = 1
_SUFFIXES = {"agent": ".zip", "networks": ".zip", "replay buffer": ".pkl"}  # as Stable-Baselines3 names its files
_ABOUT, _ARRAYS = "about.json", "arrays.safetensors"


class Archive(NamedTuple):
    name: str
    about: dict[str, Any]
    arrays: dict[str, np.ndarray]
    policy_bytes: bytes

    def policy(self, own: OwnCode) -> Policy:
        with TemporaryDirectory() as folder:
            (file := Path(folder, POLICY_FILE)).write_bytes(self.policy_bytes)
            try:
                return load_policy(file, own)
            except InputError as error:
                cause = str(error).removeprefix(f"{file}: ").partition("; add :")[0]
                advice = "; pass an env with that code" if "made for your own" in cause else ""
                raise InputError(f"{self.name}: {cause}{advice}") from None


def write_archive(
    place: Place, kind: Kind, about: dict[str, Any], arrays: dict[str, np.ndarray], policy: Policy | None = None
) -> None:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive, TemporaryDirectory() as folder:
        archive.writestr(_ABOUT, json.dumps({"format": _FORMAT, "kind": kind, **about}, indent=1))
        archive.writestr(_ARRAYS, save({name: np.array(array, order="C") for name, array in arrays.items()}))
        if policy is not None:
            policy.save(file := Path(folder, POLICY_FILE))
            archive.writestr(POLICY_FILE, file.read_bytes())
    if isinstance(place, str | Path):
        path = Path(place) if Path(place).suffix else Path(f"{place}{_SUFFIXES[kind]}")
        path.parent.mkdir(parents=True, exist_ok=True)
        replace_file(path, content.getvalue())
    else:
        place.write(content.getvalue())


def read_archive(place: Place, *kinds: Kind) -> Archive:
    if isinstance(place, str | Path) and not Path(place).is_file():
        if not (found := [name for name in (f"{place}{_SUFFIXES[kinds[0]]}", f"{place}.zip") if Path(name).is_file()]):
            raise InputError(f"{place}: no such file")
        place = found[0]
    name = str(place if isinstance(place, str | Path) else getattr(place, "name", "the stream"))
    try:
        with zipfile.ZipFile(place) as archive:
            about = json.loads(archive.read(_ABOUT))
            version, kind = about["format"], about["kind"]
            arrays = load(archive.read(_ARRAYS)) if version == _FORMAT else {}
            policy = archive.read(POLICY_FILE) if POLICY_FILE in archive.namelist() else b""
    except (zipfile.BadZipFile, zlib.error, SafetensorError, EOFError, KeyError, RuntimeError, TypeError, ValueError):
        raise InputError(f"{name}: damaged, or not saved by RSB, which never reads pickles") from None
    if version != _FORMAT:
        raise InputError(f"{name}: its format is {version!r}, not {_FORMAT}")
    if kind not in kinds:
        raise InputError(f"{name}: holds the saved {kind}, not the {kinds[0]}")
    return Archive(name, about, arrays, policy)
