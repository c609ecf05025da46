"""Fresh copies of observed variables, against SciPy's distributions."""

import tracemalloc

import numpy as np
import pymc as pm
import pymc.dims as pmd
import pytensor.tensor as pt
import pytest
from scipy import stats

from closedform.sampling.predictive.copy import FreshCopy
from closedform.sampling.target import prepare

X = np.array([0.5, 1.0, 2.0])
COV = np.array([[2.0, 0.9, 0.0], [0.9, 1.0, 0.3], [0.0, 0.3, 0.5]])
ONES, COUNTS = np.ones(3), np.ones(3, int)
STEPS = np.arange(3)
LEVELS = np.array([-np.inf, -1.0, 0.0, 0.7, 1.0, 2.5, 4.0, np.inf])[:, None] + np.zeros(3)


def copy_of(observe, name="y"):
    """`observe` is given a positive free variable."""
    with pm.Model(coords={"row": range(3), "column": range(2)}) as model:
        observe(pm.Gamma("a", 2, 2))
    return FreshCopy.of(prepare(model, ()), name)


def between(distribution, low, high):
    below, upto = distribution.cdf(low), distribution.cdf(high)
    return lambda v: ((distribution.cdf(v) - below) / (upto - below)).clip(0, 1)


def with_dims(a):
    return pmd.as_xtensor(a * X, dims=("row",))


def on_rows(values):
    return pmd.as_xtensor(values, dims=("row",))


# The variable, its cdf given `a`, and whether `at_most` has it.
CASES = {
    "normal": (
        lambda a: pm.Normal("y", a * X, a, observed=ONES),
        lambda a: stats.norm(a * X, a).cdf,
        True,
    ),
    "no parent": (lambda a: pm.Normal("y", X, observed=ONES), lambda a: stats.norm(X).cdf, True),
    "poisson": (
        lambda a: pm.Poisson("y", a, observed=COUNTS),
        lambda a: stats.poisson(a).cdf,
        True,
    ),
    "beta-binomial": (
        lambda a: pm.BetaBinomial("y", n=5, alpha=a, beta=X, observed=COUNTS),
        lambda a: stats.betabinom(5, a, X).cdf,
        True,
    ),
    "categorical": (
        lambda a: pm.Categorical("y", pt.stack([1, 2 * a, a * a]) / (1 + a) ** 2, observed=COUNTS),
        lambda a: stats.binom(2, a / (1 + a)).cdf,
        True,
    ),
    "symbolic": (
        lambda a: pm.HalfStudentT("y", nu=4, sigma=a * X, observed=ONES),
        lambda a: between(stats.t(4, 0, a * X), 0, np.inf),
        None,
    ),
    "mixture": (
        lambda a: pm.Mixture(
            "y", [0.3, 0.7], [pm.Normal.dist(a * X), pm.Laplace.dist(0, a)], observed=ONES
        ),
        lambda a: lambda v: 0.3 * stats.norm(a * X).cdf(v) + 0.7 * stats.laplace(0, a).cdf(v),
        True,
    ),
    "one-component mixture": (
        lambda a: pm.NormalMixture("y", [0.3, 0.7], a * np.array([-1, 1]), observed=ONES),
        lambda a: lambda v: 0.3 * stats.norm(-a).cdf(v) + 0.7 * stats.norm(a).cdf(v),
        True,
    ),
    "zero-inflated": (
        lambda a: pm.ZeroInflatedPoisson("y", 0.6, a * X, observed=COUNTS),
        lambda a: lambda v: 0.4 * (v >= 0) + 0.6 * stats.poisson(a * X).cdf(v),
        True,
    ),
    "truncated by its quantiles": (
        lambda a: pm.Truncated("y", pm.Laplace.dist(X, a), 0.2, 3, observed=ONES),
        lambda a: between(stats.laplace(X, a), 0.2, 3),
        True,
    ),
    "truncated by rejection": (
        lambda a: pm.Truncated("y", pm.Poisson.dist(a + X), lower=1, observed=COUNTS),
        lambda a: between(stats.poisson(a + X), 0, np.inf),
        True,
    ),
    "censored": (
        lambda a: pm.Censored("y", pm.Normal.dist(a * X), 0, 2.5, observed=ONES),
        lambda a: lambda v: np.where(v >= 2.5, 1, (v >= 0) * stats.norm(a * X).cdf(v)),
        True,
    ),
    "multivariate": (
        lambda a: pm.MvNormal("y", X, a * COV, observed=ONES),
        lambda a: stats.norm(X, np.sqrt(a * np.diag(COV))).cdf,
        False,
    ),
    "multinomial": (
        lambda a: pm.Multinomial("y", 3, X**a / (X**a).sum(), observed=COUNTS),
        lambda a: stats.binom(3, X**a / (X**a).sum()).cdf,
        False,
    ),
    "random walk": (
        lambda a: pm.GaussianRandomWalk("y", a, a, init_dist=pm.Normal.dist(), observed=ONES),
        lambda a: stats.norm(a * STEPS, np.sqrt(1 + a * a * STEPS)).cdf,
        False,
    ),
    "autoregression": (
        lambda a: pm.AR("y", [a], init_dist=pm.Normal.dist(), observed=ONES),
        lambda a: stats.norm(0, np.sqrt(np.cumsum(a ** (2 * STEPS)))).cdf,
        False,
    ),
    "custom graph": (
        lambda a: pm.CustomDist(
            "y", a, dist=lambda a, size: pm.Normal.dist(a, size=size).exp(), observed=ONES
        ),
        lambda a: stats.lognorm(1, scale=np.exp(a)).cdf,
        True,
    ),
    "custom function that knows no rows": (
        lambda a: pm.CustomDist(
            "y",
            a * X,
            logp=lambda y, m: -((y - m) ** 2),
            random=lambda m, rng, size: m + rng.normal(size=3),
            observed=ONES,
        ),
        lambda a: stats.norm(a * X).cdf,
        False,
    ),
    "dims": (
        lambda a: pmd.Normal("y", with_dims(a), 2, observed=on_rows(ONES)),
        lambda a: stats.norm(a * X, 2).cdf,
        True,
    ),
    "censored dims": (
        lambda a: pmd.Censored(
            "y", pmd.Normal.dist(with_dims(a)), lower=0, upper=None, observed=on_rows(ONES)
        ),
        lambda a: lambda v: (v >= 0) * stats.norm(a * X).cdf(v),
        None,
    ),
    "after another observed one": (
        lambda a: pm.Normal("y", a * pm.Normal("x", a, observed=X), observed=ONES),
        lambda a: stats.norm(a * X).cdf,
        True,
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_draws_and_cdf_follow_the_distribution_at_each_point(case, seed):
    observe, cdf, has_cdf = CASES[case]
    copy, values, elements, count = copy_of(observe), [0.6, 1.7], np.array([2, 0]), 3000
    expected = np.stack([cdf(a)(LEVELS)[:, elements] for a in values])
    points = np.tile(values, count)[:, None]
    drawn = copy.draw(points, elements, np.random.default_rng(seed)).reshape(count, 2, 1, 2)
    # By the DKW inequality, each of the four cdfs strays this far less than once in a million runs.
    assert np.abs((drawn <= LEVELS[:, elements]).mean(axis=0) - expected).max() < 0.05
    found = copy.at_most(points[:2], LEVELS[:, elements], elements)
    assert has_cdf in (None, found is not None)
    if found is not None:
        np.testing.assert_allclose(found, expected, atol=1e-7)


def test_rows_of_a_multivariate_variable_are_independent_and_keep_their_covariance(seed):
    copy = copy_of(lambda a: pm.MvNormal("y", a * X, COV, observed=np.ones((50, 3))))
    drawn = copy.draw(np.ones((40_000, 1)), np.array([30, 31, 91]), np.random.default_rng(seed))
    assert copy.shape == (50, 3)
    np.testing.assert_allclose(np.cov(drawn.T), [[2, 0.9, 0], [0.9, 1, 0], [0, 0, 1]], atol=0.09)


def test_draws_follow_our_seed_and_leave_the_models_generators_alone(seed):
    copy = copy_of(CASES["mixture"][0])
    generator = copy.target.model["y"].owner.inputs[0]
    before = generator.get_value().bit_generator.state
    first, again, other = (
        copy.draw(np.ones((9, 1)), STEPS, np.random.default_rng(own))
        for own in (seed, seed, seed + 1)
    )
    assert np.array_equal(first, again)
    assert np.unique([first, other]).size == 2 * first.size
    assert generator.get_value().bit_generator.state == before


def test_few_rows_of_many_are_drawn_without_the_others(seed):
    rng = np.random.default_rng(seed)
    design, group = rng.normal(size=(100_000, 2)), rng.integers(3, size=100_000)
    with pm.Model() as model:
        mean = pm.Data("x", design) @ pm.Normal("b", shape=2) + pm.Normal("g", shape=3)[group]
        pm.Normal("y", mean, 1e-9, observed=np.zeros(100_000))
    copy, points = FreshCopy.of(prepare(model, ()), "y"), rng.normal(size=(40_000, 5))
    elements = np.array([99_999, 7])
    tracemalloc.start()
    drawn = copy.draw(points, elements, rng)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    expected = points[:, :2] @ design[elements].T + points[:, 2 + group[elements]]
    np.testing.assert_allclose(drawn, expected, atol=1e-7)
    assert peak < 15e6  # one batch of whole rows would be 32 MB


def test_a_change_point_is_followed_and_gives_every_row_its_own_kind(seed):
    with pm.Model() as model:
        when = pm.DiscreteUniform("when", 0, 5)
        pm.Normal("y", pt.switch(np.arange(5) < when, 1.0, 9.0), 1e-9, observed=np.ones(5))
    copy, points = FreshCopy.of(prepare(model, ()), "y"), np.array([[1.0], [4.0]])
    drawn = copy.draw(points, np.arange(5), np.random.default_rng(seed))
    np.testing.assert_allclose(drawn, [[1, 9, 9, 9, 9], [1, 1, 1, 1, 9]], atol=1e-7)
    assert len(set(copy.kinds())) == 5


GROUP = np.array([0, 1, 0, 2, 1, 0])
SIX = np.ones(6)


@pytest.mark.parametrize(
    ("observe", "expected"),
    [
        (lambda a: pm.Normal("y", a, observed=SIX), [0] * 6),
        (lambda a: pm.Normal("y", (a * X)[GROUP], observed=SIX), GROUP),
        (lambda a: pm.Normal("y", np.eye(3)[GROUP] @ (a * X), a, observed=SIX), GROUP),
        (lambda a: pm.Normal("y", (np.eye(3)[GROUP] * X * a).sum(1), observed=SIX), GROUP),
        (lambda a: pm.Normal("y", a * X, observed=np.ones((2, 3))), [0, 1, 2] * 2),
        (lambda a: pm.Normal("y", pm.Normal("b", shape=6), observed=SIX), range(6)),
        (lambda a: pm.Censored("y", pm.Normal.dist(a), None, 2 + GROUP, observed=SIX), GROUP),
        (lambda a: pm.Truncated("y", pm.Laplace.dist(GROUP, a), 0, observed=SIX), GROUP),
        (lambda a: pm.NormalMixture("y", X / X.sum(), a * X, observed=SIX), [0] * 6),
        (lambda a: pm.MvNormal("y", a * X, COV, observed=np.ones((2, 3))), [0, 1, 2] * 2),
        (CASES["random walk"][0], range(3)),
        (CASES["custom function that knows no rows"][0], range(3)),
    ],
)
def test_kinds(observe, expected):
    copy = copy_of(observe)
    kinds = copy.kinds()
    assert np.array_equal(np.equal.outer(kinds, kinds), np.equal.outer(expected, expected))


def transposed(a):
    observed = pmd.as_xtensor(np.ones((2, 3)), dims=("column", "row"))
    mean = with_dims(a) + pmd.as_xtensor(np.array([0.0, 10.0]), dims=("column",))
    pmd.Normal("y", mean, 1e-9, observed=observed, dims=("column", "row"))


@pytest.mark.parametrize(
    ("observe", "mean", "variance"),
    [
        (lambda a: pm.Normal("y", a, a, observed=pm.Data("d", ONES)), 2 * ONES, 4 * ONES),
        (lambda a: pm.Normal("y", a, tau=4, observed=0.3), [2], [0.25]),
        (lambda a: pm.MvNormal("y", X, a * COV, observed=[X, X]), [*X, *X], [4, 2, 1] * 2),
        (transposed, [*2 * X, *2 * X + 10], [1e-18] * 6),
    ],
)
def test_normal_gives_graphs_of_an_earlier_equal_structure(observe, mean, variance, seed):
    earlier, copy, point = copy_of(observe), copy_of(observe), np.array([[2.0]])
    target = copy.target
    assert target.structure is earlier.target.structure
    found = target.structure.at_free_variables(copy.normal())(target.rows(point), target.data)
    np.testing.assert_allclose(found, [[mean], [variance]])
    drawn = copy.draw(point, np.arange(len(mean)), np.random.default_rng(seed))
    assert np.all(np.abs(drawn - mean) < 7 * np.sqrt(variance))


@pytest.mark.parametrize("case", ["censored", "one-component mixture", "custom graph"])
def test_what_is_only_made_of_normals_is_not_normal(case):
    assert copy_of(CASES[case][0]).normal() is None


def test_models_that_differ_in_data_share_a_graph_and_keep_their_data(seed):
    def scaled(x):
        return copy_of(
            lambda a: pm.Normal("y", a * pm.Data("x", x), 1e-9, observed=pm.Data("d", x))
        )

    first, second = scaled(X), scaled(np.arange(5.0))
    assert first._graph is second._graph
    for copy, x in ((first, X), (second, np.arange(5.0))):
        drawn = copy.draw(np.ones((1, 1)), np.arange(len(x)), np.random.default_rng(seed))
        np.testing.assert_allclose(drawn, [x], atol=1e-7)


def test_models_with_equal_densities_keep_their_own_draws(seed):
    def drawing(value):
        options = dict(logp=lambda y, a: -a * y, random=lambda a, rng, size: np.full(size, value))
        return copy_of(lambda a: pm.CustomDist("y", a, **options, observed=ONES))

    copies, rng = [drawing(1.0), drawing(2.0)], np.random.default_rng(seed)
    assert copies[0].target.structure is copies[1].target.structure
    assert [copy.draw(np.ones((1, 1)), STEPS, rng)[0, 0] for copy in copies] == [1, 2]


def test_what_has_no_copy_is_refused():
    with pytest.raises(ValueError, match=r"'a' is not an observed variable.*'y'"):
        copy_of(CASES["normal"][0], "a")
    with pytest.raises(ValueError, match="'y' has no draws"):
        copy_of(lambda a: pm.CustomDist("y", a, logp=lambda y, a: -a * y, observed=ONES))
