"""Warmup: reach the support, and then learn the kernel that all chains keep from there on."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np

from closedform.exact.inputs import Floats
from closedform.sampling.discrete.blocks import Blocks, find_blocks, taken_apart
from closedform.sampling.discrete.space import Scales, Space
from closedform.sampling.discrete.surface import Surface, height
from closedform.sampling.discrete.sweeps import Kernel, Walk, walk
from closedform.sampling.discrete.ties import Ties, find_ties
from closedform.sampling.nutpie_api import CannotStart, Program
from closedform.sampling.nuts import Run, Start

NO_MASS = -1e9
"""What a term with no mass counts as, for a chain that is looking for the support."""

# In units of `tune`. The first are short, since each may find a scale a hundred times off.
_ROUGH_WINDOWS, _FINE_WINDOWS = (0.05, 0.05, 0.05, 0.1), (0.25, 0.5, 0.5)
_FIRST_STEP = 0.3
_MOST_CORRELATED = 200
_MOST_REFUSED = 0.3
_THINNINGS = (1, 2, 3, 4, 6, 8)
_CORRELATION_LEFT = 0.4
_SEARCHES, _SEARCH_LENGTH = 12, 20
_SWEEPS_AT_ONCE = 2000  # compiled code does not hear Ctrl-C


@dataclass(frozen=True, eq=False)
class Walkers:
    """Chains at `points[chain, coordinate]`, each with its own generator."""

    program: Program
    kernel: Kernel
    points: Floats
    rngs: Sequence[np.random.Generator]
    thinning: int = 1

    def walks(self, length: int, accept: float = 0.0, floor: float = -np.inf) -> list[Walk]:
        def one(point: Floats, rng: np.random.Generator) -> Walk:
            surface = Surface.of(self.program, floor)
            return walk(surface, self.kernel, point, length, self.thinning, accept, rng)

        return _each(one, self.points, self.rngs)

    def after(self, walks: Sequence[Walk]) -> "Walkers":
        return replace(self, points=np.array([own.positions[-1] for own in walks]))

    def parts(self, length: int) -> Iterator[list[Walk]]:
        """`length` draws a chain, a few at a time."""
        walkers, most = self, _SWEEPS_AT_ONCE // self.thinning
        for done in range(0, length, most):
            yield (walks := walkers.walks(min(most, length - done)))
            walkers = walkers.after(walks)


def _each[T](function: Callable[..., T], points: Floats, *others: Sequence[object]) -> list[T]:
    if len(points) == 1:
        return list(map(function, points, *others))
    with ThreadPoolExecutor(len(points)) as threads:
        return list(threads.map(function, points, *others))


def warmed_up(walkers: Walkers, run: Run, has_blocks: bool) -> Walkers:
    """The chains learn together. The blocks are sought again, unless they are known for good."""
    surface, space, rng = Surface.of(walkers.program), walkers.kernel.space, walkers.rngs[0]
    for index, share in enumerate((*_ROUGH_WINDOWS, *_FINE_WINDOWS)):
        walks = walkers.walks(max(int(share * run.tune), 4), run.target_accept)
        walkers, kernel = walkers.after(walks), _adapted(walkers.kernel, walks)
        if index == len(_ROUGH_WINDOWS) - 1:
            kernel = kernel._replace(slices=1, step=_FIRST_STEP)
            if not has_blocks:  # a start may hide a dependence, as when two means are equal
                kernel = kernel._replace(blocks=find_blocks(surface, space, walkers.points, rng))
        if index == len(_ROUGH_WINDOWS) and len(space.smooth):
            kernel = kernel._replace(ties=find_ties(surface, space, kernel.scales, walkers.points))
        walkers = replace(walkers, kernel=kernel)
    return replace(walkers, thinning=_thinning(np.array([own.positions for own in walks])))


def in_the_support(
    program: Program,
    space: Space,
    blocks: Blocks | None,
    starts: Sequence[Start],
    seeds: Sequence[int],
) -> Walkers:
    """PyMC's own start may have no mass, as when a population is smaller than its catch."""
    rngs = [np.random.default_rng(seed) for seed in seeds]
    points = np.array([start.point(seed) for start, seed in zip(starts, seeds, strict=True)])
    at, surface, none = space.discrete, Surface.of(program), np.empty(0, np.intp)
    points[:, at] = points[:, at].round().clip(space.low[at], space.high[at])
    for point, start in zip(points, starts, strict=True):
        if height(surface, point) == -np.inf and height(surface, start.centre) > -np.inf:
            point[at] = start.centre[at]
    scales = Scales(points.mean(axis=0), np.ones(points.shape[1]), np.empty((0, 0)))
    blocks = blocks or find_blocks(surface, space, points, rngs[0])
    kernel = Kernel(space, scales, blocks, Ties.of(none, none), len(space.smooth), 0.0)
    walkers = Walkers(program, kernel, points, rngs)
    for search in range(_SEARCHES):
        lost = np.array([height(surface, point) == -np.inf for point in points])
        if not lost.any():
            return walkers
        wider = scales._replace(sd=scales.sd.copy())
        wider.sd[at] *= 3.0**search
        searchers = replace(walkers, kernel=kernel._replace(scales=wider))
        points[lost] = searchers.after(searchers.walks(_SEARCH_LENGTH, floor=NO_MASS)).points[lost]
    found = np.array([height(surface, point) > -np.inf for point in points])
    if not found.any():
        raise CannotStart(ValueError("no values of the discrete variables had any mass"))
    points[~found] = points[found][0]
    return walkers


def _adapted(kernel: Kernel, walks: Sequence[Walk]) -> Kernel:
    wrong = np.mean([own.refused for own in walks], axis=0) > _MOST_REFUSED
    draws = np.array([own.positions for own in walks])
    return kernel._replace(
        scales=_scales(kernel, draws[:, draws.shape[1] // 4 :]),
        blocks=taken_apart(kernel.blocks, wrong) if wrong.any() else kernel.blocks,
        step=float(np.median([own.step for own in walks])),
    )


def _scales(kernel: Kernel, draws: Floats) -> Scales:
    """From `draws[chain, draw, coordinate]`, within each chain: others may be in other modes."""
    space, every = kernel.space, draws.reshape(-1, draws.shape[2])
    within = (draws - draws.mean(axis=1, keepdims=True)).reshape(every.shape)
    with np.errstate(over="ignore", invalid="ignore"):
        sd = within.std(axis=0)
    sd = np.where((sd > 0) & (sd < np.inf), sd, kernel.scales.sd)
    sd[space.discrete] = np.maximum(every[:, space.discrete].std(axis=0), 1.0)
    size, mixing = len(space.smooth), np.empty((0, 0))
    if 1 < size <= _MOST_CORRELATED:
        scaled = np.nan_to_num(within[:, space.smooth] / sd[space.smooth]).clip(-1e3, 1e3)
        doubt = min(3 * size / len(every), 1.0) ** 2 + 1e-6
        correlations = (1 - doubt) * scaled.T @ scaled / len(every) + doubt * np.eye(size)
        mixing = np.ascontiguousarray(np.linalg.cholesky(correlations))
    return Scales(np.median(every, axis=0), sd, mixing)


def _thinning(draws: Floats) -> int:
    """A sweep costs less than storing and examining a draw, so only far-apart ones are kept."""
    # An element that seldom moves says little of how fast it does.
    moves = np.count_nonzero(np.diff(draws, axis=1), axis=(0, 1))
    draws = draws[..., moves >= 10]
    centred = draws - draws.mean(axis=1, keepdims=True)
    for lag in _THINNINGS:
        together = np.sum(centred[:, lag:] * centred[:, :-lag], axis=(0, 1))
        if np.all(together <= _CORRELATION_LEFT * np.sum(centred**2, axis=(0, 1))):
            break
    return lag
