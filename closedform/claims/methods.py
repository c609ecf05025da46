"""Calls to a claim's own `logpdf` and `rvs`, in whichever of the accepted ways they are written."""

import inspect
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from closedform.exact.inputs import Floats

type VariableShapes = Sequence[tuple[int, ...]]
type Rvs = Callable[[int, np.random.Generator], Floats]

# What a method raises when it is given more points, or another size, than it was written for.
MISCALLED = (ValueError, TypeError, IndexError, ArithmeticError)
# SciPy's, `math`'s and a table's ways to say "outside the support".
_OUTSIDE = (ValueError, ArithmeticError, LookupError)


def is_scipy(dist: Any) -> bool:
    return type(dist).__module__.startswith("scipy.")


def joint_density(method: Callable[..., Any], shapes: VariableShapes) -> Callable[..., Floats]:
    """`method` may take an argument for each name or one vector, and one point or many."""
    if len(shapes) > 1:
        parameters = inspect.signature(method).parameters.values()
        if [p.kind != p.VAR_POSITIONAL for p in parameters] == [True]:
            shapes = [(sum(map(math.prod, shapes)),)]
    ends = np.cumsum([*map(math.prod, shapes)])[:-1]

    def total(values: Any, count: int) -> Floats:
        return np.asarray(values, dtype=float).reshape(count, -1).sum(axis=1, keepdims=True)

    def logpdf(points: Floats, *, strict: bool = False) -> Floats:
        """If `strict`, a logpdf that raises at every point is broken, not zero."""
        parts = zip(np.split(points, ends, axis=1), shapes, strict=True)
        arguments = [part.reshape(len(points), *shape) for part, shape in parts]
        return _evaluated(method, arguments, total, 1, strict)[:, 0]

    return logpdf


def element_density(method: Callable[..., Any], shape: tuple[int, ...]) -> Callable[..., Floats]:
    """The same, of a `method` that gives a value for each element."""
    size = math.prod(shape)

    def each(values: Any, count: int) -> Floats:
        if np.size(values) != count * size:
            raise ValueError(
                "a claim of marginals needs a log density for each element, in the shape "
                f"{shape}; got the shape {np.shape(values)}"
            )
        return np.asarray(values, dtype=float).reshape(count, size)

    def log_density(points: Floats, *, strict: bool = False) -> Floats:
        return _evaluated(method, [points.reshape(len(points), *shape)], each, size, strict)

    return log_density


def _evaluated(
    method: Callable[..., Any],
    arguments: list[Floats],
    as_rows: Callable[[Any, int], Floats],
    width: int,
    strict: bool,
) -> Floats:
    """`[point, width]`, in one call if that gives the last point what it gets alone."""
    count, errors = len(arguments[0]), []

    def alone(*point: Any) -> Floats:
        try:
            value = method(*point)
        except _OUTSIDE as error:
            errors.append(error)
            return np.full(width, -np.inf)
        return as_rows(value, 1)[0]

    if not count:
        return np.empty((0, width))
    with np.errstate(all="ignore"):
        last, values = alone(*(argument[-1] for argument in arguments)), None
        errors.clear()
        with suppress(*MISCALLED, *_OUTSIDE):
            together = as_rows(method(*arguments), count)
            # Where it fails on a single point, it is written for many.
            same = np.isclose(together[-1], last, rtol=1e-9, equal_nan=True) | np.isneginf(last)
            values = together if same.all() else None
        if values is None:
            values = np.array(list(map(alone, *arguments)))
    if strict and len(errors) == count:
        raise ValueError(f"a claimed logpdf raises at the draws: {errors[0]}") from errors[0]
    return np.where(np.isnan(values), -np.inf, values)


def joint_sampler(dist: Any, shapes: VariableShapes) -> Rvs | None:
    if not (hasattr(dist, "rvs") or (hasattr(dist, "sample") and is_scipy(dist))):
        return None
    size = sum(map(math.prod, shapes))

    def rvs(count: int, rng: np.random.Generator) -> Floats:
        if hasattr(dist, "rvs"):
            # Some frozen distributions want their parameters' shape in `size`.
            extra = np.shape(dist.support()[0]) if hasattr(dist, "kwds") and is_scipy(dist) else ()
            drawn = dist.rvs(size=(count, *extra) if extra else count, random_state=rng)
        else:
            drawn = dist.sample(count, rng=rng)
        parts = [np.asarray(p, float) for p in (drawn if isinstance(drawn, tuple) else [drawn])]
        # SciPy drops the axis of a single draw.
        by_draw = count == 1 or all(part.shape[:1] == (count,) for part in parts)
        if not by_draw or sum(part.size for part in parts) != count * size:
            raise ValueError(
                f"expected {count} draws of shapes {list(shapes)} from its rvs; "
                f"got {[part.shape for part in parts]}"
            )
        return np.hstack([part.reshape(count, -1) for part in parts])

    return rvs


def element_sampler(dist: Any, shape: tuple[int, ...], inverse: Any) -> Rvs | None:
    """Independent draws of each element, by its `rvs` or else its `inverse` cdf."""

    def by_inverse(count: int, rng: np.random.Generator) -> Floats:
        return np.asarray(inverse(rng.random((count, *shape))), dtype=float).reshape(count, -1)

    def by_rvs(count: int, rng: np.random.Generator) -> Floats:
        # SciPy's `size` is the whole shape, and a hand-written one may be the count alone.
        with suppress(*MISCALLED):
            drawn = np.asarray(dist.rvs(size=(count, *shape), random_state=rng), dtype=float)
            if drawn.shape == (count, *shape):
                return drawn.reshape(count, -1)
        assert whole is not None
        return whole(count, rng)

    whole = joint_sampler(dist, [shape])
    return by_rvs if hasattr(dist, "rvs") else by_inverse if inverse else None
