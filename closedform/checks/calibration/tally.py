"""The replicates done so far, in flat arrays, and their file for resuming."""

import json
import zipfile
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from closedform.checks.calibration.ranks import Replicate
from closedform.checks.layout import Floats
from closedform.files import replacing
from closedform.provenance import FORMAT


class StaleCheckpoint(ValueError):
    """A checkpoint of another seed, model or set of options."""


@dataclass
class Tally:
    """`rows[i]` holds replicate i's witness, summaries and places; NaN until it is done."""

    seed: int
    size: int
    quantities: tuple[str, ...] = ()
    summaries: tuple[str, ...] = ()
    rows: Floats = field(default_factory=lambda: np.empty((0, 1)))
    failures: dict[int, str] = field(default_factory=dict)

    def add(self, index: int, replicate: Replicate) -> None:
        if replicate.places is None:
            self.failures[index] = replicate.failure
            return
        if not self.quantities:
            self.quantities, self.summaries = replicate.quantities, tuple(replicate.summaries)
            self.rows = np.full((self.size, len(self._row(replicate))), np.nan)
        if replicate.quantities != self.quantities:
            raise ValueError("every replicate must have the same parameters, with the same shapes")
        self.rows[index] = self._row(replicate)

    def _row(self, replicate: Replicate) -> Floats:
        assert replicate.places is not None
        summaries = [replicate.summaries.get(name, 0.0) for name in self.summaries]
        return np.concatenate([[replicate.witness], summaries, replicate.places])

    @property
    def ranked(self) -> np.ndarray:
        return np.flatnonzero(~np.isnan(self.rows[:, -1]))

    @property
    def remaining(self) -> list[int]:
        return np.setdiff1d(np.arange(self.size), [*self.ranked, *self.failures]).tolist()

    @property
    def places(self) -> Floats:
        return self.rows[self.ranked, 1 + len(self.summaries) :]

    @property
    def summary_values(self) -> dict[str, Floats]:
        return {name: self.rows[self.ranked, 1 + i] for i, name in enumerate(self.summaries)}

    @property
    def failure_counts(self) -> dict[str, int]:
        return dict(Counter(reason for _, reason in sorted(self.failures.items())).most_common())

    def holds(self, index: int, replicate: Replicate) -> bool:
        """Whether a replicate, run again, came out as it is recorded here."""
        if replicate.places is None or replicate.quantities != self.quantities:
            return False
        return np.array_equal(self.rows[index], self._row(replicate), equal_nan=True)

    def save(self, path: Path) -> None:
        about = {name: value for name, value in vars(self).items() if name != "rows"}
        with replacing(path) as scratch, scratch.open("wb") as file:
            np.savez(file, rows=self.rows, about=json.dumps({"format": FORMAT, **about}))

    @classmethod
    def load(cls, path: Path) -> "Tally":
        try:
            with np.load(path) as stored:
                about, rows = json.loads(str(stored["about"])), stored["rows"]
            quantities, summaries = tuple(about["quantities"]), tuple(about["summaries"])
            failures = {int(index): reason for index, reason in about["failures"].items()}
            return cls(about["seed"], about["size"], quantities, summaries, rows, failures)
        except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
            raise ValueError(
                f"{path} is not a calibration checkpoint; choose another path"
            ) from error
