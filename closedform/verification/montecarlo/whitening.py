"""The Monte Carlo check of a joint claim in its own whitened coordinates.

Along a thin ridge an error can be gross, and yet move no marginal or correlation by much. Whitened,
the claim is as wide one way as any other, so the error shows at its true size.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import stats

from closedform.claims.claim import Claim
from closedform.claims.marginals import ClaimedMoments, Marginals, from_distribution, from_sample
from closedform.claims.methods import is_scipy
from closedform.draws.mixing import rank_scores
from closedform.exact.inputs import Floats
from closedform.verification.montecarlo.comparison import AlphaBudget, Comparison, Element
from closedform.verification.montecarlo.counts import count
from closedform.verification.montecarlo.dependence import compare_dependence
from closedform.verification.montecarlo.moments import show_moments
from closedform.verification.montecarlo.scores import NormalScores, compare_scores

_SHARE_FOR_AXES, _SHARE_FOR_PAIRS, _SHARE_FOR_WORST, _SHARE_FOR_DENSITY = 0.4, 0.1, 0.15, 0.04
_SHARE_FOR_SHAPES, _SHARE_FOR_CONSTRAINTS = 0.3, 0.01
_FLAT = 1e-7  # an sd this much under the widest is a constraint, such as a simplex's
_OFF_CONSTRAINT = 0.01  # in marginal sd, and so beyond any rounding of the draws
_ENOUGH_FOR_AXES = 5000
_MOST_DENSITIES = 4000  # a logpdf may take one point at a time
# Both sides get this much noise, or rounding would decide the order of values that are equal.
_BLUR = 1e-3
_MOST_TERMS = 3


@dataclass(frozen=True, eq=False)
class Frame:
    """The claim's principal `axes[axis, element]`, each scaled to a spread of about 1.

    They apply to elements less `centre` and over `scale`. Along `constraints` the claim is fixed.
    """

    labels: Sequence[str]
    centre: Floats
    scale: Floats
    axes: Floats
    constraints: Floats

    @classmethod
    def of(cls, claim: Claim, reference: Floats | None) -> "Frame":
        labels, distribution = claim.labels, claim.distribution
        if distribution.correlation is not None and distribution.marginals:
            centre, scale = distribution.marginals[0].mean, distribution.marginals[0].sd
            variances, axes = np.linalg.eigh(distribution.correlation)
            # Squaring has cost half of the digits.
            widths = np.sqrt(np.where(variances > 1e-14 * len(axes), variances, 0))
            axes = axes.T
        else:
            assert reference is not None
            sample = reference[: _ENOUGH_FOR_AXES + 10 * len(labels)]
            centre, scale, widths, axes = _robust_axes(sample)
        flat = widths <= _FLAT * widths.max()
        return cls(labels, centre, scale, axes[~flat] / widths[~flat, None], axes[flat])

    def along(self, directions: Floats, draws: Floats) -> Floats:
        """`[direction, ...]` from `draws[element, ...]`."""
        offsets = draws.reshape(len(draws), -1) - self.centre[:, None]
        return (directions / self.scale @ offsets).reshape(len(directions), *draws.shape[1:])

    def weights(self, direction: Floats) -> Floats:
        """A direction in the elements' own units, with a weight of 1 on the one that leads it."""
        raw = direction / self.scale
        return raw / raw[np.argmax(np.abs(direction))]

    def name(self, direction: Floats) -> str:
        sizes, weights = np.abs(direction), self.weights(direction)
        first, *rest = np.argsort(-sizes, kind="stable")[:_MOST_TERMS]
        shown = [i for i in rest if sizes[i] > 0.1 * sizes[first]]
        terms = [_term(weights[i], self.labels[i]) for i in shown]
        return " ".join([self.labels[first], *terms, *["+ …"] * (len(shown) + 1 < len(sizes))])


def _term(weight: float, label: str) -> str:
    size = f"{abs(weight):.4g}"
    return f"{'+' if weight > 0 else '-'} {'' if size == '1' else f'{size} '}{label}"


def _robust_axes(sample: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """The centre, scale, widths and axes of a sample whose outer tenth is pulled in."""
    weights = np.ones((len(sample), 1))
    for _ in range(3):
        centre = np.sum(weights**2 * sample, axis=0) / np.sum(weights**2)
        scale = np.sqrt(np.mean((weights * (sample - centre)) ** 2, axis=0))
        scale = np.where(scale > 0, scale, 1.0)
        offsets = (sample - centre) / scale
        _, widths, axes = np.linalg.svd(weights * offsets / len(sample) ** 0.5, full_matrices=False)
        wide = widths > _FLAT * widths[0]
        radius = np.linalg.norm(offsets @ axes[wide].T / widths[wide], axis=1, keepdims=True)
        weights = np.quantile(radius, 0.9) / np.maximum(radius, np.quantile(radius, 0.9))
    return centre, scale, widths, axes


class Whitening:
    """A joint claim, with `reference[draw, element]` drawn from it unless it is Gaussian."""

    def __init__(
        self, claim: Claim, reference: Floats | None, budget: AlphaBudget, rng: np.random.Generator
    ) -> None:
        self.distribution, self.frame = claim.distribution, Frame.of(claim, reference)
        self.reference, self.budget, self.rng = reference, budget, rng

    def compare(self, draws: Floats, autocorr_time: float, density: bool) -> Iterator[Comparison]:
        """Compare `draws[element, chain, draw]`, and their log `density` too if asked."""
        axes = self.frame.axes
        scored, along, known = self._scored(axes, draws)
        found = list(self._directions(axes, draws, scored, _SHARE_FOR_AXES))
        found += self._shapes(along, scored, autocorr_time)
        if len(axes) > 1:
            names = [f"({self.frame.name(axis)})" for axis in axes]
            gaussian = np.eye(len(axes)) if known is None else None
            known = None if known is None else np.stack([rank_scores(row) for row in known.T])
            pairs = self.budget.times(_SHARE_FOR_PAIRS)
            found += compare_dependence(names, scored.scores, gaussian, known, pairs)
            found += self._worst_directions(draws, scored.scores)
        if not self.budget.tolerance:
            found += self._constraints(draws, autocorr_time)
            found += self._log_density(draws) if density else ()
        return (replace(comparison, role="derived") for comparison in found)

    def _scored(
        self, directions: Floats, draws: Floats
    ) -> tuple[NormalScores, Floats, Floats | None]:
        """The scores and the coordinates of the draws, and the coordinates of any reference."""
        along, known = self.frame.along(directions, draws), None
        if self.reference is None:
            marginals = from_distribution(stats.norm(), (len(directions),), self.rng)
        else:
            along = self._blurred(along)
            known = self._blurred(self.frame.along(directions, self.reference.T)).T
            marginals = from_sample(known)
        scored = NormalScores.of(self.frame.labels[0], along, marginals, self.budget.tolerance)
        return scored, along, known

    def _blurred(self, values: Floats) -> Floats:
        return values + _BLUR * self.rng.standard_normal(values.shape)

    def _directions(
        self, directions: Floats, draws: Floats, scored: NormalScores, share: float
    ) -> Iterator[Comparison]:
        each = self.budget.times(share / (2 * len(directions)))
        for index, direction in enumerate(directions):
            name = self.frame.name(direction)
            found = list(compare_scores(name, scored, index, each))
            if max(abs(comparison.z) for comparison in found) > 3:
                yield from self._in_own_units(name, direction, draws, scored.marginals, index)
            yield from found

    def _shapes(
        self, along: Floats, scored: NormalScores, autocorr_time: float
    ) -> Iterator[Comparison]:
        each = self.budget.times(_SHARE_FOR_SHAPES / len(along))
        for index, axis in enumerate(self.frame.axes):
            element = Element(self.frame.name(axis), along[index], autocorr_time)
            yield from scored.compare_shape(element, index, each)

    def _in_own_units(
        self, name: str, direction: Floats, draws: Floats, marginals: Marginals, index: int
    ) -> Iterator[Comparison]:
        weights, stated = self.frame.weights(direction), marginals.moments(index)
        lead = np.argmax(np.abs(direction))
        unit = self.frame.scale[lead] / direction[lead]
        mean = weights @ self.frame.centre + unit * stated.mean
        stated = ClaimedMoments(mean, abs(unit) * stated.sd, abs(unit) * stated.mean_se)
        return show_moments(Element(name, np.tensordot(weights, draws, 1)), stated)

    def _worst_directions(self, draws: Floats, scores: Floats) -> Iterator[Comparison]:
        """Half of the draws pick the most shifted, narrow and wide ways, and the rest test them."""
        half = draws.shape[2] // 2
        early = scores[..., :half].reshape(len(scores), -1)
        shift = early.mean(axis=1, dtype=float)
        spreads = np.linalg.eigh((early @ early.T).astype(float))[1]
        ways = np.stack([shift / (np.linalg.norm(shift) or 1.0), spreads[:, 0], spreads[:, -1]])
        directions, late = ways @ self.frame.axes, draws[..., half:]
        scored = self._scored(directions, late)[0]
        return self._directions(directions, late, scored, _SHARE_FOR_WORST)

    def _constraints(self, draws: Floats, autocorr_time: float) -> Iterator[Comparison]:
        constraints, near = self.frame.constraints, _OFF_CONSTRAINT
        if not len(constraints):
            return
        if self.reference is not None:
            near = max(near, 100 * np.abs(self.frame.along(constraints, self.reference.T)).max())
        offsets = np.abs(self.frame.along(constraints, draws))
        name = self.frame.name(constraints[np.argmax(offsets.max(axis=(1, 2)))])
        found = count(offsets.max(axis=0) > near, 0.0, autocorr_time)
        share = self.budget.share * _SHARE_FOR_CONSTRAINTS
        yield Comparison(name, "share", 0.0, found, share, statistic="share off its fixed value")

    def _log_density(self, draws: Floats) -> Iterator[Comparison]:
        """No straight axis follows a curved ridge, but draws that leave it have a low density."""
        if self.reference is None:
            heights = -np.sum(self.frame.along(self.frame.axes, draws) ** 2, axis=0)
            distribution = stats.make_distribution(stats.chi2)(df=len(self.frame.axes))
            marginals = from_distribution(-distribution, (1,), self.rng)
        elif logpdf := self.distribution.logpdf:
            some = draws[..., :: draws[0].size // _MOST_DENSITIES + 1]
            heights = logpdf(some.reshape(len(some), -1).T).reshape(some.shape[1:])
            known = logpdf(self.reference[:_MOST_DENSITIES])
            # SciPy refuses a matrix that rounding has left short of positive definite.
            if is_scipy(self.distribution.source) and not np.isfinite(heights).all():
                return
            heights, known = (self._blurred(x.clip(-1e12, 1e12)) for x in (heights, known))
            marginals = from_sample(known[:, None])
        else:
            return
        scored = NormalScores.of("log density", heights[None], marginals, 0.0)
        name = f"log density of {', '.join(self.frame.labels[:2])}{', …' * (len(draws) > 2)}"
        yield from compare_scores(name, scored, 0, self.budget.times(_SHARE_FOR_DENSITY / 2))
