"""Claimed means, sds and covariances against the true ones."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from closedform.claims.claim import Claim
from closedform.exact.inputs import Floats
from closedform.verification.exact.gaps import FLOOR, Name, Statistic
from closedform.verification.montecarlo.comparison import AlphaBudget

# Of a correlation: sums and differences of a few thousand terms, in a user's own arithmetic.
_LEAST_ROUNDING = 1e-11
_POWER = 0.95


@dataclass(frozen=True, eq=False)
class TrueMoments:
    """The covariance is `factor @ factor.T`, with `noise` added to its diagonal.

    `mean_error` and `sd_error` are what rounding may do to each, on either side of the comparison.
    """

    mean: Floats
    factor: Floats
    mean_error: Floats
    sd_error: Floats
    noise: Floats | float = 0.0

    @cached_property
    def sd(self) -> Floats:
        return np.sqrt(np.einsum("ij,ij->i", self.factor, self.factor) + self.noise)

    @cached_property
    def covariance(self) -> Floats:
        return self.factor @ self.factor.T + self.noise * np.eye(len(self.mean))


@dataclass(frozen=True, eq=False)
class Allowed:
    """How far each claimed mean and sd may be, and the `resolution` in sd that this leaves."""

    mean: Floats
    sd: Floats
    resolution: float

    @classmethod
    def of(cls, claim: Claim, true: TrueMoments, budget: AlphaBudget) -> "Allowed":
        """An element has the `budget` as its false alarms, which only a reference's error needs."""
        se = stated(claim, "mean_se")
        limit = -ndtri(budget.share / 4)
        mean, sd = (FLOOR * true.sd + error for error in (true.mean_error, true.sd_error))
        seen = np.maximum(mean, sd) + (limit + ndtri(_POWER)) * se
        resolution = np.max(seen[true.sd > 0] / true.sd[true.sd > 0], initial=FLOOR)
        slack = budget.tolerance * true.sd + limit * se
        return cls(mean + slack, sd + slack, float(resolution))


def stated(claim: Claim, moment: str) -> Floats:
    """The claimed `mean`, `sd` or `mean_se` of each element."""
    parts = [getattr(part, moment) for part in claim.distribution.marginals or ()]
    unknown = 0.0 if moment == "mean_se" else np.nan
    return np.concatenate(parts) if parts else np.full(len(claim.labels), unknown)


def moment_statistics(claim: Claim, true: TrueMoments, allowed: Allowed) -> Iterator[Statistic]:
    def of(name: str) -> Statistic:
        values = stated(claim, name), getattr(true, name), getattr(allowed, name)
        return Statistic(lambda _, element: (claim.labels[element], name), *values, true.sd)

    yield from map(of, ("mean", "sd"))
    if claim.distribution.covariance is not None and len(claim.labels) > 1:
        yield from _dependence(claim, claim.distribution.covariance, true, allowed)


def _dependence(
    claim: Claim, claimed: Floats, true: TrueMoments, allowed: Allowed
) -> Iterator[Statistic]:
    labels, sd = claim.labels, np.where(true.sd > 0, true.sd, np.sqrt(np.diag(claimed)))
    units, relative = np.outer(sd, sd), allowed.sd / sd
    loose = np.add.outer(relative, relative) + np.outer(relative, relative)

    def pair(row: int, element: int) -> tuple[str, str]:
        return " × ".join(labels[at] for at in sorted((row, element))), "covariance"

    yield Statistic(pair, claimed, true.covariance, loose * units, units, derived=True)

    # Across a thin ridge, an error that is small beside each element's sd is large.
    variances, axes = np.linalg.eigh(true.covariance / units)
    widths, sizes = np.sqrt(variances.clip(min=0)), np.abs(axes.T)
    share = float(np.max((allowed.sd - true.sd_error) / sd))
    rounding = sizes @ np.sqrt(2 * true.sd_error / sd + _LEAST_ROUNDING)
    # A reference's error is that of a sample, which shrinks across the ridge as the spread does.
    shift = share * widths + sizes @ (true.mean_error / sd) + share * rounding
    spread = share * (2 + share) * np.outer(widths, widths) + np.outer(rounding, rounding)
    unit = np.maximum(widths, rounding)

    def along(statistic: str) -> Name:
        def name(row: int, axis: int) -> tuple[str, str]:
            return f"principal axis {len(labels) - axis}, in sd", statistic

        return name

    offsets = (stated(claim, "mean") - true.mean) / sd @ axes
    yield Statistic(along("mean"), offsets, 0 * offsets, shift, unit, derived=True)
    turned = axes.T @ (claimed / units) @ axes
    yield Statistic(
        along("covariance"), turned, np.diag(variances), spread, np.outer(unit, unit), derived=True
    )
