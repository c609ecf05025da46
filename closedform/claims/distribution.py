"""The adapter that brings every kind of claim to one protocol, over `points[point, element]`."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import stats

from closedform.claims.discrete import COUNT_VECTORS, JointPmf, from_count_vector, from_logpmf
from closedform.claims.foreign.common import Batch, Translation, over
from closedform.claims.foreign.translate import translate
from closedform.claims.marginals import (
    InvalidParameters,
    Marginals,
    Moments,
    covariance_of,
    from_distribution,
    from_moments,
    is_discrete,
    runs,
)
from closedform.claims.methods import Rvs, VariableShapes, is_scipy, joint_density, joint_sampler
from closedform.claims.precision import any_single
from closedform.exact.inputs import Floats

_ACCEPTED = (
    "a SciPy distribution with its parameters, such as stats.norm(0, 1); one of PyMC's, such as "
    "pm.Normal.dist(0, 1), or of NumPyro's, PyTorch's or TFP's; cf.Moments; one of closedform's "
    "beliefs; or an object with a logpdf, logpmf, log_prob or cdf"
)


@dataclass(frozen=True, eq=False)
class ClaimedDistribution:
    """What a claim offers; None marks what it does not.

    `joint` says that dependence is claimed too, as it trivially is for one element. `marginals`
    cover consecutive runs of the elements. Only a Gaussian has a `correlation`. A `single`
    claim has parameters in single precision. The `logpdf` of a `normalised` one is known to
    integrate to 1, and that of a `discrete` one is a joint logpmf, with no mass outside
    `bounds[(least, greatest), element]`.

    Marginals with no cdf are known only by `rvs` and by `if_independent`, the log density that
    their elements would have together. That is no part of the claim, so it is not its `logpdf`.
    """

    source: Any
    joint: bool
    marginals: Sequence[Marginals] | None
    logpdf: Callable[..., Floats] | None = None
    rvs: Rvs | None = None
    correlation: Floats | None = None
    single: bool = False
    normalised: bool = False
    discrete: bool = False
    covariance: Floats | None = None
    bounds: Floats | None = None
    if_independent: Callable[..., Floats] | None = None


def adapt(
    claim: Any, shapes: VariableShapes, rng: np.random.Generator, support: Floats | None = None
) -> ClaimedDistribution:
    """Adapt a claim about variables of these `shapes`, or raise a ValueError that says why not.

    `support[(least, greatest), element]` bounds the discrete elements, and is infinite if unknown.
    """
    if isinstance(claim, type):
        raise ValueError(f"expected {_ACCEPTED}; got the class {claim.__name__}")
    inner = getattr(claim, "dist", None)
    # A frozen SciPy distribution has a `dist` too, but it is the bare family.
    dist = claim if inner is None or is_frozen(claim) else inner
    if _is_family(dist):
        raise ValueError(f"expected {_ACCEPTED}; got a family without its parameters")
    if translation := translate(dist):
        adapted = _from_translation(translation, getattr(claim, "marginals", None), shapes, rng)
        return replace(adapted, single=translation.single, normalised=translation.normalised)
    adapted = _adapt(dist, getattr(claim, "marginals", None), shapes, rng, support)
    return replace(adapted, single=any_single(parameters_of(dist)), normalised=_is_normalised(dist))


def independent(claimed: ClaimedDistribution) -> ClaimedDistribution:
    """A joint claim as it is, and marginals as the joint distribution of independent elements."""
    if claimed.logpdf:
        return claimed
    if claimed.if_independent:
        return replace(claimed, joint=True, logpdf=claimed.if_independent)
    parts = [] if claimed.joint else list(runs(claimed.marginals or ()))
    densities = [(run, part.log_density) for run, part in parts if part.log_density]
    if not parts or len(densities) < len(parts):
        moments = isinstance(claimed.source, Moments)
        lack = "cf.Moments states only moments" if moments else "this has no logpdf or logpmf"
        raise ValueError(f"expected a distribution with a density or a pmf, but {lack}")
    samplers = [part.draw for _, part in parts if part.draw]

    def logpdf(points: Floats, *, strict: bool = False) -> Floats:
        terms = np.hstack([density(points[:, run], strict=strict) for run, density in densities])
        # One element outside its support rules the point out, even if another is at a pole.
        return np.where(np.isneginf(terms).any(axis=1, keepdims=True), -np.inf, terms).sum(axis=1)

    def rvs(count: int, rng: np.random.Generator) -> Floats:
        return np.hstack([draw(count, rng) for draw in samplers])

    return replace(
        claimed,
        joint=True,
        logpdf=logpdf,
        rvs=rvs if len(samplers) == len(parts) else None,
        discrete=all(part.discrete for _, part in parts),
    )


def _is_normalised(dist: Any) -> bool:
    """A user's subclass of a library's distribution is as hand-written as any other."""
    kind = type(dist.dist if is_frozen(dist) else dist)
    known = kind.__module__.startswith(("scipy.", "closedform.exact."))
    return known and kind.__name__ != "CustomDistribution"


def parameters_of(claim: Any) -> list[Any]:
    """Whatever a claim holds that may be a parameter."""
    held = [*getattr(claim, "__dict__", {}).values()]
    held += [getattr(claim, name, None) for name in ("mu", "sigma")] if is_scipy(claim) else []
    return [*claim.args, *claim.kwds.values()] if is_frozen(claim) else held


def is_frozen(claim: Any) -> bool:
    family = getattr(claim, "dist", None)
    return isinstance(family, stats.rv_continuous | stats.rv_discrete) and hasattr(claim, "kwds")


def _from_translation(
    translation: Translation, own_marginals: Any, shapes: VariableShapes, rng: np.random.Generator
) -> ClaimedDistribution:
    batch = translation.dist
    joint = translation.independent or (isinstance(batch, Batch) and bool(batch.event))
    if joint and len(shapes) > 1:
        shapes = [(sum(map(math.prod, shapes)),)]
    if isinstance(batch, Batch):
        adapted = _from_batch(batch, _one(shapes), rng)
    else:
        adapted = _adapt(batch, own_marginals, shapes, rng)
    return independent(adapted) if translation.independent else adapted


def _from_batch(
    batch: Batch, shape: tuple[int, ...], rng: np.random.Generator
) -> ClaimedDistribution:
    dist = over(batch, shape)
    if batch.discrete:
        return _adapt(dist, None, [shape], rng)
    logpdf, rvs = joint_density(dist.logpdf, [shape]), joint_sampler(dist, [shape])
    marginals = (
        [from_distribution(dist, shape, rng, valid=True)] if "cdf" in batch.optional else None
    )
    if batch.event or math.prod(shape) == 1:
        return ClaimedDistribution(dist, True, marginals, logpdf, rvs)
    if marginals:
        return ClaimedDistribution(dist, False, marginals)
    return ClaimedDistribution(dist, False, None, rvs=rvs, if_independent=logpdf)


def _from_pmf(dist: Any, found: Marginals | JointPmf) -> ClaimedDistribution:
    if isinstance(found, Marginals):
        return ClaimedDistribution(dist, False, [found])
    marginals = [found.marginals] if found.marginals else None
    return ClaimedDistribution(
        dist, True, marginals, found.logpmf, found.rvs, discrete=True, bounds=found.bounds
    )


def _adapt(
    dist: Any,
    own_marginals: Any,
    shapes: VariableShapes,
    rng: np.random.Generator,
    support: Floats | None = None,
) -> ClaimedDistribution:
    size = sum(map(math.prod, shapes))
    kind = type(dist).__name__.removesuffix("_frozen")
    if isinstance(dist, Moments):
        shape = _one(shapes) if dist.cov is None or len(shapes) == 1 else (size,)
        marginals = [from_moments(dist, shape)]
        return ClaimedDistribution(dist, False, marginals, covariance=covariance_of(dist, size))
    if kind in _MULTIVARIATE_MARGINALS:
        return _multivariate(dist, kind, size, rng)
    if kind in COUNT_VECTORS:
        return _from_pmf(dist, from_count_vector(dist, shapes, rng))
    if is_discrete(dist) and not (is_scipy(dist) and hasattr(dist, "cdf")):
        return _from_pmf(dist, from_logpmf(dist, shapes, rng, support))
    if own_marginals is None and hasattr(dist, "cdf") and len(shapes) == 1:
        marginals = [from_distribution(dist, shapes[0], rng)]
        if size > 1 or not hasattr(dist, "logpdf") or is_discrete(dist):
            return ClaimedDistribution(dist, False, marginals)
        logpdf = joint_density(dist.logpdf, shapes)
        return ClaimedDistribution(dist, True, marginals, logpdf, joint_sampler(dist, shapes))
    if hasattr(dist, "cdf") and own_marginals is None and is_scipy(dist):
        _one(shapes)
    if not (hasattr(dist, "logpdf") or own_marginals is not None):
        raise ValueError(f"expected {_ACCEPTED}; got {type(dist).__name__}")
    if kind in ("wishart", "invwishart") and list(shapes) != [(dist.dim, dist.dim)]:
        raise ValueError(f"expected a variable of shape {(dist.dim, dist.dim)}; got {list(shapes)}")
    marginals_given = _given_marginals(own_marginals, shapes, rng)
    density = joint_density(dist.logpdf, shapes) if hasattr(dist, "logpdf") else None
    sampler = joint_sampler(dist, shapes)
    # A wrong shape should show before any sampling.
    if sampler and np.isnan(sampler(size + 2, rng)).all(axis=0).any():
        raise InvalidParameters
    return ClaimedDistribution(dist, bool(density or sampler), marginals_given, density, sampler)


def _is_family(dist: Any) -> bool:
    """One that still wants its parameters, as a histogram or a table of probabilities does not."""
    if not isinstance(dist, stats.rv_continuous | stats.rv_discrete):
        return is_scipy(dist) and type(dist).__name__.endswith("_gen")
    return bool(dist.numargs) or dist is getattr(stats, dist.name, None)


def _one(shapes: VariableShapes) -> tuple[int, ...]:
    if len(shapes) != 1:
        raise ValueError(
            "a tuple of names needs a joint distribution; give each name its own marginal"
        )
    return shapes[0]


_MULTIVARIATE_MARGINALS: dict[str, Callable[[Any], Any]] = {
    "multivariate_normal": lambda dist: stats.norm(dist.mean, np.sqrt(np.diag(dist.cov))),
    "multivariate_t": lambda dist: stats.t(dist.df, dist.loc, np.sqrt(np.diag(dist.shape))),
    "dirichlet": lambda dist: stats.beta(dist.alpha, dist.alpha.sum() - dist.alpha),
}


def _multivariate(dist: Any, kind: str, size: int, rng: np.random.Generator) -> ClaimedDistribution:
    marginal = _MULTIVARIATE_MARGINALS[kind](dist)
    if (dimension := np.size(marginal.median())) != size:
        raise ValueError(f"expected a distribution of {size} elements; got one of {dimension}")
    marginals, shapes = [from_distribution(marginal, (size,), rng)], [(size,)]
    correlation = covariance = None
    if kind == "multivariate_normal":
        covariance, sd = dist.cov, np.sqrt(np.diag(dist.cov))
        correlation = covariance / np.outer(sd, sd)
        _require_full_rank(dist, correlation)
    density = joint_density(dist.logpdf, shapes)
    if kind == "dirichlet":
        density = partial(_on_the_simplex, density)
    rvs = joint_sampler(dist, shapes)
    return ClaimedDistribution(
        dist, True, marginals, density, rvs, correlation, covariance=covariance
    )


def _require_full_rank(dist: Any, correlation: Floats) -> None:
    """SciPy judges the rank in the elements' own units, and takes a thin ridge for a line."""
    kept, rank = dist.cov_object.rank, np.linalg.matrix_rank(correlation, 1e-13, hermitian=True)
    if kept < rank:
        raise ValueError(
            f"SciPy has dropped a rank of this covariance, keeping {kept} of {rank}, because of "
            "allow_singular=True, so this is not the distribution that you meant. Pass "
            "cov=stats.Covariance.from_cholesky(np.linalg.cholesky(cov)) instead"
        )


def _on_the_simplex(density: Callable[..., Floats], points: Floats, **options: bool) -> Floats:
    """SciPy wants a sum of 1 to more digits than single precision has."""
    total = points.sum(axis=1, keepdims=True)
    return density(points / np.where(np.abs(total - 1) < 1e-4, total, 1.0), **options)


def _given_marginals(
    given: Any, shapes: VariableShapes, rng: np.random.Generator
) -> list[Marginals] | None:
    dists = given() if callable(given) else given
    dists = list(dists) if isinstance(dists, tuple | list) else [dists]
    if any(dist is None for dist in dists):
        return None
    size = sum(map(math.prod, shapes))
    if len(dists) not in (len(shapes), size):
        raise ValueError(f"expected {len(shapes)} marginals, one for each name; got {len(dists)}")
    parts = shapes if len(dists) == len(shapes) else [()] * size
    return [from_distribution(dist, shape, rng) for dist, shape in zip(dists, parts, strict=True)]
