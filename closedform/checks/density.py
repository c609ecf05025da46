"""The density check: the model's log density minus the claimed one must be constant."""

import numpy as np

from closedform.checks.claims import Claim
from closedform.checks.layout import Floats
from closedform.checks.reference import LogDensity
from closedform.checks.target import Target
from closedform.result import DensityCheck

CLAIM_DRAWS = 10_000
_TYPICAL_POINTS = 24
_EXTREME_POINTS = 512
# Rounding in a user's own arithmetic, such as an ill-conditioned solve, stays under this.
_FLOOR = 1e-6
_EPSILON = float(np.finfo(float).eps)
_NUDGE_ULPS = 32
_NUDGES = 4


def covers_model(claim: Claim, target: Target) -> bool:
    """Whether the claim is the joint density of exactly the free variables."""
    law = claim.law
    return law.joint and law.logpdf is not None and set(claim.positions) == set(target.free)


def model_density(claim: Claim, target: Target) -> LogDensity:
    """The model's log density, taking the elements in the claim's order."""
    order = np.argsort(claim.positions)

    def log_density(points: Floats) -> Floats:
        values = target.log_density(points[:, order])
        return np.where(np.isnan(values), -np.inf, values)

    return log_density


def check_density(
    claim: Claim,
    model: LogDensity,
    sampled: Floats,
    claimed: Floats | None,
    trusted: bool,
    rng: np.random.Generator,
) -> DensityCheck | None:
    """Compare at some of the `sampled` points, and at some `claimed` ones to expose the support."""
    logpdf = claim.law.logpdf
    assert logpdf is not None
    points = _choose(sampled)
    if not trusted and len(points):
        # Lost chains can be so far out that a right density underflows there.
        points = points[np.isfinite(logpdf(points))]
    if claimed is not None:
        points = np.vstack([points, _choose(claimed)])
    if not len(points):
        return None
    ours, theirs = model(points), logpdf(points)
    # A draw that rounds onto a boundary, where a density is infinite or both vanish, says nothing.
    telling = (np.maximum(ours, theirs) < np.inf) & (np.maximum(ours, theirs) > -np.inf)
    points, ours, theirs = points[telling], ours[telling], theirs[telling]
    if len(points) < 2:
        return None
    difference = ours - theirs
    finite = np.isfinite(difference)
    sizes = np.where(finite, np.abs(ours) + np.abs(theirs), 0.0)
    constant = _central(difference[finite], sizes[finite])
    allowance = _FLOOR + 64 * _EPSILON * sizes
    residual = difference - constant if finite.any() else difference
    if (suspect := np.abs(residual) > allowance).any():
        noise = _rounding(model, logpdf, points[suspect], ours[suspect], theirs[suspect], rng)
        allowance[suspect] += noise
    return DensityCheck(claim.labels, points, residual, allowance, constant)


def _central(differences: Floats, sizes: Floats) -> float:
    """The median difference, over the half of the points that rounding touches least."""
    if not differences.size:
        return np.nan
    return float(np.median(differences[sizes <= np.median(sizes)]))


def _choose(points: Floats) -> Floats:
    """Evenly spaced points, and the extremes of each element, where a wrong support would show."""
    points = points[np.isfinite(points).all(axis=1)]
    if not len(points):
        return points
    typical = np.linspace(0, len(points) - 1, _TYPICAL_POINTS).astype(int)
    extreme = np.concatenate([points.argmin(axis=0), points.argmax(axis=0)])
    return points[np.union1d(typical, extreme[:_EXTREME_POINTS])]


def _rounding(
    model: LogDensity,
    claim: LogDensity,
    points: Floats,
    ours: Floats,
    theirs: Floats,
    rng: np.random.Generator,
) -> Floats:
    """What rounding can explain, measured by changing the points in their last digits.

    The jitter of the difference shows cancellation inside either density. The change in the claim
    shows what rounding its parameters would do, which grows with |mean| / sd.
    """
    jitter, slope = np.zeros((2, len(points)))
    mismatched = ~np.isfinite(ours - theirs)
    on_edge = np.zeros(len(points), dtype=bool)
    for nudge in range(_NUDGES):
        if nudge % 2 == 0:
            steps = _NUDGE_ULPS * np.spacing(points) * rng.choice([-1, 1], points.shape)
        moved = points + (-1) ** nudge * steps * (1 + nudge // 2) / 2
        near_ours, near_theirs = model(moved), claim(moved)
        on_edge |= np.isfinite(near_ours) != np.isfinite(ours)
        on_edge |= np.isfinite(near_theirs) != np.isfinite(theirs)
        with np.errstate(invalid="ignore"):
            jitter = np.fmax(jitter, np.abs((near_ours - ours) - (near_theirs - theirs)))
            slope = np.fmax(slope, np.abs(near_theirs - theirs))
    noise = np.where(mismatched | on_edge, 0.0, 4 * jitter + slope / 4)
    # The constant comes from other points, and carries their rounding.
    return np.where(on_edge, np.inf, noise + 2 * np.median(noise))
