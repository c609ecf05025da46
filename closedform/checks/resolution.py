"""The smallest errors that a set of draws would catch. No claimed value enters into it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import ndtr, ndtri

from closedform.checks.claims import Claim
from closedform.checks.health import Health
from closedform.checks.layout import Floats
from closedform.checks.limits import NORMAL, NORMAL_SQUARED, Form, z_limit
from closedform.checks.mixing import Mixing, ess
from closedform.checks.reference import reference_size
from closedform.checks.trace import Trace

POWER = 0.95
_POWER_MARGIN = float(ndtri(POWER))
_GRID = np.linspace(-2.5, 2.5, 11)


@dataclass(frozen=True)
class Resolution:
    """A shift of the mean in posterior sd, and a relative error in the sd; 0 if none is claimed."""

    mean: float
    sd: float


def resolution(
    claims: Sequence[Claim], trace: Trace, health: Health, false_alarm: float
) -> Resolution:
    """That of the worst element, when each comparison has this `false_alarm`."""
    each = [r for claim in claims for r in _of_claim(claim, trace, health, false_alarm)]
    worst = np.nan_to_num([(r.mean, r.sd) for r in each], nan=np.inf, posinf=np.inf).max(axis=0)
    return Resolution(float(worst[0]), float(worst[1]))


def _of_claim(
    claim: Claim, trace: Trace, health: Health, false_alarm: float
) -> Iterator[Resolution]:
    marginals = claim.law.marginals
    for position in claim.positions:
        draws, mixing = trace.values[position], health.elements[trace.layout.labels[position]]
        if np.isnan(mixing.ess_bulk):
            yield Resolution(np.inf, np.inf)
        elif marginals and marginals[0].cdf is None:
            yield _by_moments(draws, not np.isnan(marginals[0].sd[0]), false_alarm)
        else:
            size = np.inf if marginals else reference_size(claim.law, len(claim.positions))
            yield _by_scores(draws, mixing, size, false_alarm)


def _by_scores(draws: Floats, mixing: Mixing, reference: float, false_alarm: float) -> Resolution:
    # A shift moves the mean score at least as far as it does under a Normal law.
    detectable = partial(_detectable, draws.size, false_alarm, reference=reference)
    shift = detectable(NORMAL, mixing.ess_bulk)
    change = np.sqrt(2) * detectable(NORMAL_SQUARED, mixing.ess_spread)
    return Resolution(shift, _sd_error(change) / _sensitivity_to_scale(draws))


def _by_moments(draws: Floats, sd_claimed: bool, false_alarm: float) -> Resolution:
    def change(moment: str, series: Floats) -> float:
        form, size = Form.of(series), float(ess(series))
        if form.too_heavy(moment, min(size, series.size)):
            return np.inf
        return series.std() * _detectable(series.size, false_alarm, form, size)

    standard = (draws - draws.mean()) / draws.std()
    sd_error = _sd_error(change("sd", standard**2)) if sd_claimed else 0.0
    return Resolution(change("mean", standard), sd_error)


def _detectable(
    count: int, false_alarm: float, form: Form, size: float, reference: float = np.inf
) -> float:
    """The change in a series' mean, in its own sd, that is caught with probability `POWER`."""
    limit = z_limit(false_alarm, form, min(size, count))
    return (limit + _POWER_MARGIN) * np.sqrt(1 / size + 1 / reference)


def _sd_error(change: float) -> float:
    """The error in an sd, either way, that changes a variance by this share of the larger one."""
    return 1 / np.sqrt(1 - change) - 1 if change < 1 else np.inf


def _sensitivity_to_scale(draws: Floats) -> float:
    """How far a change of scale moves the squared scores, against a Normal law."""
    quantiles = np.quantile(draws, ndtr(_GRID))
    weights = np.exp(-(_GRID**2) / 2) * _GRID
    with np.errstate(all="ignore"):
        moved = (quantiles - quantiles[len(_GRID) // 2]) / np.gradient(quantiles, _GRID)
        return float(np.fmin(1.0, weights @ moved / (weights @ _GRID)))
