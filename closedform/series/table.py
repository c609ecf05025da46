"""A table of text cells under named columns, with a record of the rows left out."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from closedform.series.cells import MISSING, Shape, Word, shape_of

_SAMPLE_SIZE = 100


@dataclass(frozen=True)
class Skipped:
    """`count` rows of the file, from `first` to `last`, that were left out."""

    reason: str
    count: int
    first: int
    last: int


@dataclass(frozen=True, eq=False)
class Table:
    """Rows of text under unique names. `labels` has all that the header rows say of a column."""

    cells: pd.DataFrame
    labels: dict[str, tuple[str, ...]]
    separator: str | None
    is_workbook: bool = False
    skipped: tuple[Skipped, ...] = ()

    def without(self, rows: pd.Index, reason: str) -> "Table":
        if rows.empty:
            return self
        return replace(
            self, cells=self.cells.drop(rows), skipped=self.skipped + skipped(rows, reason)
        )

    def says(self, name: str, word: Word) -> bool:
        return any(word.is_in(label) for label in self.labels[name])

    def sample(self, name: str) -> list[str]:
        """Cells that are not missing, spread over the column."""
        return self._samples[name]

    @cached_property
    def _samples(self) -> dict[str, list[str]]:
        return {name: _sample(column) for name, column in self.cells.items()}

    def shape(self, name: str) -> Shape:
        """The shape of most cells in a column."""
        counts = Counter(map(shape_of, self.sample(name)))
        return max(Shape, key=lambda shape: counts[shape])

    def find(self, wanted: str, option: str) -> list[str]:
        """The columns that a user means: by name, else by any label, in any letter case."""
        if wanted in self.labels:
            return [wanted]
        key = wanted.strip().casefold()
        found = [name for name in self.labels if name.casefold() == key] or [
            name for name, labels in self.labels.items() if key in map(str.casefold, labels)
        ]
        if not found:
            raise ValueError(f"{option} {wanted!r} is not among the columns: {listed(self.labels)}")
        return found


def _sample(column: pd.Series) -> list[str]:
    for cells in (column.iloc[:: 1 + len(column) // _SAMPLE_SIZE**2], column):
        present = np.flatnonzero(~cells.isin(MISSING))
        if present.size >= _SAMPLE_SIZE:
            break
    return cells.iloc[present[:: 1 + len(present) // _SAMPLE_SIZE]].tolist()


def is_sorted(values: pd.Series) -> bool:
    """In either direction."""
    return bool(values.is_monotonic_increasing or values.is_monotonic_decreasing)


def skipped(rows: Iterable[int], reason: str) -> tuple[Skipped, ...]:
    numbers = np.asarray(rows)
    if not numbers.size:
        return ()
    return (Skipped(reason, numbers.size, int(numbers.min()), int(numbers.max())),)


def listed(names: Iterable[str], most: int = 20) -> str:
    quoted = [repr(name) for name in names]
    return ", ".join(quoted[:most]) + (f" and {len(quoted) - most} more" if quoted[most:] else "")
