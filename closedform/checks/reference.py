"""Independent draws of a claim, for what it does not state outright."""

import numpy as np

from closedform.checks.laws import Law
from closedform.checks.layout import Floats

_FOR_MARGINALS = 100_000
_FOR_DEPENDENCE = 40_000
_MAX_VALUES = 20_000_000
_MIN_STEPS, _MAX_STEPS = 10, 400
_FORGOTTEN = 0.02
_PROPOSAL_DF = 4


def reference_size(law: Law, elements: int) -> float:
    """How many draws of it the Monte Carlo check needs; none, if it states all that is checked."""
    if law.marginals is None:
        return min(_FOR_MARGINALS, _MAX_VALUES // elements)
    if law.joint and elements > 1 and law.correlation is None:
        return min(_FOR_DEPENDENCE, _MAX_VALUES // elements)
    return 0


def draw_reference(law: Law, draws: Floats, size: int, rng: np.random.Generator) -> Floats | None:
    """`size` draws of the claim, or None if it has only a density and that cannot be explored."""
    if law.rvs is not None:
        return law.rvs(size, rng)
    return _walk(law, draws, size, rng)


def _walk(law: Law, draws: Floats, size: int, rng: np.random.Generator) -> Floats | None:
    """Run Metropolis walkers on the claimed density until they forget their start, `draws`."""
    assert law.logpdf is not None
    origin = draws[rng.integers(len(draws), size=size)]
    walkers, height = origin.copy(), law.logpdf(origin)
    for step in range(_MAX_STEPS):
        if step >= _MIN_STEPS and np.isfinite(height).all() and _forgot(origin, walkers):
            return walkers
        proposed, correction = (_leap if step % 2 else _stride)(walkers, rng)
        new_height = law.logpdf(proposed)
        with np.errstate(invalid="ignore"):
            moves = np.log(rng.random(size)) < new_height - height + correction
        walkers[moves], height[moves] = proposed[moves], new_height[moves]
    return None


def _stride(walkers: Floats, rng: np.random.Generator) -> tuple[Floats, Floats | float]:
    """Step by the difference of two other walkers, which suits any scale and any tails."""
    size, dimension = walkers.shape
    first, second = (walkers[rng.permutation(size)] for _ in range(2))
    return walkers + (first - second) * rng.uniform(0, 2.4 / np.sqrt(dimension), (size, 1)), 0.0


def _leap(walkers: Floats, rng: np.random.Generator) -> tuple[Floats, Floats | float]:
    """Jump to a fresh draw of a Student-t fitted to the crowd, which mixes at once if it fits."""
    size, dimension = walkers.shape
    low, centre, high = np.quantile(walkers[:5000], (0.02, 0.5, 0.98), axis=0)
    scale = np.where(high > low, high - low, 1.0)
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov((walkers.clip(low, high) / scale).T)))
    # A constraint, such as a simplex, leaves directions in which nothing may move.
    moving = variances > 1e-12 * variances.max()
    axes, widths = axes[:, moving], np.sqrt(variances[moving])
    here = (walkers - centre) / scale @ axes / widths
    df = _PROPOSAL_DF + dimension
    there = rng.standard_normal(here.shape) / np.sqrt(rng.chisquare(df, (size, 1)) / df)
    old, new = (np.log1p(np.sum(point**2, axis=1) / df) for point in (here, there))
    proposed = walkers + ((there - here) * widths) @ axes.T * scale
    return proposed, (df + moving.sum()) / 2 * (new - old)


def _forgot(origin: Floats, walkers: Floats) -> bool:
    """Whether being low, high or far out at the start says nothing of where a walker is now."""

    def bands(points: Floats) -> Floats:
        low, middle, high = np.quantile(points[:5000], (0.1, 0.5, 0.9), axis=0)
        return np.hstack([points > middle, (points < low) | (points > high)]).astype(np.float32)

    before, now = bands(origin), bands(walkers)
    covariance = np.mean(before * now, axis=0) - before.mean(axis=0) * now.mean(axis=0)
    return bool(np.all(np.abs(covariance) <= _FORGOTTEN * before.std(axis=0) * now.std(axis=0)))
