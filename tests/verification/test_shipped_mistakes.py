"""Mistakes that people have really shipped: each is caught, and its right version agrees.

Every formula is written out here, and every model states only a prior and a likelihood.
"""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from numpy.linalg import inv, slogdet, solve
from scipy import integrate, stats

import closedform as cf


def tell_apart(model, right, wrong, seed, sample=False):
    """Asserts both verdicts, and returns the kinds of slip that are named for the wrong claim."""
    cf.assert_agrees(model, right, seed=seed, sample=sample)
    result = cf.verify(model, wrong, seed=seed, sample=sample)
    assert result.verdict == "disagrees", result
    return {slip.kind for mistake in result.mistakes for slip in mistake.slips}


def data(name, values):
    return pm.Data(name, np.asarray(values, dtype=float))


def regression(x, y, prior_sd, noise_sd):
    with pm.Model() as model:
        beta = pm.Normal("beta", 0, data("prior_sd", prior_sd), shape=x.shape[1])
        pm.Normal("y", data("x", x) @ beta, data("noise_sd", noise_sd), observed=data("rows", y))
    return model


def flat_mean(y, noise_sd):
    with pm.Model() as model:
        pm.Normal("y", pm.Flat("mu"), data("noise_sd", noise_sd), observed=data("rows", y))
    return model


def normal_inverse_gamma(y, mean, count, shape, scale):
    with pm.Model() as model:
        var = pm.InverseGamma("var", data("shape", shape), data("scale", scale))
        mu = pm.Normal("mu", data("mean", mean), pt.sqrt(var / data("count", count)))
        pm.Normal("y", mu, pt.sqrt(var), observed=data("rows", y))
    return model


class NormalInverseGamma:
    def __init__(self, mean, count, shape, scale):
        self.mean, self.count, self.var = mean, count, stats.invgamma(shape, scale=scale)

    def logpdf(self, mu, var):
        return self.var.logpdf(var) + stats.norm.logpdf(mu, self.mean, np.sqrt(var / self.count))

    def rvs(self, size, random_state):
        var = self.var.rvs(size, random_state)
        return random_state.normal(self.mean, np.sqrt(var / self.count)), var


# Conjugate updates


def test_a_precision_used_as_a_variance(seed):
    x = y = np.arange(1.0, 6.0)
    right, wrong = (stats.norm(x @ y / (x @ x + p), (x @ x + p) ** -0.5) for p in (0.1, 1 / 0.1))
    assert (right.mean(), wrong.mean()) == pytest.approx((0.99819, 0.84615), abs=5e-6)
    model = regression(x[:, None], y, prior_sd=0.1**-0.5, noise_sd=1)
    assert tell_apart(model, {"beta": right}, {"beta": wrong}, seed) == {"prior_miscounted"}


@pytest.mark.parametrize(
    ("sd", "kind"),
    [
        pytest.param(np.sqrt(0.02 / np.sqrt(25)), "rooted_sd", id="rooted twice"),
        pytest.param(1 / np.sqrt(25), "rescaled", id="without the noise scale"),
    ],
)
def test_an_sd_rooted_twice_or_without_the_noise_scale(sd, kind, seed):
    y = np.random.default_rng(0).normal(0.01, 0.02, 25)
    right = stats.norm(y.mean(), 0.02 / np.sqrt(y.size))
    assert right.std() == pytest.approx(0.004)
    wrong = stats.norm(y.mean(), sd)
    assert tell_apart(flat_mean(y, 0.02), {"mu": right}, {"mu": wrong}, seed) == {kind}


def test_a_rate_used_as_a_scale(seed):
    counts = np.array([3, 1, 4, 1, 5])
    with pm.Model() as model:
        pm.Poisson("y", pm.Gamma("rate", alpha=2, beta=0.5), observed=counts)
    shape, rate = 2 + counts.sum(), 0.5 + counts.size
    assert (shape, rate) == (16, 5.5)
    right, wrong = stats.gamma(shape, scale=1 / rate), stats.gamma(shape, scale=rate)
    assert tell_apart(model, {"rate": right}, {"rate": wrong}, seed) == {"inverted"}


def test_sums_of_squares_that_cancel(seed):
    y = 1e8 + np.array([-1.0, 0.0, 1.0])
    centred = 1 + ((y - y.mean()) ** 2).sum() / 2 + 3 / 4 * (y.mean() - 1e8) ** 2 / 2
    mean = (1e8 + y.sum()) / 4
    expanded = 1 + (1e8**2 + (y**2).sum() - 4 * mean**2) / 2
    assert (centred, expanded) == (2, 1)
    right, wrong = (
        {("mu", "var"): NormalInverseGamma(mean, 4, 3.5, s)} for s in (centred, expanded)
    )
    tell_apart(normal_inverse_gamma(y, 1e8, 1, 2, 1), right, wrong, seed)


@pytest.mark.parametrize("weight", [0, 4, 2 / 6], ids=["dropped", "by n", "without n"])
def test_the_prior_disagreement_term_dropped_or_misweighted(weight, seed):
    y = np.array([9.0, 10.5, 11.0, 9.5])

    def scale(weight):
        return 1.5 + ((y - y.mean()) ** 2).sum() / 2 + weight * (y.mean() - 1) ** 2 / 2

    assert scale(2 * 4 / 6) == pytest.approx(56.75)
    right, wrong = (
        {("mu", "var"): NormalInverseGamma((2 * 1 + y.sum()) / 6, 6, 3 + 2, scale(w))}
        for w in (2 * 4 / 6, weight)
    )
    tell_apart(normal_inverse_gamma(y, mean=1, count=2, shape=3, scale=1.5), right, wrong, seed)


def test_a_wishart_scale_updated_where_its_inverse_should_be(seed):
    y = np.array([[0.3, -1.9], [-0.5, 2.4], [0.1, 0.8], [0.9, -3.0], [-0.2, -1.1]])
    scale = np.diag([4, 0.25])
    with pm.Model() as model:
        precision = pm.Wishart("precision", nu=4, V=scale)
        pm.MvNormal("y", np.zeros(2), tau=precision, observed=y)
    right = stats.wishart(4 + 5, inv(inv(scale) + y.T @ y))
    wrong = stats.wishart(4 + 5, scale + y.T @ y)
    tell_apart(model, {"precision": right}, {"precision": wrong}, seed)


# Series


@pytest.mark.parametrize(
    ("on_rows", "on_prior", "kinds"),
    [
        pytest.param(0.8, 0.8**6, {"rescaled"}, id="once too often"),
        pytest.param(1, 1, set(), id="not to the prior"),
    ],
)
def test_a_discount_applied_once_too_often_or_not_to_the_prior(on_rows, on_prior, kinds, seed):
    y, ages = np.array([1.2, -0.4, 2.5, 0.9, 1.7]), np.arange(5)[::-1]
    with pm.Model() as model:
        mu = pm.Flat("mu")
        pm.Potential("prior", 0.8**5 * pm.logp(pm.Normal.dist(-1, 0.5), mu))
        pm.Potential("rows", 0.8**ages * pm.logp(pm.Normal.dist(mu, 2), y))

    def batch(on_rows, on_prior):
        weights = on_rows * 0.8**ages / 2**2
        precision = on_prior / 0.5**2 + weights.sum()
        return stats.norm((-on_prior / 0.5**2 + weights @ y) / precision, precision**-0.5)

    mean, precision = -1, 1 / 0.5**2
    for row in y:
        precision = 0.8 * precision + 1 / 2**2
        mean += (row - mean) / (2**2 * precision)
    right = batch(1, 0.8**5)
    assert (right.mean(), right.var()) == pytest.approx((mean, 1 / precision))
    assert tell_apart(model, {"mu": right}, {"mu": batch(on_rows, on_prior)}, seed) == kinds


def test_a_large_variance_standing_in_for_a_diffuse_prior(seed):
    def check(unit, prior_var):
        y = unit * np.array([1.2, 0.4, 2.5, 1.9])
        with pm.Model() as model:
            level = pm.Flat("level", shape=4)
            drift = pm.Normal.dist(level[:-1], data("drift_sd", 0.5 * unit))
            pm.Potential("drift", pm.logp(drift, level[1:]))
            pm.Normal("y", level, data("noise_sd", unit), observed=data("rows", y))
        mean, var, gains = 0, prior_var, []
        for row in y:
            gains.append(1 / (1 + unit**2 / (var + (0.5 * unit) ** 2)))
            mean, var = mean + gains[-1] * (row - mean), gains[-1] * unit**2
        claim = {"level[-1]": stats.norm(mean, np.sqrt(var))}
        return cf.verify(model, claim, seed=seed, sample=False).verdict, gains

    for unit in (1e-4, 1, 1e6):
        assert check(unit, np.inf) == ("agrees", pytest.approx([1, 5 / 9, 29 / 65, 181 / 441]))
    assert check(1e-4, 1e7)[0] == "agrees"  # in small units the stand-in is harmless
    assert check(1e6, 1e7)[0] == "disagrees"


def test_overlapping_windows_counted_as_fresh(seed):
    days = np.random.default_rng(0).normal(4e-4, 0.01, 1000)
    windows = np.convolve(days, np.ones(20) / 20, "valid")
    right, wrong = (
        stats.norm(w.mean(), 0.01 / np.sqrt(20 * w.size)) for w in (windows[::20], windows)
    )
    assert (right.std(), wrong.std()) == pytest.approx((3.16e-4, 0.71e-4), abs=5e-7)
    tell_apart(flat_mean(days, 0.01), {"mu": right}, {"mu": wrong}, seed)


def test_a_smoother_that_takes_the_wrong_steps_transition(seed):
    y, f = np.array([0.8, 1.9, -0.3, 0.6, 2.2, 1.1]), np.array([0.9, 1.3, -0.5, 0.7, 1.1, 0.4])
    with pm.Model() as model:
        x = pm.Flat("x", shape=6)
        before = pt.concatenate([[pm.Normal("start", 1, 2)], x[:-1]])
        pm.Potential("steps", pm.logp(pm.Normal.dist(f * before, 0.5), x))
        pm.Normal("y", x, 0.8, observed=y)

    def smoothed(ahead):
        m, p, mean, var = np.empty(6), np.empty(6), 1, 2**2
        for t in range(6):
            mean, var = f[t] * mean, f[t] ** 2 * var + 0.5**2
            gain = var / (var + 0.8**2)
            m[t], p[t] = mean, var = mean + gain * (y[t] - mean), (1 - gain) * var
        for t in range(4, -1, -1):
            predicted = f[t + ahead] ** 2 * p[t] + 0.5**2
            gain = p[t] * f[t + ahead] / predicted
            m[t] += gain * (m[t + 1] - f[t + ahead] * m[t])
            p[t] += gain**2 * (p[t + 1] - predicted)
        return stats.norm(m, np.sqrt(p))

    steps = np.eye(6) - np.diag(f[1:], -1)
    shocks = np.diag([0.5**2 + (f[0] * 2) ** 2, *[0.5**2] * 5])
    dense = inv(steps.T @ inv(shocks) @ steps + np.eye(6) / 0.8**2)
    assert smoothed(ahead=1).var() == pytest.approx(np.diag(dense))
    tell_apart(model, {"x": smoothed(ahead=1)}, {"x": smoothed(ahead=0)}, seed)


def test_a_backward_pass_that_takes_the_wrong_steps_transition(seed):
    y = np.array([0.1, 1.4, 0.9, -0.3, 1.8, 0.6])
    rise = np.array([[0.3, 0.3], [0.1, 0.8], [0.6, 0.5], [0.2, 0.9], [0.7, 0.4], [0.05, 0.6]])
    with pm.Model() as model:
        z = [0]
        for t in range(6):
            z.append(pm.Bernoulli(f"z{t}", pt.as_tensor(rise[t])[z[-1]]))
        pm.Normal("y", 1.5 * pt.stack(z[1:]), 0.8, observed=y)
    moves, emitted = np.stack([1 - rise, rise], -1), stats.norm.pdf(y[:, None], [0, 1.5], 0.8)

    def smoothed(ahead):
        forward, backward = emitted * moves[0, 0], np.ones((6, 2))
        for t in range(1, 6):
            forward[t] = forward[t - 1] @ moves[t] * emitted[t]
        for t in range(4, -1, -1):
            backward[t] = moves[t + ahead] @ (emitted[t + 1] * backward[t + 1])
        both = forward * backward
        return {f"z{t}": stats.bernoulli(both[t, 1] / both[t].sum()) for t in range(6)}

    paths = np.indices([2] * 6).reshape(6, -1).T
    before = np.pad(paths[:, :-1], [(0, 0), (1, 0)])
    chances = (moves[range(6), before, paths] * emitted[range(6), paths]).prod(axis=1)
    right = smoothed(ahead=1)
    assert [z.mean() for z in right.values()] == pytest.approx(chances @ paths / chances.sum())
    tell_apart(model, right, smoothed(ahead=0), seed)


# Gaussian processes and evidence


@pytest.mark.parametrize("fault", ["diagonal only", "clipped at 0", "noise on every entry"])
def test_a_covariance_cut_to_its_diagonal_clipped_or_with_noise_everywhere(fault, seed):
    x, y = np.array([-1.0, 0.2, 1.5, -0.4, 0.9, 2.2]), np.array([0.7, -0.3, 1.1])
    k = 1.5 * np.exp(-((x[:, None] - x) ** 2) / (2 * 0.7**2))
    with pm.Model() as model:
        f = pm.MvNormal("f", np.zeros(6), chol=np.linalg.cholesky(k))
        pm.Normal("y", f[:3], 0.3, observed=y)
        pm.Normal("new", f[3:], 0.3)
    weights = solve(k[:3, :3] + 0.3**2 * np.eye(3), k[:3, 3:]).T
    latent = k[3:, 3:] - weights @ k[:3, 3:]
    cov = latent + 0.3**2 * np.eye(3)
    faulty = {
        "diagonal only": np.diag(np.diag(cov)),
        "clipped at 0": cov.clip(0),
        "noise on every entry": latent + 0.3**2,
    }[fault]
    assert cov == pytest.approx(inv(inv(k + 0.3**2 * np.eye(6))[3:, 3:]))
    assert np.diag(faulty) == pytest.approx(np.diag(cov))  # no marginal shows any of them
    right, wrong = ({"new": stats.multivariate_normal(weights @ y, c)} for c in (cov, faulty))
    tell_apart(model, right, wrong, seed)


@pytest.mark.parametrize("fault", ["determinant_sign", "covariance_for_inverse", "two_pi"])
def test_an_evidence_with_a_sign_flipped_an_inverse_forgotten_or_no_two_pi(fault, seed):
    x, y = np.split(np.random.default_rng(0).normal(size=(8, 3)), [2], axis=1)
    y, cov = y[:, 0], 2**2 * x @ x.T + 0.7**2 * np.eye(8)
    constant, volume, fit = 8 * np.log(2 * np.pi), slogdet(cov)[1], y @ solve(cov, y)
    right = -(constant + volume + fit) / 2
    assert right == pytest.approx(stats.multivariate_normal(cov=cov).logpdf(y))
    wrong = {
        "determinant_sign": -(constant - volume + fit) / 2,
        "covariance_for_inverse": -(constant + volume + y @ cov @ y) / 2,
        "two_pi": -(volume + fit) / 2,
    }[fault]
    model = regression(x, y, prior_sd=2, noise_sd=0.7)
    assert tell_apart(model, {"y": cf.Evidence(right)}, {"y": cf.Evidence(wrong)}, seed) == {fault}


# Predictives, decisions and draws


def tell_predictives_apart(model, right, wrong, seed, sample):
    tell_apart(model, {"y": cf.Predictive(right)}, {"y": cf.Predictive(wrong)}, seed, sample)


def test_the_shape_and_scale_of_a_predictive_swapped(seed):
    waits = np.array([0.2, 0.5, 0.3])
    with pm.Model() as model:
        pm.Exponential("y", pm.Gamma("rate", alpha=7, beta=1), observed=waits)
    shape, rate = 7 + waits.size, 1 + waits.sum()
    right, wrong = stats.lomax(shape, scale=rate), stats.lomax(rate, scale=shape)
    assert (right.mean(), wrong.mean()) == pytest.approx((2 / 9, 10))
    tell_predictives_apart(model, right, wrong, seed, sample=True)


def test_a_fresh_rate_for_every_period(seed):
    with pm.Model() as model:
        pm.Poisson("total", 10 * pm.Gamma("rate", alpha=2, beta=1), observed=45)
    right, wrong = stats.nbinom(2, 1 / (1 + 10)), stats.nbinom(2 * 10, 1 / (1 + 1))
    assert (right.mean(), right.var(), wrong.mean(), wrong.var()) == pytest.approx(
        (20, 220, 20, 40)
    )
    # The chance that a prior predictive gives to the data is their evidence, which is exact
    # beside the posterior.
    posterior = {"rate": stats.gamma(2 + 45, scale=1 / (1 + 10))}
    right, wrong = (posterior | {"total": cf.Evidence(d.logpmf(45))} for d in (right, wrong))
    tell_apart(model, right, wrong, seed)


def test_a_predictive_t_given_its_variance_as_its_scale(seed):
    y = np.array([1.0])
    count, shape, scale = 1, 3, 2  # under a flat mean, one row says nothing of the variance
    with pm.Model() as model:
        var = pm.InverseGamma("var", 3, 2)
        pm.Normal("y", pm.Flat("mu"), pt.sqrt(var), observed=y)
    right = stats.t(2 * shape, y.mean(), np.sqrt(scale / shape * (1 + 1 / count)))
    assert right.var() == pytest.approx(2)
    wrong = stats.t(2 * shape, y.mean(), right.var())
    tell_predictives_apart(model, right, wrong, seed, sample=True)


def line_through_three_points():
    x, y = np.array([1.0, 2.0, 3.0]), np.array([0.9, 2.4, 2.7])
    var = 1 / (1 / 2**2 + x @ x / 0.7**2)
    return regression(x[:, None], y, 2, 0.7), x, stats.norm(var * x @ y / 0.7**2, np.sqrt(var))


def test_a_state_variance_counted_twice_in_a_predictive(seed):
    model, x, slope = line_through_three_points()
    right, wrong = (
        stats.norm(x * slope.mean(), np.sqrt(times * x**2 * slope.var() + 0.7**2))
        for times in (1, 2)
    )
    tell_predictives_apart(model, right, wrong, seed, sample=False)


def test_one_noise_draw_shared_by_all_predictive_draws(seed):
    model, x, slope = line_through_three_points()
    predictive = stats.norm(x * slope.mean(), np.sqrt(x**2 * slope.var() + 0.7**2))
    cf.assert_agrees(model, {"y": cf.Predictive(predictive)}, seed=seed, sample=False)
    rng = np.random.default_rng(seed)
    lines = x * slope.rvs((4, 5000, 1), rng)
    for size, verdict in [(lines.shape, "agrees"), (3, "disagrees")]:
        draws = {"y": lines + rng.normal(0, 0.7, size)}
        assert cf.compare(draws, {"y": predictive}, false_alarm=1e-6).verdict == verdict


def test_the_expected_loss_of_the_other_arm(seed):
    with pm.Model() as model:
        p = pm.Beta("p", 1, 1, shape=2)
        pm.Binomial("y", 100, p, observed=[12, 21])
        pm.Deterministic("loss", pt.maximum(p[1] - p[0], 0))  # of choosing the first arm
    first, second = stats.beta(1 + 12, 1 + 88), stats.beta(1 + 21, 1 + 79)

    def loss(chosen, other):
        return integrate.quad(lambda t: chosen.cdf(t) * other.sf(t), 0, 1)[0]

    right, wrong = loss(first, second), loss(second, first)
    assert right - wrong == pytest.approx(9 / 102)
    tell_apart(model, {"loss": cf.Moments(right)}, {"loss": cf.Moments(wrong)}, seed, sample=True)


def test_right_means_with_spreads_five_percent_low(seed):
    posterior = stats.gamma(16, scale=1 / 5.5)
    draws = posterior.rvs((4, 10_000), np.random.default_rng(seed))
    narrow = posterior.mean() + 0.95 * (draws - posterior.mean())
    for values, verdict in [(draws, "agrees"), (narrow, "disagrees")]:
        result = cf.compare({"rate": values}, {"rate": posterior}, false_alarm=1e-6)
        assert result.verdict == verdict
