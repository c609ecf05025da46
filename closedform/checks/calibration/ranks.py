"""What one replicate leaves behind, and the test that all of them together are uniform."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from scipy import stats

from closedform.checks.layout import Floats

BINS = 64
"""A truth is ranked among one fewer thinned draws than this."""

LEVELS = np.arange(1, BINS) / BINS
LOG_LIKELIHOOD, LOG_DENSITY = "log likelihood", "log density"
_TIE = 1e-12


@dataclass(frozen=True, eq=False)
class Replicate:
    """`places` are the ranks of the truths as shares of 1, or None if the fit failed.

    `witness` is any number that depends on the whole fit, to recognise the same run again.
    """

    quantities: tuple[str, ...]
    places: Floats | None
    summaries: dict[str, float]
    witness: float = 0.0
    failure: str = ""


@dataclass(frozen=True)
class RankCheck:
    """`p_value` is for the ECDF's worst level, already multiplied by the number of levels.

    `coverage` is the share of truths inside the central 95% interval.
    """

    quantity: str
    p_value: float
    limit: float
    coverage: float
    pattern: str

    @property
    def failed(self) -> bool:
        return self.p_value < self.limit


def place_among(truth: Floats, draws: Floats, rng: np.random.Generator) -> Floats:
    """Where each truth falls among `draws[quantity, draw]`, with ties broken at random."""
    # The truth and the draws come from different compiled code, so a tie can be off by rounding.
    with np.errstate(invalid="ignore"):
        tied = np.isclose(draws, truth[:, None], rtol=_TIE, atol=0)
        below = np.sum((draws < truth[:, None]) & ~tied, axis=1)
    return (below + rng.random(len(truth)) * (tied.sum(axis=1) + 1)) / (draws.shape[1] + 1)


def summarise(data: Mapping[str, Any]) -> dict[str, float]:
    """Numbers that a posterior should follow. A slope shows only in single rows or in products."""
    summaries: dict[str, Any] = {}
    series = {}
    for name, given in data.items():
        values = np.asarray(given)
        if values.dtype.kind in "biuf" and values.size and np.isfinite(values).any():
            values = np.where(np.isfinite(values), values, np.mean(values[np.isfinite(values)]))
            flat, rows = values.ravel(), values.reshape(len(np.atleast_1d(values)), -1)
            summaries[f"mean({name})"] = flat.mean()
            if flat.size > 1:
                series[name] = rows[:, 0] - rows[:, 0].mean()
                summaries |= {
                    f"sd({name})": flat.std(),
                    f"first({name})": flat[0],
                    f"middle({name})": flat[flat.size // 2],
                    f"last({name})": flat[-1],
                    f"autocovariance({name})": series[name][1:] @ series[name][:-1],
                }
    for (first, a), (second, b) in combinations(series.items(), 2):
        if len(a) == len(b):
            summaries[f"covariance({first}, {second})"] = a @ b
    return {name: float(value) for name, value in summaries.items()}


def with_products(
    quantities: Sequence[str], places: Floats, summaries: Mapping[str, Floats]
) -> Iterator[tuple[str, Floats]]:
    """Each quantity's places, then those of each parameter times each centred data summary.

    A summary is fixed within a replicate, so the product ranks as the parameter does, or in
    reverse where the summary is below its centre. A model that ignores its data fails only these.
    """
    yield from zip(quantities, places.T, strict=True)
    for name, values in summaries.items():
        low = values < np.median(values)
        low = low if low.any() else values <= np.median(values)
        if low.any() and not low.all():
            for quantity, column in zip(quantities, places.T, strict=True):
                if not quantity.startswith((LOG_LIKELIHOOD, LOG_DENSITY)):
                    yield f"{quantity} × {name}", np.where(low, 1 - column, column)


def ecdf_counts(places: Floats) -> np.ndarray:
    """How many places lie below each of `LEVELS`."""
    return np.searchsorted(np.sort(places), LEVELS)


def band(replicates: int, limit: float) -> tuple[Floats, Floats]:
    """The counts that `check_uniform` passes, at all levels at once."""
    return stats.binom.interval(1 - limit / len(LEVELS), replicates, LEVELS)


def shift_caught(replicates: int, limit: float) -> float:
    """The shift of a Normal posterior that takes the ECDF out of its band, 95 times in 100."""
    most = band(replicates, limit)[1][len(LEVELS) // 2]
    if most >= replicates:
        return np.inf
    return float(stats.norm.ppf(stats.beta.ppf(0.95, most + 1, replicates - most)))


def check_uniform(quantity: str, places: Floats, limit: float) -> RankCheck:
    """An exact binomial test at each level of the ECDF, joined by Bonferroni's rule."""
    counts, size = ecdf_counts(places), len(places)
    tails = np.minimum(
        stats.binom.cdf(counts, size, LEVELS), stats.binom.sf(counts - 1, size, LEVELS)
    )
    p_value = min(1.0, 2 * len(LEVELS) * float(tails.min()))
    coverage = float(np.mean(np.abs(places - 0.5) < 0.475))
    return RankCheck(
        quantity, p_value, limit, coverage, _pattern(places) if p_value < limit else ""
    )


def _pattern(places: Floats) -> str:
    """What the posterior gets wrong. Under calibration, both measures are uniform on (0, 1)."""
    side, distance = places.mean() - 0.5, np.abs(2 * places - 1).mean() - 0.5
    if abs(side) >= abs(distance):
        return "too low" if side > 0 else "too high"
    return "too narrow" if distance > 0 else "too wide"
