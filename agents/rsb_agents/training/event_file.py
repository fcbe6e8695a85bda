"""A TensorBoard writer with no thread. TensorBoard's own prints a traceback from one when the disk is full."""

import io
import os
import time
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.summary.writer.record_writer import RecordWriter
from torch.utils.tensorboard import FileWriter, SummaryWriter

from rsb.support import append_to_file

from .stored import LISTED, UNLISTED


class _EventFile(FileWriter):
    def __init__(self, folder: Path, listed: bool) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        seconds, nanoseconds = divmod(time.time_ns(), 10**9)  # TensorBoard reads the files in the order of their names
        self._path = folder / f"{LISTED if listed else UNLISTED}.{seconds:010}.{nanoseconds:09}.{os.getpid()}"
        self._pending = io.BytesIO()
        self.add_event(Event(file_version="brain.Event:2"))

    def add_event(self, event: Event, step: int | None = None, walltime: float | None = None) -> None:
        event.wall_time, event.step = walltime or time.time(), int(event.step if step is None else step)
        RecordWriter(self._pending).write(event.SerializeToString())

    def flush(self) -> None:
        records, self._pending = self._pending.getvalue(), io.BytesIO()
        if records:
            append_to_file(self._path, records)

    def close(self) -> None:
        self.flush()


class DirectWriter(SummaryWriter):
    """TensorBoard forgets what earlier files of the folder hold from `purge_step` on."""

    def __init__(self, folder: Path, purge_step: int | None, listed: bool) -> None:
        self._events = _EventFile(folder, listed)
        super().__init__(str(folder))
        if purge_step is not None:
            self._events.add_event(Event(session_log=SessionLog(status=SessionLog.START)), purge_step)

    def _get_file_writer(self) -> FileWriter:
        self.file_writer, self.all_writers = self._events, {self.log_dir: self._events}  # type: ignore[assignment]
        return self._events
