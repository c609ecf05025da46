"""The model's density along a Gibbs step's own elements, at one state of the others."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import softmax

from closedform.claims.claim import Claim, about
from closedform.claims.distribution import independent
from closedform.claims.precision import SINGLE
from closedform.claims.reference import LogDensity, wandered
from closedform.exact.inputs import Floats
from closedform.verification.agenda import Step
from closedform.verification.checks import DensityCheck
from closedform.verification.exact.density import EPSILON, Precision, check_density, choose
from closedform.verification.exact.edges import EDGE_DEPTH, around_the_edges
from closedform.verification.exact.gaps import FLOOR
from closedform.verification.exact.records import Gap

if TYPE_CHECKING:
    from closedform.sampling.target import Target

_DRAWS, _TYPICAL, _ELSEWHERE = 64, 12, 12
_MOST_CHANGES, _MOST_VALUES = 600, 2_000_000
_STRETCHES = np.array([-4.0, -1.5, 2.5, 8.0])
_TAME = 1e100  # past this, or under its inverse, a square overflows


@dataclass(frozen=True, eq=False)
class Blame:
    """The `element` that is wrong at the first of `points`. None blames them all together."""

    points: Floats
    element: int | None = None
    gaps: tuple[Gap, ...] = ()

    @property
    def base(self) -> Floats:
        return self.points[0]


@dataclass(frozen=True, eq=False)
class Slice:
    """`claim` is joint. An `elementwise` one was made so from marginals."""

    claim: Claim
    target: Target
    state: Floats
    elementwise: bool = False

    @classmethod
    def of(cls, step: Step, state: Floats, rng: np.random.Generator) -> Slice:
        claim = step.claim(state, rng)
        with about(claim.name):
            joint = replace(claim, distribution=independent(claim.distribution))
        return cls(joint, step.target, state, not claim.distribution.joint)

    def likelihood(self, points: Floats) -> Floats:
        """Every term but the claimed variables' own priors."""
        own = [self.target.layout.positions[rv.name] for rv in self.target.model.free_RVs]
        priors = np.flatnonzero([np.isin(each, self.claim.positions).any() for each in own])
        return np.delete(self.terms(points), priors, axis=1).sum(axis=1)

    def terms(self, points: Floats) -> Floats:
        states = np.tile(self.state, (len(points), 1))
        states[:, self.claim.positions] = points
        return self.target.log_terms(states)

    def density(self, near: Floats) -> LogDensity:
        """Without the terms that are constant over the points `near`, which only add rounding."""
        terms = self.terms(near)
        terms = terms[np.isfinite(terms).all(axis=1)]
        varying = np.ptp(terms, axis=0) > 0 if len(terms) else True
        held = np.where(varying, 0.0, terms[0]) if len(terms) else 0.0

        @np.errstate(invalid="ignore")
        def log_density(points: Floats) -> Floats:
            heights = (self.terms(points) - held).sum(axis=1)
            return np.where(np.isnan(heights), -np.inf, heights)

        return log_density

    def check(self, elsewhere: Floats, rng: np.random.Generator) -> DensityCheck | None:
        """At the claim's draws, and at other values that either side gives mass to."""
        logpdf, precision = self.claim.distribution.logpdf, Precision.of(self.claim, self.target)
        assert logpdf is not None
        elsewhere = elsewhere[rng.permutation(len(elsewhere))[:_ELSEWHERE]]
        elsewhere = np.vstack([self.state[self.claim.positions], elsewhere])
        if not len(own := self._draws(elsewhere, rng)):
            return None
        points = np.vstack([own, _tame(np.vstack([*self._others(own, elsewhere, rng)]))])
        model, mine = self.density(own), np.arange(len(points)) < len(own)
        ours, theirs = model(points), logpdf(points)
        with np.errstate(invalid="ignore"):
            depth = np.fmin(ours[0] - ours, theirs[0] - theirs)
        kept = mine | (depth < EDGE_DEPTH)
        # A chance near 1 has few digits for the other values' chances, and fewer still if it comes
        # from large log densities. So those count absolutely.
        digits = SINGLE if precision.inputs else EPSILON * (1 + np.abs(self.terms(own[:1])).sum())
        extra = np.where(mine, 0.0, 64 * digits * np.exp(depth.clip(0, EDGE_DEPTH)))
        extra = np.nan_to_num(extra[kept], posinf=0.0) * np.any(precision.whole)
        return check_density(self.claim, model, points[kept], precision, rng, extra)

    def _others(self, own: Floats, elsewhere: Floats, rng: np.random.Generator) -> Iterator[Floats]:
        """Values at which the model may have mass that the claim leaves out."""
        whole = self.target.whole[self.claim.positions]
        apart = self.elementwise or len(whole) == 1
        yield self._changes(own, np.flatnonzero(whole), rng)[0]
        if not whole.any():
            yield from own[0] + _STRETCHES[:, None, None] * (own[1:4] - own[0])
            yield around_the_edges(self.claim, own, rng) if apart else own[:0]
        elif not apart:  # under a constraint on their sum, no element can change alone
            units = rng.choice(np.flatnonzero(whole), (2, _DRAWS, 1)) == np.arange(len(whole))
            yield own[0] + units[0] - units[1]
        # Among many labels, one that is all but impossible could hide in a point of usual height.
        yield own[:0] if apart and whole.any() else elsewhere

    def blame(self, density: DensityCheck, rng: np.random.Generator) -> Blame:
        logpdf, model = self.claim.distribution.logpdf, self.density(density.points)
        assert logpdf is not None
        usable = np.isfinite(density.residual)
        points = density.points[np.argsort(~usable, kind="stable")]
        size = len(self.claim.labels)
        if size > 1 and not self.elementwise:
            return Blame(points)
        whole = self.target.whole[self.claim.positions].all()
        changed, elements = self._changes(points, np.arange(size), rng)
        ours, theirs = (side(changed) - side(points[:1]) for side in (model, logpdf))
        with np.errstate(invalid="ignore"):
            gaps = np.abs(ours - theirs) * np.exp(np.minimum(np.fmax(ours, theirs), 0))
        if not (gaps := np.nan_to_num(gaps)).size or (gaps.max() < FLOOR and size > 1):
            return Blame(points)
        element = int(elements[np.argmax(gaps)])
        return Blame(points, element, self._chances(points, element, rng) if whole else ())

    def along(self, base: Floats, element: int) -> Slice:
        """The same for one element, with the rest of the claim's at `base`."""
        distribution, state = self.claim.distribution, self.state.copy()
        state[self.claim.positions] = base
        if len(base) == 1:
            return replace(self, state=state)

        def logpdf(values: Floats) -> Floats:
            assert distribution.logpdf is not None
            return distribution.logpdf(np.where(np.arange(len(base)) == element, values, base))

        rvs = distribution.rvs
        one = replace(distribution, source=None, logpdf=logpdf)
        one = replace(one, rvs=rvs and (lambda count, rng: rvs(count, rng)[:, [element]]))
        labels, positions = (self.claim.labels[element],), self.claim.positions[[element]]
        claim = replace(self.claim, labels=labels, positions=positions, distribution=one)
        return Slice(claim, self.target, state)

    def _draws(self, elsewhere: Floats, rng: np.random.Generator) -> Floats:
        distribution = self.claim.distribution
        if distribution.rvs:
            drawn = distribution.rvs(_DRAWS, rng)
        else:
            assert distribution.logpdf is not None
            distribution.logpdf(elsewhere, strict=True)
            drawn = wandered(
                distribution, elsewhere[rng.integers(len(elsewhere), size=_DRAWS)], rng
            )
        # A sparse Dirichlet's draws underflow. A little of the present state lifts them off 0.
        smooth = ~self.target.whole[self.claim.positions]
        sunk = np.any(smooth & (np.abs(drawn) < 1 / _TAME), axis=1, keepdims=True)
        drawn = _tame(np.where(sunk & smooth, 0.999 * drawn + 0.001 * elsewhere[0], drawn))
        return choose(drawn, _TYPICAL)[:_DRAWS] if len(drawn) > 3 else drawn[:0]

    def _changes(
        self, points: Floats, elements: np.ndarray, rng: np.random.Generator
    ) -> tuple[Floats, np.ndarray]:
        """The first point with one of the `elements` changed, and which that is in each."""
        pairs = [(at, value) for at in elements for value in self._values(points, at)]
        most = min(_MOST_CHANGES, _MOST_VALUES // len(self.state) + 1)
        which, values = rng.permutation(np.reshape(pairs, (-1, 2)))[:most].T
        changed = np.tile(points[0], (len(which), 1))
        changed[np.arange(len(which)), which.astype(int)] = values
        return changed, which.astype(int)

    def _values(self, points: Floats, element: int) -> Floats:
        """Others than the first point's."""
        position, seen = self.claim.positions[element], points[:, element]
        if not self.target.whole[position]:
            return seen[1:3]
        low, high = self.target.support[:, position]
        if not high - low < _MOST_CHANGES:
            low, high = max(low, seen.min() - 20), min(high, seen.max() + 20)
        values = np.unique(np.linspace(low, high, min(int(high - low) + 1, _MOST_CHANGES)).round())
        return np.setdiff1d(np.union1d(values, seen), seen[:1])

    def _chances(self, points: Floats, element: int, rng: np.random.Generator) -> tuple[Gap, ...]:
        """Of the values of one discrete element that are farthest off."""
        one = self.along(points[0], element)
        assert one.claim.distribution.logpdf is not None
        values = np.union1d(self._values(points, element), points[:1, element])[:, None]
        with np.errstate(invalid="ignore"):
            true = softmax(one.density(values)(values))
            claimed = softmax(one.claim.distribution.logpdf(values))
        return tuple(
            Gap(one.claim.labels[0], f"chance of {values[at, 0]:g}", claimed[at], true[at], FLOOR)
            for at in np.sort(np.argsort(-np.abs(claimed - true))[:3])
        )


def _tame(points: Floats) -> Floats:
    sizes = np.abs(points)
    return points[np.all((sizes < _TAME) & ((sizes > 1 / _TAME) | (sizes == 0)), axis=1)]
