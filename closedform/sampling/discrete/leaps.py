"""Metropolis steps for elements that cannot change alone.

An indicator is held in place by its coefficient, and a population size by its chance of capture.
So each leaps together with the smooth coordinates that are tied to it, which are drawn from
Laplace's approximation given the new value. For a coefficient that is Normal given the rest, this
integrates it out exactly.
"""

import numpy as np

from closedform.draws.layout import Positions
from closedform.exact.inputs import Floats
from closedform.sampling.discrete.space import (
    Scales,
    Space,
    another_value,
    has_few_values,
    is_within,
    stride,
)
from closedform.sampling.discrete.surface import Surface, accepts, assign, compiled, height, pick

_NEWTON_STEPS = 4
_FARTHEST = 10  # in one of them, in the width of its parabola


@compiled
def leap(
    surface: Surface,
    space: Space,
    scales: Scales,
    element: int,
    tied: Positions,
    x: Floats,
    logp: float,
    rng: np.random.Generator,
) -> float:
    """Redraw the `tied` coordinates, and then those and the element. Gives the new log density."""
    here, trial = _laplace(surface, scales, tied, x), x.copy()
    logp = _try(surface, tied, x, logp, here, trial, here, rng)
    trial[element] = another_value(space, scales, x, element, rng)
    if not is_within(space, element, trial[element]):
        return logp
    return _try(surface, tied, x, logp, here, trial, _laplace(surface, scales, tied, trial), rng)


@compiled
def exchange(
    surface: Surface, space: Space, scales: Scales, x: Floats, logp: float, rng: np.random.Generator
) -> float:
    """Swap two elements, pass some units between them, or move both, as a constraint may demand."""
    first = space.discrete[pick(len(space.discrete), rng)]
    second = space.discrete[pick(len(space.discrete), rng)]
    trial, kind = x.copy(), rng.random()
    if kind < 1 / 3:
        trial[first], trial[second] = x[second], x[first]
    else:
        step = 1.0 if has_few_values(space, first) else stride(space, scales, first, rng)
        step *= np.sign(rng.random() - 0.5)
        trial[first] += step
        trial[second] += step if kind < 2 / 3 else -step
    inside = is_within(space, first, trial[first]) and is_within(space, second, trial[second])
    if not inside or trial[first] == x[first]:
        return logp
    proposed = height(surface, trial)
    if not accepts(proposed - logp, rng):
        return logp
    assign(x, trial)
    return proposed


@compiled
def parabola(surface: Surface, x: Floats, axis: int, width: float) -> tuple[float, float, float]:
    """The log density at `x`, and its slope and its downward bend along an axis, in `width`s."""
    centre, middle = x[axis], height(surface, x)
    x[axis] = centre - width
    left = height(surface, x)
    x[axis] = centre + width
    right = height(surface, x)
    x[axis] = centre
    return middle, (right - left) / 2, 2 * middle - left - right


@compiled
def _try(
    surface: Surface,
    tied: Positions,
    x: Floats,
    logp: float,
    here: Floats,
    trial: Floats,
    there: Floats,
    rng: np.random.Generator,
) -> float:
    """Go to `trial`, with `tied` drawn from the Normals `there`; those `here` would lead back."""
    log_ratio = -logp
    for place, axis in enumerate(tied):
        new, old = rng.standard_normal(), (x[axis] - here[place, 0]) / here[place, 1]
        trial[axis] = there[place, 0] + there[place, 1] * new
        log_ratio += (new**2 - old**2) / 2 + np.log(there[place, 1] / here[place, 1])
    proposed = height(surface, trial)
    if not accepts(proposed + log_ratio, rng):
        return logp
    assign(x, trial)
    return proposed


@compiled
def _laplace(surface: Surface, scales: Scales, tied: Positions, x: Floats) -> Floats:
    """`[place, (mean, sd)]`. The test needs them not to depend on where the `tied` ones are."""
    at, normals = x.copy(), np.empty((len(tied), 2))
    for axis in tied:
        at[axis] = scales.centre[axis]
    for place, axis in enumerate(tied):
        sd = scales.sd[axis]
        for _ in range(_NEWTON_STEPS):
            middle, rise, bend = parabola(surface, at, axis, sd)
            if not 0 < bend < np.inf:
                break
            step = min(max(rise / bend, -_FARTHEST), _FARTHEST)
            at[axis] += step * sd
            sd /= np.sqrt(bend)
            if abs(height(surface, at) - middle - step * (rise - step * bend / 2)) < 0.1:
                break
        normals[place, 0], normals[place, 1] = at[axis], sd
    return normals
