"""What a claim says of each element alone. Every array here has the elements on its last axis."""

import math
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from closedform.claims.methods import MISCALLED, Rvs, element_density, element_sampler
from closedform.claims.methods import is_scipy as is_scipy
from closedform.claims.precision import fit_single
from closedform.exact.conjugate.distributions import MixtureDistribution
from closedform.exact.inputs import Floats

# Past this a cdf has no digits left, and a draw so far out has made its point already.
MAX_SCORE = 8.0
_VALUES_AT_ONCE = 1_000_000
_MOST_ROUNDED = 0.005  # of the mass, onto a bound
_ASYMMETRY = 1e-5  # in a correlation; rounding in single precision stays under it
_PROBES = (-1e3, -0.5, 0.5, 1.0, 1e3)


class InvalidParameters(ValueError):
    """A claim's parameters describe no distribution."""

    def __init__(self, why: str = "") -> None:
        usual = "NaN, a scale that is not positive, or probabilities outside 0 to 1"
        super().__init__(why or f"its parameters are invalid ({usual})")


@dataclass(frozen=True, eq=False)
class Moments:
    """Claim only a mean, and optionally an sd or a covariance.

    `mean` and `sd` broadcast over a vector variable. `cov` is over the flattened variable, or over
    all the elements of a tuple of names, in order.

    `mean_se` is the standard error of a reference that is itself a Monte Carlo estimate. Its `sd`
    or `cov` is then taken to rest on as many effective draws as its mean.
    """

    mean: ArrayLike
    sd: ArrayLike | None = None
    mean_se: ArrayLike = 0.0
    _: KW_ONLY
    cov: ArrayLike | None = None

    def __post_init__(self) -> None:
        if not np.all(np.isfinite(self.mean)):
            raise InvalidParameters(f"mean must be finite; got {self.mean!r}")
        if self.sd is not None and not np.all(np.isfinite(self.sd) & np.greater(self.sd, 0)):
            raise InvalidParameters(f"sd must be positive and finite; got {self.sd!r}")
        if not np.all(np.isfinite(self.mean_se) & np.greater_equal(self.mean_se, 0)):
            raise InvalidParameters(
                f"mean_se must be finite and not negative; got {self.mean_se!r}"
            )
        if self.cov is not None and self.sd is not None:
            raise ValueError("give sd or cov, not both: the diagonal of cov states the sds")
        if self.cov is not None:
            _symmetric(self.cov)


def _symmetric(given: ArrayLike) -> Floats:
    """It need not be positive semidefinite: a wrong formula's matrix should get its verdict."""
    cov = np.atleast_2d(np.asarray(given, dtype=float))
    if cov.shape != (len(cov), len(cov)) or not cov.size:
        raise ValueError(
            f"cov must be a square matrix over the flattened variable; got the shape {cov.shape}"
        )
    if not np.isfinite(cov).all():
        raise InvalidParameters("cov must be finite")
    if (least := cov.diagonal().min()) <= 0:
        at = cov.diagonal().argmin()
        raise InvalidParameters(f"cov must have a positive diagonal; cov[{at}, {at}] is {least:g}")
    sd = np.sqrt(cov.diagonal())
    gaps = np.abs(cov - cov.T) / sd / sd[:, None]
    if gaps.max() > _ASYMMETRY:
        i, j = np.unravel_index(gaps.argmax(), gaps.shape)
        raise InvalidParameters(
            f"cov must be symmetric; cov[{i}, {j}] is {cov[i, j]:.8g} "
            f"and cov[{j}, {i}] is {cov[j, i]:.8g}"
        )
    return np.tril(cov) + np.tril(cov, -1).T


@dataclass(frozen=True)
class ClaimedMoments:
    """One element's claimed moments."""

    mean: float
    sd: float
    mean_se: float


@dataclass(frozen=True, eq=False)
class Marginals:
    """`size` elements. With no `cdf`, only their moments are claimed.

    `find_moments` gives `mean`, `sd` and `mean_se`, NaN where unknown or infinite. It runs only if
    they are read, since SciPy may have to integrate. `cdf` is randomised within each jump, and
    `at_most` is not. `reference_size` is finite where the distribution is known only through that
    many independent draws. The `log_density` of a `discrete` one is its logpmf.
    """

    size: int
    find_moments: Callable[[], tuple[Floats, Floats, Floats]]
    cdf: Callable[[Floats], Floats] | None = None
    quantiles: Callable[[Floats], Floats] | None = None
    reference_size: float = np.inf
    discrete: bool = False
    at_most: Callable[[Floats], Floats] | None = None
    log_density: Callable[..., Floats] | None = None
    draw: Rvs | None = None

    @cached_property
    def _moments(self) -> tuple[Floats, Floats, Floats]:
        return self.find_moments()

    @property
    def mean(self) -> Floats:
        return self._moments[0]

    @property
    def sd(self) -> Floats:
        return self._moments[1]

    @property
    def mean_se(self) -> Floats:
        return self._moments[2]

    def moments(self, index: int) -> ClaimedMoments:
        return ClaimedMoments(self.mean[index], self.sd[index], self.mean_se[index])

    def scores(self, points: Floats) -> Floats:
        """Normal scores of the PIT: standard Normal, if `points` follow the claim."""
        assert self.cdf is not None
        # In single precision and in parts, since the draws may be most of the memory in use.
        scores: Any = np.empty(points.shape, np.float32, order="F")
        step = _VALUES_AT_ONCE // points.shape[1] + 1
        with np.errstate(all="ignore"):
            for part in (slice(start, start + step) for start in range(0, len(points), step)):
                scores[part] = ndtri(self.cdf(points[part]).clip(*ndtr([-MAX_SCORE, MAX_SCORE])))
        return scores


def runs(marginals: Sequence[Marginals]) -> Iterator[tuple[slice, Marginals]]:
    """Each part, with the run of a claim's elements that it covers."""
    start = 0
    for part in marginals:
        yield slice(start, start + part.size), part
        start += part.size


def from_moments(claim: Moments, shape: tuple[int, ...]) -> Marginals:
    sd = np.nan if claim.sd is None else claim.sd
    if (covariance := covariance_of(claim, math.prod(shape))) is not None:
        sd = np.sqrt(covariance.diagonal()).reshape(shape)
    mean, sd, mean_se = (_spread_over(value, shape) for value in (claim.mean, sd, claim.mean_se))
    return Marginals(len(mean), lambda: (mean, sd, mean_se))


def covariance_of(claim: Moments, size: int) -> Floats | None:
    if claim.cov is None:
        return None
    if len(covariance := _symmetric(claim.cov)) != size:
        raise ValueError(f"expected a cov of shape {(size, size)}; got {covariance.shape}")
    return covariance


def from_distribution(
    dist: Any, shape: tuple[int, ...], rng: np.random.Generator, *, valid: bool = False
) -> Marginals:
    """From anything with an elementwise `cdf`, in either of SciPy's two spellings.

    One that is known to be `valid`, and of this shape, is spared a call.
    """
    inverse = getattr(dist, "ppf", None) or getattr(dist, "icdf", None)
    if not valid:
        _require_valid(dist, inverse, shape)
    discrete = is_discrete(dist)
    method = log_method(dist)
    log_density = element_density(method, shape) if method else None
    if log_density and discrete:
        log_density = partial(_at_integers, log_density)

    def cdf(points: Floats) -> Floats:
        shaped = points.reshape(-1, *shape)
        low = high = _cdf(dist, shaped)
        if discrete:
            assert log_density is not None
            chance = np.exp(log_density(shaped)).reshape(shaped.shape)
            # A value with no chance goes to the far end, where it counts as ruled out.
            high = np.where((chance == 0) & (high > 0), 1.0, high)
            low = high - chance
        # Any distribution but SciPy's may have atoms. Where a density is infinite at a bound, real
        # mass rounds onto single floats, which makes atoms too.
        elif not is_scipy(dist) or np.any(np.abs(high - 0.5) >= 0.5):
            before, after = (dist.cdf(end) for end in _around(shaped))
            low, high = np.fmin(before, high), np.fmax(after, high)
            low, high = _off_the_bounds(dist, shaped, low, high)
        # The randomised PIT: a uniform point within each jump of the cdf.
        below = high if low is high else low + rng.random(high.shape) * (high - low)
        return below.reshape(points.shape)

    def quantiles(levels: Floats) -> Floats:
        assert inverse is not None
        values = inverse(levels.reshape(-1, *[1] * max(len(shape), 1)))
        return np.broadcast_to(values, (len(levels), *(shape or (1,)))).reshape(len(levels), -1)

    def at_most(points: Floats) -> Floats:
        # Between whole numbers, the cdf of SciPy's new-style distributions is not flat.
        points = np.floor(points) if discrete and hasattr(dist, "icdf") else points
        return _cdf(dist, points.reshape(-1, *shape).astype(float)).reshape(points.shape)

    def find_moments() -> tuple[Floats, Floats, Floats]:
        mean, sd = (_moment(dist, names, shape) for names in _MOMENT_NAMES)
        return mean, sd, np.zeros_like(mean)

    return Marginals(
        math.prod(shape),
        find_moments,
        cdf,
        quantiles if inverse else None,
        discrete=discrete,
        at_most=at_most,
        log_density=log_density,
        draw=element_sampler(dist, shape, inverse),
    )


def _at_integers(log_density: Callable[..., Floats], points: Floats, **options: bool) -> Floats:
    """Whole numbers come as integers, since a pmf may index an array with them."""
    whole = np.all((points == np.round(points)) & (np.abs(points) < 2**53))
    return log_density(points.astype(np.int64) if whole else points, **options)


def _require_valid(dist: Any, inverse: Any, shape: tuple[int, ...]) -> None:
    """Of the variable's shape, and with a median, or else a cdf that is not NaN everywhere."""
    if inverse:
        with np.errstate(invalid="ignore"):
            invalid = np.isnan(_spread_over(inverse(0.5), shape))
    else:
        found = []
        for probe in _PROBES:  # a hand-written cdf may hold only on its support
            with np.errstate(all="ignore"), suppress(*MISCALLED):
                found.append(dist.cdf(np.array([probe]).reshape([1] * max(len(shape), 1))))
        nans = [np.isnan(_spread_over(values, shape)) for values in found]
        invalid = np.all(nans, axis=0) & bool(nans)
    if invalid.any():
        raise InvalidParameters


def log_method(dist: Any) -> Callable[..., Any] | None:
    """Its logpmf if it is discrete, and else its logpdf."""
    name = "pmf" if is_discrete(dist) else "pdf"
    if hasattr(dist, f"log{name}"):
        return getattr(dist, f"log{name}")
    return (lambda *x: np.log(getattr(dist, name)(*x))) if hasattr(dist, name) else None


def _cdf(dist: Any, values: Floats) -> Floats:
    below = np.asarray(dist.cdf(values), dtype=float)
    if np.any(np.abs(below - 0.5) > 0.5 + 1e-6):
        raise ValueError("a claimed cdf goes outside 0 to 1")
    return below


def _off_the_bounds(dist: Any, values: Floats, low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """A draw on a bound may have been rounded there, from up to halfway to the next draw."""
    least, most = values.min(axis=0), values.max(axis=0)
    on_least, on_most = (values == least) & (low <= 0), (values == most) & (high >= 1)
    if on_least.any():
        halfway = (least + np.where(values > least, values, most).min(axis=0)) / 2
        high = np.where(on_least, np.fmax(high, np.fmin(dist.cdf(halfway), _MOST_ROUNDED)), high)
    if on_most.any():
        halfway = (most + np.where(values < most, values, least).max(axis=0)) / 2
        low = np.where(on_most, np.fmin(low, np.fmax(dist.cdf(halfway), 1 - _MOST_ROUNDED)), low)
    return low, high


def _around(values: Floats) -> list[Floats]:
    """The ends of what rounds to each value, in the precision that the values have."""
    if fit_single(values):
        single = values.astype(np.float32)
        return [(values + np.nextafter(single, np.float32(end))) / 2 for end in (-np.inf, np.inf)]
    return [np.nextafter(values, end) for end in (-np.inf, np.inf)]


def is_discrete(dist: Any) -> bool:
    if isinstance(dist, MixtureDistribution):
        return all(map(is_discrete, dist.parts))
    if is_scipy(dist) and hasattr(dist, "pdf"):
        # SciPy's new-style distributions all have a pdf and a pmf, and no public base class.
        return any(kind.__name__ == "DiscreteDistribution" for kind in type(dist).__mro__)
    return hasattr(dist, "logpmf") or (hasattr(dist, "pmf") and not hasattr(dist, "pdf"))


def from_sample(sample: Floats) -> Marginals:
    """From `sample[draw, element]`, independent draws of the claim."""
    size = len(sample)
    ordered = np.sort(sample.T, axis=1)
    levels = (np.arange(size) + 0.5) / size

    discrete = bool(np.array_equal(ordered, ordered.round()))
    # Seeded by the sample, which is random, so that a run repeats.
    rng = np.random.default_rng(zlib.crc32(sample[:1000].tobytes()))

    def below(column: Floats, known: Floats) -> Floats:
        if not discrete:
            return np.interp(column, known, levels)
        # A random rank among its ties is uniform, if the draw is one more of the sample.
        low, high = (np.searchsorted(known, column, side) for side in ("left", "right"))
        return (low + rng.random(len(column)) * (high - low + 1)) / (size + 1)

    def cdf(points: Floats) -> Floats:
        return np.stack([below(*pair) for pair in zip(points.T, ordered, strict=True)], axis=1)

    def quantiles(wanted: Floats) -> Floats:
        return np.stack([np.interp(wanted, levels, known) for known in ordered], axis=1)

    def find_moments() -> tuple[Floats, Floats, Floats]:
        sd = sample.std(axis=0)
        return sample.mean(axis=0), sd, sd / np.sqrt(size)

    return Marginals(len(ordered), find_moments, cdf, quantiles, size, discrete)


_MOMENT_NAMES = (("mean",), ("std", "standard_deviation", "sd"))


def _moment(dist: Any, names: tuple[str, ...], shape: tuple[int, ...]) -> Floats:
    given = next((getattr(dist, name) for name in names if hasattr(dist, name)), np.nan)
    with np.errstate(all="ignore"):
        values = _spread_over(given() if callable(given) else given, shape)
    return np.where(np.isfinite(values), values, np.nan)


def _spread_over(values: Any, shape: tuple[int, ...]) -> Floats:
    array = np.asarray(values, dtype=float)
    try:
        return np.broadcast_to(array.reshape(()) if array.size == 1 else array, shape).ravel()
    except ValueError:
        raise ValueError(
            f"expected parameters of shape {shape}, or that broadcast to it; got {array.shape}"
        ) from None
