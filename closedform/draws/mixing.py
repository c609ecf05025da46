"""How well each element's chains mix: ArviZ's R-hat and ESS, from one shared ranking.

ArviZ ranks the draws anew for each diagnostic, which is most of their cost. Given the normal
scores, its plain split R-hat and ESS of the mean are its rank R-hat and bulk ESS (Vehtari, Gelman,
Simpson, Carpenter and Bürkner, 2021).
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from arviz_stats.base import array_stats
from numpy.typing import ArrayLike
from scipy.special import ndtri

from closedform.exact.inputs import Floats
from closedform.reporting.schema import stored

FEWEST_DRAWS = 4
_TAILS = (0.05, 0.95)


@stored("mixing", "rhat ess_bulk ess_tail ess_spread")
@dataclass(frozen=True)
class Mixing:
    """NaN marks what could not be computed. `ess_spread` is the ESS of the squared scores."""

    rhat: float = np.nan
    ess_bulk: float = np.nan
    ess_tail: float = np.nan
    ess_spread: float = np.nan

    @property
    def least_ess(self) -> float:
        return min(self.ess_bulk, self.ess_tail, self.ess_spread)


def measure_mixing(draws: Floats) -> Mixing:
    """The diagnostics of one element's `draws[chain, draw]`."""
    chains, length = draws.shape
    if length < FEWEST_DRAWS or not np.isfinite(draws).all() or np.ptp(draws) == 0:
        return Mixing()
    low, median, high = np.quantile(draws, (_TAILS[0], 0.5, _TAILS[1]))
    scores = rank_scores(draws)
    rhat = np.nan
    if chains > 1 and not np.ptp(draws, axis=1).any():
        rhat = np.inf  # and not whatever rounding leaves of the variance within chains
    elif chains > 1:
        folded = rank_scores(np.abs(draws - median))
        with np.errstate(divide="ignore", invalid="ignore"):
            # A two-valued series can fold to a constant, whose R-hat is NaN.
            rhat = np.fmax.reduce(array_stats.rhat(np.stack([scores, folded]), method="split"))
    bulk, spread, *tails = ess(np.stack([scores, scores**2, draws <= low, draws <= high]))
    return Mixing(float(rhat), float(bulk), float(min(tails)), float(spread))


def ess(series: ArrayLike) -> Floats:
    """ArviZ's ESS of the mean of each `series[..., chain, draw]`."""
    return np.asarray(array_stats.ess(np.asarray(series, dtype=float), method="mean"))


def mcse(draws: Floats) -> float:
    """ArviZ's MCSE of the mean of `draws[chain, draw]`, or NaN if there is none."""
    if draws.shape[1] < FEWEST_DRAWS or not np.isfinite(draws).all() or np.ptp(draws) == 0:
        return np.nan
    # ArviZ takes a series on a tiny scale for a constant, so it gets a standardised one.
    return float(draws.std() * array_stats.mcse((draws - draws.mean()) / draws.std()))


def rank_scores(values: Floats) -> Floats:
    """The normal score of each value's rank. Ties, which NUTS makes, share their mean rank."""
    flat = values.ravel()
    order = np.argsort(flat)
    edges = np.flatnonzero(np.diff(flat[order], prepend=-np.inf, append=np.inf))
    scores = np.empty(flat.size)
    scores[order] = np.repeat(
        _half_rank_scores(flat.size)[edges[:-1] + edges[1:] - 1], np.diff(edges)
    )
    return scores.reshape(values.shape)


@lru_cache(maxsize=2)
def _half_rank_scores(size: int) -> Floats:
    ranks = np.arange(2, 2 * size + 1) / 2
    return ndtri((ranks - 3 / 8) / (size + 1 / 4))
