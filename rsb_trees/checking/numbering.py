"""A growing set of keys, numbered in the order of their arrival."""

import numpy as np

_LONGEST_RUN = 1 << 22  # merging longer ones would hold up the check of the deadline


class Numbering:
    def __init__(self, dtype: np.dtype) -> None:
        self.count, self._keys = 0, np.empty(1024, dtype)
        self._runs: list[tuple[np.ndarray, np.ndarray]] = []  # sorted keys with their numbers, each half the last

    @property
    def keys(self) -> np.ndarray:
        return self._keys[: self.count]

    def add(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The number of each key, and the first place of each that is new, in the order of their numbers."""
        distinct, firsts, back = np.unique(keys, return_index=True, return_inverse=True)
        numbers, runs = np.full(len(distinct), -1, np.int32), self._runs
        for known, its_numbers in runs:
            at = np.searchsorted(known, distinct).clip(max=len(known) - 1)
            is_known = known[at] == distinct
            numbers[is_known] = its_numbers[at[is_known]]
        if len(new := np.flatnonzero(numbers < 0)):
            first, self.count = self.count, self.count + len(new)
            numbers[new] = np.arange(first, self.count)
            self._keys = extended(self._keys, first, distinct[new])
            runs.append((distinct[new], numbers[new]))
            while len(runs) > 1 and len(runs[-2][0]) < min(2 * len(runs[-1][0]), _LONGEST_RUN - len(runs[-1][0])):
                merged, its_numbers = map(np.concatenate, zip(runs.pop(), runs.pop(), strict=True))
                order = np.argsort(merged, kind="stable")
                runs.append((merged[order], its_numbers[order]))
        return numbers[back], firsts[new]


def extended(array: np.ndarray, used: int, values: np.ndarray) -> np.ndarray:
    """With the values after those that are used, and room to spare if it had to grow."""
    if (end := used + len(values)) > len(array):
        array, old = np.empty(end * 3 // 2, array.dtype), array
        array[:used] = old[:used]
    array[used:end] = values
    return array
