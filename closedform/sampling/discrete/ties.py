"""Which smooth coordinates hold which discrete elements in place."""

from typing import NamedTuple

import numpy as np

from closedform.draws.layout import Positions
from closedform.exact.inputs import Floats
from closedform.sampling.discrete.leaps import parabola
from closedform.sampling.discrete.space import Scales, Space, has_few_values
from closedform.sampling.discrete.surface import Surface, compiled, slope

_STRONG = 1.0  # a symmetric Kullback-Leibler divergence
_RESHAPED = 0.4  # a change in the log of an sd
_MOST_PAIRS = 20_000


class Ties(NamedTuple):
    """`coordinates[starts[i]:starts[i + 1]]` are tied to `elements[i]`."""

    elements: Positions
    starts: Positions
    coordinates: Positions

    @classmethod
    def of(cls, leaders: Positions, coordinates: Positions) -> "Ties":
        """From the element that each of the `coordinates` is tied to."""
        order = np.argsort(leaders, kind="stable")
        elements, starts = np.unique(leaders[order], return_index=True)
        return cls(elements, np.r_[starts, len(order)], coordinates[order])


def find_ties(surface: Surface, space: Space, scales: Scales, points: Floats) -> Ties:
    """Tie each coordinate to the element that changes its conditional most, if that stands out.

    A mixture's mean is moved a little by every label, and so is tied to none.
    """
    some = points[: max(_MOST_PAIRS // (len(space.discrete) * len(space.smooth) + 1), 1)]
    found = np.array([_pulls(surface, space, scales, point.copy()) for point in some])
    pull, reshaping = np.nan_to_num(found, posinf=0).mean(axis=0)
    # A change of width marks an indicator's own coefficient, where the others are only shifted.
    reshaped = reshaping.max(axis=0) > _RESHAPED
    stands_out = pull.max(axis=0) > np.maximum(_STRONG, pull.sum(axis=0) / 2)
    leaders = np.where(reshaped, reshaping.argmax(axis=0), pull.argmax(axis=0))
    tied = reshaped | stands_out
    return Ties.of(space.discrete[leaders[tied]], space.smooth[tied])


@compiled
def _pulls(surface: Surface, space: Space, scales: Scales, x: Floats) -> Floats:
    """How far a step of each element changes the conditional of each coordinate, and its width."""
    found = np.zeros((2, len(space.discrete), len(space.smooth)))
    before, after, own = np.zeros(len(x)), np.zeros(len(x)), np.empty((len(space.smooth), 2))
    slope(surface, x, before)
    for column, axis in enumerate(space.smooth):
        _, own[column, 0], own[column, 1] = parabola(surface, x, axis, scales.sd[axis])
    for row, element in enumerate(space.discrete):
        value = x[element]
        step = 1.0 if has_few_values(space, element) else np.ceil(2 * scales.sd[element])
        x[element] += step if value + step <= space.high[element] else -step
        if x[element] >= space.low[element] and slope(surface, x, after) > -np.inf:
            for column, axis in enumerate(space.smooth):
                if after[axis] != before[axis]:
                    _, rise, bend = parabola(surface, x, axis, scales.sd[axis])
                    old_rise, old_bend = own[column, 0], own[column, 1]
                    if bend > 0 and old_bend > 0:
                        shift, ratio = rise / bend - old_rise / old_bend, bend / old_bend
                        apart = shift**2 * (bend + old_bend) + ratio + 1 / ratio - 2
                        found[0, row, column] = apart / 2
                        found[1, row, column] = abs(np.log(ratio)) / 2
        x[element] = value
    return found
