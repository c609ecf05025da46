"""Distributions that do not behave as SciPy's do on a line, given the methods of one that does."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import stats

from closedform.checks.layout import Floats


def familiar(law: Any) -> Any:
    """`law` itself, unless it is one of these."""
    if getattr(getattr(law, "dist", None), "name", "") == "vonmises":
        return Circular(law)
    if any(kind.__module__.startswith("numpyro.") for kind in type(law).__mro__):
        return _from_numpyro(law)
    return law


@dataclass(frozen=True)
class Circular:
    """Its cdf gains 1 with each turn, so it serves for angles in any range of 2π."""

    law: Any

    def cdf(self, angles: Floats) -> Floats:
        return self.law.cdf(angles) % 1

    def logpdf(self, angles: Floats) -> Floats:
        return self.law.logpdf(angles)


def _from_numpyro(law: Any) -> Any:
    if type(law).__name__ == "MultivariateNormal" and not law.batch_shape:
        factor = stats.Covariance.from_cholesky(np.asarray(law.scale_tril, dtype=float))
        return stats.multivariate_normal(np.asarray(law.loc, dtype=float), factor)
    if not law.event_shape and _has_cdf(law):
        return (_NumPyroCounts if law.support.is_discrete else _NumPyroMarginal)(law)
    if law.support.is_discrete:
        raise ValueError(f"NumPyro's {type(law).__name__} has no cdf: give SciPy's instead")
    return _NumPyro(law)


def _has_cdf(law: Any) -> bool:
    try:
        _NumPyroMarginal(law).cdf(_NumPyro(law).rvs(1, np.random.default_rng(0)))
    except (NotImplementedError, ImportError):
        return False
    return True


@contextmanager
def _in_double_precision() -> Iterator[Any]:
    import jax

    with jax.enable_x64(True):
        yield jax


@dataclass(frozen=True)
class _NumPyro:
    law: Any

    def logpdf(self, values: Floats) -> Floats:
        return self._where_supported(self.law.log_prob, values, -np.inf)

    def rvs(self, size: int, random_state: np.random.Generator) -> Floats:
        with _in_double_precision() as jax:
            key = jax.random.key(random_state.integers(2**31))
            return np.asarray(self.law.sample(key, (size,)), dtype=float)

    def _where_supported(self, method: Callable[..., Any], values: Floats, other: Any) -> Floats:
        """Outside the support NumPyro warns, and goes on with its formula."""
        with _in_double_precision():
            inside = np.asarray(self.law.support(values))
            whole = inside.reshape(inside.shape + (1,) * len(self.law.event_shape))
            safe = np.where(whole, values, self._typical)
            return np.where(inside, np.asarray(method(safe), dtype=float), other)

    @cached_property
    def _typical(self) -> Floats:
        return self.rvs(1, np.random.default_rng(0))[0]


class _NumPyroMarginal(_NumPyro):
    def cdf(self, values: Floats) -> Floats:
        return self._where_supported(self.law.cdf, values, values > self._typical)

    def mean(self) -> Floats:
        return self._moment("mean")

    def std(self) -> Floats:
        return np.sqrt(self._moment("variance"))

    def _moment(self, name: str) -> Floats:
        with _in_double_precision(), suppress(NotImplementedError):
            return np.asarray(getattr(self.law, name), dtype=float)
        return np.full(self.law.batch_shape, np.nan)


class _NumPyroCounts(_NumPyroMarginal):
    def cdf(self, values: Floats) -> Floats:
        return super().cdf(np.floor(values))

    def pmf(self, values: Floats) -> Floats:
        return np.exp(self.logpdf(values))
