"""What a training run keeps on the disk."""

import json
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

from rsb.strategies import policy_named
from rsb.strategies.policies import POLICY_FILE
from rsb.support import InputError, replace_file
from rsb_agents.settings import Settings, as_yaml, flat_settings, layered_settings, read_yaml

from .inputs import Inputs, reads_own_files
from .provenance import Provenance, Sources
from .stored import LISTED, OPENER_FILE, STARTED_FILE, STARTS_FILE, STATE_FILE, UNLISTED

_SCORE_FORMAT, _INPUTS_FORMAT = 3, 1


class Score(NamedTuple):
    """How a policy did on the validation instances, beside FSB, the schedule or the smallest trees."""

    ratio: float  # geometric mean of the subproblems, against FSB's; or of the work, against the schedule's
    solved: float  # share of the instances that were decided within the cap
    baseline_solved: float


class RunFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = path = Path(path)
        self.settings, self.policy, self.weights = (
            path / "settings.yaml",
            path / POLICY_FILE,
            path / "agent.safetensors",
        )
        self.logs, self.checkpoint = path / "tensorboard", path / "checkpoint"
        self._score = path / "score.json"  # written last
        self._inputs = path / "input-digests.json"
        self.provenance = Provenance(path)

    def log_folder(self, name: str = "") -> Path:
        """Where the run's events are, or else a new folder, by whose name TensorBoard will list the run."""
        return next((file.parent for file in self.event_files()), self.logs / name)

    @property
    def holds_run(self) -> bool:
        return any(part.exists() for part in (self.settings, self.policy, self.weights, self.logs, self.checkpoint))

    @property
    def finished(self) -> bool:
        return self._score.exists()

    @property
    def _has_trained(self) -> bool:
        return self.finished or (self.checkpoint / STATE_FILE).exists()

    @property
    def has_unknown_inputs(self) -> bool:
        """Whether it trained on files of the user's and kept no digests of them, as the first release did."""
        return self._has_trained and not self._inputs.exists() and reads_own_files(self.saved_settings())

    def saved_settings(self) -> Settings:
        return layered_settings([(str(self.settings), read_yaml(self.settings))])

    def check_resumable(self, settings: Settings, inputs: Inputs) -> None:
        if self.policy.exists() and not (self.finished or self._checkpoint_files()):
            raise InputError(f"{self.path}: holds a policy but no checkpoint; only --overwrite starts it again")
        if difference := self.difference(settings, inputs):
            raise InputError(f"{self.path}: {difference}")

    def difference(self, settings: Settings, inputs: Inputs) -> str | None:
        """Why the run here is not one of these settings and inputs. None proves nothing under `has_unknown_inputs`."""
        saved, given = (
            flat_settings(one) | {"arithmetic": one.common_arithmetic} for one in (self.saved_settings(), settings)
        )
        for name in saved | given:
            if _plain(value := given.get(name, "unset")) != saved.get(name, "unset"):
                return f"its run has {name} {saved.get(name, 'unset')}, so it cannot resume with {value}"
        if not self._has_trained:
            return None  # it starts from nothing in any case
        recorded = self._recorded_inputs()
        start = settings.start_from and self.provenance.located(settings).start_from
        if start and policy_named(start).file.resolve() == self.policy.resolve():
            recorded.pop("start_from", None)  # the run itself replaces that policy
        for name, digest in inputs.items():
            if recorded.get(name, digest) != digest:
                return f"the files of {name} {saved[name]} have changed; restore them or pass --overwrite"
        return None

    def record_inputs(self, inputs: Inputs) -> None:
        """Once for a run. Today's files cannot vouch for what it has already learned from."""
        if not (self._inputs.exists() or self._has_trained):
            replace_file(self._inputs, json.dumps({"format": _INPUTS_FORMAT, "digests": inputs}, indent=1) + "\n")

    def _recorded_inputs(self) -> Inputs:
        if not self._inputs.exists():
            return {}
        with suppress(ValueError, KeyError, TypeError):
            stored = json.loads(self._inputs.read_bytes())
            if stored["format"] == _INPUTS_FORMAT:
                return dict(stored["digests"])
        raise InputError(f"{self._inputs}: damaged, or not of format {_INPUTS_FORMAT}")

    def start(self, settings: Settings, sources: Sources | None = None) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        self._clear_results()
        if sources is not None:
            self.provenance.write(sources)
        replace_file(self.settings, as_yaml(asdict(settings)))
        self.checkpoint.mkdir(exist_ok=True)
        (self.checkpoint / STARTED_FILE).touch()  # a policy may be saved before the first checkpoint

    def clear(self) -> None:
        self._clear_results()
        self.settings.unlink(missing_ok=True)
        self.provenance.clear()

    def finish(self, score: Score, baseline: str, arithmetic: str) -> None:
        stored = {"format": _SCORE_FORMAT, **score._asdict(), "baseline": baseline, "arithmetic": arithmetic}
        replace_file(self._score, json.dumps(stored) + "\n")
        self._remove(self._checkpoint_files())

    def _checkpoint_files(self) -> list[Path]:
        patterns = f"{STATE_FILE}*", STARTED_FILE, OPENER_FILE, STARTS_FILE, "replay-*.safetensors*"
        return [file for pattern in patterns for file in self.checkpoint.glob(pattern)]

    def event_files(self) -> list[Path]:
        """In the order of their writing."""
        patterns = (f"{folder}/{kind}.*" for folder in (".", "*,seed=*") for kind in (LISTED, UNLISTED))
        return sorted((file for one in patterns for file in self.logs.glob(one)), key=lambda file: file.suffixes[2:])

    def _clear_results(self) -> None:
        logs = self.event_files()
        self._remove([self._score, self.weights, self.policy, *self._checkpoint_files(), *logs, self._inputs])

    def _remove(self, files: list[Path]) -> None:
        """By name, because a user may keep files of their own in these folders."""
        for file in files:
            file.unlink(missing_ok=True)
        for folder in self.checkpoint, *self.logs.glob("*,seed=*"), self.logs:
            with suppress(OSError):
                folder.rmdir()

    def score(self) -> Score:
        return self._read_score()[0]

    def scored_arithmetic(self) -> str:
        return self._read_score()[1]

    def _read_score(self) -> tuple[Score, str]:
        try:
            stored = json.loads(self._score.read_bytes())
            if stored["format"] in (1, 2, _SCORE_FORMAT):
                stored.setdefault("baseline_solved", stored.get("fsb_solved"))  # its name until format 3
                arithmetic = "exact" if stored["format"] == 1 else str(stored["arithmetic"])
                return Score(*(float(stored[name]) for name in Score._fields)), arithmetic
        except (ValueError, KeyError, TypeError):
            pass
        raise InputError(f"{self._score}: damaged, or not of format 1 to {_SCORE_FORMAT}")


def _plain(value: object) -> object:
    return list(value) if isinstance(value, tuple) else value  # as YAML gives it back
