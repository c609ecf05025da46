"""Claims that state a logpmf, of each element or of them all."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import gammaln

import closedform as cf
from closedform.claims.distribution import adapt
from closedform.claims.reference import draw_reference

SIZE = (4, 2500)
TABLE = np.array([[0.3, 0.1, 0.05], [0.1, 0.15, 0.3]])
WHOLE = np.arange(-5.0, 60)[:, None]


@pytest.fixture
def rng(seed):
    return np.random.default_rng(seed)


def pmf(logpmf, **others):
    return SimpleNamespace(logpmf=logpmf, **others)


def verdict(draws, claim):
    return cf.compare({"x": draws}, {"x": claim}).verdict


def tabulated(logpmf, support=None):
    bounds = None if support is None else np.array(support, float)[:, None]
    return adapt(pmf(logpmf), [()], np.random.default_rng(0), bounds).marginals[0]


@given(st.lists(st.floats(0.01, 1), min_size=1, max_size=40), st.integers(-2, 3), st.booleans())
def test_an_indexed_table_is_read_once_and_needs_no_constant(weights, first, normalised):
    chances = np.array(weights) / sum(weights)
    logs = np.log(chances if normalised else weights)
    first = min(first, len(weights))
    found, values = tabulated(lambda k: logs[k - first]), first + np.arange(len(weights))
    expected = stats.rv_discrete(values=(values, chances))
    assert found.at_most(WHOLE + 0.5) == pytest.approx(expected.cdf(WHOLE + 0.5))
    assert np.exp(found.log_density(WHOLE)) == pytest.approx(expected.pmf(WHOLE))
    assert found.log_density(WHOLE + 0.5).max() == -np.inf


@pytest.mark.parametrize(
    ("logpmf", "same"),
    [
        (lambda k: k * np.log(0.2) + (1 - k) * np.log(0.8), stats.bernoulli(0.2)),
        (lambda k: k * np.log(0.9) + (1 - k) * np.log(0.1), stats.bernoulli(0.9)),
        (lambda k: k * np.log(3) - gammaln(k + 1), stats.poisson(3)),
        (lambda k: np.log({-1: 0.5, 1: 0.5}[k]), stats.rv_discrete(values=([-1, 1], [0.5, 0.5]))),
        (stats.dlaplace(0.3).logpmf, stats.dlaplace(0.3)),
        (stats.zipf(4).logpmf, stats.zipf(4)),
    ],
)
def test_a_pmf_s_support_is_found(logpmf, same):
    found = tabulated(logpmf)
    assert found.at_most(WHOLE) == pytest.approx(same.cdf(WHOLE))
    assert found.at_most(np.nextafter(WHOLE, -np.inf)) == pytest.approx(same.cdf(WHOLE - 1))
    assert found.log_density(WHOLE) == pytest.approx(same.logpmf(WHOLE))


def test_far_mass_is_not_scaled_away():
    def logpmf(k):
        return np.log(0.9 * stats.poisson.pmf(k, 2) + 0.1 * stats.poisson.pmf(k, 5000))

    assert tabulated(logpmf).at_most(WHOLE)[-1] == pytest.approx(0.9)


def test_the_model_s_support_bounds_a_formula_but_does_not_mend_a_distribution():
    last = np.array([[5.0]])
    assert tabulated(lambda k: 0.3 * k - 9, (0, 5)).at_most(last) == 1
    leaking = stats.poisson(3)
    assert tabulated(leaking.logpmf, (0, 5)).at_most(last) == pytest.approx(leaking.cdf(last))


@pytest.mark.parametrize(
    ("logpmf", "message"),
    [(lambda k: 1 / 0, "raises at integers"), (lambda k: np.zeros(5), "one for each of 2")],
)
def test_a_broken_logpmf_is_named(logpmf, message, rng):
    with pytest.raises(ValueError, match=message):
        adapt(pmf(logpmf), [(2,)], rng)


def test_a_pmf_that_never_dies_away_is_refused(monkeypatch):
    monkeypatch.setattr("closedform.claims.tables._MOST_ROWS", 10_000)
    with pytest.raises(ValueError, match="mass of its logpmf was not found"):
        tabulated(lambda k: 0.0 * k)


@pytest.fixture
def pairs(rng):
    return np.stack(np.divmod(rng.choice(6, SIZE, p=TABLE.ravel()), 3), axis=-1)


def test_a_value_for_each_element_claims_only_the_marginals(pairs):
    rows = np.log([[*TABLE.sum(axis=1), 1e-300], TABLE.sum(axis=0)])
    assert verdict(pairs, pmf(lambda k: rows[[0, 1], k])) == "agrees"
    assert verdict(pairs, pmf(lambda k: rows[[0, 1], k].sum(axis=-1))) == "disagrees"
    assert verdict(pairs, pmf(lambda k: 1.5 * rows[[0, 1], k])) == "disagrees"


def test_a_joint_table_is_checked_under_one_name_or_several(pairs):
    assert verdict(pairs, pmf(lambda z: np.log(3 * TABLE[z[0], z[1]]))) == "agrees"
    draws = {"a": pairs[..., 0], "b": pairs[..., 1]}
    moved = TABLE + 0.02 * np.array([[1, -1, 0], [-1, 1, 0]])  # with the same marginals
    for table, expected in [(TABLE, "agrees"), (moved, "disagrees")]:
        claim = pmf(lambda a, b, table=table: np.log(table[a, b]))
        assert cf.compare(draws, {("a", "b"): claim}).verdict == expected


def test_an_rvs_does_not_vouch_for_a_wrong_logpmf(pairs):
    def rvs(size, random_state):
        return np.divmod(random_state.choice(6, size, p=TABLE.ravel()), 3)

    assert verdict(pairs, pmf(lambda z: np.log(TABLE[*z.T]), rvs=rvs)) == "agrees"
    assert verdict(pairs, pmf(lambda z: 2 * np.log(TABLE[*z.T]), rvs=rvs)) == "inconclusive"


def test_vectors_of_counts_are_joint_claims(rng):
    chances = np.array([0.2, 0.3, 0.5])
    plain, compound = stats.multinomial(10, chances), stats.dirichlet_multinomial(20 * chances, 10)
    draws = rng.multinomial(10, chances, SIZE)
    assert [verdict(draws, claim) for claim in (plain, compound)] == ["agrees", "disagrees"]
    draws = rng.multinomial(10, rng.dirichlet(20 * chances, SIZE))
    assert [verdict(draws, claim) for claim in (plain, compound)] == ["disagrees", "agrees"]
    assert verdict(rng.binomial(10, chances, (*SIZE, 3)), plain) == "disagrees"


def test_too_many_states_are_walked_until_the_draws_are_forgotten(rng):
    def logpmf(z):
        stays = np.sum(np.diff(z) == 0, axis=-1)
        return stays * np.log(0.7 / 0.3)

    claim = adapt(pmf(logpmf), [(19,)], rng, np.array([[0] * 19, [1] * 19]))
    elsewhere = 1.0 * (rng.random((5000, 19)) < 0.6)
    walkers = draw_reference(claim, elsewhere, 20_000, rng)
    assert np.mean(np.diff(walkers) == 0) == pytest.approx(0.7, abs=0.01)
    assert walkers.mean() == pytest.approx(0.5, abs=0.01)
