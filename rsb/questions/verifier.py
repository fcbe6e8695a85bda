"""The verifier with a question's options."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from rsb.formats import Arithmetic, Network, Property, Region
from rsb.formats.onnx import Shape, read_network
from rsb.formats.queries import Candidate, Demand, Source
from rsb.jobs import cores
from rsb.search import Result, Strategy, Verification
from rsb.support import NEVER, Deadline

from ..api import MAX_THREADS, check_options, chosen_strategy

_EVERYWHERE = np.array([[-np.inf], [np.inf]])


class Verifier:
    def __init__(
        self, strategy: str | Path | Strategy | None, timeout: float | None, max_work: float | None,
        threads: int | None, arithmetic: Arithmetic,
    ) -> None:  # fmt: skip
        self.threads = min(cores(), MAX_THREADS) if threads is None else threads
        check_options(timeout, max_work, self.threads, arithmetic)
        self.timeout, self.max_work, self.arithmetic = timeout, max_work, arithmetic
        self._strategy = chosen_strategy(strategy)
        name = getattr(strategy, "__qualname__", type(strategy).__name__) if callable(strategy) else strategy
        self.effort = f"{name or 'learned'}, timeout {timeout and float(timeout)}, work {max_work and float(max_work)}"

    def read(self, source: Source, shape: Shape | None, seen: Sequence[int], box: np.ndarray | None = None) -> Network:
        """Symbolic axes get the lengths that were `seen`. A lone batch axis stays 1, so that no two rows merge."""
        declared = seen if len(seen) > 1 and seen[0] == 1 else (1, *seen)
        demand = Demand(None, None, lambda: _EVERYWHERE if box is None else box, [declared])
        return Candidate(source, read_network, NEVER, self.arithmetic, shape).fitted(demand).network

    def search(
        self, network: Network, region: Region, deadline: Deadline, max_work: float | None, threads: int
    ) -> Result:
        verification = Verification(network, property_of(network, region), threads=threads)
        return verification.run(self._strategy, deadline, None, max_work)


def property_of(network: Network, region: Region) -> Property:
    return Property(network.input_size, network.output_size, (region,), np.zeros(network.input_size, bool))
