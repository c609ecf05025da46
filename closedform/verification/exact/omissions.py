"""Looking for a model's mass, and for any that a joint claim leaves out, with no sampler."""

import warnings
from dataclasses import dataclass

import numpy as np

from closedform.claims.claim import Claim
from closedform.exact.inputs import Floats
from closedform.sampling.cures import climb
from closedform.sampling.probes import Probes, prior_positions
from closedform.sampling.target import Target
from closedform.verification.exact.density import model_density

DEPTH = 10
"""A point this far under the lowest draw, in log density, is taken to have no mass around it."""

_PLAIN_EXCESS = 1e-3
_MOST_CLIMBS = 3
_STARTS, _SCATTERED, _KEPT = 50, 400, 100


@dataclass(frozen=True, eq=False)
class _Surveyed:
    """Unconstrained positions, their points in a claim's order, and the model's log density."""

    positions: Floats
    points: Floats
    heights: Floats

    @classmethod
    def of(cls, claim: Claim, target: Target, positions: Floats) -> "_Surveyed":
        """A solver or a black box may raise anything so far out, which is taken for no mass."""
        try:
            points = target.surface(positions)[1][:, claim.positions]
            return cls(positions, points, model_density(claim, target)(points))
        except Exception:
            if len(positions) < 2:
                return cls(positions[:0], np.empty((0, len(claim.positions))), np.empty(0))
        halves = [vars(cls.of(claim, target, half)) for half in np.array_split(positions, 2)]
        return cls(*(np.concatenate([half[name] for half in halves]) for name in halves[0]))


def unclaimed_mass(
    claim: Claim, target: Target, sampled: Floats, rng: np.random.Generator, brief: bool
) -> Floats:
    """Points, in the claim's order, uphill from where the model's density is above the claim's.

    Far out a right claim may underflow, or ignore a bound, so only those that reach mass count.
    """
    logpdf = claim.distribution.logpdf
    assert logpdf is not None
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        probes = _probes(target, sampled[:, np.argsort(claim.positions)], rng, brief)
        if not len((found := _Surveyed.of(claim, target, probes)).points):
            return sampled[:0]
        typical = model_density(claim, target)(sampled)
        excess = found.heights - logpdf(found.points) - np.median(typical - logpdf(sampled))
        suspect = np.flatnonzero(excess > _PLAIN_EXCESS * (1 + np.abs(found.heights)))
        highest = suspect[np.argsort(-found.heights[suspect])[:_MOST_CLIMBS]]
        starts = found.positions[highest]
        # One that has mass already makes its point, and needs no climb.
        low = found.heights[highest] <= typical.min() - DEPTH
        tops = [_uphill(target, start) for start in starts] if low.all() else []
        found = _Surveyed.of(claim, target, np.vstack([starts, *tops]))
    return found.points[found.heights > typical.min() - DEPTH]


def near_the_mode(claim: Claim, target: Target, rng: np.random.Generator) -> Floats:
    """Points with mass, in the claim's order, for a claim that has no draws to go by."""
    start = target.flat_start
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        drawn = prior_positions(target, target.start_point, _STARTS, rng)
        found = _Surveyed.of(claim, target, np.vstack([start, drawn]))
        if not np.isfinite(found.heights).any():
            return found.points[:0]
        top = _uphill(target, found.positions[np.argmax(found.heights)])
        # No scale is known, so each coordinate tries them all, and then all move together.
        steps = np.geomspace(1e-15, 1e15, 31)[:, None, None] * np.eye(len(top))
        tried = target.nearest_possible(top + steps).reshape(-1, len(top))
        falls = target.logp(top) - target.surface(tried)[0]
        widths = np.where(np.abs(falls).reshape(len(steps), -1) < 1, steps.sum(axis=1), 0).max(0)
        moves = rng.normal(size=(_SCATTERED, len(top))) * 10 ** rng.uniform(
            -1, 1.5, (_SCATTERED, 1)
        )
        positions = target.nearest_possible(top + moves * widths)
        found = _Surveyed.of(claim, target, np.vstack([top, positions]))
    return found.points[found.heights > found.heights[:1] - DEPTH - len(top)][:_KEPT]


def _uphill(target: Target, start: Floats) -> Floats:
    """In the continuous coordinates."""
    moving, position = ~target.whole_coordinates, start.copy()

    def logp(coordinates: Floats) -> float:
        position[moving] = coordinates
        return target.logp_far_out(position)

    if moving.any():
        position[moving] = climb(logp, start[moving])
    return position


def _probes(target: Target, known: Floats, rng: np.random.Generator, brief: bool) -> Floats:
    known = known[np.isfinite(target.log_density(known))]
    positions = target.positions(known) if len(known) else known
    if not (usable := np.isfinite(positions).all(axis=1)).any():
        return positions[:0]
    centre, spread = positions[usable][0], positions[usable].std(axis=0)
    probes = Probes.of(target, known[usable][0], centre, spread, rng, brief)
    return np.unique(np.vstack([probes.priors, probes.nearby]), axis=0)
