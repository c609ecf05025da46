"""Refit a claimed family to the model's own density, which gives its parameters exactly."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy import optimize, stats

from closedform.claims.claim import Claim
from closedform.claims.reference import LogDensity
from closedform.exact.inputs import Floats
from closedform.verification.exact.density import model_density
from closedform.verification.mistakes.families import MAX_ELEMENTS, Family, exact_slopes, families
from closedform.verification.mistakes.records import Member, Mistake, Slip, SlipKind
from closedform.verification.mistakes.slips import slips

if TYPE_CHECKING:
    from closedform.sampling.target import Target

_STRETCH = 1.5
_DRAWS = 1000


@dataclass(frozen=True, eq=False)
class _Surface:
    """A log density, at points where it is finite."""

    points: Floats
    heights: Floats

    @classmethod
    def of(cls, density: LogDensity, points: Floats) -> _Surface:
        size = min(points.shape[1], MAX_ELEMENTS)
        points = points[np.linspace(0, len(points) - 1, 40 + size * (size + 3)).astype(int)]
        heights = density(points)
        return cls(points[np.isfinite(heights)], heights[np.isfinite(heights)])

    def recognised(self) -> tuple[Family | None, Member | None]:
        for family in families(self.points) if len(self.points) else ():
            if member := family.fit(self.points, self.heights):
                return family, member
        return None, None


def refit_joint(
    claim: Claim, target: Target, points: Floats, rng: np.random.Generator
) -> Mistake | None:
    """Of a claim on all the free variables, given some `points` where the model has mass."""
    model, rvs = target.model, claim.distribution.rvs

    def likelihood(points: Floats) -> Floats:
        terms = target.log_terms(points[:, np.argsort(claim.positions)])
        return terms[:, len(model.free_RVs) :].sum(axis=1)

    if target.whole.any():
        return None
    if rvs and len(points) < _DRAWS:
        points = rvs(_DRAWS, rng)
    # A Potential could be part of the prior or of the likelihood.
    known = model.observed_RVs and not model.potentials
    return refit(claim, model_density(claim, target), points, likelihood if known else None, rng)


def refit(
    claim: Claim,
    model: LogDensity,
    draws: Floats,
    likelihood: LogDensity | None,
    rng: np.random.Generator,
) -> Mistake | None:
    """What the `model` is as a distribution, and how the claim departs from it."""
    distribution = claim.distribution
    assert distribution.logpdf is not None
    true = _Surface.of(model, draws)
    own = distribution.rvs(_DRAWS, rng) if distribution.rvs else draws
    given = _Surface.of(distribution.logpdf, own).recognised()[1]
    family, right = true.recognised()
    miscounts = tuple(_miscounts(distribution.logpdf, likelihood, true)) if likelihood else ()
    if family and _is_truncated(family, model, draws):
        return Mistake(claim.name, "density", given, right, truncated=True)
    found: tuple[Slip, ...] = ()
    if given and right and given.family == right.family:
        if not right.differences(given):
            return None
        # A miscount of the data says more than the rescaling that it leads to.
        found = tuple(s for s in slips(given, right) if not (miscounts and s.kind == "rescaled"))
    elif not (given or right) and (members := _refit_scipy(distribution.source, true)):
        (given, right), found = members, slips(*members)
    if not (given or right or miscounts):
        return None
    return Mistake(claim.name, "density", given, right, found + miscounts)


def _is_truncated(family: Family, model: LogDensity, draws: Floats) -> bool:
    """Whether the model stops just past the draws, somewhere that the family goes on."""
    extremes = draws[np.concatenate([draws.argmin(axis=0), draws.argmax(axis=0)])]
    beyond = draws.mean(axis=0) + _STRETCH * (extremes - draws.mean(axis=0))
    with np.errstate(all="ignore"):
        inside = np.isfinite(family.statistics(beyond)).all(axis=1)
    return bool(inside.any() and np.isneginf(model(beyond[inside])).any())


def _miscounts(claimed: LogDensity, of_data: LogDensity, true: _Surface) -> Iterator[Slip]:
    """Whether the claim is the posterior with the likelihood, or the prior, taken k times."""
    excess = claimed(true.points) - true.heights
    if not len(excess) or not np.isfinite(excess).all():
        return
    likelihood = of_data(true.points)
    parts: dict[SlipKind, Floats] = {
        "data_miscounted": likelihood,
        "prior_miscounted": true.heights - likelihood,
    }
    for kind, heights in parts.items():
        slopes = exact_slopes(heights[:, None], excess) if np.ptp(heights) > 1e-6 else None
        if slopes is not None and abs(slopes[0] - round(slopes[0])) < 1e-6:
            times = 1 + round(slopes[0])
            if times == 0 or times > 1:
                yield Slip(kind, times=times)


def _refit_scipy(source: object, true: _Surface) -> tuple[Member, Member] | None:
    """Any other SciPy family, such as Student's t, by search. Finding none proves nothing."""
    family = getattr(source, "dist", None)
    if not isinstance(family, stats.rv_continuous) or not len(true.points):
        return None
    names = [*(family.shapes.replace(",", " ").split() if family.shapes else []), "loc", "scale"]
    stated = {"loc": 0.0, "scale": 1.0} | dict(zip(names, source.args, strict=False)) | source.kwds  # type: ignore[attr-defined]
    given = np.array([float(np.squeeze(stated[name])) for name in names])
    points = true.points[:, 0]
    centre, spread = np.median(points), points.std()

    def parameters(free: Floats) -> Floats:
        return np.r_[
            given[:-2] * np.exp(free[:-2]), centre + spread * free[-2], spread * np.exp(free[-1])
        ]

    @np.errstate(all="ignore")
    def logpdf(free: Floats) -> Floats:
        return family.logpdf(points, *parameters(free))

    def misfit(free: Floats) -> Floats:
        gap = np.nan_to_num(logpdf(free) - true.heights, neginf=-1e9)
        return gap - gap.mean()

    tight = dict.fromkeys(("xtol", "ftol", "gtol"), 1e-14)
    found = optimize.least_squares(misfit, np.zeros(len(names)), max_nfev=200, **tight)
    if np.abs(found.fun).max() > 1e-7 or not np.isfinite(logpdf(found.x)).all():
        return None
    name = f"stats.{family.name}"
    right = Member(name, dict(zip(names, parameters(found.x), strict=True)), {"loc": 1e-6 * spread})
    return Member(name, dict(zip(names, given, strict=True))), right
