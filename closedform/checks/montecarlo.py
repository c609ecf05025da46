"""The Monte Carlo check of each element alone: its moments, its normal scores and its quantiles."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from arviz_stats.base import array_stats
from scipy.special import ndtri

from closedform.checks.layout import Floats
from closedform.checks.limits import NORMAL, NORMAL_SQUARED, Form, z_limit
from closedform.checks.marginals import MAX_SCORE, Marginals
from closedform.result import Check

LEVELS = (0.05, 0.5, 0.95)
# Raw quantiles only inform, and cost as much as all that decides; a long vector goes without.
_MOST_WITH_QUANTILES = 12


@dataclass(frozen=True)
class Standard:
    """What each comparison is held to: its share of the false alarms, and the claim's tolerance."""

    false_alarm: float
    tolerance: float = 0.0


@dataclass(frozen=True)
class _Statistic:
    """A function of standard Normal scores, with its exact mean, sd and form."""

    name: str
    exact: float
    sd: float
    form: Form


SCORE_STATISTICS = (
    _Statistic("mean score", 0.0, 1.0, NORMAL),
    _Statistic("mean squared score", 1.0, np.sqrt(2), NORMAL_SQUARED),
    *(
        _Statistic(f"share below {p:.0%} quantile", p, np.sqrt(p * (1 - p)), Form.of_share(p))
        for p in LEVELS
    ),
)


def score_series(scores: Floats) -> Floats:
    return np.stack([scores, scores**2, *(scores < ndtri(level) for level in LEVELS)])


def check_marginals(
    labels: Sequence[str], draws: Floats, marginals: Marginals, standard: Standard
) -> list[Check]:
    """Check `draws[element, chain, draw]` against what is claimed of each element."""
    decides = marginals.cdf is None
    rows = [
        list(_moments(label, draws[i], marginals, i, standard if decides else None))
        for i, label in enumerate(labels)
    ]
    if marginals.quantiles and len(labels) <= _MOST_WITH_QUANTILES:
        exact = marginals.quantiles(np.array(LEVELS))
        for i, label in enumerate(labels):
            rows[i].extend(_quantiles(label, draws[i], exact[:, i]))
    if not decides:
        points = draws.reshape(len(labels), -1).T
        scores = marginals.scores(points).T.reshape(draws.shape)
        if np.isnan(scores).any():
            raise ValueError(f"the claimed cdf of {labels[0]!r} is NaN at some of the draws")
        reach = _tolerated(points, marginals, standard.tolerance)
        for i, label in enumerate(labels):
            rows[i].extend(_scores(label, scores[i], reach[..., i], marginals, standard))
            rows[i].extend(_strays(label, draws[i], scores[i], standard))
    return [check for row in rows for check in row]


def judge(
    quantity: str,
    statistic: str,
    exact: float,
    sampled: float,
    mcse: float,
    limit: float | None = None,
    slack: float = 0.0,
) -> Check:
    """`slack` is how far apart the two values may be within the claim's tolerance."""
    z = (sampled - exact) / mcse
    limit = None if limit is None else float(limit + slack / mcse)
    return Check(quantity, statistic, float(exact), float(sampled), float(mcse), float(z), limit)


def mean_and_error(series: Floats) -> tuple[float, float, float]:
    """The mean of `series[chain, draw]`, ArviZ's MCSE of it, and the ESS that its limit rests on.

    An antithetic series has an ESS above its length, but its MCSE is no better known for that.
    """
    mcse = float(array_stats.mcse(series))
    size = float(series.var(ddof=1)) / mcse**2 if mcse else series.size
    return float(series.mean()), mcse, min(size, series.size)


def _scores(
    label: str, scores: Floats, reach: Floats, marginals: Marginals, standard: Standard
) -> Iterator[Check]:
    for statistic, series, ends in zip(SCORE_STATISTICS, score_series(scores), reach, strict=True):
        sampled, mcse, size = mean_and_error(series)
        # Draws wholly outside the claim make a series constant, and its MCSE zero.
        mcse = mcse if np.ptp(series) else statistic.sd / np.sqrt(series.size)
        mcse = np.hypot(mcse, statistic.sd / np.sqrt(marginals.reference_size))
        limit = z_limit(standard.false_alarm, statistic.form, size)
        slack = sampled - ends[0] if sampled > statistic.exact else ends[1] - sampled
        slack = np.fmax(slack, 0.0)
        yield judge(label, statistic.name, statistic.exact, sampled, mcse, limit, slack)


def _strays(label: str, draws: Floats, scores: Floats, standard: Standard) -> Iterator[Check]:
    """A few draws that the claim rules out move no average, yet may hold most of the variance.

    The limit is a union bound over the draws, which holds however they are correlated. It takes a
    hundredth of a share of the budget, and the check is listed only if it fails.
    """
    limit = min(-ndtri(standard.false_alarm / 100 / (2 * draws.size)), MAX_SCORE - 0.1)
    beyond = np.abs(scores) > limit
    # One or two could be the last digits of a cdf that was computed numerically.
    if not standard.tolerance and np.unique(draws[beyond]).size >= 3:
        farthest = scores.flat[np.argmax(np.abs(scores))]
        yield judge(label, "farthest score", 0.0, farthest, 1.0, limit)


def _tolerated(points: Floats, marginals: Marginals, tolerance: float) -> Floats:
    """`[statistic, (least, most), element]` over draws moved and rescaled within tolerance."""
    if not tolerance:
        return np.full((len(SCORE_STATISTICS), 2, points.shape[1]), np.nan)
    low, centre, high = np.quantile(points, (0.01, 0.5, 0.99), axis=0)
    # With no finite variance, the sample sd would tolerate anything.
    sd = np.minimum(points.std(axis=0), (high - low) / 3)
    steps = (-tolerance, 0.0, tolerance)
    means = [
        score_series(
            marginals.scores(centre + shift * sd + (points - centre) / max(1 + stretch, 1e-3))
        ).mean(axis=1)
        for shift, stretch in product(steps, steps)
    ]
    return np.stack([np.min(means, axis=0), np.max(means, axis=0)], axis=1)


def _moments(
    label: str, draws: Floats, marginals: Marginals, index: int, standard: Standard | None
) -> Iterator[Check]:
    """The mean and the sd. They decide only under a `standard`, and only if their tails allow."""
    centre, sd = draws.mean(), draws.std(ddof=1)
    # ArviZ takes a series that spans under 1e-15 for a constant, so it gets standardised draws.
    scaled = (draws - centre) / sd
    reference_error = marginals.mean_se[index] / sd
    # By the delta method, the sd errs as the mean of half the squared deviations does.
    for name, exact, sampled, series in (
        ("mean", marginals.mean[index], centre, scaled),
        ("sd", marginals.sd[index], sd, scaled**2 / 2),
    ):
        if np.isnan(exact):
            continue
        _, mcse, size = mean_and_error(series)
        mcse = sd * np.hypot(mcse, reference_error * series.std())
        limit, slack = None, 0.0
        if standard and not (form := Form.of(series)).too_heavy(name, size):
            limit, slack = z_limit(standard.false_alarm, form, size), standard.tolerance * sd
        yield judge(label, name, exact, sampled, max(mcse, np.spacing(sd)), limit, slack)


def _quantiles(label: str, draws: Floats, exact: Floats) -> Iterator[Check]:
    for level, claimed, sampled in zip(LEVELS, exact, np.quantile(draws, LEVELS), strict=True):
        mcse = float(array_stats.mcse(draws, method="quantile", prob=level))
        if mcse > 0:  # a discrete quantity's can be zero
            yield judge(label, f"{level:.0%} quantile", claimed, sampled, mcse)
