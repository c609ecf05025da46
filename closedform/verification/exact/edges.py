"""Points on both sides of where a claim's support ends, or where its draws do."""

from contextlib import suppress

import numpy as np

from closedform.claims.claim import Claim
from closedform.claims.marginals import runs
from closedform.claims.methods import MISCALLED
from closedform.exact.inputs import Floats

EDGE_DEPTH = 15
"""Under a typical point's log density. So low a point, about 5.5 sd out, has no mass beyond it."""

_LEAST, _MOST, _FOR_AN_ELEMENT = 64, 400, 4


def around_the_edges(claim: Claim, own: Floats, rng: np.random.Generator) -> Floats:
    """The first of the claim's `own` points, each time with one element moved near an end.

    With all of them moved at once, one would leave the support, and hide the rest.
    """
    size = own.shape[1]
    count = int(np.clip(_FOR_AN_ELEMENT * size, _LEAST, _MOST))
    elements, sides = rng.integers(size, size=count), rng.integers(2, size=count)
    drawn, stated = np.array([own.min(axis=0), own.max(axis=0)]), _stated_ends(claim)
    known = np.isfinite(stated[sides, elements])
    ends = np.where(known, stated[sides, elements], drawn[sides, elements])
    # An end that is known can be tried closely, and from the inside too.
    powers = rng.uniform(np.where(known, -6, -3), 0.3)
    outwards = np.where(known & (rng.random(count) < 0.3), -1, 1) * (2 * sides - 1)
    points = np.tile(own[0], (count, 1))
    points[np.arange(count), elements] = (
        ends + outwards * np.ptp(own, axis=0)[elements] * 10**powers
    )
    return points


def _stated_ends(claim: Claim) -> Floats:
    ends = np.full((2, len(claim.labels)), np.nan)
    for run, part in runs(claim.distribution.marginals or ()):
        with np.errstate(all="ignore"), suppress(*MISCALLED):
            ends[:, run] = part.quantiles(np.array([0.0, 1.0])) if part.quantiles else np.nan
    return ends
