"""The density check of a claim on all the free variables: where it is made, and what it finds."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from closedform.claims.claim import Claim
from closedform.claims.reference import LogDensity, wandered
from closedform.draws.health import Drawn
from closedform.exact.inputs import Floats
from closedform.verification.exact.density import (
    Precision,
    as_exact,
    check_density,
    choose,
    model_density,
)
from closedform.verification.exact.edges import EDGE_DEPTH, around_the_edges
from closedform.verification.exact.records import Obstacle, Proof
from closedform.verification.mistakes import from_density

if TYPE_CHECKING:
    from closedform.sampling.target import Target

_CLAIM_DRAWS = 10_000
_MOST_VALUES = 2_000_000
_WALKERS = 200


def claimed_points(
    claim: Claim, starts: Floats, rng: np.random.Generator, brief: bool = False
) -> Floats:
    """Typical points of the claim, and its extremes. With no rvs, it is walked from `starts`."""
    distribution = claim.distribution
    if distribution.rvs:
        count = int(
            np.clip(
                _MOST_VALUES // len(claim.labels), _WALKERS, _CLAIM_DRAWS / (10 if brief else 1)
            )
        )
        return choose(distribution.rvs(count, rng))
    if not len(starts):
        return starts
    return choose(wandered(distribution, starts[rng.integers(len(starts), size=_WALKERS)], rng))


@dataclass(frozen=True, eq=False)
class JointCheck:
    """A `brief` one searches less widely, as befits one of many random cases."""

    claim: Claim
    target: Target
    rng: np.random.Generator
    brief: bool = False

    def at_its_own_draws(self) -> Proof | Obstacle:
        """A first look, which a search for mass that the claim leaves out must follow."""
        nowhere = np.empty((0, len(self.claim.labels)))
        return self._at(claimed_points(self.claim, nowhere, self.rng))

    def alone(self) -> Proof | Obstacle:
        return self._at(self._found(np.empty((0, len(self.claim.labels)))))

    def with_draws(self, drawn: Drawn) -> Proof | Obstacle:
        """At some draws, some of the claim's own, and wherever else the model has been found."""
        claim, logpdf = self.claim, self.claim.distribution.logpdf
        assert logpdf is not None
        sampled = drawn.trace.rows(claim.positions).reshape(len(claim.labels), -1).T
        chosen = choose(sampled)
        if not drawn.health.trusted:
            # Lost chains are no guide to where the mass is, and can be so far out that a right
            # density underflows there.
            probes = [] if drawn.probes is None else [drawn.probes[:, claim.positions]]
            kept = chosen[np.isfinite(logpdf(chosen))]
            return self._at(np.vstack([self._found(chosen[:0]), kept, *probes]))
        logpdf(sampled[:: len(sampled) // 7], strict=True)
        if drawn.probes is None:
            return self._at(self._found(chosen), sampled)
        own = claimed_points(claim, sampled, self.rng)
        return self._at(np.vstack([chosen, own, drawn.probes[:, claim.positions]]), sampled)

    def _found(self, known: Floats) -> Floats:
        """The points that are `known` to have mass, the claim's, and any that it leaves out."""
        from closedform.verification.exact import omissions  # it loads PyMC

        claim, target, rng = self.claim, self.target, self.rng
        if not len(known) and not claim.distribution.rvs:
            known = omissions.near_the_mode(claim, target, rng)
            if len(known) and claim.distribution.logpdf:
                claim.distribution.logpdf(known, strict=True)
        own = claimed_points(claim, known, rng, self.brief)
        guide = known if len(known) else own
        return np.vstack(
            [known, own, omissions.unclaimed_mass(claim, target, guide, rng, self.brief)]
        )

    def _edges(self, points: Floats, model: LogDensity) -> Floats:
        """Those near the ends of one element's support at which either side has mass."""
        logpdf = self.claim.distribution.logpdf
        assert logpdf is not None
        heights = logpdf(points)
        if not len(own := points[np.argsort(-heights)][np.isfinite(np.sort(-heights))]):
            return own
        own = np.roll(own, -(len(own) // 2), axis=0)  # the first is typical, and at no pole
        tried = np.vstack([own[:1], around_the_edges(self.claim, own, self.rng)])
        ours, theirs = model(tried), logpdf(tried)
        return tried[(ours > ours[0] - EDGE_DEPTH) | (theirs > theirs[0] - EDGE_DEPTH)]

    def _at(self, points: Floats, sampled: Floats | None = None) -> Proof | Obstacle:
        claim, target, rng = self.claim, self.target, self.rng
        model = model_density(claim, target)
        if len(claim.labels) == 1 and len(points) and not target.whole.any():
            points = np.vstack([points, self._edges(points, model)])
        if not (density := check_density(claim, model, points, Precision.of(claim, target), rng)):
            return "no_points"
        near = points if sampled is None else sampled
        mistake = partial(from_density.refit_joint, claim, target, near, rng)
        return Proof(as_exact(claim, density), mistake, density)
