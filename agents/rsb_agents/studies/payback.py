"""What fine-tuning gained, and whether the tuned strategy takes the default's place."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from rsb.strategies import LEARNED, policy_named
from rsb.support import replace_file
from rsb_agents.evaluation import Line, Ratio
from rsb_agents.training import RunFolder

_NOTHING_SOLVED = "No method solved a held-out instance, so nothing can be said; try a smaller --fraction."


def finding(ratio: Ratio, measure: str) -> str:
    if math.isnan(ratio.mean):
        return _NOTHING_SOLVED
    effect = "helped" if ratio.high < 1 else "hurt" if ratio.low > 1 else "made no clear difference"
    return f"Fine-tuning {effect}: {ratio} of the shipped policy's {measure} on held-out instances."


class Tuned:
    """The tuned strategy is kept apart, as the run's own policy becomes the default again if it gained nothing."""

    def __init__(self, folder: RunFolder) -> None:
        self._chosen, self.policy = folder.policy, folder.path / "tuned.safetensors"
        self._seconds = folder.path / "tuning-seconds.txt"

    @contextmanager
    def timed(self, cores: int, goes_on: bool) -> Iterator[None]:
        """Add the block's time to that of earlier commands, unless the tuning had already ended."""
        began, earlier = time.perf_counter(), 0.0
        with suppress(OSError, ValueError):
            earlier = float(self._seconds.read_text()) * goes_on
        try:
            yield
        finally:
            if not self.policy.exists():
                replace_file(self._seconds, f"{earlier + (time.perf_counter() - began) * cores:.1f}\n")

    def forget(self, _: object) -> None:
        """A callback of training, so that an earlier run's file stays until the new run is under way."""
        self.policy.unlink(missing_ok=True)

    def keep(self) -> None:
        if not self.policy.exists():
            replace_file(self.policy, self._chosen.read_bytes())

    def decide(self, shipped: Line, line: Line) -> str:
        """By the whole work, which does not vary between runs."""
        has_gained = line.whole_work_ratio.mean < 1
        replace_file(self._chosen, (self.policy if has_gained else policy_named(LEARNED).file).read_bytes())
        found = finding(line.whole_work_ratio, "whole work")
        if not has_gained:
            return f"{found}\nThe folder keeps the default strategy."
        payback = self._payback((shipped.seconds - line.seconds) / line.instances)
        return f"{found}\nWhere both solved it took {line.time_ratio} of the time, and {payback}."

    def _payback(self, saved: float) -> str:
        """`saved` is in seconds for each instance. One that no method solved counts as a tie."""
        if not saved > 0:
            return "in all it saved none, so the tuning may never pay for itself"
        with suppress(OSError, ValueError, OverflowError):
            count = math.ceil(float(self._seconds.read_text()) / saved)
            return f"the tuning has paid for itself after about {count:,} instances like these"
        return f"{saved:.2g} s less on an instance"
