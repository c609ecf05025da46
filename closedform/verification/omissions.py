"""Looking for mass that a joint claim leaves out, with no sampler and no gradient."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

import numpy as np

from closedform.claims.claim import Claim
from closedform.exact.inputs import Floats
from closedform.sampling.cures import climb
from closedform.sampling.probes import Probes
from closedform.sampling.target import Target
from closedform.verification.density import model_density

_PLAIN_EXCESS = 1e-3
_MOST_CLIMBS = 3
# A point this far under the lowest draw, in log density, is taken to have no mass around it.
_DEPTH = 10


def unclaimed_mass(
    claim: Claim, target: Target, sampled: Floats, rng: np.random.Generator
) -> Floats:
    """Points, in the claim's order, uphill from where the model's density is above the claim's.

    Far out a right claim may underflow, or ignore a bound, so only those that reach mass count.
    """
    model, logpdf, order = model_density(claim, target), claim.distribution.logpdf, claim.positions
    assert logpdf is not None

    def surveyed(position: Floats) -> tuple[Floats, Floats, float]:
        point = target.surface(position[None])[1][0, order]
        return position, point, model(point[None])[0]

    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        probes = _probes(target, sampled[:, np.argsort(order)], rng)
        if not (found := list(_where_possible(surveyed, probes))):
            return sampled[:0]
        positions, points, heights = map(np.array, zip(*found, strict=True))
        typical = model(sampled)
        excess = heights - logpdf(points) - np.median(typical - logpdf(sampled))
        suspect = np.flatnonzero(excess > _PLAIN_EXCESS * (1 + np.abs(heights)))
        highest = suspect[np.argsort(-heights[suspect])[:_MOST_CLIMBS]]
        tops = _where_possible(
            lambda start: surveyed(climb(target.logp, start)), positions[highest]
        )
        found = [*(found[index] for index in highest), *tops]
    massive = [point for _, point, height in found if height > typical.min() - _DEPTH]
    return np.vstack([sampled[:0], *massive])


def _probes(target: Target, known: Floats, rng: np.random.Generator) -> Floats:
    positions = target.positions(known) if len(known) else known
    if not len(known) or not (usable := np.isfinite(positions).all(axis=1)).any():
        return positions[:0]
    centre, spread = positions[usable][0], positions[usable].std(axis=0)
    probes = Probes.of(target, known[usable][0], centre, spread, rng)
    return np.unique(np.vstack([probes.priors, probes.nearby]), axis=0)


def _where_possible[T](function: Callable[[Floats], T], positions: Iterable[Floats]) -> Iterator[T]:
    """A solver or a black box may raise anything so far out, which a sampler takes for no mass."""
    for position in positions:
        with suppress(Exception):
            yield function(position)
