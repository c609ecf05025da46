"""The log of the integral of a model's density, from its draws, by bridge sampling.

The bridge is the optimal one for samples of equal size (Meng and Wong, 1996), between a proposal
and the posterior made symmetric about it (Warp-III: Meng and Schilling, 2002). Its error is that of
two means (Frühwirth-Schnatter, 2004), one of them along the chains. Every term of both lies
between 0 and 1, so no tail of the posterior can give them an infinite variance.

The proposal is fitted on the start of each chain and judged on the rest. Judged on its own draws it
would look closer than it is, and the estimate would be too low.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq
from scipy.special import expit

from closedform.draws.trace import Trace
from closedform.exact.inputs import Floats
from closedform.sampling.target import Target
from closedform.verification.montecarlo.comparison import Estimate, mean_and_error
from closedform.verification.montecarlo.limits import HigherMoments
from closedform.verification.montecarlo.proposal import Frequencies, Warp

_SHORTEST_CHAIN = 100
_GAP = 0.025  # of a chain, left out so that the judged draws have forgotten the fitted ones
_MOST_FITTED, _MOST_FITTED_VALUES = 50_000, 10_000_000
# A judged draw costs four densities, each as dear as its data and about five times its elements.
_FEWEST_JUDGED, _MOST_JUDGED, _MOST_WORK, _WORK_OF_AN_ELEMENT = 2000, 200_000, 100_000_000, 5
_VALUES_AT_ONCE = 500_000
# Effective draws: in all, and where the posterior and the proposal overlap.
_LEAST_ESS, _LEAST_SHARED = 100, 40
# A region that the chains have yet to visit adds nothing to the variance that they show. So the
# error includes what this many more effective draws would do, if each had the most extreme term.
_UNSEEN = 1.5
_BATCHES = (8, 24)
_ROUNDING = 16  # in units of the last place, of a log density that is a long sum


def log_evidence(target: Target, trace: Trace, rng: np.random.Generator) -> Estimate | None:
    """None where its error cannot be trusted, which more draws may cure.

    The draws must be the posterior's: a mode that they miss is left out of the integral.
    """
    if trace.length < _SHORTEST_CHAIN:
        return None
    with np.errstate(all="ignore"):
        if (bridge := _Bridge.of(target, _fitted(target, trace), rng)) is None:
            return None
        judged = _judged(target, trace)
        points = judged.reshape(-1, judged.shape[-1])
        parts = np.array_split(points, math.ceil(points.size / _VALUES_AT_ONCE))
        own = np.concatenate([bridge.ratios_at(part, rng) for part in parts])
        proposed = np.concatenate([bridge.ratios_proposed(len(part), rng) for part in parts])
    return _estimate(own.reshape(judged.shape[:2]), proposed, bridge.rounding)


def _fitted(target: Target, trace: Trace) -> Floats:
    most = min(_MOST_FITTED, _MOST_FITTED_VALUES // len(target.free))
    return _thinned(target, trace, 0, int((0.5 - _GAP) * trace.length), most)


def _judged(target: Target, trace: Trace) -> Floats:
    work = target.observed.size + _WORK_OF_AN_ELEMENT * len(target.free)
    most = int(np.clip(_MOST_WORK // work, _FEWEST_JUDGED, _MOST_JUDGED))
    return _thinned(target, trace, trace.length // 2, trace.length, most)


def _thinned(target: Target, trace: Trace, start: int, stop: int, most: int) -> Floats:
    """About `most` draws from that stretch of the chains, as `[chain, draw, free element]`."""
    free = trace.layout.elements(rv.name for rv in target.model.free_RVs)
    length = min(stop - start, max(most // trace.chains, _SHORTEST_CHAIN // 2))
    kept = np.linspace(start, stop, length, endpoint=False).astype(int)
    chains = np.arange(trace.chains)
    return trace.values[free, chains[:, None, None], kept[:, None]]


@dataclass(frozen=True, eq=False)
class _Space:
    """The unconstrained space, in which the model's density has the integral that we want.

    `listed` coordinates are discrete, with few values. Any other discrete one is spread evenly over
    the unit around each value. An angle's density repeats, so one turn about `middle` counts.
    """

    target: Target
    listed: NDArray[np.bool_]
    middle: Floats

    @classmethod
    def of(cls, target: Target, positions: Floats) -> "_Space":
        listed = target.whole_coordinates.copy()
        counts = np.array([len(np.unique(column)) for column in positions[:, listed].T])
        listed[listed] = counts**2 <= len(positions)
        return cls(target, listed, np.angle(np.exp(1j * positions[:, _angles(target)]).sum(axis=0)))

    def split(self, positions: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """The smooth coordinates, and the listed ones."""
        positions, angles = positions.copy(), _angles(self.target)
        spread = self.target.whole_coordinates & ~self.listed
        positions[:, spread] += rng.uniform(-0.5, 0.5, (len(positions), spread.sum()))
        turns = np.round((positions[:, angles] - self.middle) / math.tau)
        positions[:, angles] -= math.tau * turns
        return positions[:, ~self.listed], positions[:, self.listed]

    def log_density(self, smooth: Floats, listed: Floats) -> Floats:
        positions, whole = np.empty((len(smooth), len(self.listed))), self.target.whole_coordinates
        positions[:, ~self.listed], positions[:, self.listed] = smooth, listed
        positions[:, whole] = counts = positions[:, whole].round()
        # A whole number out of its range may be an index, which would raise.
        low, high = self.target.support[:, self.target.whole]
        inside = np.all((counts >= low) & (counts <= high), axis=1)
        inside &= np.all(np.abs(positions[:, _angles(self.target)] - self.middle) <= np.pi, axis=1)
        inside &= np.isfinite(positions).all(axis=1)
        heights = np.full(len(positions), -np.inf)
        if inside.any():
            heights[inside] = self.target.surface(positions[inside])[0]
        # Far out, a value rounds to the end of its range, where a density may be infinite.
        return np.where(np.isfinite(heights), heights, -np.inf)


def _angles(target: Target) -> NDArray[np.bool_]:
    transforms = (target.model.rvs_to_transforms[rv] for rv in target.model.free_RVs)
    circular = [getattr(own, "name", None) == "circular" for own in transforms]
    return np.repeat(circular, [own.size for own in target.start])


@dataclass(frozen=True, eq=False)
class _Bridge:
    """Gives log ratios of the model's density to the proposal's. No `warp` if all is listed."""

    space: _Space
    warp: Warp | None
    frequencies: Frequencies
    rounding: float

    @classmethod
    def of(cls, target: Target, draws: Floats, rng: np.random.Generator) -> "_Bridge | None":
        # In the order of time, so that the two parts of the fit are nearly independent.
        positions = target.positions(draws.swapaxes(0, 1).reshape(-1, draws.shape[-1]))
        if not np.isfinite(positions).all():
            return None
        space = _Space.of(target, positions)
        smooth, listed = space.split(positions, rng)
        warp = Warp.of(*np.split(smooth, [2 * len(smooth) // 3])) if smooth.size else None
        if smooth.size and not warp:
            return None
        # A position is rounded too, which matters where it is far from 0 for its spread.
        size = abs(space.log_density(smooth[:1], listed[:1])[0]) + target.observed.size
        size += np.sum(np.abs(np.median(smooth, axis=0)) / smooth.std(axis=0))
        if not np.isfinite(size):
            return None
        unit = np.finfo(np.float32 if target.has_single_inputs else np.float64).eps
        return cls(space, warp, Frequencies.of(listed), float(_ROUNDING * unit * size))

    def ratios_at(self, points: Floats, rng: np.random.Generator) -> Floats:
        """NaN at a point that the model rules out, or that has no position."""
        smooth, listed = self.space.split(self.space.target.positions(points), rng)
        heights = self.space.log_density(smooth, listed)
        heights[np.isinf(heights)] = np.nan
        if self.warp:
            warped, log_volume = self.warp.forward(smooth)
            heights = self._mirrored(self.warp, warped, listed, heights + log_volume)
        return heights - self.frequencies.log_density(listed)

    def ratios_proposed(self, count: int, rng: np.random.Generator) -> Floats:
        listed = self.frequencies.draw(count, rng)
        if self.warp:
            warped = self.warp.draw(count, rng)
            heights = self._mirrored(self.warp, warped, listed, self._at(self.warp, warped, listed))
        else:
            heights = self.space.log_density(np.empty((count, 0)), listed)
        return heights - self.frequencies.log_density(listed)

    def _mirrored(self, warp: Warp, warped: Floats, listed: Floats, heights: Floats) -> Floats:
        """The mean of the density here and opposite has the same integral, and no skew."""
        mean = np.logaddexp(heights, self._at(warp, -warped, listed)) - np.log(2)
        return mean - warp.log_density(warped)

    def _at(self, warp: Warp, warped: Floats, listed: Floats) -> Floats:
        smooth, log_volume = warp.backward(warped)
        heights = self.space.log_density(smooth, listed)
        return np.where(np.isfinite(heights + log_volume), heights + log_volume, -np.inf)


def _estimate(own: Floats, proposed: Floats, rounding: float) -> Estimate | None:
    """From the log ratios at the posterior's draws, `[chain, draw]`, and at the proposal's."""
    finite = np.concatenate([ratios[np.isfinite(ratios)] for ratios in (own, proposed)])
    if np.isnan(own).any() or not (np.isfinite(own).any() and np.isfinite(proposed).any()):
        return None

    def terms(level: float) -> tuple[Floats, Floats]:
        """Each draw's chance of being from the other sample, if the log evidence is `level`."""
        return expit(level - own), expit(proposed - level)

    def imbalance(level: float) -> float:
        ours, theirs = terms(level)
        return float(ours.mean() - theirs.mean())

    margin = np.log(2 * own.size)  # beyond it, the terms of one side outweigh all of the other's
    level = brentq(imbalance, finite.min() - margin, finite.max() + margin, maxiter=5000)
    ours, theirs = terms(level)
    overlap, error, ess = _cautious_mean(ours)
    if not (ess >= _LEAST_ESS and ess * overlap >= _LEAST_SHARED):
        return None
    parts = [(error, ess, ours), (theirs.std(ddof=1) / np.sqrt(theirs.size), theirs.size, theirs)]
    mcse = math.hypot(*(part[0] for part in parts), _UNSEEN / ess)
    return Estimate(level, mcse / overlap, *_shape_of_sum(parts, mcse), slack=rounding)


def _cautious_mean(series: Floats) -> tuple[float, float, float]:
    """`mean_and_error`, with the error between long batches where that is larger.

    The terms follow every element at once, so a slow one may leave only a faint autocorrelation.
    ArviZ's sum stops at the first lag where noise hides it.
    """
    mean, error, ess = mean_and_error(series)
    batches = ([part.mean() for part in np.array_split(series.ravel(), n)] for n in _BATCHES)
    between = max(float(np.std(means, ddof=1) / np.sqrt(len(means))) for means in batches)
    if between > error > 0:
        return mean, between, min(ess, float(series.var(ddof=1)) / between**2)
    return mean, error, ess


def _shape_of_sum(
    parts: list[tuple[float, float, Floats]], mcse: float
) -> tuple[float, HigherMoments]:
    """The ESS and moments of one series whose mean is as far from Normal as a sum of means.

    Each part is the error of a mean, its ESS and its series. Their skews are not let cancel.
    """
    ess, skew, excess = min(part[1] for part in parts), 0.0, 0.0
    for error, size, series in parts:
        if error > 1e-9 * mcse:  # a constant series has no moments
            moments = HigherMoments.of(series)
            skew += (error / mcse) ** 3 * abs(moments.skewness) / np.sqrt(size)
            excess += (error / mcse) ** 4 * (moments.kurtosis - 3) / size
    return ess, HigherMoments(float(skew * np.sqrt(ess)), 3 + excess * ess)
