"""Looking for mass that a joint claim leaves out, with no sampler and no gradient."""

import numpy as np

from closedform.checks.claims import Claim
from closedform.checks.cures import climb
from closedform.checks.density import model_density
from closedform.checks.layout import Floats
from closedform.checks.probes import Probes
from closedform.checks.target import Target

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
    model, logpdf, order = model_density(claim, target), claim.law.logpdf, claim.positions
    assert logpdf is not None
    known = sampled[:, np.argsort(order)]
    with np.errstate(all="ignore"):
        positions = np.array([target.position(point) for point in known])
        if not (usable := np.isfinite(positions).all(axis=1)).any():
            return sampled[:0]
        centre, spread = positions[usable][0], positions[usable].std(axis=0)
        every = Probes.of(target, known[usable][0], centre, spread, rng)
        probes = np.unique(np.vstack([every.priors, every.nearby]), axis=0)
        points = np.array([target.constrained(probe) for probe in probes])[:, order]
        typical, heights = model(sampled), model(points)
        excess = heights - logpdf(points) - np.median(typical - logpdf(sampled))
        suspect = np.flatnonzero(excess > _PLAIN_EXCESS * (1 + np.abs(heights)))
        highest = suspect[np.argsort(-heights[suspect])[:_MOST_CLIMBS]]
        tops = [target.constrained(climb(target, probes[index]))[order] for index in highest]
    found = np.vstack([points[highest], *tops])
    return found[model(found) > typical.min() - _DEPTH]
