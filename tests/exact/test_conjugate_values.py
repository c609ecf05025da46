"""Published values, mistakes that people have shipped, and agreement with conjugate-models."""

import numpy as np
import pytest
from conjugate import distributions as their
from conjugate import models as peer
from conjugate_examples import CENTRE, DESIGN, NOISE, PRECISION, ROWS, SPREAD, VALUES, numbers
from numpy.testing import assert_allclose
from pytest import approx  # noqa: PT013

from closedform.exact import conjugate as cj

Y = np.array(VALUES)


def test_placenta_previa():
    """Gelman et al., Bayesian Data Analysis, 3rd edition, chapter 2."""
    belief = cj.Beta(1, 1).update(cj.Binomial(980), 437)
    assert (belief.alpha, belief.beta) == (438, 544)
    assert_allclose(belief.dist.ppf([0.025, 0.5, 0.975]), [0.415, 0.446, 0.477], atol=5e-4)


def test_asthma_deaths():
    """Gelman et al., Bayesian Data Analysis, 3rd edition, chapter 2."""
    belief = cj.Gamma(3, 5).update(cj.Poisson(2), 3)
    assert (belief.shape, belief.rate) == (6, 7)
    assert belief.dist.sf(1) == approx(0.30, abs=5e-3)


def test_four_hundred_days_of_returns():
    days = np.random.default_rng(1).normal(4e-4, 0.01, 400)
    belief = prior = cj.Normal(0, 4e-4)
    for day in days:
        belief = belief.update(cj.KnownNoise(0.01), day)
    batch = prior.update(cj.KnownNoise(0.01), days)
    assert batch.sd**-2 == approx(10_250_000)
    assert batch.mean == approx(4e6 / 10_250_000 * days.mean())
    assert abs(belief.mean - batch.mean) < 1e-17


@pytest.mark.parametrize(("discount", "sd"), [(0.99, 10), (0.97, 17.3205), (0.90, 31.6228)])
def test_steady_sd_under_discounting(discount, sd):
    belief = cj.Normal(0, 4).update(cj.KnownNoise(100), np.zeros(5000), discount=discount)
    assert belief.sd == approx(sd, abs=5e-5)


def test_precision_is_not_used_as_variance():
    x = np.arange(1.0, 6)
    known = cj.MultivariateNormal([0], [[1 / 0.1]]).update(
        cj.RegressionKnownNoise(x[:, None], 1), x
    )
    unknown = cj.MultivariateNormalInverseGamma([0], [[0.1]], 1, 1).update(
        cj.Regression(x[:, None]), x
    )
    assert_allclose([known.mean, unknown.mean], 0.99819, atol=5e-6)


def test_sd_is_rooted_once_and_keeps_the_noise_scale():
    assert cj.Flat().update(cj.KnownNoise(0.02), np.zeros(25)).sd == approx(0.004)


def test_rate_is_not_scale():
    belief = cj.Gamma(2, 0.5).update(cj.Poisson(), [3, 1, 4, 1, 5])
    assert (belief.shape, belief.rate) == (16, 5.5)
    assert belief.dist.mean() == approx(16 / 5.5)


def test_a_predictives_shape_and_scale_are_not_swapped():
    assert cj.Gamma(10, 2).predictive(cj.Exponential()).mean() == approx(2 / 9)


def test_periods_of_a_total_share_one_rate():
    assert cj.Gamma(2, 1).predictive(cj.Poisson(10)).var() == approx(220)


def test_sums_of_squares_do_not_cancel():
    prior = cj.NormalInverseGamma(1e8, 1, 2, 1)
    assert prior.update(cj.UnknownNoise(), 1e8 + np.array([-1, 0, 1])).scale == 2


def test_disagreement_with_the_prior_widens_the_variance():
    belief = cj.NormalInverseGamma(-10, 2, 3, 1).update(cj.UnknownNoise(), [9, 10, 11])
    assert_allclose([belief.mean, belief.count, belief.shape], [2, 5, 4.5])
    assert belief.scale == approx(1 + 2 / 2 + (2 * 3 / 5) * 20**2 / 2)


def test_squares_add_to_the_inverse_wisharts_scale_and_not_the_wisharts():
    rows = [[1, 0], [2, 1], [3, 0], [4, 1], [5, 3]]  # means (3, 1), scatter [[10, 6], [6, 6]]
    prior = cj.NormalInverseWishart([0, 0], 5, 4, np.diag([4, 0.25]))
    belief = prior.update(cj.UnknownCovariance(), rows)
    assert_allclose(belief.scale, [[4 + 10 + 22.5, 6 + 7.5], [6 + 7.5, 0.25 + 6 + 2.5]])


def test_the_discount_reaches_the_prior_once_for_each_observation():
    belief = cj.Normal(8, 1).update(cj.KnownNoise(1), [4, 2], discount=0.5)
    assert belief.sd**-2 == approx(0.25 + 0.5 + 1)
    assert belief.mean == approx((0.25 * 8 + 0.5 * 4 + 2) / 1.75)


@pytest.mark.parametrize("unit", [1e-4, 1, 1e6])
def test_the_flat_prior_is_not_a_large_variance(unit):
    belief = cj.Flat().update(cj.KnownNoise(unit), Y * unit)
    assert_allclose([belief.mean / unit, belief.sd / unit], [Y.mean(), 5**-0.5], rtol=1e-14)


def test_beta_and_dirichlet_agree_with_conjugate_models():
    ours, theirs, counts = cj.Beta(2, 7), their.Beta(2, 7), [3, 1, 4]
    for belief, other in [
        (ours.update(cj.Bernoulli(), 1), peer.bernoulli_beta(x=1, prior=theirs)),
        (ours.update(cj.Binomial(5), counts), peer.binomial_beta(n=15, x=8, prior=theirs)),
        (ours.update(cj.Geometric(), counts), peer.geometric_beta(x_total=8, n=3, prior=theirs)),
        (
            ours.update(cj.NegativeBinomial(2), counts),
            peer.negative_binomial_beta(r=2, n=3, x=8, prior=theirs),
        ),
    ]:
        assert_allclose(numbers(belief), [other.alpha, other.beta])
    other = peer.binomial_beta_predictive(n=6, distribution=theirs).dist
    assert_allclose(ours.predictive(cj.Binomial(6)).pmf(counts), other.pmf(counts))
    other = peer.multinomial_dirichlet(x=np.array(counts), prior=their.Dirichlet(Y[:3]))
    assert_allclose(cj.Dirichlet(Y[:3]).update(cj.Multinomial(), counts).alpha, other.alpha)


def test_gamma_agrees_with_conjugate_models():
    ours, given = cj.Gamma(3, 0.5), dict(x_total=8, n=3, prior=their.Gamma(3, 0.5))
    for likelihood, other in [
        (cj.Poisson(), peer.poisson_gamma(**given)),
        # Its `exponential_gamma` (0.14.0) applies the Poisson update, which swaps count and sum.
        (cj.Exponential(), peer.gamma_known_shape(alpha=1, **given)),
        (cj.GammaKnownShape(2.5), peer.gamma_known_shape(alpha=2.5, **given)),
    ]:
        assert_allclose(numbers(ours.update(likelihood, [3, 1, 4])), [other.alpha, other.beta])


def test_normal_agrees_with_conjugate_models():
    sums = dict(x_total=Y.sum(), n=5)
    other = peer.normal_known_variance(var=4, prior=their.Normal(-1, 0.7), **sums)
    assert_allclose(
        numbers(cj.Normal(-1, 0.7).update(cj.KnownNoise(2), Y)), [other.mu, other.sigma]
    )
    other = peer.normal_known_mean(x2_total=Y @ Y, mu=0.9, prior=their.InverseGamma(4, 2.5), **sums)
    assert_allclose(
        numbers(cj.InverseGamma(4, 2.5).update(cj.KnownMean(0.9), Y)), [other.alpha, other.beta]
    )
    other = peer.normal(
        x2_total=Y @ Y, prior=their.NormalInverseGamma(mu=-1, nu=0.6, alpha=4, beta=2.5), **sums
    )
    belief = cj.NormalInverseGamma(-1, 0.6, 4, 2.5).update(cj.UnknownNoise(), Y)
    assert_allclose(numbers(belief), [other.alpha, other.mu, other.nu, other.beta])
    ahead = peer.normal_predictive(distribution=other).dist
    assert_allclose(belief.predictive(cj.UnknownNoise()).pdf(Y), ahead.pdf(Y))


def test_vectors_agree_with_conjugate_models():
    rows, mean = np.array(ROWS), np.array([0.0, 1.0])
    other = peer.multivariate_normal_known_covariance(
        n=5, x_bar=rows.mean(axis=0), cov=NOISE, prior=their.MultivariateNormal(mean, SPREAD)
    )
    belief = cj.MultivariateNormal(mean, SPREAD).update(cj.KnownCovariance(NOISE), rows)
    assert_allclose(numbers(belief), np.append(other.mu, other.cov))
    other = peer.multivariate_normal(
        X=rows, prior=their.NormalInverseWishart(mu=mean, kappa=0.6, psi=SPREAD, nu=6.5)
    )
    belief = cj.NormalInverseWishart(mean, 0.6, 6.5, SPREAD).update(cj.UnknownCovariance(), rows)
    assert_allclose(
        numbers(belief), np.hstack([other.mu, other.kappa, other.psi.ravel(), other.nu])
    )
    theirs = their.NormalInverseGamma(
        mu=CENTRE, delta_inverse=np.linalg.inv(PRECISION), alpha=4, beta=2.5
    )
    other = peer.linear_regression(X=DESIGN, y=Y, prior=theirs)
    belief = cj.MultivariateNormalInverseGamma(CENTRE, PRECISION, 4, 2.5).update(
        cj.Regression(DESIGN), Y
    )
    assert_allclose(
        np.hstack([belief.mean, belief.shape, belief.scale]),
        np.hstack([other.mu, other.alpha, other.beta]),
    )
