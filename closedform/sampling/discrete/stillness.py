"""Whether a discrete element that never moved is nearly certain, or stuck.

Each is held at another value while the rest adjust to it, and is then let go. By detailed balance,
one that comes straight back, and had never left, has next to no mass there.
"""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from closedform.draws.layout import Positions
from closedform.exact.inputs import Floats
from closedform.sampling.discrete.sampler import ready
from closedform.sampling.discrete.space import Space, has_few_values, is_within
from closedform.sampling.discrete.surface import Surface, height
from closedform.sampling.discrete.sweeps import walk
from closedform.sampling.discrete.warmup import NO_MASS, Walkers
from closedform.sampling.nuts import Run, Start
from closedform.sampling.target import Target

_HELD, _FREED = 8, 4  # sweeps
_MOST_HOLDS, _CLIMB, _ACCEPT = 20, 3.0, 0.9
_MOST_TRIED = 1000
_STEPS = (-30, -5, -1, 1, 5, 30)  # for an element with many values


def held_elsewhere(
    target: Target, run: Run, home: Start, still: Positions, rng: np.random.Generator
) -> Floats:
    """Positions at which one of the coordinates that were `still` at `home` has not come back."""
    found = [np.empty((0, len(home.centre)))]
    if len(still):
        walkers = ready(target, run, [home], [int(rng.integers(2**63))])
        # Small variables come first, or a lone switch could be left out for a thousand labels.
        sizes = [value.size for value in target.start]
        order = still[np.lexsort([rng.random(len(still)), np.repeat(sizes, sizes)[still]])]
        trials = _other_values(walkers.kernel.space, home.centre, order)
        for element, value in islice(trials, _MOST_TRIED):
            end = _let_go(walkers, element, value, rng)
            found.append(end[end[:, element] != home.centre[element]])
    return np.vstack(found)


def _other_values(space: Space, home: Floats, elements: Positions) -> Iterator[tuple[int, float]]:
    for element in elements.tolist():
        values = home[element] + np.array(_STEPS)
        if has_few_values(space, element):
            values = np.arange(space.low[element], space.high[element] + 1)
        others = values[values != home[element]].tolist()
        yield from ((element, value) for value in others if is_within(space, element, value))


def _let_go(walkers: Walkers, element: int, value: float, rng: np.random.Generator) -> Floats:
    """One row, where the chain ends, or none if it found no mass at that value."""
    surface, x = Surface.of(walkers.program), _adjusted(walkers, element, value, rng)
    if height(surface, x) == -np.inf:
        return np.empty((0, len(x)))
    return walk(surface, walkers.kernel, x, 1, _FREED, 0.0, rng).positions


def _adjusted(walkers: Walkers, element: int, value: float, rng: np.random.Generator) -> Floats:
    """Hold an element at a `value` for as long as the rest are still climbing."""
    kernel, space, x = walkers.kernel, walkers.kernel.space, walkers.points[0].copy()
    x[element] = value
    # So far from the mass, a trajectory of the usual steps would be refused.
    held = kernel._replace(
        space=space.holding(element, value), slices=len(space.smooth), step=kernel.step / 8
    )
    # A constraint may allow the value only once other elements have followed.
    surface = Surface.of(walkers.program, NO_MASS)
    for _ in range(_MOST_HOLDS):
        before, went = height(surface, x), walk(surface, held, x, 1, _HELD, _ACCEPT, rng)
        x, held = went.positions[0], held._replace(step=went.step)
        if went.logp[0] < before + _CLIMB:
            break
    return x
