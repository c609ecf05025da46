"""Claims that state a `logpmf`: marginals if it gives a value for each element, and else joint."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy import stats

from closedform.claims.lattice import first_answer, restricted, unbounded, unwrapped
from closedform.claims.marginals import InvalidParameters, Marginals, from_distribution, log_method
from closedform.claims.methods import (
    Rvs,
    VariableShapes,
    element_density,
    element_sampler,
    joint_density,
    joint_sampler,
    on_flat,
)
from closedform.claims.tables import PmfTable, tabulate
from closedform.exact.inputs import Floats

COUNT_VECTORS = ("multinomial", "dirichlet_multinomial")


@dataclass(frozen=True, eq=False)
class JointPmf:
    """It has no mass outside `bounds[(least, greatest), element]`."""

    logpmf: Callable[..., Floats]
    bounds: Floats
    rvs: Rvs | None
    marginals: Marginals | None = None


def from_logpmf(
    dist: Any, shapes: VariableShapes, rng: np.random.Generator, support: Floats | None
) -> Marginals | JointPmf:
    size, method = sum(map(math.prod, shapes)), log_method(dist)
    assert method is not None
    flat = on_flat(method, shapes)
    bounds = unbounded(size) if support is None else np.array(support, dtype=float)
    point, answer = first_answer(flat, bounds) or (None, None)
    joint = len(shapes) > 1 or (answer is not None and answer.size == 1 < size)
    if hasattr(dist, "cdf") and not joint:
        return from_distribution(dist, shapes[0], rng)
    if point is None or answer is None:
        raise ValueError(
            f"its logpmf raises at integers of shapes {list(shapes)} that are all 0, 1, -1 or 2. "
            "It should return -inf outside its support"
        )
    if answer.size not in (1, size):
        raise ValueError(
            f"expected one number from its logpmf, or one for each of {size} elements; "
            f"got the shape {answer.shape}"
        )
    bounds = unwrapped(flat, point, bounds)
    if joint:
        logpmf = restricted(joint_density(method, shapes), bounds)
        return JointPmf(logpmf, bounds, joint_sampler(dist, shapes))
    [shape], draw = shapes, element_sampler(dist, shapes[0], None)
    table = tabulate(
        element_density(method, shape),
        bounds,
        partial(unwrapped, flat, point, unbounded(size)),
        (lambda: draw(1, rng)[0]) if draw else None,
    )
    return _from_table(table, rng)


def _from_table(table: PmfTable, rng: np.random.Generator) -> Marginals:
    size = len(table.first)

    def ppf(levels: Any) -> Floats:
        shape = np.broadcast_shapes(np.shape(levels), (size,))
        return table.ppf(np.broadcast_to(levels, shape).reshape(-1, size)).reshape(shape)

    def logpmf(points: Floats) -> Floats:
        return table.logpmf(points.reshape(-1, size)).reshape(points.shape)

    dist = SimpleNamespace(cdf=table.cdf, ppf=ppf, logpmf=logpmf, mean=table.mean, std=table.std)
    return from_distribution(dist, (size,), rng, valid=True)


def from_count_vector(dist: Any, shapes: VariableShapes, rng: np.random.Generator) -> JointPmf:
    """SciPy's multinomial or Dirichlet-multinomial, with the marginals that it does not state."""
    compound = hasattr(dist, "alpha")
    weights, trials = np.broadcast_arrays(dist.alpha if compound else dist.p, dist.n[..., None])
    if not np.all(np.isfinite(weights)) or np.any(getattr(dist, "npcond", False)):
        raise InvalidParameters
    if weights.size != (size := sum(map(math.prod, shapes))):
        raise ValueError(f"expected a distribution of {size} elements; got one of {weights.size}")
    n, own, rest = (x.ravel() for x in (trials, weights, weights.sum(-1, keepdims=True) - weights))
    marginal = stats.betabinom(n, own, rest) if compound else stats.binom(n, own)

    def rvs(count: int, rng: np.random.Generator) -> Floats:
        chances = np.broadcast_to(weights, (count, *weights.shape))
        if compound:
            rows = weights.reshape(-1, weights.shape[-1])
            drawn = np.stack([rng.dirichlet(row, count) for row in rows], axis=1)
            chances = drawn.reshape(chances.shape)
        return rng.multinomial(trials[..., 0].astype(int), chances).reshape(count, -1).astype(float)

    bounds = np.stack([np.zeros(size), n])
    logpmf = restricted(joint_density(dist.logpmf, [weights.shape]), bounds)
    if not compound:
        return JointPmf(logpmf, bounds, rvs, from_distribution(marginal, (size,), rng))
    # SciPy sums a beta-binomial's pmf anew for each point of its cdf.
    table = PmfTable.around(element_density(marginal.logpmf, (size,)), bounds, bounds[0], np.inf)
    return JointPmf(logpmf, bounds, rvs, _from_table(table, rng))
