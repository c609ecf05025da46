"""The cdf, quantiles and moments of discrete marginals that state only a `logpmf`.

As a hand-written density may, a pmf may leave out its constant.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import logsumexp

from closedform.claims.lattice import restricted
from closedform.claims.marginals import InvalidParameters
from closedform.exact.inputs import Floats

SUMS_TO_ONE = 1e-6  # within this, which allows for probabilities in single precision
NEGLIGIBLE = 1e-12
_FAINT = -100.0  # a log mass that puts the rest too far off to grow to
_FIRST_REACH, _GROWTH = 32, 4
_MOST_VALUES, _MOST_ROWS = 20_000_000, 5_000_000
_MOST_ROWS_OUTSIDE = 2000
_DISTANT = np.unique(np.geomspace(1, 1e5, 500))[:, None]


@dataclass(frozen=True, eq=False)
class PmfTable:
    """`logs[row, element]` is `log_density` at `first + row`; there is no mass outside `bounds`.

    Its methods take flat `[point, element]`.
    """

    log_density: Callable[..., Floats]
    bounds: Floats
    first: Floats
    logs: Floats

    @classmethod
    def around(
        cls, log_density: Callable[..., Floats], bounds: Floats, centre: Floats, reach: float
    ) -> "PmfTable":
        first, last = (np.clip(centre + side * reach, *bounds) for side in (-1, 1))
        values = first + np.arange((last - first).max() + 1)[:, None]
        return cls(log_density, bounds, first, restricted(log_density, bounds)(values))

    @cached_property
    def values(self) -> Floats:
        return self.first + np.arange(len(self.logs))[:, None]

    @cached_property
    def log_total(self) -> Floats:
        return logsumexp(self.logs, axis=0)

    @property
    def sums_to_one(self) -> np.ndarray:
        return np.abs(self.log_total) < SUMS_TO_ONE

    @cached_property
    def chances(self) -> Floats:
        return np.exp(self.logs - self.log_total)

    @cached_property
    def _below(self) -> Floats:
        """The mass before each row, and then all of it."""
        sums = np.vstack([np.zeros_like(self.first), self.chances.cumsum(axis=0)])
        return sums / sums[-1]

    def logpmf(self, points: Floats) -> Floats:
        rows = points - self.first
        listed = (rows >= 0) & (rows < len(self.logs)) & (rows == np.round(rows))
        logs = np.take_along_axis(self.logs, np.where(listed, rows, 0).astype(np.intp), axis=0)
        if (beyond := ~listed.all(axis=1)).any():
            logs[beyond] = restricted(self.log_density, self.bounds)(points[beyond])
        return logs - self.log_total

    def cdf(self, points: Floats) -> Floats:
        rows = np.clip(np.nan_to_num(np.floor(points) - self.first + 1), 0, len(self.logs))
        return np.take_along_axis(self._below, rows.astype(np.intp), axis=0)

    def ppf(self, levels: Floats) -> Floats:
        pairs = zip(self._below[1:].T, np.maximum(levels, 1e-300).T, strict=True)
        return self.first + np.stack([np.searchsorted(*pair) for pair in pairs], axis=1)

    def mean(self) -> Floats:
        return np.sum(self.chances * self.values, axis=0)

    def std(self) -> Floats:
        return np.sqrt(np.sum(self.chances * (self.values - self.mean()) ** 2, axis=0))


def tabulate(
    log_density: Callable[..., Floats],
    bounds: Floats,
    own_bounds: Callable[[], Floats],
    draw: Callable[[], Floats] | None,
) -> PmfTable:
    """Within the model's `bounds`, unless that leaves out some of a pmf that sums to 1.

    Scaling up what is left would make a wrong claim right. `own_bounds` are the claim's, without
    the model's, and a `draw` of it says where to look.
    """
    rows = min(_MOST_VALUES // bounds.shape[1], _MOST_ROWS)
    table = _grown(log_density, bounds, draw, rows)
    if np.isfinite(bounds).any() and np.any(table.log_total < -SUMS_TO_ONE):
        with suppress(ValueError):
            wider = _grown(log_density, own_bounds(), draw, min(rows, _MOST_ROWS_OUTSIDE))
            table = wider if wider.sums_to_one.all() else table
    if np.isneginf(table.log_total).any():
        raise InvalidParameters("its logpmf is NaN or -inf at every whole number that was tried")
    return table


def _grown(
    log_density: Callable[..., Floats],
    bounds: Floats,
    draw: Callable[[], Floats] | None,
    most_rows: int,
) -> PmfTable:
    centre, reach = np.clip(0, *bounds), float(_FIRST_REACH)
    if np.all(np.ptp(bounds, axis=0) < most_rows):
        return PmfTable.around(log_density, bounds, centre, np.inf)
    while True:
        table = _without_overrun(PmfTable.around(log_density, bounds, centre, reach))
        if _is_complete(table, centre, reach):
            return table
        if draw and reach == _FIRST_REACH and (elsewhere := table.log_total < _FAINT).any():
            centre = np.where(elsewhere, np.clip(np.round(draw()), *bounds), centre)
        bounds, reach = table.bounds, reach * _GROWTH
        if 2 * reach > most_rows:
            break
    # A heavy tail never becomes negligible, and no mass at all is for the caller to judge.
    if np.all(table.sums_to_one | np.isneginf(table.log_total)):
        return table
    raise ValueError(
        f"the mass of its logpmf was not found among {len(table.logs):,} whole numbers. Return "
        "-inf outside its support, or give it a cdf"
    )


def _without_overrun(table: PmfTable) -> PmfTable:
    """Bounded where the mass from 0 up reaches 1, if the formula goes on past its range.

    So does k log p + (1 - k) log(1 - p). A first term of 1 is just how many a series begins.
    """
    with np.errstate(over="ignore"):
        chances = np.exp(table.logs)
        counted = np.where(table.values >= 0, chances, 0.0)
        sums = counted.cumsum(axis=0)
        whole = (np.abs(sums - 1) < SUMS_TO_ONE) & ((counted > 0).cumsum(axis=0) > 1)
        found = whole.any(axis=0) & np.isinf(table.bounds)
        before = np.sum(chances, axis=0, where=table.values < 0) > SUMS_TO_ONE
    least = np.where(found[0] & before, 0, table.bounds[0])
    last = np.where(whole, table.values, -np.inf).max(axis=0)
    greatest = np.where(found[1] & ~whole[-1], last, table.bounds[1])
    logs = np.where((table.values >= least) & (table.values <= greatest), table.logs, -np.inf)
    return replace(table, bounds=np.stack([least, greatest]), logs=logs)


def _is_complete(table: PmfTable, centre: Floats, reach: float) -> bool:
    """Whether it has died away on each side that goes on, with no sign of more mass far off."""
    goes_on = centre - reach > table.bounds[0], centre + reach < table.bounds[1]
    offsets = (table.values - centre) / reach
    outer = (goes_on[0] & (offsets < -0.75)) | (goes_on[1] & (offsets > 0.75))
    least = table.log_total + np.log(NEGLIGIBLE)
    if np.any(outer & (table.logs >= least)):
        return False
    if table.sums_to_one.all():
        return True
    distant = centre + np.round((reach + 1) * np.vstack([-_DISTANT, _DISTANT]))
    more = restricted(table.log_density, table.bounds)(distant) > least
    return not np.any(more & ~table.sums_to_one)
