"""TensorFlow Probability's distributions, on its NumPy and JAX substrates."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np

from closedform.claims.foreign.common import (
    Batch,
    OnPoints,
    Translation,
    in_scipy,
    moment,
    offered,
    with_covariance,
    within_support,
)
from closedform.claims.marginals import InvalidParameters
from closedform.claims.precision import any_single
from closedform.exact.inputs import Floats

_PACKAGE = "tensorflow_probability."
_ENOUGH_TO_TELL = 64  # draws, of whether it keeps to the whole numbers


@dataclass(frozen=True)
class _Substrate:
    double: Callable[[], AbstractContextManager[Any]] = nullcontext
    seed: Callable[[int], Any] = int

    @classmethod
    def of(cls, dist: Any) -> "_Substrate":
        modules = " ".join(kind.__module__ for kind in type(dist).__mro__)
        if f"{_PACKAGE}substrates.numpy." in modules:
            return cls()
        if f"{_PACKAGE}substrates.jax." not in modules:
            raise ValueError("expected TFP's substrates.numpy or substrates.jax; got TensorFlow's")
        import jax

        return cls(partial(jax.enable_x64, True), jax.random.PRNGKey)

    @contextmanager
    def context(self) -> Iterator[None]:
        with self.double(), np.errstate(all="ignore"):
            yield


def from_tfp(given: Any) -> Translation:
    own, kinds = _is_own(given), {kind.__name__ for kind in type(given).__mro__}
    if own and type(given).__name__ == "Independent" and not tuple(given.distribution.event_shape):
        return replace(from_tfp(given.distribution), independent=True)
    substrate = _Substrate.of(given)
    held: list[Any] = []
    with substrate.context():
        try:
            strict = _remade(given, [], strict=True)
        except (ValueError, AssertionError) as error:
            raise InvalidParameters(f"its parameters are invalid: {error}") from error
        dist = _remade(given, held, strict=False)
        shape, event = tuple(dist.batch_shape), tuple(dist.event_shape)
        found = in_scipy(dist, shape, event) if own else None
        if own and "MultivariateNormalLinearOperator" in kinds and not shape:
            found = with_covariance(moment(dist.mean), moment(dist.covariance))
    numbers = [part for part in held if isinstance(part, np.ndarray)]
    if any(np.isnan(array).any() for array in numbers):
        raise InvalidParameters
    normalised = all(_is_own(part) for part in held if hasattr(part, "log_prob"))
    return Translation(found or _batch(dist, strict, substrate), any_single(numbers), normalised)


def _is_own(dist: Any) -> bool:
    return type(dist).__module__.startswith(_PACKAGE)


def _remade(value: Any, held: list[Any], strict: bool) -> Any:
    """Made again from its parameters, which `held` gains, since TFP takes a number for a float32.

    A `strict` one validates, and keeps its precision, in which its probabilities sum to 1.
    """
    again = partial(_remade, held=held, strict=strict)
    if isinstance(value, list | tuple) and any(hasattr(each, "parameters") for each in value):
        return list(map(again, value))
    if not hasattr(value, "parameters"):
        held.append(array := np.asarray(value))
        return value if strict else array.astype(float)
    held.append(value)
    if not _is_own(value):
        return value
    given, stated = value.parameters, value.parameter_properties()
    changed = {
        name: again(given[name])
        for name, kind in stated.items()
        if given.get(name) is not None and not kind.specifies_shape
    }
    return value.copy(**changed, **({"validate_args": strict} if "validate_args" in given else {}))


def _batch(dist: Any, strict: Any, substrate: _Substrate) -> Batch:
    shape, event = tuple(dist.batch_shape), tuple(dist.event_shape)

    def call(method: Callable[[Any], Any], values: Floats) -> Floats:
        with substrate.context():
            return np.asarray(method(values), dtype=float)

    def sample(count: int, rng: np.random.Generator) -> Floats:
        with substrate.context():
            seed = substrate.seed(int(rng.integers(2**31)))
            return np.asarray(dist.sample(count, seed=seed), dtype=float)

    def stated(name: str) -> Floats:
        with substrate.context():
            return moment(getattr(dist, name))

    def accepted(values: Floats) -> Floats:
        try:
            call(strict.log_prob, values.astype(strict.dtype))
        except (ValueError, AssertionError):
            if len(values) == 1:
                return np.zeros((1, *shape), bool)
            return np.concatenate([accepted(half) for half in np.array_split(values, 2)])
        return np.ones((len(values), *shape), bool)

    def in_image(values: Floats) -> Floats:
        return ~np.isnan(call(onto.inverse, values))

    # TFP states no support. That of a continuous scalar is the image of this bijector, and that
    # of a discrete one ends where its mass is found. Any other is what validation accepts.
    with substrate.context():
        onto = dist.experimental_default_event_space_bijector()
    some = cache(lambda: sample(_ENOUGH_TO_TELL, np.random.default_rng(0)))
    discrete = onto is None and np.array_equal(some(), some().round())
    inside, typical = accepted if event or onto is None else in_image, lambda: some()[0]
    log_prob: OnPoints = partial(call, dist.log_prob)
    if discrete and not event:
        return Batch(shape, event, discrete, log_prob, sample)
    log_prob = within_support(log_prob, inside, typical)
    if event:
        return Batch(shape, event, discrete, log_prob, sample)
    optional = offered({"cdf": partial(call, dist.cdf), "ppf": partial(call, dist.quantile)}, shape)
    if "cdf" in optional:
        optional["cdf"] = within_support(optional["cdf"], inside, typical, cdf=True)
    moments = {"mean": partial(stated, "mean"), "std": partial(stated, "stddev")}
    return Batch(shape, event, False, log_prob, sample, optional, moments)
