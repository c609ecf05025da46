"""Wrong twins of a verified case, made from its own draws, and the rules that people use today."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from arviz_stats.base import array_stats

from closedform.claims.claim import resolve
from closedform.draws.health import Drawn
from closedform.verification.design import Design
from closedform.verification.examiner import Examiner
from closedform.verification.verdict import Look


@dataclass(frozen=True)
class Error:
    """Moving the draws one way is moving the claim the other.

    `cdf` bends them so that their cdf is off by that much at one random place, and by less in
    proportion over a random width around it.
    """

    shift: float = 0.0
    stretch: float = 0.0
    cdf: float = 0.0

    def apply(self, draws: np.ndarray, sign: int, place: float, width: float) -> np.ndarray:
        centre = draws.mean()
        if self.cdf:
            low, high = (place - self.cdf) * (1 - width), 1 - (1 - place - self.cdf) * (1 - width)
            ordered = np.sort(draws, axis=None)
            levels = (np.arange(draws.size) + 0.5) / draws.size
            ranks = np.interp(draws, ordered, levels)
            knots = [0, low, place + sign * self.cdf, high, 1], [0, low, place, high, 1]
            return np.interp(np.interp(ranks, *knots), levels, ordered)
        scale = (1 + self.stretch) ** sign
        return centre + sign * self.shift * draws.std() + (draws - centre) * scale


def alarms(result, exact, rng, values=None):
    """The checks that fail in one stage of `verify`, on a result's draws or on other `values`."""
    trace = result.trace if values is None else replace(result.trace, values=values)
    claims = resolve(exact, trace.layout, rng)
    design = Design(claims, result.false_alarm, result.tolerance, 0.05, sequential=True)
    return Look(Examiner(design, None, rng), Drawn(trace, result.health)).alarms


def caught(stages, exact, errors: dict[str, Error], rng) -> Iterator[tuple[str, bool]]:
    """Plant each error in one element. Its own statistics must catch it, in both `stages`."""
    claims = resolve(exact, stages[0].trace.layout, rng)
    for name, error in errors.items():
        usable = [
            claim for claim in claims if claim.distribution.marginals and _applies(error, claim)
        ]
        if not usable or not np.isfinite(error.shift + error.stretch + error.cdf):
            continue
        claim = usable[rng.integers(len(usable))]
        chosen = rng.integers(len(claim.labels))
        how = rng.choice([-1, 1]), rng.uniform(0.05, 0.95), rng.uniform(0.01, 1)

        def sees(result, error=error, claim=claim, chosen=chosen, how=how) -> bool:
            values, position = result.trace.values.copy(), claim.positions[chosen]
            values[position] = error.apply(values[position], *how)
            found = alarms(result, exact, rng, values)
            return any(check.quantity == claim.labels[chosen] for check in found)

        yield name, all(map(sees, stages))


def _applies(error: Error, claim) -> bool:
    marginals = claim.distribution.marginals[0]
    if error.cdf:
        return bool(marginals.cdf)
    return not error.stretch or bool(marginals.cdf) or np.isfinite(marginals.sd).all()


def rules_of_thumb(draws: np.ndarray, mean: float, sd: float) -> dict[str, bool]:
    """Whether each rule rejects the claimed `mean` and `sd`, given `draws[chain, draw]`."""
    scaled = (draws - mean) / sd
    gaps = abs(scaled.mean()), abs(scaled.std() - 1)
    errors = array_stats.mcse(scaled), array_stats.mcse(scaled, method="sd")
    close = np.allclose([draws.mean(), draws.var()], [mean, sd**2], rtol=0.1, atol=0.05)
    return {
        "2 MCSE": bool(gaps[0] > 2 * errors[0] or gaps[1] > 2 * errors[1]),
        "0.25 sd": bool(gaps[0] > 0.25),
        "rtol, atol": not close,
    }
