"""Refit a claimed marginal to the draws, where there is no density to compare with.

The parameters come from the sampled mean and sd, so they carry Monte Carlo error.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from scipy import stats

from closedform.claims.claim import Claim
from closedform.claims.marginals import from_distribution
from closedform.exact.inputs import Floats
from closedform.verification.checks import QUANTILE_LEVELS, Check
from closedform.verification.mistakes.records import Member, Mistake, Parameters
from closedform.verification.mistakes.slips import slips
from closedform.verification.montecarlo.comparison import AlphaBudget, Element
from closedform.verification.montecarlo.scores import NormalScores, compare_marginals
from closedform.verification.result import Result

# A parameter is taken to lie within this many standard errors, over however many elements.
_REACH = 4.5


@dataclass(frozen=True)
class _MomentFamily:
    """A family that is fitted by the method of moments."""

    name: str
    from_moments: Callable[[Floats, Floats], Parameters]
    distribution: Callable[..., Any]


def _beta(mean: Floats, sd: Floats) -> Parameters:
    total = mean * (1 - mean) / sd**2 - 1
    return {"a": mean * total, "b": (1 - mean) * total}


_FAMILIES = (
    _MomentFamily(
        "Normal", lambda m, s: {"mean": m, "sd": s}, lambda mean, sd: stats.norm(mean, sd)
    ),
    _MomentFamily(
        "Gamma",
        lambda m, s: {"shape": (m / s) ** 2, "rate": m / s**2},
        lambda shape, rate: stats.gamma(shape, scale=1 / rate),
    ),
    _MomentFamily("Beta", _beta, stats.beta),
    _MomentFamily(
        "InverseGamma",
        lambda m, s: {"shape": (m / s) ** 2 + 2, "scale": m * ((m / s) ** 2 + 1)},
        lambda shape, scale: stats.invgamma(shape, scale=scale),
    ),
)


def refit(claim: Claim, result: Result, draws: Floats, rng: np.random.Generator) -> Mistake | None:
    """What distribution the `draws[element, chain, draw]` follow in the claim's family, if any."""
    rows = {(check.quantity, check.kind): check for check in result.checks}
    if any((label, name) not in rows for label in claim.labels for name in ("mean", "sd")):
        return None
    means, sds = ([rows[label, name] for label in claim.labels] for name in ("mean", "sd"))
    exact = _column(means, "exact"), _column(sds, "exact")
    only_moments = claim.labels[0] not in result.quantiles
    family = _FAMILIES[0] if only_moments else _family_of(claim, result, *exact)
    if family is None:
        return None
    given, right = Member(family.name, family.from_moments(*exact)), _estimate(family, means, sds)
    if only_moments:
        return Mistake(claim.name, "moments", given, right, slips(given, right))
    if not _follows(draws, claim, family.distribution(**right.parameters), result, rng):
        return Mistake(claim.name, "draws", given, None)
    if not right.differences(given):
        return None
    worst = int(np.argmax([max(abs(m.z), abs(s.z)) for m, s in zip(means, sds, strict=True)]))
    element = claim.labels[worst], worst
    return Mistake(claim.name, "draws", given, right, slips(given, right), element=element)


def _column(checks: list[Check], name: str) -> Floats:
    """A plain number, for one element."""
    return np.squeeze([getattr(check, name) for check in checks])[()]


def _family_of(claim: Claim, result: Result, mean: Floats, sd: Floats) -> _MomentFamily | None:
    claimed = np.stack([result.quantiles[label] for label in claim.labels], axis=1)
    for family in _FAMILIES:
        with np.errstate(all="ignore"):
            member = family.distribution(**family.from_moments(mean, sd))
            quantiles = member.ppf(QUANTILE_LEVELS[:, None])
        if np.all(np.abs(quantiles - claimed) <= 1e-6 * sd + 8 * np.spacing(np.abs(claimed))):
            return family
    return None


def _estimate(family: _MomentFamily, means: list[Check], sds: list[Check]) -> Member:
    mean, sd = _column(means, "sampled"), _column(sds, "sampled")
    values = family.from_moments(mean, sd)
    corners = [
        family.from_moments(mean + i * _column(means, "mcse"), sd + j * _column(sds, "mcse"))
        for i, j in product((-_REACH, _REACH), repeat=2)
    ]
    error = {n: np.max([abs(c[n] - value) for c in corners], axis=0) for n, value in values.items()}
    return Member(family.name, values, error)


def _follows(
    draws: Floats, claim: Claim, distribution: Any, result: Result, rng: np.random.Generator
) -> bool:
    assert result.health is not None
    try:
        marginals = from_distribution(distribution, (len(draws),), rng)
    except ValueError:  # these moments are those of no member
        return False
    elements = [
        Element(label, own, result.health.autocorr_time(label))
        for label, own in zip(claim.labels, draws, strict=True)
    ]
    scored = NormalScores.of(claim.name, draws, marginals, 0.0)
    comparisons = compare_marginals(elements, scored, AlphaBudget(1 / len(draws)))
    return not any(each.check(result.false_alarm).failed for each in comparisons)
