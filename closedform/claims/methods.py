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
OUTSIDE = (ValueError, ArithmeticError, LookupError)


def is_scipy(dist: Any) -> bool:
    return type(dist).__module__.startswith("scipy.")


def _argument_shapes(method: Callable[..., Any], shapes: VariableShapes) -> VariableShapes:
    """`method` may take an argument for each name, or one vector of them all."""
    if len(shapes) > 1:
        parameters = inspect.signature(method).parameters.values()
        if [p.kind != p.VAR_POSITIONAL for p in parameters] == [True]:
            return [(sum(map(math.prod, shapes)),)]
    return shapes


def _arguments(points: Floats, shapes: VariableShapes) -> list[Floats]:
    parts = np.split(points, np.cumsum([*map(math.prod, shapes)])[:-1], axis=1)
    return [part.reshape(len(points), *shape) for part, shape in zip(parts, shapes, strict=True)]


def on_flat(method: Callable[..., Any], shapes: VariableShapes) -> Callable[[Floats], Any]:
    """`method` at one flat point, with whatever it returns or raises."""
    own = _argument_shapes(method, shapes)
    return lambda point: method(*(each[0] for each in _arguments(point[None], own)))


def joint_density(method: Callable[..., Any], shapes: VariableShapes) -> Callable[..., Floats]:
    """The log density at each of many points, of a `method` that takes one point or many."""
    shapes = _argument_shapes(method, shapes)

    def total(values: Any, count: int) -> Floats:
        return np.asarray(values, dtype=float).reshape(count, -1).sum(axis=1, keepdims=True)

    def logpdf(points: Floats, *, strict: bool = False) -> Floats:
        """If `strict`, a logpdf that raises at every point is broken, not zero."""
        return _evaluated(method, _arguments(points, shapes), total, 1, strict)[:, 0]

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
    """`[point, width]`, in one call if that gives the first and last what they get alone."""
    count = len(arguments[0])
    errors: list[Exception] = []

    def alone(*point: Any) -> Floats:
        try:
            value = method(*point)
        except OUTSIDE as error:
            errors.append(error)
            return np.full(width, -np.inf)
        return as_rows(value, 1)[0]

    if not count:
        return np.empty((0, width))
    with np.errstate(all="ignore"):
        ends = np.array([alone(*(each[i] for each in arguments)) for i in sorted({0, count - 1})])
        # Where it fails on a single point, it may be written for many.
        failed = np.isneginf(ends).all(axis=1, keepdims=True) & bool(errors)
        errors.clear()
        values = _together(method, arguments, as_rows)
        if values is not None:
            same = np.isclose(values[sorted({0, count - 1})], ends, rtol=1e-9, equal_nan=True)
            values = values if np.all(same | failed) else None
        if values is None:
            values = np.array(list(map(alone, *arguments)))
    if strict and len(errors) == count:
        raise ValueError(f"a claimed logpdf raises at the draws: {errors[0]}") from errors[0]
    return np.where(np.isnan(values), -np.inf, values)


def _together(
    method: Callable[..., Any], arguments: list[Floats], as_rows: Callable[[Any, int], Floats]
) -> Floats | None:
    count = given = len(arguments[0])
    # With as many points as elements, a method for one point could take the one for the other.
    while any(given in each.shape[1:] for each in arguments):
        given += 1
    if given > count:
        arguments = [each[np.arange(given) % count] for each in arguments]
    with suppress(*MISCALLED, *OUTSIDE):
        values = method(*arguments)
        if given == 1 or np.shape(values)[:1] == (given,):
            return as_rows(values, given)[:count]
    return None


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
