"""The posterior of a model with only discrete unknowns, from its density at every state."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Literal

import numpy as np
from scipy.special import logsumexp

from closedform.claims.lattice import states_at
from closedform.exact.inputs import Floats
from closedform.sampling.target import Target

type NotEnumerated = Literal["too_many_states", "improper"]

MAX_STATES = 2**20
MAX_WORK = 1e9
"""States times observed values, which holds the time to some tens of seconds."""

_MAX_VALUES = 50_000_000  # states times recorded elements
_AT_ONCE = 2**16
_FEW = 4096
# All the states under this have less mass together than rounding leaves of a sum of chances.
_NEGLIGIBLE = 1e-24


@dataclass(frozen=True, eq=False)
class Enumeration:
    """The `states[state, free element]` that have mass, and their `chances`."""

    target: Target
    states: Floats
    chances: Floats
    log_integral: float

    @classmethod
    def of(cls, target: Target) -> "Enumeration | NotEnumerated":
        low, high = np.ceil(target.support[0]), np.floor(target.support[1])
        with np.errstate(over="ignore"):
            count = np.prod(sizes := np.maximum(high - low + 1, 1))
        work, values = count * max(target.observed.size, 1), count * len(target.layout.labels)
        if count > MAX_STATES or work > MAX_WORK or values > _MAX_VALUES:
            return "too_many_states"
        states = partial(states_at, low=low, sides=sizes.astype(int))
        parts = np.array_split(np.arange(int(count)), -(-count // _AT_ONCE))
        heights = np.concatenate([target.log_density(states(part)) for part in parts])
        heights[np.isnan(heights)] = -np.inf
        if not np.isfinite(total := logsumexp(heights)):
            return "improper"
        chances = np.exp(heights - heights.max())
        # A few of the negligible ones stay, to show the scale of what is all but constant.
        rare = np.flatnonzero((chances <= _NEGLIGIBLE) & np.isfinite(heights))
        kept = np.r_[np.flatnonzero(chances > _NEGLIGIBLE), rare[:: len(rare) // _FEW + 1]]
        return cls(target, states(kept), chances[kept] / chances[kept].sum(), float(total))

    def rounding_of_integral(self, epsilon: float) -> float:
        """What a relative error of `epsilon` in each term of the density does to it."""
        return epsilon * (abs(self.log_integral) + self.target.observed.size)

    @cached_property
    def recorded(self) -> Floats:
        """`[state, element of the layout]`"""
        only_free = len(self.target.layout.labels) == len(self.target.free)
        return self.states if only_free else self.target.recorded(self.states)
