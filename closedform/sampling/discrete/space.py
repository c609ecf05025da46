"""Where a chain can be, and the sizes of its steps."""

from typing import NamedTuple

import numpy as np

from closedform.draws.layout import Positions
from closedform.exact.inputs import Floats
from closedform.sampling.discrete.surface import compiled
from closedform.sampling.target import Target

FEW = 16
"""An element with so many values at most has all of them weighed at once."""

_POOL = 8


class Space(NamedTuple):
    """The unconstrained coordinates: those that are `discrete`, and those that are `smooth`.

    The other arrays have a value for every coordinate. A step weighs a `pool` of values between
    `low` and `high`.
    """

    discrete: Positions
    smooth: Positions
    low: Floats
    high: Floats
    pool: Positions

    @classmethod
    def of(cls, target: Target) -> "Space":
        whole, (low, high) = target.whole_coordinates, target.bounds
        pool = np.where(high - low < FEW, high - low + 1, _POOL).clip(1).astype(np.intp)
        return cls(np.flatnonzero(whole), np.flatnonzero(~whole), low, high, pool)

    def holding(self, element: int, value: float) -> "Space":
        """With one discrete element kept at a `value`."""
        low, high = self.low.copy(), self.high.copy()
        low[element] = high[element] = value
        return self._replace(low=low, high=high)


class Scales(NamedTuple):
    """Each coordinate's `centre` and `sd`, as far as warmup has shown them.

    `mixing` is a root of the correlations of the smooth ones, or is empty if they are too many.
    """

    centre: Floats
    sd: Floats
    mixing: Floats


@compiled
def has_few_values(space: Space, element: int) -> bool:
    return space.high[element] - space.low[element] < FEW


@compiled
def stride(space: Space, scales: Scales, element: int, rng: np.random.Generator) -> float:
    """A whole step: of 1, of about the element's sd, or far enough to reach another peak."""
    sd, kind = scales.sd[element], rng.random()
    if kind < 0.15:
        return 1.0
    if kind < 0.7:
        return np.ceil(sd * np.exp(2.5 * rng.random() - 2))
    far = min((space.high[element] - space.low[element]) / 4, 100 * (sd + 1))
    return np.floor(1 + far * rng.random() ** 2)


@compiled
def is_within(space: Space, element: int, value: float) -> bool:
    return space.low[element] <= value <= space.high[element]


@compiled
def another_value(
    space: Space, scales: Scales, x: Floats, element: int, rng: np.random.Generator
) -> float:
    """A symmetric proposal, which may be out of bounds."""
    if has_few_values(space, element):
        low, count = space.low[element], space.high[element] - space.low[element] + 1
        return low + (x[element] - low + 1 + np.floor(rng.random() * (count - 1))) % count
    return x[element] + np.sign(rng.random() - 0.5) * stride(space, scales, element, rng)
