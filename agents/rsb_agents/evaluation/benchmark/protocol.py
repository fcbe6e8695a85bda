"""What a version of the benchmark fixes."""

import math
from dataclasses import dataclass
from pathlib import Path

from rsb.formats import Arithmetic
from rsb.support import InputError

from ..results import Row, read_rows


@dataclass(frozen=True)
class Protocol:
    name: str
    suite: str
    max_work: float  # for the root and the search together
    baseline: str
    arithmetic: Arithmetic

    @property
    def folder(self) -> Path:
        """It holds the baselines' `results.csv`."""
        return Path(__file__).parent / self.name

    @property
    def legend(self) -> str:
        return (
            f"A run scores 0 if it is unsolved within {self.max_work:g} of whole work, 1 at that cap, "
            "and 1 more for each halving.\n"
            "IQM is the interquartile mean score, with a 95% interval. The last columns are mean scores.\n"
            "Shipped seconds are those of another machine."
        )

    def check_arithmetic(self, wanted: Arithmetic | None, has_further_suites: bool) -> None:
        """Only further suites can take another."""
        if wanted not in (None, self.arithmetic) and not has_further_suites:
            raise InputError(f"the benchmark {self.name} fixes the arithmetic, which is {self.arithmetic}")

    def shipped_rows(self) -> list[Row]:
        return read_rows(self.folder)

    def score(self, row: Row) -> float:
        """0 if unsolved within the cap, 1 at the cap, and one more for each halving of the whole work."""
        if row.within(self.max_work).verdict not in ("sat", "unsat") or row.work is None or row.root_work is None:
            return 0.0
        return 1 + math.log2(self.max_work / max(row.work + row.root_work, _LEAST_WORK))


_LEAST_WORK = 1e7  # about a millisecond; less is no longer told apart

PROTOCOLS = {"v1": Protocol("v1", "hard", 4e10, "schedule", "exact")}


def protocol_named(name: str) -> Protocol:
    if (protocol := PROTOCOLS.get(str(name).lower())) is None:
        raise InputError(f"the benchmark must be one of {', '.join(PROTOCOLS)}, not {name!r}")
    return protocol
