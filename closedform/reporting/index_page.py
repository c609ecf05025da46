"""The index of a run. It needs no draws, and imports nothing that draws."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from closedform.reporting.page import (
    Badge,
    Cell,
    Link,
    Number,
    Page,
    Provenance,
    Section,
    Table,
    Tone,
    file_name,
    write_page,
)

BACK = Link("All results", "index.html")
KEY = (
    "The resolution is the smallest shift of a mean, in posterior sd, that the Monte Carlo check "
    "catches 95 times in 100. “Caught” is a known failure that disagrees, as it should."
)
# From the best outcome to the worst.
TONES: tuple[Tone, ...] = ("good", "unsure", "bad")


@dataclass(frozen=True)
class Entry:
    """The line on one page: the worst `status` of its cases, and their coarsest `resolution`."""

    name: str
    status: str
    tone: Tone
    cases: int
    resolution: str
    description: str


def headline(entries: Sequence[Entry], noun: str) -> tuple[str, Tone]:
    if not entries:
        return "Nothing was verified.", "unsure"
    counted = f"{len(entries):,} {noun}{'s' * (len(entries) != 1)}"
    if unexpected := sum(entry.tone != "good" for entry in entries):
        tone = max((entry.tone for entry in entries), key=TONES.index)
        return f"Not as expected: {unexpected:,} of {counted}.", tone
    return f"Every verdict is as expected, in {counted}.", "good"


def write_index(
    entries: Sequence[Entry], directory: Path, noun: str, provenance: Provenance
) -> Path:
    """List the pages in `directory`, worst first. `noun` is what each page is of."""
    rows: list[list[Cell]] = [
        [
            Link(entry.name, file_name(entry.name)),
            Badge(entry.status, entry.tone),
            entry.cases,
            Number(entry.resolution),
            entry.description,
        ]
        for entry in sorted(entries, key=lambda entry: -TONES.index(entry.tone))
    ]
    table = Table([noun, "verdict", "cases", "resolution", "claim"], rows, KEY)
    page = Page(
        "Verification report", *headline(entries, noun), [Section("Results", [table])], provenance
    )
    write_page(page, directory / BACK.href)
    return directory / BACK.href
