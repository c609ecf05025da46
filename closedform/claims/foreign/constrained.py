"""NumPyro's and PyTorch's distributions, which share a design: constraints state each support."""

import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np

from closedform.claims.foreign.common import (
    Batch,
    Translation,
    in_scipy,
    moment,
    offered,
    within_support,
)
from closedform.claims.marginals import InvalidParameters
from closedform.claims.precision import any_single
from closedform.exact.inputs import Floats

_TORCH_GENERATOR = threading.Lock()
_IMPROPER = ("ImproperUniform", "Unit", "MaskedDistribution")


@dataclass(frozen=True)
class _Library:
    """`context` surrounds every call. `array` and `numpy` convert from NumPy and to it."""

    name: str
    context: Callable[[], AbstractContextManager[Any]]
    arrays: Any
    array: Callable[[Any], Any]
    numpy: Callable[[Any], Any]
    sample: Callable[[Any, int, int], Any]
    counts: type


def from_numpyro(dist: Any) -> Translation:
    import jax

    def sample(dist: Any, count: int, seed: int) -> Any:
        return dist.sample(jax.random.key(seed), (count,))

    double, arrays = partial(jax.enable_x64, True), (jax.Array, np.ndarray, np.floating)
    library = _Library("numpyro", double, arrays, jax.numpy.asarray, np.asarray, sample, int)
    return _translated(dist, library)


def from_torch(dist: Any) -> Translation:
    import torch

    def sample(dist: Any, count: int, seed: int) -> Any:
        # Its distributions draw only from the global generator, which is put back as it was.
        with _TORCH_GENERATOR, torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            return dist.sample((count,))

    def numpy(tensor: Any) -> Any:
        return tensor.numpy(force=True)

    library = _Library("torch", torch.no_grad, torch.Tensor, torch.tensor, numpy, sample, float)
    return _translated(dist, library)


def _translated(given: Any, library: _Library) -> Translation:
    own = type(given).__module__.startswith(f"{library.name}.")
    if own and type(given).__name__ == "Independent" and not given.base_dist.event_shape:
        return replace(_translated(given.base_dist, library), independent=True)
    with library.context():
        held: list[Any] = []
        dist = _in_double(given, library, held, {})
        shape, event = tuple(dist.batch_shape), tuple(dist.event_shape)
        parts = [part for part in held if hasattr(type(part), "log_prob")]
        found = in_scipy(dist, shape, event) if own else None
        if found is None and not all(all(_constraints_met(part)) for part in parts):
            raise InvalidParameters
    normalised = all(
        kind.__module__.startswith(f"{library.name}.") and kind.__name__ not in _IMPROPER
        for kind in map(type, parts)
    )
    single = any_single(part for part in held if isinstance(part, float | np.ndarray))
    return Translation(found or _batch(dist, library), single, normalised)


def _in_double(value: Any, library: _Library, held: list[Any], copies: dict[int, Any]) -> Any:
    """A copy in double precision that validates nothing. `held` gains its arrays and its parts.

    In single precision the terms of a log density cancel too badly for any exact check.
    """
    copy = partial(_in_double, library=library, held=held, copies=copies)
    if isinstance(value, library.arrays):
        held.append(array := library.numpy(value))
        return library.array(array.astype(float) if array.dtype.kind == "f" else array)
    if type(value) in (list, tuple):
        return type(value)(map(copy, value))
    if type(value) is dict:
        return {key: copy(each) for key, each in value.items()}
    if isinstance(value, weakref.ref):  # a transform's cache of its inverse
        return None
    bases = {(kind.__module__.partition(".")[0], kind.__name__) for kind in type(value).__mro__}
    if bases.isdisjoint((library.name, name) for name in ("Distribution", "Transform", "Module")):
        held.append(value)
        return value
    if id(value) not in copies:  # a transform and its inverse hold each other
        made = copies[id(value)] = object.__new__(type(value))
        vars(made).update(copy(vars(value)), _validate_args=False)
        held.append(made)
    return copies[id(value)]


def _constraints_met(dist: Any) -> Iterator[bool]:
    # A subclass need not state any, and PyTorch then raises.
    for name, constraint in _stated(dist, "arg_constraints", {}).items():
        if vars(dist).get(name) is not None and "Dependent" not in type(constraint).__name__:
            yield bool(np.asarray(constraint.check(vars(dist)[name])).all())


def _stated(dist: Any, name: str, otherwise: Any) -> Any:
    try:
        return getattr(dist, name) or otherwise
    except NotImplementedError:
        return otherwise


def _batch(dist: Any, library: _Library) -> Batch:
    shape, event = tuple(dist.batch_shape), tuple(dist.event_shape)
    support = _stated(dist, "support", None)
    discrete = bool(support and support.is_discrete)

    def call(method: Callable[[Any], Any], values: Floats, dtype: type = float) -> Floats:
        with library.context():
            return np.asarray(method(library.array(values.astype(dtype))), dtype=float)

    def sample(count: int, rng: np.random.Generator) -> Floats:
        with library.context():
            return np.asarray(library.sample(dist, count, int(rng.integers(2**31))), dtype=float)

    def inside(values: Floats) -> np.ndarray:
        if support is None:
            return np.ones((len(values), *shape), bool)
        # An event's constraint may be stated for each of its elements, or for all at once.
        return call(support.check, values).reshape(len(values), *shape, -1).all(axis=-1)

    def stated(name: str, power: float) -> Floats:
        with library.context():
            return moment(lambda: getattr(dist, name)) ** power

    @cache
    def typical() -> Floats:
        if hasattr(support, "feasible_like"):  # NumPyro's, whose samplers take seconds to compile
            return call(support.feasible_like, np.zeros(shape + event))
        return sample(1, np.random.default_rng(0))[0]

    log_prob = partial(call, dist.log_prob, dtype=library.counts if discrete else float)
    batch = Batch(shape, event, discrete, within_support(log_prob, inside, typical), sample)
    if _cannot_sample(dist):
        return replace(
            batch, log_prob=lambda x: np.where(inside(x), log_prob(x), -np.inf), sample=None
        )
    if event or discrete:
        return batch
    optional = offered({"cdf": partial(call, dist.cdf), "ppf": partial(call, dist.icdf)}, shape)
    if "cdf" in optional:
        optional["cdf"] = within_support(optional["cdf"], inside, typical, cdf=True)
    moments = {"mean": partial(stated, "mean", 1), "std": partial(stated, "variance", 0.5)}
    return replace(batch, optional=optional, moments=moments)


def _cannot_sample(dist: Any) -> bool:
    """Whether it leaves sampling to the base class, as a subclass with only a `log_prob` does."""
    defining = (kind for kind in type(dist).__mro__ if {"sample", "rsample"} & vars(kind).keys())
    return next(defining).__name__ == "Distribution"
