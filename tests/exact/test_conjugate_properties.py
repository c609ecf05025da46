"""What holds for every conjugate family, whatever the order, the units or the offset."""

import pickle

import numpy as np
import pytest
from conjugate_examples import (
    ALL,
    DESIGN,
    EXAMPLES,
    FAMILIES,
    NOISE,
    ROWS,
    SCALAR,
    SPREAD,
    VALUES,
    numbers,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from closedform.exact import conjugate as cj

five_weights = st.lists(st.just(0.0) | st.floats(1e-3, 5), min_size=5, max_size=5).map(np.array)
few = settings(max_examples=8)


def assert_same(one, other):
    assert type(one) is type(other)
    assert_allclose(numbers(one), numbers(other), rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("name", EXAMPLES)
@few
@given(order=st.permutations(range(5)))
def test_batch_equals_sequential_equals_shuffled(name, order):
    case = EXAMPLES[name]
    batch = case.prior.update(case.likelihood(ALL), case.data)
    belief = case.prior
    for i in order:
        belief = belief.update(case.likelihood(i), case.data[i])
    assert_same(belief, batch)
    assert_same(case.prior.update(case.likelihood(order), case.data[order]), batch)


@pytest.mark.parametrize("name", FAMILIES)
@few
@given(weights=five_weights, discount=st.floats(0.75, 1))
def test_one_discounted_batch_equals_row_by_row(name, weights, discount):
    case = FAMILIES[name]
    belief = case.prior
    for i, x in enumerate(case.data):
        belief = belief.discount(discount).update(case.likelihood(i), x, weights=weights[i])
    batch = case.prior.update(case.likelihood(ALL), case.data, weights=weights, discount=discount)
    assert_same(belief, batch)


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_discount_of_one_and_no_data_change_nothing(name):
    case = EXAMPLES[name]
    assert_array_equal(numbers(case.prior.discount(1)), numbers(case.prior))
    none = slice(0)
    assert_same(case.prior.update(case.likelihood(none), case.data[none]), case.prior)
    assert_same(case.prior.update(case.likelihood(ALL), case.data * np.nan), case.prior)
    assert case.prior.log_evidence(case.likelihood(none), case.data[none]) == pytest.approx(0)


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_weight_counts_copies_and_nan_is_missing(name):
    case = EXAMPLES[name]
    gappy, rows = case.data.copy(), [0, 0, 0, 3, 4]
    gappy[2] = np.nan
    for method in ("update", "log_evidence"):
        run = getattr(case.prior, method)
        weighted = run(case.likelihood(ALL), gappy, weights=[3, 0, 1, 1, 1])
        copied = run(case.likelihood(rows), case.data[rows])
        (assert_same if method == "update" else assert_allclose)(weighted, copied)


def test_time_passes_at_a_missing_observation():
    prior, noise = cj.Normal(1, 2), cj.KnownNoise(3)
    found = prior.update(noise, [5, np.nan], discount=0.9)
    assert_same(found, prior.discount(0.9).update(noise, 5).discount(0.9))


def test_a_prior_discounted_past_underflow_is_forgotten():
    belief = cj.Normal(50, 1e-3).update(cj.KnownNoise(2), np.ones(100_000), discount=0.9)
    assert_allclose([belief.mean, belief.sd], [1, 2 * np.sqrt(0.1)])


@pytest.mark.parametrize("name", EXAMPLES)
def test_beliefs_survive_pickling(name):
    prior = EXAMPLES[name].prior
    assert_array_equal(numbers(pickle.loads(pickle.dumps(prior))), numbers(prior))


@pytest.mark.parametrize("name", [*SCALAR, "unknown noise"])
def test_columns_are_separate_series(name):
    case = FAMILIES[name]
    table = np.column_stack([case.data, case.data])
    table[1, 1] = np.nan
    likelihood = case.likelihood(np.arange(5)[:, None])
    together = numbers(case.prior.update(likelihood, table, discount=0.9)).reshape(-1, 2)
    evidence = case.prior.log_evidence(likelihood, table)
    for k, column in enumerate(table.T):
        alone = case.prior.update(case.likelihood(ALL), column, discount=0.9)
        assert_allclose(together[:, k], numbers(alone))
        assert evidence[k] == pytest.approx(case.prior.log_evidence(case.likelihood(ALL), column))


def located(name, unit, offset):
    """A prior, a likelihood and data in other units and at an offset, and the sd of a belief."""
    y, rows, square = offset + unit * np.array(VALUES), offset + unit * np.array(ROWS), unit**2
    first = np.array([offset, 0, 0])
    return {
        "known noise": (cj.Normal(offset - unit, 2 * unit), cj.KnownNoise(unit), y, lambda b: b.sd),
        "unknown noise": (
            cj.NormalInverseGamma(offset - unit, 0.6, 4, 2 * square),
            cj.UnknownNoise(),
            y,
            lambda b: b.scale**0.5,
        ),
        "known covariance": (
            cj.MultivariateNormal([offset, offset], square * SPREAD),
            cj.KnownCovariance(square * NOISE),
            rows,
            lambda b: np.diag(b.cov) ** 0.5,
        ),
        "unknown covariance": (
            cj.NormalInverseWishart([offset, offset], 2, 5, square * SPREAD),
            cj.UnknownCovariance(),
            rows,
            lambda b: np.diag(b.scale) ** 0.5,
        ),
        "regression": (
            cj.MultivariateNormalInverseGamma(first, np.eye(3), 4, 2 * square),
            cj.Regression(DESIGN),
            y,
            lambda b: b.scale**0.5,
        ),
        "mixture": (
            cj.Mixture([cj.Point(offset), cj.Normal(offset, 2 * unit)], [9, 1]),
            cj.KnownNoise(2 * unit),
            y,
            lambda b: b.sd,
        ),
    }[name]


LOCATED = [
    "known noise",
    "unknown noise",
    "known covariance",
    "unknown covariance",
    "regression",
    "mixture",
]


def standardised(name, unit, offset):
    prior, likelihood, data, spread = located(name, unit, offset)
    posterior = prior.update(likelihood, data)
    evidence = prior.log_evidence(likelihood, data) + data.size * np.log(unit)
    return np.hstack([(posterior.mean - prior.mean) / unit, spread(posterior) / unit, evidence])


@pytest.mark.parametrize("name", LOCATED)
@pytest.mark.parametrize(("unit", "offset", "atol"), [(1e-9, 0, 1e-11), (1, 1e8, 3e-7)])
def test_results_hold_in_tiny_units_and_at_a_large_offset(name, unit, offset, atol):
    # At 1e8 the data themselves are rounded by 1e-8.
    assert_allclose(standardised(name, unit, offset), standardised(name, 1, 0), rtol=0, atol=atol)


@pytest.mark.parametrize("name", LOCATED)
@few
@given(exponent=st.floats(-12, 12))
def test_changing_the_units_changes_nothing_else(name, exponent):
    assert_allclose(standardised(name, 10**exponent, 0), standardised(name, 1, 0), atol=1e-10)


@given(exponent=st.floats(-12, 12))
def test_rates_and_variances_follow_their_units(exponent):
    unit, y = 10**exponent, np.array(VALUES)
    waits = cj.Gamma(3, 2 * unit).update(cj.Exponential(), y * unit)
    counts = cj.Gamma(3, 2 * unit).update(cj.Poisson(y * unit), [3, 1, 4, 0, 5])
    variance = cj.InverseGamma(3, 2 * unit**2).update(cj.KnownMean(unit), y * unit)
    assert_allclose([waits.rate, counts.rate], (2 + y.sum()) * unit)
    assert_allclose(variance.scale, (2 + np.sum((y - 1) ** 2) / 2) * unit**2)


def test_long_columns_keep_their_digits_at_a_large_offset():
    noise = np.random.default_rng(1).normal(size=(200_000, 2))
    belief = cj.Flat().update(cj.KnownNoise(1), 1e8 + noise)
    assert_allclose(belief.mean - 1e8, noise.mean(axis=0), rtol=0, atol=1e-7)


def test_columns_may_differ_in_units_by_a_factor_of_1e9():
    units = np.array([1e-9, 1.0])
    square = np.outer(units, units)
    plain = cj.MultivariateNormal([0, 0], SPREAD).update(cj.KnownCovariance(NOISE), ROWS)
    mixed = cj.MultivariateNormal([0, 0], SPREAD * square).update(
        cj.KnownCovariance(NOISE * square), ROWS * units
    )
    assert_allclose(mixed.mean / units, plain.mean)
    assert_allclose(mixed.dist.cov / square, plain.cov)


def test_a_regressor_may_lie_at_an_offset_of_1e8():
    x = np.arange(20.0)
    y = 3 + 0.5 * x + np.random.default_rng(1).normal(size=20)
    vague = cj.MultivariateNormal([0, 0], np.diag([1e30, 1e12]))
    belief = vague.update(cj.RegressionKnownNoise(np.column_stack([np.ones(20), 1e8 + x]), 1), y)
    assert belief.mean[1] == pytest.approx(np.polyfit(x, y, 1)[0], rel=1e-7)


@pytest.mark.parametrize("offset", [0, 1e4])
def test_a_long_regression_equals_its_pieces(offset):
    """Well-conditioned long designs are factored by another route than short ones."""
    x, noise = np.random.default_rng(1).normal(size=(2, 1000))
    design, y = np.column_stack([np.ones(1000), offset + x]), 2 + x + noise
    belief = prior = cj.MultivariateNormalInverseGamma([1, -1], [[2, 0.5], [0.5, 1]], 3, 2)
    for piece in np.split(np.arange(1000), 10):
        belief = belief.update(cj.Regression(design[piece]), y[piece])
    assert_same(belief, prior.update(cj.Regression(design), y))
