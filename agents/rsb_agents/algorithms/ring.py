"""An array that is added to at one end and dropped from at the other."""

import numpy as np


class Ring:
    """Its rows are numbered from the first that was ever added. The number -1 gives a row of zeros."""

    def __init__(self) -> None:
        self.first = self.end = 0
        self._rows = np.zeros(1)  # the last stays zero

    def __getitem__(self, numbers: np.ndarray | int) -> np.ndarray:
        return self._rows.take(np.where(numbers < 0, -1, numbers % max(len(self._rows) - 1, 1)), axis=0)

    def since(self, number: int) -> np.ndarray:
        return self[np.arange(number, self.end)]

    def extend(self, rows: np.ndarray, growth: float) -> None:
        """If they do not fit, it makes `growth` times the room that is needed."""
        if (needed := self.end - self.first + len(rows)) >= len(self._rows):
            old, size = self._rows[:-1], self.end - self.first
            self._rows = np.zeros((int(growth * needed) + 1, *rows.shape[1:]), rows.dtype)
            if size:
                head = old[self.first % len(old) :][:size]
                self._write(self.first, head)
                self._write(self.first + len(head), old[: size - len(head)])
        self._write(self.end, rows)
        self.end += len(rows)

    def _write(self, number: int, rows: np.ndarray) -> None:
        room = self._rows[:-1]
        head = room[number % len(room) :][: len(rows)]
        head[:], room[: len(rows) - len(head)] = rows[: len(head)], rows[len(head) :]
