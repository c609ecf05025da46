"""A `logpmf` on the whole numbers: what it claims, and where it may be asked.

Bounds are `[(least, greatest), element]`, and infinite where unknown.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from closedform.claims.methods import MISCALLED, OUTSIDE
from closedform.exact.inputs import Floats

_FIRST_TRIED = (0, 1, -1, 2)
_FAR = 2**31


def unbounded(size: int) -> Floats:
    return np.array([[-np.inf], [np.inf]]).repeat(size, axis=1)


def restricted(log_density: Callable[..., Floats], bounds: Floats) -> Callable[..., Floats]:
    """It is asked only at whole numbers within `bounds`, as integers, and is -inf elsewhere."""
    spare = np.clip(0, *bounds)

    def within(points: Floats, *, strict: bool = False) -> Floats:
        allowed = (points >= bounds[0]) & (points <= bounds[1]) & (points == np.round(points))
        allowed &= np.abs(points) < 2**62
        found = log_density(np.where(allowed, points, spare).astype(np.int64), strict=strict)
        allowed = allowed if found.ndim == 2 else allowed.all(axis=1)
        # No probability is infinite, so the formula has left its range.
        return np.where(allowed & (found < np.inf), found, -np.inf)

    return within


def first_answer(logpmf: Callable[[Any], Any], bounds: Floats) -> tuple[Floats, Floats] | None:
    """A flat point at which it does not raise, and what it gives there."""
    for value in _FIRST_TRIED:
        point = np.clip(value, *bounds).astype(np.int64)
        try:
            with np.errstate(all="ignore"):
                return point, np.asarray(logpmf(point), dtype=float)
        except (*MISCALLED, *OUTSIDE):
            continue
    return None


def unwrapped(logpmf: Callable[[Any], Any], point: Floats, bounds: Floats) -> Floats:
    """The `bounds`, narrowed to the ends of any array that an element indexes.

    NumPy takes `p[-1]` for the last entry, so such a pmf seems to hold its whole table twice.
    """
    narrowed = bounds.copy()
    for element in np.flatnonzero(np.isinf(bounds).any(axis=0)):

        def at(value: int, element: Any = element) -> Floats | None:
            moved = point.copy()
            moved[element] = value
            try:
                with np.errstate(all="ignore"):
                    return np.asarray(logpmf(moved), dtype=float)
            except IndexError:
                return None
            except OUTSIDE:
                return np.array(-np.inf)

        if at(_FAR) is None and at(-_FAR) is None:
            low, high = (_last_answered(at, int(point[element]), side) for side in (-1, 1))
            middle = math.ceil((low + high) / 2)
            twice = (high - low) % 2 and np.all(at(low) == at(middle))
            narrowed[:, element] = np.clip([middle if twice else low, high], *bounds[:, element])
    return narrowed


def _last_answered(at: Callable[[int], Floats | None], start: int, side: int) -> int:
    near, far = 0, 1
    while far < _FAR and at(start + side * far) is not None:
        near, far = far, 2 * far
    while far - near > 1:
        middle = (near + far) // 2
        near, far = (near, middle) if at(start + side * middle) is None else (middle, far)
    return start + side * near


def states_at(numbers: np.ndarray, low: Floats, sides: np.ndarray) -> Floats:
    """`[state, element]`: those with these `numbers`, in a box of whole numbers from `low` up."""
    return low + numbers[:, None] // (sides.cumprod() // sides) % sides
