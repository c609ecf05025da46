"""Bridge sampling on exact draws, against evidences in closed form or by enumeration."""

from itertools import product

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import signal, special, stats

from closedform.draws.trace import as_trace
from closedform.sampling.target import prepare
from closedform.verification.montecarlo.bridge import _cautious_mean, log_evidence
from closedform.verification.montecarlo.limits import z_limit

SIZE = (4, 1000)
Y = np.array([0.3, -1.2, 2.0, 0.7])
COUNTS = np.array([3, 1, 4, 1, 5, 9, 8, 12, 7])


def estimate(case, rng):
    """A case adds its variables to the model, and returns exact draws and the log evidence."""
    with pm.Model() as model:
        draws, exact = case(rng)
    return log_evidence(prepare(model, ()), as_trace(draws), rng), exact


def log_gamma_poisson(counts, shape=2.0, rate=0.5):
    after = shape + counts.sum()
    kernel = special.gammaln(after) - after * np.log(rate + len(counts))
    prior = shape * np.log(rate) - special.gammaln(shape)
    return kernel + prior - special.gammaln(counts + 1).sum()


def normal_mean(unit, offset=0.0):
    def case(rng):
        pm.Normal("y", pm.Normal("m", offset, unit), unit, observed=offset + unit * Y)
        exact = stats.multivariate_normal(cov=np.eye(4) + 1).logpdf(Y) - 4 * np.log(unit)
        return {"m": offset + unit * rng.normal(Y.sum() / 5, 5**-0.5, SIZE)}, exact

    return case


def log_scale(rng):
    pm.Poisson("y", pm.Gamma("rate", 2, 0.5), observed=COUNTS)
    return {"rate": rng.gamma(2 + COUNTS.sum(), 1 / 9.5, SIZE)}, log_gamma_poisson(COUNTS)


def interval(rng):
    pm.Binomial("y", 9, (pm.Uniform("x", 2, 7) - 2) / 5, observed=1)
    return {"x": 2 + 5 * rng.beta(2, 9, SIZE)}, np.log(1 / 10)


def simplex(rng):
    prior, counts = np.array([0.5, 2, 1, 3]), np.array([[0, 4, 1, 2], [5, 0, 0, 2]])
    pm.Multinomial("y", 7, pm.Dirichlet("p", prior, shape=(2, 4)), observed=counts)
    draws = np.stack([rng.dirichlet(prior + row, SIZE) for row in counts], axis=2)
    return {"p": draws}, stats.dirichlet_multinomial.logpmf(counts, prior, 7).sum()


def zero_sum(rng):
    pm.Normal("y", pm.ZeroSumNormal("x", 2, shape=4), observed=Y)
    draws = rng.normal(0.8 * Y, 0.8**0.5, (*SIZE, 4))
    exact = stats.multivariate_normal(cov=4 * (np.eye(4) - 1 / 4) + np.eye(4)).logpdf(Y)
    return {"x": draws - draws.mean(axis=-1, keepdims=True)}, exact


def correlation_factors(rng, size):
    """Those of a Wishart with `size + 3` degrees of freedom, which are LKJ with eta = 2."""
    matrices = stats.wishart(size + 3, np.eye(size)).rvs(SIZE, rng)
    factors = np.linalg.cholesky(matrices)
    return factors / np.linalg.norm(factors, axis=-1, keepdims=True)


def cholesky_correlation(rng):
    pm.LKJCorr("factor", n=3, eta=2)
    return {"factor": correlation_factors(rng, 3)}, 0.0


def cholesky_covariance(rng):
    pm.LKJCholeskyCov("packed", n=3, eta=2, sd_dist=pm.Gamma.dist(3, 2), compute_corr=False)
    factors = rng.gamma(3, 1 / 2, (*SIZE, 3, 1)) * correlation_factors(rng, 3)
    return {"packed": factors[..., *np.tril_indices(3)]}, 0.0


def wishart(rng):
    scale = np.array([[2, 0.5], [0.5, 1]])
    pm.Wishart("precision", nu=5, V=scale)
    return {"precision": stats.wishart(5, scale).rvs(SIZE, rng)}, 0.0


def ordered(rng):
    """PyMC does not renormalise, so one of the six orders is left."""
    pm.Normal("x", shape=3, transform=pm.distributions.transforms.ordered, initval=[-1, 0, 1])
    return {"x": np.sort(rng.normal(size=(*SIZE, 3)))}, -np.log(6)


def flat(rng):
    pm.Normal("y", 4 * pm.Flat("m"), observed=1.0)
    return {"m": rng.normal(1, 1, SIZE) / 4}, -np.log(4)


def angles(rng):
    """One lies across the cut at pi, and one goes all the way round."""
    pm.VonMises("angle", 3.0, np.array([5, 0.2]))
    return {"angle": rng.vonmises(3.0, [5, 0.2], (*SIZE, 2))}, 0.0


def heavy_tails(rng):
    pm.Cauchy("x", 0, 1, shape=3)
    return {"x": rng.standard_cauchy((*SIZE, 3))}, 0.0


def walls(rng):
    pm.Potential("wall", pt.switch(pm.Normal("x", shape=3) > 1, 0, -np.inf))
    return {"x": stats.truncnorm(1, np.inf).rvs((*SIZE, 3), rng)}, 3 * stats.norm.logsf(1)


def thin_ridge(rng):
    pm.Normal("y", pm.Gamma("x", 3, 1), 1e-7)
    x = rng.gamma(3, 1, SIZE)
    return {"x": x, "y": rng.normal(x, 1e-7)}, 0.0


def straight_ridge(rng):
    pm.Normal("y", pm.Laplace("x", 0, 1), 1e-7)
    x = rng.laplace(size=SIZE)
    return {"x": x, "y": rng.normal(x, 1e-7)}, 0.0


def many_skewed(rng):
    pm.Gamma("x", 2, 1, shape=200)
    return {"x": rng.gamma(2, 1, (*SIZE, 200))}, 0.0


def change_point(rng):
    when, rates = pm.DiscreteUniform("when", 1, 8), pm.Gamma("rates", 2, 0.5, shape=2)
    pm.Poisson("y", rates[(np.arange(9) >= when).astype(int)], observed=COUNTS)
    each = [log_gamma_poisson(COUNTS[:k]) + log_gamma_poisson(COUNTS[k:]) for k in range(1, 9)]
    k = rng.choice(np.arange(1, 9), SIZE, p=special.softmax(each))
    total = COUNTS.cumsum()[k - 1]
    shape, rate = np.stack([total, COUNTS.sum() - total], -1), np.stack([k, 9 - k], -1)
    draws = {"when": k, "rates": rng.gamma(2 + shape, 1 / (0.5 + rate))}
    return draws, special.logsumexp(each) - np.log(8)


def labels(rng):
    means = pm.Normal("means", [-1, 1], 1)
    pm.Normal("y", means[pm.Categorical("z", [0.5, 0.5], shape=4)], observed=Y)
    states = np.array(list(product([0, 1], repeat=4)))
    each = [
        stats.multivariate_normal(2 * z - 1, np.eye(4) + (z == z[:, None])).logpdf(Y)
        for z in states
    ]
    z = rng.choice(states, SIZE, p=special.softmax(each))
    members = np.stack([1 - z, z], axis=-2)
    precision = 1 + members.sum(axis=-1)
    draws = {"means": rng.normal((members @ Y + [-1, 1]) / precision, precision**-0.5), "z": z}
    return draws, special.logsumexp(each) - np.log(16)


def only_indicators(rng):
    pm.Normal("y", 3 * pm.Bernoulli("on", 0.2, shape=4), observed=Y)
    on, off = 0.2 * stats.norm(3).pdf(Y), 0.8 * stats.norm.pdf(Y)
    return {"on": rng.random((*SIZE, 4)) < on / (on + off)}, np.log(on + off).sum()


def certain(rng):
    pm.Normal("y", 100 * pm.Bernoulli("on", 0.2), observed=100.0)
    return {"on": np.ones(SIZE, int)}, np.log(0.2) + stats.norm.logpdf(0)


def wide_count(rng):
    pm.Binomial("y", pm.Poisson("n", 1e8), 1e-7, observed=7)
    return {"n": 7 + rng.poisson(1e8 - 10, SIZE)}, stats.poisson(10).logpmf(7)


def wide_index(rng):
    chances = np.linspace(0.1, 0.9, 300)
    pm.Bernoulli("y", pt.as_tensor(chances)[pm.DiscreteUniform("k", 0, 299)], observed=1)
    return {"k": rng.choice(300, SIZE, p=chances / chances.sum())}, np.log(0.5)


CASES = {
    "tiny units": normal_mean(1e-9),
    "huge units": normal_mean(1e9),
    "offset": normal_mean(1.0, 1e8),
} | {
    case.__name__: case
    for case in (
        *(log_scale, interval, simplex, zero_sum, cholesky_correlation, cholesky_covariance),
        *(wishart, ordered, flat, angles, heavy_tails, walls, straight_ridge, many_skewed),
        *(change_point, labels, only_indicators, certain, wide_count, wide_index),
    )
}


@pytest.mark.parametrize("name", CASES)
def test_the_evidence_is_within_a_small_error(name, seed):
    found, exact = estimate(CASES[name], np.random.default_rng(seed))
    limit = z_limit(1e-6, found.moments, found.ess)
    assert abs(found.sampled - exact) < limit * found.mcse + found.slack
    assert found.mcse < (0.05 if name == "many_skewed" else 0.025)
    assert limit < 12
    assert found.slack < 1e-4


def standard_normal(size):
    with pm.Model() as model:
        pm.Normal("x", shape=size)
    return prepare(model, ())


def test_the_error_is_the_spread_of_estimates_from_correlated_chains(seed):
    """Ignoring the autocorrelation, or judging the fit on its own draws, fails this."""
    target, rng, scores = standard_normal(20), np.random.default_rng(seed), []
    for _ in range(100):
        noise = rng.standard_normal((*SIZE, 20))
        noise[:, 1:] *= np.sqrt(1 - 0.8**2)
        found = log_evidence(target, as_trace({"x": signal.lfilter([1], [1, -0.8], noise, 1)}), rng)
        scores.append(found.sampled / found.mcse)
    assert abs(np.mean(scores)) < 0.5
    assert 0.6 < np.std(scores) < 1.35


def test_a_faint_slow_drift_counts_in_the_error(seed):
    """ArviZ's error alone gives these a spread of about 1.9."""
    rng = np.random.default_rng(seed)
    drifts = signal.lfilter([0.02], [1, -0.99], rng.normal(size=(600, *SIZE)))
    found = np.array([_cautious_mean(drift + rng.normal(size=SIZE)) for drift in drifts])
    assert np.std(found[:, 0] / found[:, 1]) < 1.45


def test_a_value_too_rare_to_be_drawn_is_within_the_error(seed):
    def rare(rng):
        pm.Bernoulli("on", 1e-3)
        return {"on": np.zeros(SIZE, int)}, 0.0  # as in one run of fifty

    found, exact = estimate(rare, np.random.default_rng(seed))
    assert abs(found.sampled - exact) < 2 * found.mcse


def test_a_thousand_elements_need_only_a_few_draws_each(seed):
    rng = np.random.default_rng(seed)
    found = log_evidence(
        standard_normal(1000), as_trace({"x": rng.normal(size=(*SIZE, 1000))}), rng
    )
    assert abs(found.sampled) < 6 * found.mcse < 0.4


def test_a_million_draws_are_thinned(seed):
    rng = np.random.default_rng(seed)
    found = log_evidence(standard_normal(1), as_trace({"x": rng.normal(size=(1, 10**6, 1))}), rng)
    assert abs(found.sampled) < 7 * found.mcse < 1e-3
    assert found.ess <= 200_000


def funnels(rng):
    pm.Normal("x", 0, pt.exp(pm.Normal("v", 0, 3, shape=20)), shape=(5, 20))
    v = rng.normal(0, 3, (*SIZE, 20))
    return {"v": v, "x": np.exp(v)[:, :, None] * rng.normal(size=(*SIZE, 5, 20))}, 0.0


def spoiled(change):
    def case(rng):
        draws, exact = log_scale(rng)
        return {"rate": change(draws["rate"])}, exact

    return case


def through_a_wall(draw):
    def case(rng):
        draws, exact = walls(rng)
        draws["x"][0, draw] = 0
        return draws, exact

    return case


NO_ESTIMATE = {
    "the first draw beyond a wall": through_a_wall(0),
    "the last draw beyond a wall": through_a_wall(-1),
    "funnels": funnels,
    "a thin curved ridge": thin_ridge,
    "constant": spoiled(np.ones_like),
    "short chains": spoiled(lambda x: x[:, :20]),
    "stuck for long": spoiled(lambda x: x[:, :10].repeat(100, axis=1)),
    "an early draw out of range": spoiled(lambda x: np.where(np.arange(1000) == 3, -1, x)),
    "a late draw out of range": spoiled(lambda x: np.where(np.arange(1000) == 900, -1, x)),
}


@pytest.mark.parametrize("name", NO_ESTIMATE)
def test_there_is_no_estimate_where_its_error_is_unknown(name, seed):
    assert estimate(NO_ESTIMATE[name], np.random.default_rng(seed))[0] is None
