"""A study in TensorBoard, which lists its runs as `study/variant/seed`.

Studies share runs, so each has copies of their logs, between a file of its own settings and one of its result.
"""

import io
import re
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary, SummaryMetadata
from tensorboard.plugins.custom_scalar import layout_pb2, metadata
from tensorboard.plugins.hparams.summary_v2 import hparams_pb
from tensorboard.summary.writer.record_writer import RecordWriter
from tensorboard.util.tensor_util import make_tensor_proto

from rsb.instances import unique_names
from rsb.support import append_to_file, writing
from rsb_agents.training import LISTED, RunFolder

from .curves import Curve
from .findings import Finding
from .folders import REPORT_FILES
from .study import Study, differing_settings

HELD_OUT = "0_held_out/ratio"  # the HParams tab shows the first tags by name
_OURS = f"{LISTED}.*.study"
_FIRST, _LAST = _OURS.replace("*", "0"), _OURS.replace("*", "9")  # TensorBoard reads files in the order of their names
_SECONDS_BETWEEN_COPIES = 5
_LONGEST_NAME = 60


class Board:
    def __init__(self, study: Study, runs: Mapping[str, Sequence[RunFolder]], folder: Path) -> None:
        plain = (re.sub(r"[^\w ,.=+-]|^\.|^$", "_", name[:_LONGEST_NAME]) for name in study.variants)
        names = unique_names([*REPORT_FILES, *plain])[len(REPORT_FILES) :]
        self._study, self._folder, self._variants = study, folder, dict(zip(study.variants, names, strict=True))
        self._runs = {
            self._place(name, seed): run for name in runs for seed, run in zip(study.seeds, runs[name], strict=True)
        }

    def _place(self, variant: str, *seed: int) -> Path:
        return self._folder.joinpath(self._variants[variant], *map(str, seed))

    @contextmanager
    def following(self) -> Iterator[None]:
        """The copies keep up with the runs meanwhile."""
        self._start()
        ended = threading.Event()

        def follow() -> None:
            while not ended.wait(_SECONDS_BETWEEN_COPIES):
                with suppress(OSError):  # the last copy reports it
                    self._copy()

        (thread := threading.Thread(target=follow)).start()
        try:
            yield
        finally:
            ended.set()
            thread.join()
        self._copy()

    def add_results(self, findings: Sequence[Finding], curves: Mapping[str, Mapping[str, Curve]]) -> None:
        for finding in findings[-len(self._variants) :]:
            steps = self._study.variants[finding.name][0].steps
            for seed, ratio in zip(self._study.seeds, finding.seeds, strict=False):
                _write(self._place(finding.name, seed) / _LAST, [(steps, _scalar(HELD_OUT, ratio))])
            points = [
                (int(step), _scalar(f"{kind}/{tag.partition('/')[2]}", value))
                for tag, curve in curves[finding.name].items()
                for kind, values in zip(("seeds_mean", "seeds_low", "seeds_high"), curve[1:], strict=True)
                for step, value in zip(curve.steps, values, strict=True)
            ]
            later = _OURS.replace("*", str(time.time_ns()))  # a running TensorBoard reads no file twice
            _write(self._place(finding.name) / later, [(0, _layout(list(curves[finding.name]))), *points], True)

    def _start(self) -> None:
        wanted = {place / _copy_name(file) for place, run in self._runs.items() for file in run.event_files()}
        for file in set(self._folder.glob(f"**/{_OURS}")) - wanted:
            file.unlink()
        for name, settings in differing_settings(self._study).items():
            shown = {key: value if isinstance(value, int | float) else str(value) for key, value in settings.items()}
            summary = hparams_pb({"0_variant": name} | shown, trial_id=f"{self._study.name}/{name}")
            for seed in self._study.seeds:
                _write(self._place(name, seed) / _FIRST, [(0, summary)])

    def _copy(self) -> None:
        for place, run in self._runs.items():
            for file in run.event_files():
                copied = copy.stat().st_size if (copy := place / _copy_name(file)).exists() else 0
                if copied < file.stat().st_size:
                    append_to_file(copy, file.read_bytes()[copied:])


def _copy_name(file: Path) -> str:
    return _OURS.replace("*", "".join(file.suffixes[2:])[1:])


def _scalar(tag: str, value: float) -> Summary:
    return Summary(value=[Summary.Value(tag=tag, simple_value=value)])


def _layout(tags: Sequence[str]) -> Summary:
    bands, seeds = layout_pb2.Category(title="Variants, with 95% bands"), layout_pb2.Category(title="Every seed")
    for place, tag in enumerate(tags, 1):  # TensorBoard sorts the charts by title
        name = tag.partition("/")[2]
        series = bands.chart.add(title=f"{place}. {name}").margin.series
        series.add(value=f"seeds_mean/{name}", lower=f"seeds_low/{name}", upper=f"seeds_high/{name}")
        seeds.chart.add(title=f"{place}. {name}").multiline.tag.append(f"^{tag}$")
    tensor = make_tensor_proto(layout_pb2.Layout(category=[bands, seeds]).SerializeToString())
    about = SummaryMetadata(plugin_data=SummaryMetadata.PluginData(plugin_name=metadata.PLUGIN_NAME))
    return Summary(value=[Summary.Value(tag=metadata.CONFIG_SUMMARY_TAG, tensor=tensor, metadata=about)])


def _write(file: Path, summaries: Sequence[tuple[int, Summary]], replaces: bool = False) -> None:
    writer, head = RecordWriter(content := io.BytesIO()), [Event(file_version="brain.Event:2")]
    head += [Event(session_log=SessionLog(status=SessionLog.START))] * replaces
    for event in *head, *(Event(step=step, summary=one) for step, one in summaries):
        event.wall_time = time.time()
        writer.write(event.SerializeToString())
    file.parent.mkdir(parents=True, exist_ok=True)
    with writing(file):
        file.write_bytes(content.getvalue())  # a partial file beside it would be read as a log too
