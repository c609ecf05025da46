"""The states of a joint pmf: all of them where they are few, and else steps among them."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, cycle
from typing import Any

import numpy as np
from scipy.special import logsumexp

from closedform.claims.lattice import states_at
from closedform.claims.tables import NEGLIGIBLE, SUMS_TO_ONE
from closedform.exact.inputs import Floats

type WholeStep = Callable[[Floats, np.random.Generator], tuple[Floats, float]]

_MOST_STATES = 300_000


def enumerated(
    logpmf: Callable[[Floats], Floats], bounds: Floats, draws: Floats
) -> tuple[Floats, Floats] | None:
    """`states[state, element]` and their chances, or None if there are too many.

    A box around the `draws` grows until it holds a mass of 1, or all within `bounds`. Failing that
    it grows as far as it may, and will do if the last step added nothing.
    """
    box = bounds if _count(bounds) <= _MOST_STATES else np.stack([draws.min(0), draws.max(0)])
    found, before = None, -np.inf
    while _count(box) <= _MOST_STATES:
        sides = (box[1] - box[0] + 1).astype(int)
        states = states_at(np.arange(sides.prod()), box[0], sides)
        total = logsumexp(logs := logpmf(states))
        settled = abs(total) < SUMS_TO_ONE or np.array_equal(box, bounds)
        usable = total > -np.inf and (settled or total - before < NEGLIGIBLE)
        found = (states, np.exp(logs - total)) if usable else None
        if settled:
            break
        before, box = total, np.clip(box + np.ceil(sides / 2) * [[-1], [1]], *bounds)
    return found


def _count(box: Floats) -> float:
    with np.errstate(over="ignore"):
        return float(np.prod(box[1] - box[0] + 1))


def whole_steps(origin: Floats) -> Iterator[WholeStep]:
    """Symmetric proposals that keep to the whole numbers, for walkers that start at `origin`."""
    redraw = partial(_redraw, origin.min(axis=0), origin.max(axis=0))
    usual: list[WholeStep] = [redraw, _nudge, redraw, _transfer, redraw, _difference, redraw, _swap]
    return chain([_leap, _leap], cycle(usual))


def _sites(walkers: Floats, rng: np.random.Generator) -> tuple[Any, Any]:
    """Two elements of each walker, which differ if it has two."""
    count, size = walkers.shape
    rows, first = np.arange(count), rng.integers(size, size=count)
    return (rows, first), (rows, (first + rng.integers(1, max(size, 2), size=count)) % size)


def _redraw(
    low: Floats, high: Floats, walkers: Floats, rng: np.random.Generator
) -> tuple[Floats, float]:
    """Give one element another value of the range that it started in, if it is still there."""
    moved, (site, _) = walkers.copy(), _sites(walkers, rng)
    least, span = low[site[1]], (high - low + 1)[site[1]]
    place = walkers[site] - least
    other = (place + 1 + np.floor(rng.random(len(walkers)) * (span - 1))) % span
    moved[site] = least + np.where((place >= 0) & (place < span), other, place)
    return moved, 0.0


def _nudge(walkers: Floats, rng: np.random.Generator, reach: float = 4) -> tuple[Floats, float]:
    moved, (site, _) = walkers.copy(), _sites(walkers, rng)
    moved[site] += np.floor(reach ** rng.random(len(walkers))) * rng.choice([-1, 1], len(walkers))
    return moved, 0.0


def _leap(walkers: Floats, rng: np.random.Generator) -> tuple[Floats, float]:
    """To any mass that the claim has far from the draws."""
    return _nudge(walkers, rng, 1000 * (np.ptp(walkers) + 1))


def _transfer(walkers: Floats, rng: np.random.Generator) -> tuple[Floats, float]:
    """Move a unit from one element to another, which keeps a fixed total."""
    moved, (first, second) = walkers.copy(), _sites(walkers, rng)
    moved[first] -= 1
    moved[second] += 1
    return moved, 0.0


def _swap(walkers: Floats, rng: np.random.Generator) -> tuple[Floats, float]:
    """It keeps a permutation one."""
    moved, (first, second) = walkers.copy(), _sites(walkers, rng)
    moved[first], moved[second] = walkers[second], walkers[first]
    return moved, 0.0


def _difference(walkers: Floats, rng: np.random.Generator) -> tuple[Floats, float]:
    """Add the difference of two others, which suits any spread and follows any ridge."""
    first, second = (walkers[rng.permutation(len(walkers))] for _ in range(2))
    return walkers + first - second, 0.0
