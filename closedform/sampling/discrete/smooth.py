"""Updates of the continuous coordinates, given the discrete ones.

Their scale can change with a discrete value, so no one step size suits Hamiltonian Monte Carlo
everywhere. Slice sampling (Neal, 2003) suits any scale, and goes where those steps are refused.
"""

import numpy as np

from closedform.draws.layout import Positions
from closedform.exact.inputs import Floats
from closedform.sampling.discrete.space import Scales
from closedform.sampling.discrete.surface import (
    Surface,
    accepts,
    assign,
    compiled,
    height,
    pick,
    slope,
)

_MOST_STEPS_OUT = 16
_MOST_SHRINKS = 200


@compiled
def slice_along(
    surface: Surface, axis: int, width: float, x: Floats, logp: float, rng: np.random.Generator
) -> float:
    """By stepping out and shrinkage. Gives the new log density."""
    start, level = x[axis], logp + np.log(rng.random())
    left = start - width * rng.random()
    right, steps = left + width, pick(_MOST_STEPS_OUT, rng)
    left = _step_out(surface, axis, left, -width, steps, level, x)
    right = _step_out(surface, axis, right, width, _MOST_STEPS_OUT - 1 - steps, level, x)
    for _ in range(_MOST_SHRINKS):
        x[axis] = left + (right - left) * rng.random()
        found = height(surface, x)
        if found >= level:
            return found
        if x[axis] < start:
            left = x[axis]
        else:
            right = x[axis]
    x[axis] = start
    return logp


@compiled
def _step_out(
    surface: Surface, axis: int, end: float, step: float, most: int, level: float, x: Floats
) -> float:
    for _ in range(most):
        x[axis] = end
        if height(surface, x) < level:
            break
        end += step
    return end


@compiled
def trajectory(
    surface: Surface,
    smooth: Positions,
    scales: Scales,
    step: float,
    steps: int,
    x: Floats,
    rng: np.random.Generator,
) -> float:
    """One transition of Hamiltonian Monte Carlo. Gives the chance that it had of being accepted."""
    trial, gradient, momentum = x.copy(), np.empty(len(x)), np.empty(len(smooth))
    logp = slope(surface, trial, gradient)
    energy = -logp
    for place in range(len(smooth)):
        momentum[place] = rng.standard_normal()
        energy += momentum[place] ** 2 / 2
    for _ in range(steps):
        if logp == -np.inf:
            return 0.0
        _kick(smooth, scales, gradient, step / 2, momentum)
        _drift(smooth, scales, momentum, step, trial)
        logp = slope(surface, trial, gradient)
        _kick(smooth, scales, gradient, step / 2, momentum)
    log_ratio = energy + logp
    for own in momentum:
        log_ratio -= own**2 / 2
    if accepts(log_ratio, rng):
        assign(x, trial)
    return np.exp(min(log_ratio, 0.0)) if log_ratio > -np.inf else 0.0


@compiled
def _kick(
    smooth: Positions, scales: Scales, gradient: Floats, step: float, momentum: Floats
) -> None:
    for row, axis in enumerate(smooth):
        push = step * scales.sd[axis] * gradient[axis]
        if not len(scales.mixing):
            momentum[row] += push
            continue
        for column in range(row + 1):
            momentum[column] += push * scales.mixing[row, column]


@compiled
def _drift(smooth: Positions, scales: Scales, momentum: Floats, step: float, x: Floats) -> None:
    for row, axis in enumerate(smooth):
        speed = 0.0 if len(scales.mixing) else momentum[row]
        for column in range(min(row + 1, len(scales.mixing))):
            speed += scales.mixing[row, column] * momentum[column]
        x[axis] += step * scales.sd[axis] * speed
