"""Multimodality: looking for mass that the chains have missed.

Chains that start together agree with each other whatever they miss. So the density is probed far
and wide, short pilot chains start from the most promising probes, and each pilot's surroundings
are weighed against those of the chains themselves.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import entr

from closedform.draws.diagnostics import Diagnostic
from closedform.draws.health import is_constant
from closedform.draws.trace import Trace
from closedform.exact.inputs import Floats
from closedform.sampling.discrete.stillness import held_elsewhere
from closedform.sampling.nutpie_api import Chain
from closedform.sampling.nuts import Run, Start, one_blas_thread
from closedform.sampling.probes import Probes
from closedform.sampling.samplers import logp_of, pilot_chains
from closedform.sampling.target import Target

LEAST_MASS = 1e-3
"""A mode with a smaller share of the mass does not stop draws from being trusted."""

_LEAST_PROBED_MASS = 1e-6
_PILOTS_OF_EACH_KIND = 3
_SHORT = Run(length=30, tune=90, target_accept=0.8, max_treedepth=5)
_LONG = 500
_MOST_MODES, _MOST_HELD = 3, 12
# The weighing is rough, so a region is missed only if it holds this many times too few draws.
_SHORTAGE = 30
_MOST_CORRELATED = 100
_SELDOM = 0.02


@dataclass(frozen=True, eq=False)
class Region:
    """Where one pilot went: `points[draw, free element]`, and its rough share of the mass.

    `whole` says which of the elements are discrete.
    """

    points: Floats
    mass: float
    start: Start
    whole: np.ndarray

    def is_missed_by(self, trace: Trace) -> bool:
        return bool(_visits(self, trace).min() < self.mass / _SHORTAGE)

    def place(self, trace: Trace) -> str:
        """The element that sets it apart most, with its value there."""
        element = int(np.argmin(_visits(self, trace)[: self.points.shape[1]]))
        return f"{trace.layout.labels[element]} = {np.median(self.points[:, element]):.4g}"


@dataclass(frozen=True, eq=False)
class Survey:
    """The `modes` that the chains had missed, and a few `points` from wherever there is mass."""

    modes: Sequence[Region]
    points: Floats

    def diagnostic(self, trace: Trace) -> Diagnostic:
        """Every chain must visit each mode, or their weights are only those of the starts."""
        chains = [replace(trace, values=trace.values[:, i : i + 1]) for i in range(trace.chains)]
        missed = ((m.mass, m.place(c)) for m in self.modes for c in chains if m.is_missed_by(c))
        mass, place = next(missed, (0.0, ""))
        return Diagnostic("missed_mass", mass, LEAST_MASS, "at most", place)


def survey(
    target: Target,
    run: Run,
    starts: Sequence[Start],
    trace: Trace,
    hints: Floats,
    seed: np.random.SeedSequence,
) -> Survey:
    """Look beyond `trace`, whose chains ended at `starts`, and at `hints[point, element]`."""
    rng = np.random.default_rng(seed)
    home, free = starts[0], len(target.free)
    probes = Probes.of(target, trace.values[:free, 0, -1], home.centre, home.spread, rng)
    hinted = [target.positions(hint[None])[0] for hint in _scattered(hints, _PILOTS_OF_EACH_KIND)]
    still = np.flatnonzero(target.whole_coordinates)[is_constant(trace.values[:free])[target.whole]]
    with one_blas_thread():
        chosen = _promising(probes, home.centre, logp_of(target, run, rng))
        chosen += map(target.nearest_possible, hinted)
        chosen += _scattered(held_elsewhere(target, run, home, still, rng), _MOST_HELD)
    away = [Start(position, np.spacing(np.abs(position))) for position in chosen]
    regions = _explore(target, replace(_SHORT, units=run.units), starts[:2], away, rng)
    points = [region.points[-2:] for region in regions if region.mass > _LEAST_PROBED_MASS]
    # A short pilot may only be slow, so those that stand apart go on for as long as a chain does.
    if apart := [region.start for region in _missed(regions, trace)]:
        regions = _explore(target, replace(run, length=_LONG), starts[:2], apart, rng)
    modes = _missed(regions, trace) if apart else []
    return Survey(modes, np.vstack([np.empty((0, free)), *points]))


def _promising(probes: Probes, centre: Floats, logp: Callable[[Floats], Floats]) -> list[Floats]:
    """Those beyond a valley, the highest, which finds a spike, and some from all the priors."""
    every = np.vstack([probes.priors, probes.nearby])
    logps = logp(every)
    order = np.argsort(-logps)[: np.isfinite(logps).sum()]
    every, logps, priors = every[order], logps[order], every[order[order < len(probes.priors)]]
    lowest = np.min([logp(centre + part * (every - centre)) for part in (0.5, 0.8)], axis=0)
    beyond = every[lowest < logps - 1]
    kinds = beyond[: len(beyond) // 4 + _PILOTS_OF_EACH_KIND], every[: len(every) // 2 + 1], priors
    return [point for points in kinds for point in _scattered(points, _PILOTS_OF_EACH_KIND)]


def _scattered(points: Floats, count: int) -> list[Floats]:
    """The first point, and then each time the farthest from those chosen."""
    if not len(points):
        return []
    low, centre, high = np.quantile(points, (0.25, 0.5, 0.75), axis=0)
    # Tamed, so that the ends of a heavy tail do not take every turn.
    tamed = np.arcsinh((points - centre) / np.where(high > low, high - low, 1.0))
    chosen, distance = [0], np.full(len(points), np.inf)
    while len(chosen) < count:
        distance = np.minimum(distance, np.sum((tamed - tamed[chosen[-1]]) ** 2, axis=1))
        chosen.append(int(np.argmax(distance)))
    return [points[index] for index in dict.fromkeys(chosen)]


def _explore(
    target: Target, run: Run, home: Sequence[Start], away: Sequence[Start], rng: np.random.Generator
) -> list[Region]:
    """Pilots from `home` have the same bias as the others, which makes the weighing fair."""
    chains = pilot_chains(target, run, [*home, *away], rng)
    whole = target.whole_coordinates
    weights = [_log_weight(chain, whole) for chain in chains[: len(home)] if chain]
    if not weights:
        return []
    with np.errstate(all="ignore"):
        return [
            Region(
                chain.outputs[:, : len(target.free)],
                float(1 / (1 + np.exp(max(weights) - _log_weight(chain, whole)))),
                Start.after(chain.positions, whole),
                target.whole,
            )
            for chain in chains[len(home) :]
            if chain
        ]


def _log_weight(chain: Chain, whole: np.ndarray) -> float:
    """The log of the mass around a chain, up to a constant: log density plus log volume."""
    counts = (np.unique(own, return_counts=True)[1] for own in chain.positions[:, whole].T)
    entropy = sum(entr(own / len(chain.positions)).sum() for own in counts)
    with np.errstate(divide="ignore"):
        volume = np.log(chain.positions[:, ~whole].std(axis=0)).sum()
    return float(chain.logp.mean() + volume + entropy)


def _missed(regions: Sequence[Region], trace: Trace) -> list[Region]:
    """The heaviest of them, and one for each place however many pilots came to it."""
    found: list[Region] = []
    for region in sorted(regions, key=lambda region: -region.mass):
        known = any(_share_within(region.points, other.points).min() > 0.25 for other in found)
        if region.mass > LEAST_MASS and not known and region.is_missed_by(trace):
            found.append(region)
    return found[:_MOST_MODES]


def _visits(region: Region, trace: Trace) -> Floats:
    """The share of the draws within the central range of a region, in each element alone.

    Last comes that in Mahalanobis distance, which tells parallel ridges apart.
    """
    points, smooth, size = region.points, ~region.whole, len(region.whole)
    draws = trace.values[:size].reshape(size, -1).T
    sd = draws.std(axis=0)
    shares = np.where(sd > 1e-12 * np.abs(points[0]), _share_within(points, draws), 1.0)
    # A discrete element that is still in the draws has missed any other value of the pilot's.
    left = np.mean(points != draws[0], axis=0) > _SELDOM
    shares = np.where(region.whole & (sd == 0), ~left, shares)
    if not 1 < smooth.sum() <= _MOST_CORRELATED:
        return shares
    points, draws, sd = points[:, smooth], draws[:, smooth], sd[smooth]
    centre = draws.mean(axis=0)
    ours, theirs = ((x - centre) / np.where(sd > 0, sd, 1.0) for x in (draws, points))
    inverse = np.linalg.pinv(ours.T @ ours, rcond=1e-10, hermitian=True)
    distances = (np.sum(x @ inverse * x, axis=1, keepdims=True) for x in (theirs, ours))
    return np.r_[shares, _share_within(*distances)]


def _share_within(points: Floats, draws: Floats) -> Floats:
    low, high = np.quantile(points, (0.1, 0.9), axis=0)
    return np.mean((draws >= low) & (draws <= high), axis=0)
