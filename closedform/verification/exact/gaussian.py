"""Claims against the posterior of a Gaussian model."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import linalg, stats
from scipy.special import ndtr

from closedform.claims.claim import Claim
from closedform.claims.marginals import Marginals, runs
from closedform.claims.methods import is_scipy
from closedform.claims.precision import SINGLE
from closedform.exact.inputs import Floats
from closedform.sampling.density.gaussian import MAX_ELEMENTS, Affine, Gaussian
from closedform.verification.agenda import Agenda
from closedform.verification.exact.density import EPSILON, Precision, as_exact, check_density
from closedform.verification.exact.gaps import SINGLE_FLOOR, Statistic, check_statistics
from closedform.verification.exact.joint import claimed_points
from closedform.verification.exact.moments import Allowed, TrueMoments, moment_statistics, stated
from closedform.verification.exact.records import Obstacle, Proof
from closedform.verification.mistakes import from_gaussian
from closedform.verification.montecarlo.comparison import AlphaBudget

_ULPS, _SINGLE_ULPS = 16, 4
_SCORES = np.linspace(-5, 5, 41)
_TOLERATED_SCORES = np.linspace(-1.645, 1.645, 15)  # as in the Monte Carlo check
_CDF_ERROR = 1e-8  # of a cdf that is itself a quadrature
_POINTS = 48


def check_gaussian(
    claim: Claim, agenda: Agenda, model: Gaussian, budget: AlphaBudget, rng: np.random.Generator
) -> Proof | Obstacle:
    distribution = claim.distribution
    if isinstance(true := _true_moments(claim, agenda, model), str):
        return true
    if not true.sd.all():
        return "degenerate"
    allowed, proofs = Allowed.of(claim, true, budget), []
    if distribution.marginals:
        statistics = list(_statistics(claim, true, allowed, budget.tolerance))
        check = check_statistics(claim, "gaussian", statistics, allowed.resolution)
        proofs.append(Proof(check, partial(from_gaussian.refit, claim, true, allowed)))
    said_all = distribution.marginals and (
        distribution.covariance is not None
        or not distribution.joint
        or (len(claim.labels) == 1 and (is_scipy(distribution.source) or budget.tolerance))
    )
    if said_all or (proofs and not proofs[0].check.holds):
        return proofs[0]
    return "tolerance" if budget.tolerance else _by_density(claim, true, model, rng)


def _true_moments(claim: Claim, agenda: Agenda, model: Gaussian) -> TrueMoments | Obstacle:
    size = len(claim.positions)
    if size * max(len(model.mean), size * claim.has_dependence) > MAX_ELEMENTS**2:
        return "too_many_elements"
    if isinstance(found := _affine(claim, agenda, model), str):
        return found
    affine, noise = found
    factor = affine.slopes @ model.root
    sd = np.sqrt(np.einsum("ij,ij->i", factor, factor) + noise)
    # How far a change in the last digits of the precision moves each moment (Skeel, 1979). It
    # bounds the error of any stable formula, the user's too.
    gains = np.abs(factor @ model.root.T)
    pull = gains @ np.abs(model.precision)
    of_mean = (pull + np.abs(affine.slopes)) @ np.abs(model.mean) + np.abs(affine.centre)
    of_sd = np.einsum("ij,ij->i", pull, gains) / np.where(sd > 0, 2 * sd, 1.0)
    single = Precision.of(claim, model.target).inputs
    epsilon = SINGLE if single else EPSILON
    ulps = epsilon * (_SINGLE_ULPS if single else _ULPS)
    own = (4 * model.noise + SINGLE_FLOOR * single) * sd
    return TrueMoments(
        affine.centre, factor, ulps * of_mean + own, ulps * of_sd + own, noise, epsilon
    )


def _affine(claim: Claim, agenda: Agenda, model: Gaussian) -> tuple[Affine, Floats] | Obstacle:
    """The claimed elements as a function of the position, and the variance of any noise on top."""
    size = len(claim.positions)
    centre, slopes, noise = np.empty(size), np.empty((size, len(model.mean))), np.zeros(size)
    for name, rows, elements in agenda.parts(claim):
        if claim.kind == "predictive":
            copy = agenda.predictions.fresh[name]
            graphs = None if claim.has_dependence and not copy.elementwise else copy.normal()
            if not graphs or (variances := model.value_of(graphs[1])) is None:
                return "predictive"
            graph, noise[rows] = graphs[0], variances[elements]
        else:
            graph = model.target.structure.outputs[list(model.target.layout.shapes).index(name)]
        if (found := model.affine(graph, elements)) is None:
            return "not_affine"
        centre[rows], slopes[rows] = found.centre, found.slopes
    return Affine(centre, slopes), noise


def _statistics(
    claim: Claim, true: TrueMoments, allowed: Allowed, tolerance: float
) -> Iterator[Statistic]:
    parts = list(runs(claim.distribution.marginals or ()))
    moments = list(moment_statistics(claim, true, allowed))
    if parts[0][1].at_most is None:
        yield from moments
        return
    # An approximation is judged by its central quantiles, whatever its tails make of its moments.
    by_moments = not tolerance or from_gaussian.is_normal(claim)
    yield from moments if by_moments else ()
    points = true.mean + true.sd * (_TOLERATED_SCORES if tolerance else _SCORES)[:, None]
    claimed = np.hstack([_at_most(claim, part, points[:, run]) for run, part in parts])
    scores = (points - true.mean) / true.sd
    reach = (allowed.mean + np.abs(scores) * allowed.sd) / true.sd / (1 - min(tolerance, 0.9))
    allowance = ndtr(reach - np.abs(scores)) - ndtr(-np.abs(scores)) + _CDF_ERROR

    def name(row: int, element: int) -> tuple[str, str]:
        return claim.labels[element], f"chance below {points[row, element]:.6g}"

    echo = by_moments and not np.isnan(stated(claim, "mean")).any()
    yield Statistic(name, claimed, ndtr(scores), allowance, stats.norm.pdf(0 * scores), echo)


def _at_most(claim: Claim, part: Marginals, points: Floats) -> Floats:
    assert part.at_most is not None
    with np.errstate(all="ignore"):
        chances = part.at_most(points)
    if np.isnan(chances).any():
        raise ValueError(f"the claimed cdf of {claim.name!r} is NaN where the model has mass")
    return chances


def _by_density(
    claim: Claim, true: TrueMoments, model: Gaussian, rng: np.random.Generator
) -> Proof | Obstacle:
    """The density check, against the marginal of just these elements."""
    if claim.distribution.logpdf is None:
        return "no_density"
    correlation = true.covariance / np.outer(true.sd, true.sd)
    if (thinnest := np.linalg.eigvalsh(correlation)[0]) < 1e-10:
        return "degenerate"
    lower = linalg.cholesky(correlation, lower=True)

    def log_density(points: Floats) -> Floats:
        offsets = ((points - true.mean) / true.sd).T
        return -np.sum(linalg.solve_triangular(lower, offsets, lower=True) ** 2, axis=0) / 2

    scores = rng.normal(size=(_POINTS, len(lower))) * np.linspace(0.5, 2, _POINTS)[:, None]
    points = true.mean + true.sd * (scores @ lower.T)
    points = np.vstack([points, claimed_points(claim, points, rng)])
    squares = -2 * log_density(points)
    shift, spread = (np.max(error / true.sd) for error in (true.mean_error, true.sd_error))
    extra = shift * np.sqrt(squares / thinnest) + spread * squares / thinnest
    precision = Precision.of(claim, model.target)
    if (density := check_density(claim, log_density, points, precision, rng, extra)) is None:
        return "no_points"
    return Proof(replace(as_exact(claim, density), method="gaussian"))
