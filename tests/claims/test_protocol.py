"""What every kind of claim offers once it is adapted, and what is refused."""

import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import closedform as cf
from closedform.claims.distribution import adapt, independent
from closedform.claims.marginals import InvalidParameters
from closedform.exact.conjugate import Gamma, Mixture, Poisson


@pytest.fixture
def rng(seed):
    return np.random.default_rng(seed)


@pytest.mark.parametrize(
    ("claim", "same"),
    [
        (stats.gamma([2, 3, 4]), stats.gamma([2, 3, 4])),
        (stats.Normal(mu=[0, 1, 2], sigma=2), stats.norm([0, 1, 2], 2)),
        (Gamma(3, 2), stats.gamma(3, scale=0.5)),
        (stats.poisson([[1], [5]]), stats.poisson([[1], [5]])),
        (Mixture([Gamma(3, 1)] * 2, [1, 1]).predictive(Poisson()), stats.nbinom(3, 0.5)),
    ],
)
def test_marginals_become_independent_elements(claim, same, rng):
    claimed = adapt(claim, [(2, 3)], rng)
    joint, [marginals] = independent(claimed), claimed.marginals
    points = joint.rvs(4000, rng)
    shaped = points.reshape(-1, 2, 3)
    logs = same.logpmf(shaped) if joint.discrete else same.logpdf(shaped)
    assert (claimed.joint, joint.joint, joint.normalised) == (False, True, True)
    assert independent(joint) is joint
    assert joint.logpdf(points) == pytest.approx(logs.sum(axis=(1, 2)))
    assert marginals.at_most(points) == pytest.approx(same.cdf(shaped).reshape(-1, 6))
    assert np.abs(np.corrcoef(points.T) - np.eye(6)).max() < 0.1
    assert marginals.log_density(np.full((1, 6), np.nan)).tolist() == [[-np.inf] * 6]


def test_moments_are_computed_only_when_read(rng):
    calls = []
    claim = SimpleNamespace(cdf=stats.norm.cdf, mean=lambda: calls.append("mean") or 0.0)
    [marginals] = adapt(claim, [()], rng).marginals
    assert not calls
    assert [*marginals.mean, *marginals.mean, *calls] == [0, 0, "mean"]


@pytest.mark.parametrize("claim", [cf.Moments(0, 1), SimpleNamespace(cdf=stats.norm.cdf)])
def test_a_claim_with_no_density_has_no_joint(claim, rng):
    with pytest.raises(ValueError, match="a density or a pmf"):
        independent(adapt(claim, [(2,)], rng))


def test_only_a_library_s_density_is_known_to_be_normalised(rng):
    class Mine(stats.rv_continuous):
        def _pdf(self, x):
            return 2 * stats.norm.pdf(x)

        _ppf = staticmethod(stats.norm.ppf)

    for claim in (Mine()(), SimpleNamespace(logpdf=np.cos), SimpleNamespace(log_prob=np.cos)):
        assert not adapt(claim, [()], rng).normalised
    assert adapt(stats.vonmises(2), [()], rng).normalised


@given(st.integers(1, 5))
def test_a_logpdf_for_one_point_is_never_given_many_by_mistake(count):
    """With as many points as elements, rows pass for elements, and equal ends hide it."""
    claim = SimpleNamespace(logpdf=lambda x: x[0] * x[1] + x[2])
    points = np.zeros((count, 3))
    points[count // 2, :2] = 1
    found = adapt(claim, [(3,)], np.random.default_rng(0)).logpdf(points)
    assert found.tolist() == points[:, 0].tolist()


@pytest.mark.parametrize(
    "claim",
    [
        stats.norm([0, np.nan]),
        stats.gamma(2, scale=0),
        stats.bernoulli([0.5, 1.2]),
        stats.Normal(sigma=-1),
        stats.multivariate_normal([0, np.nan]),
        stats.multinomial(3, [-0.2, 1.2]),
        SimpleNamespace(cdf=lambda x: stats.norm.cdf(x, 0, -1)),
        SimpleNamespace(logpmf=lambda k: stats.poisson.logpmf(k, [1, -1])),
    ],
)
def test_invalid_parameters_have_their_own_error(claim, rng):
    with pytest.raises(InvalidParameters):
        adapt(claim, [(2,)], rng, np.array([[0, 0], [3, 3]]))


@pytest.mark.parametrize(
    "claim", [0.5, np.ones(2), np.cos, "norm", None, stats.Normal, stats.norm, stats.dirichlet]
)
def test_anything_else_is_told_what_is_accepted(claim, rng):
    with pytest.raises(ValueError, match=r"SciPy.*PyMC.*cf\.Moments.*logpmf.*; got "):
        cf.compare({"x": rng.normal(size=(4, 100, 2))}, {"x": claim})


def test_a_fitted_model_is_no_claim(rng):
    from statsmodels.regression.linear_model import OLS

    with pytest.raises(ValueError, match="got RegressionResults"):
        adapt(OLS(rng.normal(size=9), np.ones(9)).fit(), [()], rng)


@given(st.integers(-100, 100), st.integers(-100, 100))
def test_a_covariance_is_judged_in_any_units(first, second):
    units = np.outer(*[10.0 ** np.array([first, second])] * 2)
    claim = cf.Moments([1, 2], cov=units * [[1, 3], [3 + 1e-9, 4]])  # indefinite, yet a claim
    claimed = adapt(claim, [(), ()], np.random.default_rng(0))
    assert np.array_equal(claimed.covariance, claimed.covariance.T)
    assert claimed.marginals[0].sd / np.sqrt(units.diagonal()) == pytest.approx([1, 2])
    with pytest.raises(InvalidParameters, match="must be symmetric"):
        cf.Moments(0, cov=units * [[1, 0.5], [0.501, 4]])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (dict(sd=1, cov=np.eye(2)), "not both"),
        (dict(cov=[1, 2]), "square matrix"),
        (dict(cov=np.eye(3)), r"shape \(2, 2\); got \(3, 3\)"),
        (dict(cov=[[1, np.nan], [np.nan, 1]]), "finite"),
        (dict(cov=[[1, 0], [0, 0]]), r"positive diagonal; cov\[1, 1\]"),
    ],
)
def test_a_bad_covariance_is_named(options, message, rng):
    with pytest.raises(ValueError, match=message):
        adapt(cf.Moments(0, **options), [(2,)], rng)


def test_pymc_is_not_imported_for_a_claim_that_is_not_its_own():
    code = (
        "import sys, closedform.claims.claim, closedform.verification.compare\n"
        "assert not {'pymc', 'pytensor'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
