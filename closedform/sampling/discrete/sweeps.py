"""A chain of sweeps, each of which makes every kind of update once."""

from typing import NamedTuple

import numpy as np

from closedform.exact.inputs import Floats
from closedform.sampling.discrete.blocks import Blocks
from closedform.sampling.discrete.gibbs import update_block
from closedform.sampling.discrete.leaps import exchange, leap
from closedform.sampling.discrete.smooth import slice_along, trajectory
from closedform.sampling.discrete.space import Scales, Space
from closedform.sampling.discrete.surface import Surface, assign, compiled, height, pick
from closedform.sampling.discrete.ties import Ties

_SLICE_WIDTH = 3.0  # in sd
_DURATION = 1.6  # of a trajectory: a quarter of a turn, if the posterior is Normal
_MOST_STEPS = 32


class Kernel(NamedTuple):
    """The updates of a sweep, which has `slices` slice steps and a trajectory of this `step`.

    With a `step` of 0 it has no trajectory.
    """

    space: Space
    scales: Scales
    blocks: Blocks
    ties: Ties
    slices: int
    step: float


class Walk(NamedTuple):
    """`positions[draw, coordinate]` and their log densities, with what warmup learns from.

    That is the share of draws that each block had `refused`, and the `step` that was reached.
    """

    positions: Floats
    logp: Floats
    refused: Floats
    step: float


@compiled
def walk(
    surface: Surface,
    kernel: Kernel,
    start: Floats,
    length: int,
    thinning: int,
    accept: float,
    rng: np.random.Generator,
) -> Walk:
    """Keep one sweep in every `thinning`. Unless `accept` is 0, the step is adapted to reach it."""
    space, scales, blocks, ties, slices, step = kernel
    x, smooth = start.copy(), space.smooth
    positions, logps = np.empty((length, len(x))), np.empty(length)
    refused, logp = np.zeros(len(blocks.owners)), height(surface, x)
    for sweep in range(length * thinning):
        for block in range(len(refused)):
            logp, wrong = update_block(surface, space, scales, blocks, block, x, logp, rng)
            refused[block] += wrong / (length * thinning)
        if len(space.discrete) > 1:
            logp = exchange(surface, space, scales, x, logp, rng)
        for index, element in enumerate(ties.elements):
            tied = ties.coordinates[ties.starts[index] : ties.starts[index + 1]]
            logp = leap(surface, space, scales, element, tied, x, logp, rng)
        first = pick(len(smooth), rng)
        for turn in range(min(slices, len(smooth))):
            axis = smooth[(first + turn) % len(smooth)]
            logp = slice_along(surface, axis, _SLICE_WIDTH * scales.sd[axis], x, logp, rng)
        if step and len(smooth):
            steps = int(min(np.ceil(_DURATION / step), _MOST_STEPS))
            own = min(step, _DURATION / steps) * (0.6 + 0.6 * rng.random())
            chance = trajectory(surface, smooth, scales, own, steps, x, rng)
            logp = height(surface, x)
            if accept:
                step = min(step * np.exp((chance - accept) * 2 / np.sqrt(sweep + 4)), _DURATION)
        assign(positions[sweep // thinning], x)
        logps[sweep // thinning] = logp
    return Walk(positions, logps, refused, step)
