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

# An axis with less variance, for each element, is a constraint. It is held to this loose figure.
_NO_VARIANCE, _OF_A_CONSTRAINT = 1e-15, 1e-9
_ULPS = 16
_POWER = 0.95


@dataclass(frozen=True, eq=False)
class TrueMoments:
    """The covariance is `factor @ factor.T`, with `noise` added to its diagonal.

    `mean_error` and `sd_error` are what rounding may do to each, on either side of the comparison.
    `epsilon` is the relative error of each number in the claim, as it is held.
    """

    mean: Floats
    factor: Floats
    mean_error: Floats
    sd_error: Floats
    noise: Floats | float = 0.0
    epsilon: Floats | float = float(np.finfo(float).eps)

    @cached_property
    def sd(self) -> Floats:
        return np.sqrt(np.einsum("ij,ij->i", self.factor, self.factor) + self.noise)

    @cached_property
    def covariance(self) -> Floats:
        return self.factor @ self.factor.T + self.noise * np.eye(len(self.mean))

    @cached_property
    def axes(self) -> "Axes":
        sd = np.where(self.sd > 0, self.sd, 1.0)
        variances, directions = np.linalg.eigh(self.covariance / np.outer(sd, sd))
        sizes, free = np.abs(directions.T), variances > _NO_VARIANCE * len(sd)
        loose = np.where(free, 0.0, _OF_A_CONSTRAINT)
        of_variance = (sizes @ np.sqrt(_ULPS * self.epsilon + 0 * sd)) ** 2 + loose
        of_mean = sizes @ (_ULPS * self.epsilon * (1 + np.abs(self.mean) / sd)) + loose
        return Axes(directions, np.where(free, variances, 0.0), of_mean, of_variance)


@dataclass(frozen=True, eq=False)
class Axes:
    """The principal axes of the correlations, and what rounding each element does along each."""

    directions: Floats
    variances: Floats
    mean_error: Floats
    variance_error: Floats

    @property
    def resolution(self) -> float:
        """In the sd along the axis that rounding blurs most."""
        free = self.variances > 0
        blurs = self.mean_error[free] / np.sqrt(self.variances[free])
        return float(np.max([*blurs, *self.variance_error[free] / self.variances[free] / 2, 0]))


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
        if _states_covariance(claim):
            resolution += true.axes.resolution
        slack = budget.tolerance * true.sd + limit * se
        return cls(mean + slack, sd + slack, float(resolution))


def _states_covariance(claim: Claim) -> bool:
    return claim.distribution.covariance is not None and len(claim.labels) > 1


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
    if _states_covariance(claim):
        assert claim.distribution.covariance is not None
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
    # The error of a solve lies mostly along the ridge, so across it only its share counts.
    axes, variances = true.axes.directions, true.axes.variances
    widths, blur = np.sqrt(variances), np.sqrt(true.axes.variance_error)
    share, solved = float(relative.max()), float(np.max(true.sd_error / sd))
    shift = np.max((allowed.mean + (len(sd) ** 0.5 - 1) * true.mean_error) / sd) * widths
    shift += true.axes.mean_error
    spread = share * (2 + share) * np.outer(widths, widths) + np.outer(blur, blur)
    spread += 2 * solved * np.maximum.outer(variances, variances)
    unit = np.maximum(widths, blur)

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
