"""Wrong twins of a verified case, made from its own draws, and the rules that people use today."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from arviz_stats.base import array_stats

from closedform.checks.claims import resolve
from closedform.checks.marginals import runs
from closedform.checks.montecarlo import check_marginals
from closedform.checks.verdict import Trial


@dataclass(frozen=True)
class Error:
    """Moving the draws one way is moving the claim the other."""

    shift: float = 0.0
    stretch: float = 0.0

    def apply(self, draws: np.ndarray, sign: int) -> np.ndarray:
        centre = draws.mean()
        scale = (1 + self.stretch) ** sign
        return centre + sign * self.shift * draws.std() + (draws - centre) * scale


def caught(result, exact, errors: dict[str, Error], rng) -> Iterator[tuple[str, bool]]:
    """Plant each error in one element. Only that element's own statistics may catch it."""
    trial = Trial(resolve(exact, result.trace.layout, rng), result.false_alarm, result.tolerance)
    parts = [(c, run, m) for c in trial.claims for run, m in runs(c.law.marginals or [])]
    for name, error in errors.items():
        usable = [p for p in parts if not error.stretch or p[2].cdf or np.isfinite(p[2].sd).all()]
        if not usable or not np.isfinite(error.shift + error.stretch):
            continue
        claim, run, marginals = usable[rng.integers(len(usable))]
        draws = result.trace.values[claim.positions[run]]
        chosen = rng.integers(len(draws))
        draws[chosen] = error.apply(draws[chosen], rng.choice([-1, 1]))
        checks = check_marginals(claim.labels[run], draws, marginals, trial.standards()[0])
        yield name, any(c.failed for c in checks if c.quantity == claim.labels[run][chosen])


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
