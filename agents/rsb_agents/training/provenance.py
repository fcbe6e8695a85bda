"""What a run folder keeps so that it can be run again from anywhere: copies of its sources, and the versions."""

import inspect
import json
import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from rsb.instances import is_built_in_suite
from rsb.strategies import policy_named
from rsb.strategies.features import MENU_NAMES
from rsb.strategies.policies import POLICY_FILE
from rsb.support import InputError, files_of, is_plugin, replace_file
from rsb_agents.settings import Settings, flat_settings, suite_names, with_changes

from .versions import changed_versions, present_versions

_FORMAT = 1
_COPIES = "source-copies"


class Sources(NamedTuple):
    """All is read before anything is written, because a run may start from the copies that it replaces."""

    places: dict[str, str]  # for each path in the settings: its copy within the folder, or else its absolute path
    copies: dict[str, bytes]


class Provenance:
    def __init__(self, run: Path) -> None:
        self._run, self._file = run, run / "provenance.json"

    @property
    def exists(self) -> bool:
        return self._file.exists()

    @property
    def verifier_version(self) -> int:
        """That under which the run began. The first release kept no record."""
        return self._read().get("verifier_version", 1)

    def gather(self, settings: Settings, algorithm: type | None = None) -> Sources:
        """`algorithm` is a class that the settings know only by its name."""
        sources, folders = Sources({}, {}), dict[Path, str]()
        plugins = [name for _, name in _paths_in(settings) if is_plugin(name)]
        for name in [*plugins, *_file_of_class(algorithm)]:
            own, *neighbours = files_of(name)
            if own.parent not in folders:
                names = (f"{own.parent.name or 'root'}{f'-{k}' if k > 1 else ''}" for k in count(1))
                folders[own.parent] = next(free for free in names if free not in folders.values())
            for file in own, *(file for file in neighbours if file.is_relative_to(own.parent)):
                copy = Path(_COPIES, folders[own.parent], file.relative_to(own.parent)).as_posix()
                sources.copies[copy] = file.read_bytes()
                if file == own and name in plugins:
                    sources.places[_path_of(name)] = copy
        for key, name in _paths_in(settings):
            if key == "start_from":
                sources.places[name] = f"{_COPIES}/{POLICY_FILE}"
                sources.copies[sources.places[name]] = policy_named(name).file.read_bytes()
            elif key == "env.menu":
                sources.places[name] = f"{_COPIES}/menu.json"
                sources.copies[sources.places[name]] = Path(name).read_bytes()
            elif not is_plugin(name):  # a suite's networks may take gigabytes
                path, run = Path(name).absolute(), self._run.absolute()
                sources.places[name] = (path.relative_to(run) if path.is_relative_to(run) else path).as_posix()
        return sources

    def write(self, sources: Sources) -> None:
        earlier = self._listed_copies()
        for name, content in sources.copies.items():
            (self._run / name).parent.mkdir(parents=True, exist_ok=True)
            replace_file(self._run / name, content)
        record = {"format": _FORMAT, "places": sources.places, "copies": list(sources.copies), **present_versions()}
        replace_file(self._file, json.dumps(record, indent=1) + "\n")
        self._remove(earlier - sources.copies.keys())

    def clear(self) -> None:
        self._remove(self._listed_copies())
        self._file.unlink(missing_ok=True)

    def located(self, settings: Settings, prefer_copies: bool = False) -> Settings:
        """The settings with the folder's own record in place of each path that leads nowhere, or of every path."""
        places, flat, changes = self._read().get("places", {}), flat_settings(settings), dict[str, Any]()
        for key, name in _paths_in(settings):
            path = _path_of(name)
            if path in places and (prefer_copies or not _exists(key, path)) and (self._run / places[path]).exists():
                new, value = f"{self._run.absolute() / places[path]}{name[len(path) :]}", changes.get(key, flat[key])
                changes[key] = [new if one == name else one for one in value] if isinstance(value, list) else new
        return with_changes(settings, changes) if changes else settings

    def changed_versions(self) -> list[str]:
        return changed_versions(record) if (record := self._read()) else []

    def _read(self) -> dict[str, Any]:
        if not self._file.exists():
            return {}
        with suppress(ValueError, KeyError, TypeError, AttributeError):
            record = {"verifier_version": 1} | json.loads(self._file.read_bytes())
            texts = [*record["places"].values(), *record["copies"], *record["packages"], record["python"]]
            is_known = record["format"] == _FORMAT and type(record["verifier_version"]) is int
            if is_known and all(isinstance(text, str) for text in [*texts, record["commit"] or ""]):
                return record
        raise InputError(f"{self._file}: damaged, or not of format {_FORMAT}")

    def _listed_copies(self) -> set[str]:
        with suppress(InputError):  # --overwrite must get past a damaged record
            return set(self._read().get("copies", ()))
        return set()

    def _remove(self, copies: set[str]) -> None:
        """By name, and nothing outside the folder of copies, whatever the record lists."""
        top = (self._run / _COPIES).resolve()
        for file in (file for name in copies if (file := (self._run / name).resolve()).is_relative_to(top)):
            file.unlink(missing_ok=True)
            with suppress(OSError):
                for folder in file.relative_to(top).parents:
                    (top / folder).rmdir()


def _paths_in(settings: Settings) -> Iterator[tuple[str, str]]:
    """Each setting that names a file of the user's, with that name."""
    for key, value in flat_settings(settings).items():
        if key in ("env.suite", "validation.suite"):
            yield from ((key, name) for name in suite_names(value) if not is_built_in_suite(name))
        elif (
            is_plugin(value)
            or (key == "start_from" and value and value.lower() != "rsb")
            or (key == "env.menu" and value and value.lower() not in MENU_NAMES)
        ):
            yield key, value


def _path_of(name: str) -> str:
    return name.rpartition(":")[0] if is_plugin(name) else name


def _exists(key: str, path: str) -> bool:
    return os.path.exists(os.path.join(path, POLICY_FILE) if key == "start_from" and os.path.isdir(path) else path)


def _file_of_class(kind: type | None) -> list[str]:
    """Found through a method, because a class from a plug-in or a script belongs to no module that can be imported."""
    files = {inspect.getsourcefile(member) for member in vars(kind or object).values() if inspect.isfunction(member)}
    ours = Path(__file__).parents[1]
    return [
        f"{file}:" for file in sorted(filter(None, files)) if os.path.isfile(file) and ours not in Path(file).parents
    ]
