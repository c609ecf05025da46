"""The smallest errors that a set of draws would catch. No claimed value enters into it."""

from collections.abc import Iterable
from dataclasses import astuple, dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from closedform.claims.marginals import ClaimedMoments
from closedform.draws.mixing import Mixing, ess
from closedform.exact.inputs import Floats
from closedform.verification.montecarlo import shape
from closedform.verification.montecarlo.comparison import Element
from closedform.verification.montecarlo.counts import RARE_CLUSTERING
from closedform.verification.montecarlo.limits import NORMAL, NORMAL_SQUARED, HigherMoments, z_limit
from closedform.verification.montecarlo.moments import is_rare_event, moment_series
from closedform.verification.montecarlo.scores import SHARE_FOR_SCORE

# A resolution of 0.05 sd asks that an error of 0.035 in a cdf be caught too. That may lie between
# two levels, and show at the next by one step less.
_CDF_PER_SD = (0.035 - shape.LEVELS[0]) / 0.05
# Under tails heavier than a Cauchy's, a change of scale hardly changes the distribution. Seeing one
# is worth six times the draws, and past that the coarser resolution is stated instead.
_LEAST_SENSITIVITY = 0.4
_GRID, _STEP = np.linspace(-2.25, 2.25, 10), 0.15


@dataclass(frozen=True)
class Resolution:
    """A shift of the mean in sd, a relative error in the sd, and an error anywhere in the cdf.

    Each is 0 if it is not claimed. `overall` is the coarsest of them as a shift in sd, and `own`
    is that without the error of a vague reference, which more draws would not lessen.
    """

    mean: float
    sd: float
    cdf: float
    overall: float
    own: float

    @classmethod
    def coarsest(cls, each: Iterable["Resolution"]) -> "Resolution":
        table = np.nan_to_num([(0.0,) * 5, *map(astuple, each)], nan=np.inf, posinf=np.inf)
        return cls(*table.max(axis=0).tolist())


NONE = Resolution(*[np.inf] * 5)


@dataclass(frozen=True)
class PowerTarget:
    """One element's `false_alarm`, the `power` wanted, and how often its draws are copied."""

    false_alarm: float
    power: float
    copies: float

    def detectable(
        self, share: float, moments: HigherMoments, size: float, count: int, error: float
    ) -> float:
        """The change in a series' mean that is caught, in its sd, beside a reference's `error`."""
        limit = z_limit(share * self.false_alarm, moments, min(size, count) / self.copies)
        return float((limit + ndtri(self.power)) * np.sqrt(self.copies * (1 / size + error**2)))


def of_distribution(
    element: Element,
    mixing: Mixing | None,
    discrete: bool,
    reference: tuple[float, float],
    aim: PowerTarget,
) -> Resolution:
    """`mixing` is None for a constant.

    `reference` counts any draws that stand for the claim, and those that would if memory allowed.
    """
    draws, least = element.draws, element.draws.size / element.autocorr_time
    mixing = mixing or Mixing(1.0, least, least, least)
    middle = float(ess(draws <= np.median(draws)))
    # The share below a quartile varies less than that below the median, but may mix more slowly.
    level = min(middle, 2 / (1 / middle + 1 / mixing.ess_tail) / 0.75)
    sensitivity = _sensitivity_to_scale(draws)

    def given(error: float) -> tuple[float, float, float, float]:
        def change(share: float, moments: HigherMoments, size: float) -> float:
            return aim.detectable(share, moments, size, draws.size, error)

        for_levels = (1 - 2 * SHARE_FOR_SCORE) * shape.SHARE_FOR_LEVELS
        below = change(for_levels / len(shape.LEVELS), HigherMoments.of_share(0.5), level)
        # A shift moves the mean score at least as far as it does under a Normal distribution,
        # unless steps blur the scores. Then it moves the share below one of them.
        shift = max(change(SHARE_FOR_SCORE, NORMAL, mixing.ess_bulk), below * discrete)
        sd = _sd_error(np.sqrt(2) * change(SHARE_FOR_SCORE, NORMAL_SQUARED, mixing.ess_spread))
        cdf = below / 2 + shape.LEVELS[0]
        overall = max(shift, sd / max(sensitivity, _LEAST_SENSITIVITY), below / 2 / _CDF_PER_SD)
        return shift, sd / sensitivity, cdf, overall

    actual, ample = (given(size**-0.5) for size in reference)
    return Resolution(*actual, ample[-1])


def of_moments(element: Element, stated: ClaimedMoments, aim: PowerTarget) -> Resolution:
    draws, share = element.draws, 1.0 if np.isnan(stated.sd) else 0.5
    error = stated.mean_se / (draws.std() or draws.size**-0.5)
    if is_rare_event(draws):
        # On the arcsine scale, where a count has an sd of 1 however rare it is (Cohen's h). The
        # hardest to see is an event that is claimed and never happens.
        reach = np.sqrt(2 * np.log(2 / (share * aim.false_alarm))) + ndtri(aim.power)
        own = reach * np.sqrt(RARE_CLUSTERING * element.autocorr_time * aim.copies / draws.size)
        whole = float(np.hypot(own, reach * error))
        return Resolution(whole, 0.0, 0.0, whole, float(own))
    found = {"sd": [0.0, 0.0]}
    for moment, series in moment_series(draws).items():
        if not np.isnan(getattr(stated, moment)):
            moments, size = HigherMoments.of(series), float(ess(series))
            if moments.too_heavy(moment, min(size, series.size)):
                return NONE
            changes = (aim.detectable(share, moments, size, series.size, e) for e in (error, 0.0))
            found[moment] = [float(series.std()) * change for change in changes]
    (mean, own_mean), (sd, own_sd) = found["mean"], (_sd_error(2 * x) for x in found["sd"])
    return Resolution(mean, sd, 0.0, max(mean, sd), max(own_mean, own_sd))


def _sd_error(change: float) -> float:
    """The error in an sd, either way, that changes a variance by this share of the larger one."""
    return 1 / np.sqrt(1 - change) - 1 if change < 1 else np.inf


def _sensitivity_to_scale(draws: Floats) -> float:
    """How far a change of scale moves the squared scores, against a Normal distribution."""
    inner, outer = (np.quantile(draws, ndtr(_GRID * (1 + step))) for step in (-_STEP, _STEP))
    median, weights = np.median(draws), np.exp(-(_GRID**2) / 2) * _GRID**2
    with np.errstate(all="ignore"):
        # The power of the score that the distance from the median grows as, which is 1 if Normal.
        power = np.log((outer - median) / (inner - median)) / np.log((1 + _STEP) / (1 - _STEP))
        return float(max(np.fmin(1.0, np.average(1 / power, weights=weights)), 1e-3))
