"""PyMC's distributions as claims."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from pytensor.link.c.basic import CLinker
from pytensor.link.numba.linker import NumbaLinker
from scipy import stats

import closedform as cf
from closedform.claims.distribution import adapt, independent
from closedform.claims.marginals import InvalidParameters

SIZE = (4, 2500)
COV = np.array([[1, 0.6], [0.6, 2]])
ROWS = np.array([[0.2, 0.8, 0], [0.3, 0.3, 0.4]])


@pytest.fixture
def rng(seed):
    return np.random.default_rng(seed)


@pytest.fixture(autouse=True)
def _nothing_compiles(monkeypatch):
    def refuse(*arguments, **options):
        pytest.fail("a claim was compiled")

    monkeypatch.setattr(NumbaLinker, "fgraph_convert", refuse)
    monkeypatch.setattr(CLinker, "cthunk_factory", refuse)


def verdicts(draws, *claims):
    return [cf.compare({"x": draws}, {"x": claim}).verdict for claim in claims]


def log_normal(mu, size):
    return pt.exp(pm.Normal.dist(mu, 1, size=size))


@pytest.mark.parametrize(
    ("make", "same", "shape", "joint"),
    [
        (lambda: pm.Gamma.dist(16, 5.5), stats.gamma(16, scale=1 / 5.5), (), True),
        (lambda: pm.InverseGamma.dist(3, 2), stats.invgamma(3, scale=2), (2,), False),
        (lambda: pm.Beta.dist([1, 2], 3), stats.beta([1, 2], 3), (3, 2), False),
        (lambda: pm.Normal.dist(1, tau=4), stats.norm(1, 0.5), (), True),
        (lambda: pm.StudentT.dist(4, mu=[[0], [9]]), stats.t(4, [[0], [9]]), (2, 3), False),
        (lambda: pm.SkewNormal.dist(alpha=2), stats.skewnorm(2), (2,), False),
        (lambda: pm.Poisson.dist([3, 1e7]), stats.poisson([3, 1e7]), (2,), False),
        (lambda: pm.MvNormal.dist(0, COV), stats.multivariate_normal(cov=COV), (2,), True),
        (lambda: pm.MvStudentT.dist(4, scale=COV), stats.multivariate_t(None, COV, 4), (2,), True),
        (lambda: pm.Multinomial.dist(5, ROWS[1]), stats.multinomial(5, ROWS[1]), (3,), True),
        (lambda: pm.Truncated.dist(pm.Gamma.dist(1, 1), lower=2), stats.expon(2), (), True),
        (lambda: pm.CustomDist.dist(0.0, dist=log_normal), stats.lognorm(1), (), True),
    ],
)
def test_it_is_the_distribution_that_scipy_has(make, same, shape, joint, rng):
    claimed = adapt(make(), [shape], rng)
    whole = independent(claimed)
    points = whole.rvs(50, rng)
    logs = (same.logpmf if whole.discrete else same.logpdf)(points.reshape(-1, *shape))
    assert claimed.joint == joint
    assert whole.logpdf(points) == pytest.approx(logs.reshape(50, -1).sum(axis=1), abs=1e-6)
    assert whole.logpdf(points).mean() > -8 * points.shape[1]  # its draws are its own


def test_a_batch_claims_nothing_of_dependence_even_with_no_cdf(rng):
    draws = stats.skewnorm(2).rvs((*SIZE, 1), random_state=rng).repeat(2, axis=-1)
    claims = pm.SkewNormal.dist(alpha=2), pm.SkewNormal.dist(alpha=[2, 1])
    assert verdicts(draws, *claims) == ["agrees", "disagrees"]


def test_marginals_with_no_cdf_are_not_held_to_a_joint_density():
    with pm.Model() as model:
        pm.MvNormal("x", 0, COV)
    claim = pm.SkewNormal.dist(sigma=np.sqrt(COV.diagonal()), alpha=0)
    assert cf.verify(model, {"x": claim}, sample=False).verdict == "inconclusive"


def test_categories_mixtures_and_atoms_are_checked(rng):
    draws = np.stack([rng.choice(3, SIZE, p=row) for row in ROWS], axis=-1)
    claims = (pm.Categorical.dist(p=p) for p in (ROWS, ROWS[::-1]))
    assert verdicts(draws, *claims) == ["agrees", "disagrees"]
    draws = rng.normal(3.0 * (rng.random(SIZE) < 0.7))
    claims = (pm.NormalMixture.dist([w, 1 - w], [0, 3], 1) for w in (0.3, 0.4))
    assert verdicts(draws, *claims) == ["agrees", "disagrees"]
    claims = (pm.Censored.dist(pm.Normal.dist(), lower=least) for least in (0, -0.2))
    assert verdicts(rng.normal(size=SIZE).clip(0), *claims) == ["agrees", "disagrees"]


def test_a_custom_logp_is_as_any_hand_written_one(rng):
    claims = [pm.CustomDist.dist(mu, logp=lambda x, mu: -((x - mu) ** 2) / 2) for mu in (0.0, 0.2)]
    assert not adapt(claims[0], [()], rng).normalised
    assert verdicts(rng.normal(size=SIZE), *claims) == ["agrees", "disagrees"]


def test_its_draws_follow_our_seed_and_leave_its_own_generator_alone(rng):
    claim = pm.Laplace.dist(0, 1)
    state = claim.owner.inputs[0].get_value().bit_generator.state
    rvs = adapt(claim, [()], rng).rvs
    first, again, other = (rvs(5, np.random.default_rng(seed)).tolist() for seed in (1, 1, 2))
    assert first == again != other
    assert claim.owner.inputs[0].get_value().bit_generator.state == state


def test_what_is_no_distribution_of_its_own_is_refused(rng):
    with pm.Model():
        mu = pm.Normal("mu")
    for claim, message in [
        (mu, "'mu' is a variable of a model"),
        (pm.Normal.dist(2 * mu), "model's random variable 'mu'"),
        (pm.Normal.dist(pm.Normal.dist()), "itself random"),
        (pm.Laplace.dist(pm.Normal.dist(), 1), "itself random"),
        (pm.Normal.dist(pt.scalar("m")), "symbolic input m"),
        (pm.Laplace.dist(0, 1, shape=3), r"shape \(2,\).*\(3,\)"),
        (pt.ones(2), "expected a SciPy.*got TensorVariable"),
        (pm.Normal, "got the class Normal"),
    ]:
        with pytest.raises(ValueError, match=message):
            adapt(claim, [(2,)], rng)


def test_invalid_parameters_have_their_own_error(rng):
    for claim in [
        pm.Gamma.dist(2, -1),
        pm.Laplace.dist(np.nan, 1),
        pm.Laplace.dist(0, -1),
        pm.Bernoulli.dist(1.2),
        pm.MvNormal.dist(0, [[1, 2], [2, 1]]),
        pm.Dirichlet.dist([1, -1]),
    ]:
        with pytest.raises(InvalidParameters):
            adapt(claim, [(2,)], rng)
