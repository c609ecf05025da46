"""The Monte Carlo check of a claimed covariance, beyond the means and sds of the elements.

Nothing is taken to be Gaussian: every statistic is the mean of a series, with its own MCSE. Each
pair is compared, and then the mean and the variance along the claim's principal axes, where an
error across a thin ridge shows at its true size.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from closedform.claims.precision import SINGLE, fit_single, was_single
from closedform.exact.inputs import Floats
from closedform.verification.montecarlo.comparison import (
    AlphaBudget,
    Comparison,
    Estimate,
    mean_and_error,
)
from closedform.verification.montecarlo.limits import HigherMoments
from closedform.verification.montecarlo.whitening import Frame

_SHARE_FOR_PAIRS, _SHARE_FOR_AXES, _SHARE_FOR_WORST = 0.5, 0.3, 0.2
# All are screened and charged to the budget; the farthest out get an MCSE.
_SHOWN = 10
# What rounding may do to a claimed correlation, in double and in single precision.
_ROUNDING = (1e-11, 4 * SINGLE)
_ULPS = 4
_ATOM = 0.01  # of the draws; a sampler's rejections repeat far fewer


def compare_covariance(
    labels: Sequence[str],
    draws: Floats,
    mean: Floats,
    covariance: Floats,
    budget: AlphaBudget,
    reference: float = np.inf,
) -> Iterator[Comparison]:
    """Compare `draws[element, chain, draw]` with a `covariance`, which may be indefinite.

    A claim that was itself estimated, from `reference` effective draws, has their error too.
    """
    check = _CovarianceCheck(labels, draws, mean, covariance, budget, reference)
    yield from check.pairs()
    yield from (replace(found, role="derived") for found in check.directions())


@dataclass(frozen=True, eq=False)
class _CovarianceCheck:
    labels: Sequence[str]
    draws: Floats
    mean: Floats
    covariance: Floats
    budget: AlphaBudget
    reference: float

    @cached_property
    def sd(self) -> Floats:
        return np.sqrt(self.covariance.diagonal())

    @cached_property
    def correlation(self) -> Floats:
        return self.covariance / self.sd / self.sd[:, None]

    @cached_property
    def frame(self) -> Frame:
        """Its `axes` are scaled to a claimed sd of 1, and `constraints` have none."""
        variances, axes = np.linalg.eigh(self.correlation)
        wide = variances > self.rounding
        whitened = axes.T[wide] / np.sqrt(variances[wide, None])
        return Frame(self.labels, self.mean, self.sd, whitened, axes.T[~wide])

    @cached_property
    def rounding(self) -> float:
        """The variance that it can put along a direction of length 1, in the claim or the draws."""
        single = fit_single(self.draws) or was_single(self.mean)
        spacing = _ULPS * (SINGLE if single else np.finfo(float).eps)
        farthest = np.abs(self.draws).max(axis=(1, 2)) / self.sd
        in_claim = len(self.sd) * _ROUNDING[was_single(self.covariance)]
        return float(in_claim + np.sum((spacing * farthest) ** 2))

    def pairs(self) -> Iterator[Comparison]:
        # About their own means, so that a mean that is tolerated does not count again.
        centred = self.draws - self.draws.mean(axis=(1, 2), keepdims=True)
        scaled = centred / self.sd[:, None, None]
        flat = scaled.reshape(len(scaled), -1)
        sampled, squares = flat @ flat.T / flat.shape[1], flat**2
        slack = self._tolerated * np.sqrt(np.outer(sampled.diagonal(), sampled.diagonal()))
        spread = np.sqrt(np.maximum(squares @ squares.T / flat.shape[1] - sampled**2, 1e-300))
        rows, columns = np.triu_indices(len(flat), 1)
        gaps = ((np.abs(sampled - self.correlation) - slack) / spread)[rows, columns]
        for index in np.sort(np.argsort(gaps)[-_SHOWN:]):
            i, j = rows[index], columns[index]
            found, decides = self._product(scaled[i], scaled[j], self.correlation[i, j])
            found = replace(found, slack=slack[i, j] + self.rounding)
            share = decides * self.budget.share * _SHARE_FOR_PAIRS / len(rows)
            name, unit = f"{self.labels[i]} × {self.labels[j]}", self.sd[i] * self.sd[j]
            yield _comparison(name, "covariance", self.correlation[i, j], found, unit, share)

    def _product(self, first: Floats, second: Floats, exact: float) -> tuple[Estimate, bool]:
        """The mean of a product, and whether its tails let it decide."""
        found = _with_unseen(self._estimate(first * second), exact, _reach(first) * _reach(second))
        if not found.moments.too_heavy("sd", found.ess):
            return found, True
        # Two elements may be far out together too seldom to measure. The square of their sum or
        # difference has the same mean under the claim, and unseen mass could only raise it.
        side = 1.0 if found.sampled > exact else -1.0
        found = self._estimate(side * ((first + side * second) ** 2 / 2 - 1))
        return found, side * (found.sampled - exact) > 0

    def directions(self) -> Iterator[Comparison]:
        frame = self.frame
        axes = np.vstack([frame.axes, frame.constraints])
        along = frame.along(axes, self.draws).reshape(len(axes), -1)
        sampled = np.maximum(along.var(axis=1), 1e-300)
        claimed = np.sum(axes @ self.correlation * axes, axis=1)
        excess = np.abs(sampled - claimed) - self.rounding * np.sum(axes**2, axis=1)
        gaps = excess / sampled, np.abs(along.mean(axis=1)) / np.sqrt(sampled)
        for index in np.unique([np.argsort(gap)[-_SHOWN:] for gap in gaps]):
            yield from self._along(axes[index], self.draws, _SHARE_FOR_AXES / len(axes))
        # Half of the draws pick the most shifted, narrow and wide ways, and the rest test them.
        half = self.draws.shape[2] // 2
        if len(frame.axes) > 1:
            early = frame.along(frame.axes, self.draws[..., :half]).reshape(len(frame.axes), -1)
            spreads = np.linalg.eigh(np.cov(early))[1]
            ways = [way for way in (early.mean(axis=1), *spreads.T[[0, -1]]) if way.any()]
            for way in ways:
                late = self.draws[..., half:]
                yield from self._along(way @ frame.axes, late, _SHARE_FOR_WORST / len(ways))

    def _along(self, direction: Floats, draws: Floats, share: float) -> Iterator[Comparison]:
        """The mean and the variance of one combination of the elements."""
        direction = direction / np.linalg.norm(direction)
        [values], lead = self.frame.along(direction[None], draws), np.argmax(np.abs(direction))
        name, unit = self.frame.name(direction), self.sd[lead] / direction[lead]
        share *= self.budget.share / 2

        jump, size = self._jump(direction, draws)
        found = self._estimate(values)
        found = _with_unseen(replace(found, ess=min(found.ess, size)), 0.0, jump)
        slack = self.budget.tolerance * values.std() + np.sqrt(self.rounding)
        if not found.moments.too_heavy("mean", found.ess):
            centre = self.frame.weights(direction) @ self.mean / unit
            found = replace(found, sampled=centre + found.sampled, slack=slack)
            yield _comparison(name, "mean", centre, found, unit, share)

        exact = float(direction @ self.correlation @ direction)
        centred = values - values.mean()
        found = self._estimate(centred**2)
        found, jump = replace(found, ess=min(found.ess, size)), max(jump, _reach(centred))
        found = _with_unseen(found, max(exact, found.sampled), jump**2)
        if found.sampled > exact or not found.moments.too_heavy("sd", found.ess):
            found = replace(found, slack=self._tolerated * found.sampled + self.rounding)
            yield _comparison(name, "variance", exact, found, unit**2, share)

    def _jump(self, direction: Floats, draws: Floats) -> tuple[float, float]:
        """How far an element with an atom can move this combination, and that element's ESS.

        Two indicators may have been equal at every draw, and yet differ once in a long while.
        """
        jumps = np.abs(direction) * self._steps
        if not jumps.any():
            return 0.0, np.inf
        return float(jumps.max()), self._estimate(
            draws[jumps.argmax()] / self.sd[jumps.argmax()]
        ).ess

    @cached_property
    def _steps(self) -> Floats:
        """In claimed sd, and 0 for an element with no atom at its median."""
        medians = np.quantile(self.draws, 0.5, axis=(1, 2), method="lower", keepdims=True)
        atoms = np.mean(self.draws == medians, axis=(1, 2)) > _ATOM
        each = zip(self.draws, self.sd, atoms, strict=True)
        return np.array([_reach((x - x.mean()) / sd) if atom else 0.0 for x, sd, atom in each])

    @property
    def _tolerated(self) -> float:
        """The share by which a variance changes when an sd is out by the tolerance."""
        return self.budget.tolerance * (2 + self.budget.tolerance)

    def _estimate(self, series: Floats) -> Estimate:
        sampled, spread = float(series.mean()), float(series.std())
        # A series that is constant but for rounding, such as that of a constraint, has no MCSE.
        least = max(self.rounding / _ULPS, float(np.spacing(abs(sampled))) * series.size)
        if spread <= least:
            return Estimate(sampled, least)
        # ArviZ takes a series on a tiny scale for a constant, so it gets a standardised one.
        scaled = (series - sampled) / spread
        _, mcse, size = mean_and_error(scaled)
        error = spread * float(np.hypot(mcse, self.reference**-0.5))
        return Estimate(sampled, error, size, HigherMoments.of(scaled))


def _reach(centred: Floats) -> float:
    """The size of the values that make up the variance: √3 sd if Normal, and a rare event's own."""
    squares = centred**2
    return float(np.sqrt(np.sum(squares**2) / squares.sum())) if squares.any() else 0.0


def _with_unseen(found: Estimate, exact: float, jump: float) -> Estimate:
    """With the error that it would have if the gap were events of size `jump` that were missed.

    Two rare events may never have come together, and their product then looks far too steady.
    """
    missed = abs(found.sampled - exact) * jump / found.ess
    return replace(found, mcse=float(np.sqrt(found.mcse**2 + missed)))


def _comparison(
    name: str, statistic: str, exact: float, found: Estimate, unit: float, share: float
) -> Comparison:
    """In the elements' own units. Never `early`: a short run may lack a rare, large value."""
    size = abs(unit)
    found = replace(
        found, sampled=unit * found.sampled, mcse=size * found.mcse, slack=size * found.slack
    )
    return Comparison(name, "cross_moment", unit * exact, found, share, False, statistic=statistic)
