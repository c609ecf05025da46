"""Independent draws of a claim, for what it does not state outright."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, cycle, islice

import numpy as np
from scipy.special import ndtr

from closedform.claims.distribution import ClaimedDistribution, independent
from closedform.claims.methods import is_scipy
from closedform.claims.states import enumerated, whole_steps
from closedform.exact.inputs import Floats

type LogDensity = Callable[[Floats], Floats]
type Proposal = Callable[[Floats, np.random.Generator], tuple[Floats, Floats | float]]

_FOR_CONSISTENCY = 10_000
_FOR_MARGINALS = 100_000
_FOR_DEPENDENCE = 40_000
_SIZED_FOR = 0.05  # a finer resolution takes more of them
_MAX_VALUES = 20_000_000
_MIN_STEPS, _MAX_STEPS = 12, 400
_SWEEPS = 30
_FORGOTTEN = 0.02
_PROPOSAL_DF = 4
_LEAST_FAR_MASS = 1e-3


def reference_size(claim: ClaimedDistribution, elements: int, resolution: float) -> int:
    """How many draws of it the Monte Carlo check needs; none, if it states all that is checked."""
    if claim.marginals is None:
        return min(ample_reference(resolution), _MAX_VALUES // elements)
    if claim.joint and elements > 1 and claim.correlation is None:
        return min(_FOR_DEPENDENCE, _MAX_VALUES // elements)
    return 0


def ample_reference(resolution: float) -> int:
    """The draws of a claim whose error leaves a resolution within reach."""
    return round(_FOR_MARGINALS * max(_SIZED_FOR / resolution, 1) ** 2)


def draw_reference(
    claim: ClaimedDistribution, draws: Floats, size: int, rng: np.random.Generator
) -> Floats | None:
    """`size` draws of the claim, or None if it has only a density and that cannot be explored."""
    if claim.rvs is not None:
        return claim.rvs(size, rng)
    # Metropolis-Hastings walkers run on the claimed density until they forget their start, `draws`.
    claim = independent(claim)
    assert claim.logpdf is not None
    if claim.discrete:
        return _draw_whole_numbers(claim, draws, size, rng)
    origin = draws[rng.integers(len(draws), size=size)]
    logpdf = _tabulated(claim.logpdf, draws[:, 0]) if draws.shape[1] == 1 else claim.logpdf
    start = _with_far_mass(claim.logpdf, origin, rng) if draws.shape[1] == 1 else origin
    for walkers, logp in islice(_metropolis(logpdf, start, rng), _MIN_STEPS, _MAX_STEPS):
        if np.isfinite(logp).all() and _forgot(origin, walkers):
            return walkers
    return None


def _draw_whole_numbers(
    claim: ClaimedDistribution, draws: Floats, size: int, rng: np.random.Generator
) -> Floats | None:
    assert claim.logpdf is not None
    assert claim.bounds is not None
    draws = draws.round().clip(*claim.bounds)
    if found := enumerated(claim.logpdf, claim.bounds, draws):
        states, chances = found
        return states[rng.choice(len(states), size, p=chances)]
    origin = draws[rng.integers(len(draws), size=size)]
    steps = _metropolis(claim.logpdf, origin, rng, whole_steps(origin))
    # Most steps move one element, so a sweep of them counts for a few of a density's.
    sweep = origin.shape[1]
    for walkers, logp in islice(steps, _MIN_STEPS + sweep, _MAX_STEPS + _SWEEPS * sweep, sweep):
        if np.isfinite(logp).all() and _forgot(origin, walkers, discrete=True):
            return walkers
    return None


def _with_far_mass(logpdf: LogDensity, walkers: Floats, rng: np.random.Generator) -> Floats:
    """On a line, mass far beyond the draws is weighed on a grid and given its share of walkers."""
    low, first, third, high = np.quantile(walkers, (0, 0.25, 0.75, 1))
    reach = (high - low) * np.geomspace(1, 1e3, 2000)
    sides = low - reach[::-1], np.linspace(first, third, 200), high + reach
    grid, widths = np.concatenate(sides), np.concatenate([np.gradient(side) for side in sides])
    logps, far = logpdf(grid[:, None]), (grid < low) | (grid > high)
    with np.errstate(invalid="ignore"):
        masses = np.exp(logps - logps.max()) * widths
        share = masses[far].sum() / (masses[far].sum() + 2 * masses[~far].sum())
    if not share > _LEAST_FAR_MASS:
        return walkers
    moved = rng.choice(grid[far], int(share * len(walkers)), p=masses[far] / masses[far].sum())
    return np.vstack([moved[:, None], walkers[len(moved) :]])


def contradicts_itself(claim: ClaimedDistribution, elements: int, rng: np.random.Generator) -> bool:
    """Whether a hand-written logpdf is at odds with the `rvs` or `ppf` that is checked for it.

    Metropolis steps on the right density would leave their draws distributed as they were.
    """
    if claim.logpdf is None or claim.normalised or is_scipy(claim.source):
        return False
    if claim.rvs:
        before = claim.rvs(_FOR_CONSISTENCY, rng)
    elif elements == 1 and claim.marginals and claim.marginals[0].quantiles:
        before = claim.marginals[0].quantiles(rng.random(_FOR_CONSISTENCY))
    else:
        return False
    steps = _metropolis(claim.logpdf, before, rng, whole_steps(before) if claim.discrete else None)
    after, logp = next(islice(steps, _MIN_STEPS + claim.discrete * 3 * elements, None))
    old, new = (_bands(points, before, 0.2, claim.discrete) for points in (before, after))
    gained, lost = np.sum(new & ~old, axis=0), np.sum(old & ~new, axis=0)
    drifted = (gained - lost) ** 2 > 49 * (gained + lost)  # McNemar's test, at a z of 7
    return bool(np.isneginf(logp).mean() > 0.01 or drifted.any())


def wandered(claim: ClaimedDistribution, starts: Floats, rng: np.random.Generator) -> Floats:
    """Where a few Metropolis steps on the claimed density lead. They need not have converged."""
    assert claim.logpdf is not None
    steps = _metropolis(claim.logpdf, starts, rng, whole_steps(starts) if claim.discrete else None)
    walkers, logp = next(islice(steps, _MIN_STEPS, None))
    return walkers[np.isfinite(logp)]


def _metropolis(
    logpdf: LogDensity,
    origin: Floats,
    rng: np.random.Generator,
    proposals: Iterable[Proposal] | None = None,
) -> Iterator[tuple[Floats, Floats]]:
    """The walkers and their log densities, before each step."""
    walkers, logp = origin.copy(), logpdf(origin)
    opening = _reflection, _long_jump, _long_jump
    for propose in proposals or chain(opening, cycle([_differential, _independence])):
        yield walkers, logp
        proposed, correction = propose(walkers, rng)
        new_logp = logpdf(proposed)
        with np.errstate(invalid="ignore"):
            moves = np.log(rng.random(len(walkers))) < new_logp - logp + correction
        walkers[moves], logp[moves] = proposed[moves], new_logp[moves]


def _tabulated(logpdf: LogDensity, draws: Floats) -> LogDensity:
    """On a line a table serves for a million calls, of a function that may take one point each."""
    low, high = draws.min(), draws.max()
    around = np.linspace(2 * low - high, 2 * high - low, 1001)
    grid = np.unique(np.r_[np.quantile(draws, ndtr(np.linspace(-4, 4, 2001))), around, -around])
    logps = logpdf(grid[:, None])
    # Cells at the edge of the support, or too steep to be straight, are not interpolated.
    matters = np.maximum(logps[1:], logps[:-1]) > logps.max() - 50
    with np.errstate(invalid="ignore"):
        rough = matters & ~(np.abs(np.diff(logps)) < 1)
    rough = np.r_[True, rough | np.isposinf(logps.max()), True]

    def interpolated(points: Floats) -> Floats:
        with np.errstate(invalid="ignore"):
            values = np.interp(points[:, 0], grid, logps)
        values = np.nan_to_num(values, nan=-np.inf, neginf=-np.inf)
        if (exact := rough[np.searchsorted(grid, points[:, 0])]).any():
            values[exact] = logpdf(points[exact])
        return values

    return interpolated


def _reflection(walkers: Floats, rng: np.random.Generator) -> tuple[Floats, Floats | float]:
    """Flip a sign now and then: a density written in a scale's square has a twin mode below 0."""
    return np.where(rng.random(walkers.shape) < 0.5 / walkers.shape[1], -walkers, walkers), 0.0


def _long_jump(walkers: Floats, rng: np.random.Generator) -> tuple[Floats, Floats | float]:
    """Go up to a thousand times as far, to any mass that the claim has away from the draws."""
    steps = _differential(walkers, rng)[0] - walkers
    return walkers + steps * 10 ** rng.uniform(0.5, 3, (len(walkers), 1)), 0.0


def _differential(walkers: Floats, rng: np.random.Generator) -> tuple[Floats, Floats | float]:
    """Differential evolution (ter Braak, 2006), whose steps suit any scale and any tails."""
    size, dimension = walkers.shape
    first, second = (walkers[rng.permutation(size)] for _ in range(2))
    return walkers + (first - second) * rng.uniform(0, 2.4 / np.sqrt(dimension), (size, 1)), 0.0


def _independence(walkers: Floats, rng: np.random.Generator) -> tuple[Floats, Floats | float]:
    """An independence proposal: a Student-t fitted to the walkers, to mix at once if it fits."""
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


def _bands(points: Floats, like: Floats, tail: float, discrete: bool) -> np.ndarray:
    """Whether each element is high, and whether far out, among the points `like` them."""
    low, middle, high = np.quantile(like, (tail, 0.5, 1 - tail), axis=0)
    bands = [points > middle, (points < low) | (points > high)]
    # With ties, there may be nothing above the median.
    return np.hstack([*bands, points < middle] if discrete else bands)


def _forgot(origin: Floats, walkers: Floats, discrete: bool = False) -> bool:
    """Whether being low, high or far out at the start says nothing of where a walker is now."""
    before, now = (
        _bands(points, (origin if discrete else points)[:5000], 0.1, discrete).astype(np.float32)
        for points in (origin, walkers)
    )
    covariance = np.mean(before * now, axis=0) - before.mean(axis=0) * now.mean(axis=0)
    return bool(np.all(np.abs(covariance) <= _FORGOTTEN * before.std(axis=0) * now.std(axis=0)))
