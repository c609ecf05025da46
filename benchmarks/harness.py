"""Time our work beside a peer's, in the same run.

A benchmark module has a `rows()` that yields `Row`s; `python benchmarks/run.py` gathers them.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    """`target` is the least ratio of the peer's time to ours that we aim for."""

    work: str
    peer: str
    ours_seconds: float
    peer_seconds: float
    target: float | None = None
    note: str = ""

    @property
    def ratio(self) -> float:
        return self.peer_seconds / self.ours_seconds

    def __str__(self) -> str:
        goal = ""
        if self.target is not None:
            goal = f"{self.target:.3g}x, {'met' if self.ratio >= self.target else 'missed'}"
        times = (_duration(self.ours_seconds), _duration(self.peer_seconds))
        cells = (self.work, self.peer, *times, f"{self.ratio:.3g}x", goal, self.note)
        return "| " + " | ".join(cells) + " |"


def race(
    ours: Callable[[], object], peer: Callable[[], object], *, repeats: int = 5, calls: int = 1
) -> tuple[float, float]:
    """The best time a call of each, taken in turn so that both meet the same noise."""
    laps = [(seconds(ours, calls), seconds(peer, calls)) for _ in range(repeats)]
    return min(lap[0] for lap in laps), min(lap[1] for lap in laps)


def seconds(work: Callable[[], object], calls: int = 1) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        work()
    return (time.perf_counter() - start) / calls


def _duration(value: float) -> str:
    for unit, size in (("s", 1.0), ("ms", 1e-3)):
        if value >= size:
            return f"{value / size:.3g} {unit}"
    return f"{value / 1e-6:.3g} µs"
