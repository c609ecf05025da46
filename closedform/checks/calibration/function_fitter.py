"""One replicate with no MCMC: a plain function turns the data into a posterior."""

import threading
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from closedform.checks.calibration.features import features, summarise
from closedform.checks.calibration.ranks import BINS, Quantity, Replicate, place_among
from closedform.checks.claims import Claim, resolve
from closedform.checks.layout import Floats, Layout
from closedform.checks.marginals import runs
from closedform.experiment import Simulator, simulated


class FunctionFitter:
    """`posterior(**data)` returns claims by name or, for one parameter, just its law."""

    def __init__(
        self, posterior: Callable[..., Any], simulate: Simulator | None, width: int
    ) -> None:
        if simulate is None:
            raise ValueError("a plain function has no prior predictive, so it needs simulate=...")
        self._posterior, self._simulate, self._width = posterior, simulate, width
        self._busy = threading.Lock()

    def __call__(self, rng: np.random.Generator, fit: bool) -> Replicate:
        with self._busy:  # a user's functions need not be safe in threads
            truth, data = simulated(self._simulate, rng)
            seen = Replicate(summaries=summarise(data), features=features(data, truth, self._width))
            if not fit:
                return seen
            try:
                exact = self._posterior(**data)
            except (ValueError, ArithmeticError) as error:
                return Replicate(failure=f"{type(error).__name__}: {error}")
        if not isinstance(exact, Mapping) and len(truth) == 1:
            exact = dict.fromkeys(truth, exact)
        layout = Layout({name: np.shape(value) for name, value in truth.items()})
        values = np.concatenate([np.ravel(value) for value in truth.values()], dtype=float)
        claims = resolve(exact, layout, rng)
        found = [item for c in claims for item in _places(c, values[c.positions], rng)]
        quantities, places = tuple(q for q, _ in found), np.array([place for _, place in found])
        if np.isnan(places).any():
            return Replicate(failure="the posterior's cdf is NaN")
        return replace(seen, quantities=quantities, places=places, witness=float(places.sum()))


def _places(
    claim: Claim, truth: Floats, rng: np.random.Generator
) -> Iterator[tuple[Quantity, float]]:
    law, elements = claim.law, map(Quantity, claim.labels)
    if law.marginals and all(part.cdf for part in law.marginals):
        parts = [part.cdf(truth[None, run])[0] for run, part in runs(law.marginals) if part.cdf]
        yield from zip(elements, np.concatenate(parts), strict=True)
    elif law.rvs:
        yield from zip(elements, place_among(truth, law.rvs(BINS - 1, rng).T, rng), strict=True)
    else:
        raise ValueError(f"to be calibrated, the posterior of {claim.name!r} needs a cdf or an rvs")
    if len(truth) > 1 and law.joint and law.logpdf and law.rvs:
        # Right marginals with the wrong dependence put the truth where the density is low.
        heights = law.logpdf(np.vstack([truth, law.rvs(BINS - 1, rng)]))
        [place] = place_among(heights[:1], heights[None, 1:], rng)
        yield Quantity(f"log density of {claim.name}", "joint"), place
