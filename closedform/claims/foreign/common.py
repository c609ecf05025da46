"""What the libraries share: a batch of distributions, each over an event of some shape."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy import stats

from closedform.claims.marginals import InvalidParameters
from closedform.claims.methods import Rvs
from closedform.exact.inputs import Floats

type ArrayShape = tuple[int, ...]
type OnPoints = Callable[[Floats], Floats]


@dataclass(frozen=True, eq=False)
class Batch:
    """A library's distribution, as NumPy functions of `values[point, *shape, *event]`.

    `log_prob` is -inf outside the support. `optional` has whichever of SciPy's `cdf` and `ppf` it
    offers, and `moments` likewise of `mean` and `std`.
    """

    shape: ArrayShape
    event: ArrayShape
    discrete: bool
    log_prob: OnPoints
    sample: Rvs | None
    optional: Mapping[str, OnPoints] = field(default_factory=dict)
    moments: Mapping[str, Callable[[], Floats]] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Translation:
    """`dist` is a `Batch`, or has SciPy's methods. An `independent` one claims its elements are."""

    dist: Any
    single: bool
    normalised: bool
    independent: bool = False


def multivariate_normal(mean: Floats, factor: Floats) -> Any:
    """From the Cholesky `factor` of its covariance, with which SciPy drops no rank."""
    if not (np.isfinite(factor).all() and np.all(factor.diagonal() > 0)):
        raise InvalidParameters("its covariance must be finite and positive definite")
    return stats.multivariate_normal(mean, stats.Covariance.from_cholesky(factor))


def with_covariance(mean: Floats, cov: Floats) -> Any:
    try:
        factor = np.linalg.cholesky(cov)
    except np.linalg.LinAlgError:
        factor = np.full(cov.shape, np.nan)
    return multivariate_normal(mean, factor)


def dirichlet(concentration: Floats) -> Any:
    if not np.all(concentration > 0):
        raise InvalidParameters("its concentrations must be positive")
    return stats.dirichlet(concentration)


def _gamma(concentration: Floats, rate: Floats) -> Any:
    with np.errstate(divide="ignore"):
        return stats.gamma(concentration, scale=np.where(rate > 0, 1 / rate, np.nan))


# SciPy's own are quicker, have a cdf and moments, and are the ones whose mistakes get a name.
# NumPyro, PyTorch and TFP agree on these names and on what they mean.
_IN_SCIPY: dict[str, tuple[Callable[..., Any], tuple[str, ...]]] = {
    "Normal": (stats.norm, ("loc", "scale")),
    "Gamma": (_gamma, ("concentration", "rate")),
    "Beta": (stats.beta, ("concentration1", "concentration0")),
    "Dirichlet": (dirichlet, ("concentration",)),
    "MultivariateNormal": (multivariate_normal, ("loc", "scale_tril")),
    "LowRankMultivariateNormal": (multivariate_normal, ("loc", "scale_tril")),
}


def in_scipy(dist: Any, shape: ArrayShape, event: ArrayShape) -> Any:
    """SciPy's version of one of the common families, or None."""
    if type(dist).__name__ not in _IN_SCIPY or (shape and event):
        return None
    family, names = _IN_SCIPY[type(dist).__name__]
    given = [getattr(dist, name) for name in names]
    if any(value is None for value in given):  # TFP's Gamma may have a log_rate instead
        return None
    values = [np.asarray(value, dtype=float) for value in given]
    return family(*(value if event else np.broadcast_to(value, shape) for value in values))


def over(batch: Batch, shape: ArrayShape) -> SimpleNamespace:
    """With SciPy's methods, for a variable of this `shape`.

    A batch of scalars gives a value for each element, and one of events gives their sum.
    """
    copies = _Copies.of(batch, shape)

    def on_points(method: OnPoints, values: Any) -> Floats:
        values = np.asarray(values, dtype=float)
        if not batch.event:
            values = np.broadcast_to(values, np.broadcast_shapes(values.shape, shape))
        points = values.shape[: values.ndim - len(shape)]
        found = method(copies.split(values))
        if batch.event:
            return found.reshape(*points, -1).sum(axis=-1)
        return copies.join(found).reshape(values.shape)

    def rvs(size: int | ArrayShape, random_state: np.random.Generator) -> Floats:
        assert batch.sample is not None
        count = int(np.ravel(size)[0])
        return copies.join(batch.sample(count * copies.count, random_state)).reshape(count, *shape)

    methods = {"logpmf" if batch.discrete else "logpdf": batch.log_prob, **batch.optional}
    bound = {name: partial(on_points, method) for name, method in methods.items()}
    return SimpleNamespace(**bound, **batch.moments, **({"rvs": rvs} if batch.sample else {}))


@dataclass(frozen=True, eq=False)
class _Copies:
    """A variable as `count` independent copies of a batch; `order` lists its elements that way."""

    whole: ArrayShape
    count: int
    order: np.ndarray

    @classmethod
    def of(cls, batch: Batch, shape: ArrayShape) -> "_Copies":
        whole = batch.shape + batch.event
        size = math.prod(whole)
        places = np.arange(size).reshape(whole)
        if size == 1 or (
            batch.event and size == math.prod(shape) and 1 in map(len, (whole, shape))
        ):
            places = places.reshape(shape if size > 1 else ())
        try:
            places = np.broadcast_to(places, shape)
        except ValueError:
            raise ValueError(
                f"expected a distribution of shape {shape}, or that broadcasts to it; got {whole}"
            ) from None
        order = np.argsort(places, axis=None, kind="stable").reshape(size, -1).T
        return cls(whole, len(order), order.ravel())

    def split(self, values: Floats) -> Floats:
        return values.reshape(-1, self.order.size)[:, self.order].reshape(-1, *self.whole)

    def join(self, values: Floats) -> Floats:
        return values.reshape(-1, self.order.size)[:, np.argsort(self.order)]


def offered(methods: Mapping[str, OnPoints], shape: ArrayShape) -> dict[str, OnPoints]:
    """Those that work: each library defines them all, and raises where it has no formula."""
    found = {}
    for name, method in methods.items():
        try:
            method(np.full((1, *shape), 0.5))
        except (NotImplementedError, ImportError):  # NumPyro borrows some from TFP
            continue
        found[name] = method
    return found


def moment(find: Callable[[], Any]) -> Floats:
    try:
        return np.asarray(find(), dtype=float)
    except NotImplementedError:
        return np.array(np.nan)


def within_support(
    method: OnPoints, inside: OnPoints, typical: Callable[[], Floats], *, cdf: bool = False
) -> OnPoints:
    """Outside its support a library raises, or goes on with its formula, so it is not asked."""

    def guarded(values: Floats) -> Floats:
        if (allowed := inside(values)).all():
            return method(values)
        whole = allowed.reshape(allowed.shape + (1,) * (values.ndim - allowed.ndim))
        found = method(np.where(whole, values, typical()))
        return np.where(allowed, found, values > typical() if cdf else -np.inf)

    return guarded
