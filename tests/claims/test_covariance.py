"""The Monte Carlo check of a claimed covariance."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from closedform.verification.montecarlo.comparison import AlphaBudget
from closedform.verification.montecarlo.covariance import compare_covariance

SIZE = (4, 2500)
FACTOR = np.array([[1, 0, 0], [0.6, 0.8, 0], [-0.3, 0.5, 0.8]])
COV = FACTOR @ FACTOR.T
ONE_PAIR = np.array([[0, 1, 0], [1, 0, 0], [0, 0, 0]])


@pytest.fixture
def rng(seed):
    return np.random.default_rng(seed)


def checks(draws, cov, mean=0.0, tolerance=0.0, rate=1e-5, **options):
    labels, mean = "abcdefghijklmnopqrst"[: len(draws)], mean + np.zeros(len(draws))
    found = compare_covariance(labels, draws, mean, cov, AlphaBudget(1, tolerance), **options)
    return [comparison.check(rate) for comparison in found]


def failed(*arguments, **options):
    return [(c.quantity, c.statistic) for c in checks(*arguments, **options) if c.failed]


def normal(rng, factor=FACTOR):
    return np.tensordot(factor, rng.normal(size=(factor.shape[1], *SIZE)), 1)


def student(rng):
    return normal(rng) / np.sqrt(rng.chisquare(5, SIZE) / 3), COV, 0.0


def rare_events(rng):
    """The first two are seldom seen together, and the first and last seldom apart."""
    states, chances = np.array([[1, 0, 1, 0], [0, 1, 0, 0], [1, 0, 0, 0]]), [100, 100, 2, 9798]
    draws = 1.0 * states[:, rng.choice(4, SIZE, p=np.divide(chances, 10_000))]
    return draws, np.cov(states, fweights=chances, ddof=0), np.average(states, 1, chances)


@pytest.mark.parametrize("case", [lambda rng: (normal(rng), COV, 0.0), student, rare_events])
def test_false_alarms_keep_to_their_budget(case, rng):
    assert sum(bool(failed(*case(rng), rate=0.01)) for _ in range(60)) <= 6


def test_a_wrong_pair_is_named(rng):
    assert ("a × b", "covariance") in failed(normal(rng), COV + 0.15 * ONE_PAIR)
    assert failed(student(rng)[0], COV - 0.3 * ONE_PAIR)
    draws, cov, mean = rare_events(rng)
    assert ("a × b", "covariance") in failed(draws, cov + 0.007 * ONE_PAIR, mean)


@settings(max_examples=10)
@given(st.lists(st.integers(-60, 60), min_size=3, max_size=3))
def test_units_change_nothing(powers):
    units, draws = 10.0 ** np.array(powers), normal(np.random.default_rng(0))
    scaled = checks(draws * units[:, None, None], 1.1 * COV * np.outer(units, units))
    plain = checks(draws, 1.1 * COV)
    assert [abs(c.z) for c in scaled] == pytest.approx([abs(c.z) for c in plain])


def test_an_error_across_a_thin_ridge_counts_at_its_true_size(rng):
    def factor(width):
        return np.array([[1, width], [1, -width]])

    draws, cov = normal(rng, factor(1e-4)), factor(1e-4) @ factor(1e-4).T
    assert not failed(draws, cov)
    for width in (0, 0.85e-4, 1.15e-4):
        assert {kind for _, kind in failed(draws, factor(width) @ factor(width).T)} == {"variance"}
    assert {kind for _, kind in failed(draws, cov, np.array([4e-5, 0]))} == {"mean"}


def test_an_error_between_the_claim_s_axes_is_found(rng):
    assert failed(normal(rng, np.eye(20) + 0.2 / 20), np.eye(20))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_constraint_holds_to_rounding_and_an_indefinite_matrix_fails(dtype, rng):
    cov = np.eye(3) - 1 / 3
    draws = (100 + normal(rng, cov)).astype(dtype).astype(float)
    assert not failed(draws, cov.astype(dtype).astype(float), 100.0)
    assert failed(draws, cov - 0.002 * ONE_PAIR, 100.0)


def test_a_tolerance_and_a_reference_s_own_error_are_allowed_for(rng):
    draws, wider = normal(rng), 1.15**2 * COV
    assert not failed(draws, wider, 0.1 * FACTOR[:, 0], tolerance=0.16)
    assert failed(draws, wider, tolerance=0.03)
    few = normal(rng)[:, 0, :200]
    assert not failed(draws, np.cov(few), few.mean(axis=1), reference=200)
