"""The density check: the model's log density minus the claimed one must be constant."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import lsq_linear

from closedform.claims.claim import Claim
from closedform.claims.precision import SINGLE
from closedform.claims.reference import LogDensity
from closedform.exact.inputs import Floats
from closedform.verification.checks import DensityCheck
from closedform.verification.exact.gaps import FLOOR, SINGLE_FLOOR
from closedform.verification.exact.records import ExactCheck

if TYPE_CHECKING:
    from closedform.sampling.target import Target

_TYPICAL_POINTS = 24
_EXTREME_POINTS = 512
_SINGLE_FLOOR = (SINGLE_FLOOR, 0.02)  # in single precision, from well to badly conditioned
_CENTRE_ULPS = (16, 1024)
EPSILON = float(np.finfo(float).eps)
_NUDGE_ULPS = 32
_NUDGES = 4
_GAUGED = 8  # points at which rounding is measured even if none is suspect


def covers_model(claim: Claim, target: Target) -> bool:
    """Whether the claim is the joint density of exactly the free variables."""
    distribution = claim.distribution
    return (
        claim.kind == "posterior"
        and distribution.joint
        and distribution.logpdf is not None
        and set(claim.positions) == set(target.free)
    )


def model_density(claim: Claim, target: Target) -> LogDensity:
    """The model's log density, taking the elements in the claim's order."""
    order = np.argsort(claim.positions)

    def log_density(points: Floats) -> Floats:
        values = target.log_density(points[:, order].astype(float))
        return np.where(np.isnan(values), -np.inf, values)

    return log_density


@dataclass(frozen=True)
class Precision:
    """Whether the `inputs` of either side are in single precision, and the model's `arithmetic`.

    The claim's `whole` elements are discrete, and so have no last digits.
    """

    inputs: bool = False
    arithmetic: bool = False
    whole: NDArray[np.bool_] | bool = False

    @classmethod
    def of(cls, claim: Claim, target: Target) -> Precision:
        arithmetic = any(rv.dtype == "float32" for rv in target.model.free_RVs)
        inputs = arithmetic or claim.distribution.single or target.has_single_inputs
        return cls(inputs, arithmetic, np.isin(claim.positions, np.flatnonzero(target.whole)))

    @property
    def dtype(self) -> type[np.floating]:
        return np.float32 if self.arithmetic else np.float64


def check_density(
    claim: Claim,
    model: LogDensity,
    points: Floats,
    precision: Precision,
    rng: np.random.Generator,
    extra: Floats | float = 0.0,
) -> DensityCheck | None:
    """Compare at `points[point, element]`, which should be wherever either side has mass.

    `extra` is any further allowance at each.
    """
    logpdf = claim.distribution.logpdf
    assert logpdf is not None
    if not len(points):
        return None
    points = points.astype(precision.dtype).astype(float)
    ours, theirs = model(points), logpdf(points)
    # A draw that rounds onto a boundary, where a density is infinite or both vanish, says nothing.
    telling = (np.maximum(ours, theirs) < np.inf) & (np.maximum(ours, theirs) > -np.inf)
    points, ours, theirs = points[telling], ours[telling], theirs[telling]
    extra = np.broadcast_to(extra, telling.shape)[telling]
    if len(points) < 2:
        return None
    difference = ours - theirs
    finite = np.isfinite(difference)
    sizes = np.where(finite, np.abs(ours) + np.abs(theirs), 0.0)
    allowance = FLOOR + (2 * SINGLE if precision.arithmetic else 64 * EPSILON) * sizes + extra
    # Nothing is solved for whole numbers or on a simplex.
    solved = not (np.any(precision.whole) or np.allclose(points[finite].sum(axis=1), 1))
    if solved and points.shape[1] > 1 and finite.sum() > 2:
        allowance[finite] += _of_a_solve(points[finite], theirs[finite])
    if precision.inputs and finite.sum() > 2:
        # What single precision does to a spread and to a centre grows with the condition.
        condition = _condition(points[finite], thinnest=1e-5)
        allowance += np.clip(40 * SINGLE * condition, *_SINGLE_FLOOR)
        error = SINGLE * np.clip(_CENTRE_ULPS[0] * condition**0.5, *_CENTRE_ULPS)
        errors = error * ~np.broadcast_to(precision.whole, points.shape[1:])
        difference[finite] -= _rounded_centre(logpdf, points[finite], difference[finite], errors)
    constant = _central(difference[finite], (sizes + extra / EPSILON)[finite])
    residual = difference - constant if finite.any() else difference
    at = (np.abs(residual) > allowance) | (np.arange(len(points)) < _GAUGED)
    if not np.all(precision.whole):
        doubted = points[at].astype(precision.dtype)
        allowance[at] += _rounding(model, logpdf, doubted, ours[at], theirs[at], precision, rng)
    return DensityCheck(claim.labels, points, residual, allowance, constant)


def resolution_of(density: DensityCheck) -> float:
    """An error of this many sd changes the log density by as much, a few sd from the centre."""
    return float(np.median(density.allowance[:_GAUGED]))


def as_exact(claim: Claim, density: DensityCheck) -> ExactCheck:
    """Where rounding is coarser than the resolution, an error counts for that much less."""
    resolution, past = resolution_of(density), ~(np.abs(density.residual) <= density.allowance)
    with np.errstate(invalid="ignore"):
        errors = np.abs(density.residual) * np.minimum(resolution / density.allowance, 1)
    errors = np.nan_to_num(errors, posinf=np.inf)
    return ExactCheck(claim.name, claim.kind, "density", resolution, errors, past)


def _of_a_solve(points: Floats, heights: Floats) -> Floats:
    """What solving for a centre and a spread does to the log density at each point."""
    squares = 2 * np.abs(np.median(heights) - heights) + points.shape[1]
    offset = np.linalg.norm(points.mean(axis=0) / np.maximum(points.std(axis=0), 1e-300))
    return 4 * EPSILON * _condition(points, thinnest=1e-9) * (squares + offset * np.sqrt(squares))


def _condition(points: Floats, thinnest: float) -> float:
    """The condition number of their correlations."""
    offsets = points - points.mean(axis=0)
    widths = np.linalg.svd(offsets / np.maximum(offsets.std(axis=0), 1e-300), compute_uv=False)
    # A direction with no width is a constraint, such as a simplex's, and nothing is solved in it.
    return float(widths[0] / widths[widths > thinnest * widths[0]].min(initial=np.inf)) ** 2


def _rounded_centre(
    logpdf: LogDensity, points: Floats, difference: Floats, error: Floats
) -> Floats:
    """The part of `difference` that moving the claim by a relative `error` explains.

    One move must serve at all points. An allowance for it at each would hide far more.
    """
    sd = np.maximum(points.std(axis=0), 1e-300)
    steps = np.diag(error * sd * np.max(np.abs(points.mean(axis=0)) / sd))
    with np.errstate(invalid="ignore"):
        changes = np.array([logpdf(points + step) - logpdf(points - step) for step in steps]).T / 2
    changes = np.where(np.isfinite(changes), changes, 0.0)
    changes -= changes.mean(axis=0)
    return changes @ lsq_linear(changes, difference - difference.mean(), (-1, 1), "bvls").x


def _central(differences: Floats, sizes: Floats) -> float:
    """The median difference, over the half of the points that rounding touches least."""
    if not differences.size:
        return np.nan
    return float(np.median(differences[sizes <= np.median(sizes)]))


def choose(points: Floats, typical: int = _TYPICAL_POINTS) -> Floats:
    """Evenly spaced points, and the extremes of each element, where a wrong support would show."""
    points = points[np.isfinite(points).all(axis=1)]
    if not len(points):
        return points
    spaced = np.linspace(0, len(points) - 1, typical).astype(int)
    extreme = np.concatenate([points.argmin(axis=0), points.argmax(axis=0)])
    return points[np.union1d(spaced, extreme[:_EXTREME_POINTS])]


def _rounding(
    model: LogDensity,
    claim: LogDensity,
    points: Floats,
    ours: Floats,
    theirs: Floats,
    precision: Precision,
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
            steps = np.where(precision.whole, 0, steps)
        moved = (points + (-1) ** nudge * steps * (1 + nudge // 2) / 2).astype(points.dtype)
        moved = moved.astype(float)
        near_ours, near_theirs = model(moved), claim(moved)
        on_edge |= np.isfinite(near_ours) != np.isfinite(ours)
        on_edge |= np.isfinite(near_theirs) != np.isfinite(theirs)
        with np.errstate(invalid="ignore"):
            jitter = np.fmax(jitter, np.abs((near_ours - ours) - (near_theirs - theirs)))
            slope = np.fmax(slope, np.abs(near_theirs - theirs))
    noise = np.where(mismatched | on_edge, 0.0, 4 * jitter + slope / 4)
    # The constant comes from other points, and carries their rounding.
    return np.where(on_edge, np.inf, noise + 2 * np.median(noise))
