"""The sizes past which a network is refused."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from .refusal import Refusal


@dataclass
class Limit:
    most: int
    unit: str

    def check(self, count: int) -> None:
        if count > self.most:
            raise Refusal(f"over the limit of {self.most:,} {self.unit}")

    def check_shape(self, shape: Iterable[int]) -> None:
        # Python's integers cannot overflow, and an empty axis must not hide a huge one.
        self.check(math.prod(max(int(length), 1) for length in shape))


FILE_BYTES = Limit(512 * 2**20, "bytes in a network, unzipped and with its external data")
NODES = Limit(20_000, "nodes")
NEURONS = Limit(8_000_000, "neurons")
TENSOR_ELEMENTS = Limit(4_000_000, "elements in a computed tensor")
WEIGHTS = Limit(150_000_000, "weights and entries of windows")
MULTIPLICATIONS = Limit(5_000_000_000, "multiplications in convolutions")
HELD_NUMBERS = Limit(400_000_000, "numbers held at once while importing")
