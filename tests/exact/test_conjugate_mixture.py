import numpy as np
import pytest
from conjugate_examples import VALUES
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from closedform.exact import conjugate as cj

SPIKE = cj.Mixture([cj.Point(0), cj.Normal(0.5, 2)], [0.9, 0.1])
NOISE = cj.KnownNoise(1.5)


def test_the_odds_of_an_edge_move_by_the_evidence_ratio():
    real = 0.1 * stats.multivariate_normal(np.full(5, 0.5), 4 + 2.25 * np.eye(5)).pdf(VALUES)
    none = 0.9 * stats.norm(0, 1.5).pdf(VALUES).prod()
    belief = SPIKE.update(NOISE, VALUES)
    assert_allclose(belief.weights, np.array([none, real]) / (none + real))
    assert SPIKE.log_evidence(NOISE, VALUES) == pytest.approx(np.log(none + real))
    assert belief.mean == pytest.approx(belief.weights[1] * belief.components[1].mean)


def test_a_weight_that_rounds_to_zero_can_recover():
    coins = cj.Mixture([cj.Point(0.1), cj.Point(0.9)], [1, 1])
    convinced = coins.update(cj.Binomial(5000), 5000)
    assert convinced.weights[0] == 0
    assert_allclose(convinced.update(cj.Binomial(5000), 0).weights, 0.5)


def test_quantiles_land_on_the_spike():
    assert_array_equal(SPIKE.ppf([0, 0.1, 0.5, 0.9, 1]), [-np.inf, 0, 0, 0, np.inf])
    assert SPIKE.cdf(0) - SPIKE.cdf(-1e-300) == pytest.approx(0.9)
    with pytest.raises(ValueError, match="no density"):
        SPIKE.logpdf(0.3)


@settings(max_examples=10)
@given(q=st.floats(1e-9, 1 - 1e-9), exponent=st.floats(-9, 9))
def test_ppf_inverts_cdf_in_any_units(q, exponent):
    unit = 10**exponent
    mixture = cj.Mixture([cj.Normal(-unit, unit / 100), cj.Normal(3 * unit, 2 * unit)], [3, 1])
    assert mixture.cdf(mixture.ppf(q)) == pytest.approx(q, rel=1e-9)


def test_draws_and_moments_follow_the_cdf():
    mixture = cj.Mixture([cj.Beta(2, 30), cj.Beta(9, 3), cj.Beta(4, 4)], [5, 3, 2])
    draws = mixture.rvs(size=40_000, random_state=1)
    assert stats.kstest(draws, mixture.cdf).pvalue > 1e-6
    assert_allclose([draws.mean(), draws.std()], [mixture.mean, mixture.sd], atol=0.01)


def test_a_discrete_predictive_is_the_evidence_of_one_observation():
    mixture = cj.Mixture([cj.Point(0.5), cj.Gamma(30, 2)], [1, 2])
    ahead, counts = mixture.predictive(cj.Poisson(2)), np.arange(150)
    assert_allclose(ahead.logpmf(counts), mixture.log_evidence(cj.Poisson(2), counts[None]))
    assert ahead.ppf(0.6) == np.searchsorted(np.cumsum(ahead.pmf(counts)), 0.6)


def test_joint_beliefs_mix_too():
    parts = [cj.NormalInverseGamma(0, 50, 3, 2), cj.NormalInverseGamma(2, 1, 3, 2)]
    belief = cj.Mixture(parts, [1, 1]).update(cj.UnknownNoise(), VALUES)
    evidence = np.exp([part.log_evidence(cj.UnknownNoise(), VALUES) for part in parts])
    assert_allclose(belief.weights, evidence / evidence.sum())
    points = belief.rvs(size=3, random_state=1)
    densities = [np.exp(part.logpdf(*points)) for part in belief.components]
    assert_allclose(belief.logpdf(*points), np.log(np.dot(belief.weights, densities)))
    with pytest.raises(ValueError, match="single unknown"):
        belief.cdf(0)


def test_each_column_has_its_own_weights():
    table = np.column_stack([VALUES, np.zeros(5), np.negative(VALUES)])
    together = SPIKE.update(NOISE, table)
    for k, column in enumerate(table.T):
        alone = SPIKE.update(NOISE, column)
        assert_allclose(
            [together.weights[1][k], together.ppf(0.99)[k]], [alone.weights[1], alone.ppf(0.99)]
        )
    assert together.rvs(size=(7, 3), random_state=1).shape == (7, 3)


def test_mixtures_refuse_discounting():
    with pytest.raises(ValueError, match="discount must be 1"):
        SPIKE.discount(0.99)
    with pytest.raises(ValueError, match="discount must be 1"):
        SPIKE.update(NOISE, VALUES, discount=0.99)
