"""Gibbs steps against the model's joint density."""

from types import SimpleNamespace

import numpy as np
import pymc as pm
import pytest
from scipy import stats
from scipy.special import softmax

import closedform as cf

EFFECTS, ERRORS = np.array([28.0, 8, -3, 7, 12]), np.array([15.0, 10, 16, 11, 18])
with pm.Model() as SCHOOLS:
    _mu, _var = pm.Normal("mu", 1, 5), pm.InverseGamma("var", 3, 4)
    pm.Normal("y", pm.Normal("theta", _mu, _var**0.5, shape=5), ERRORS, observed=EFFECTS)


def theta_step(mu, var):
    precision = 1 / var + 1 / ERRORS**2
    return stats.norm((mu / var + EFFECTS / ERRORS**2) / precision, precision**-0.5)


def mu_step(theta, var, prior=1 / 25):
    precision = prior + 5 / var
    return stats.norm((prior + theta.sum() / var) / precision, precision**-0.5)


def var_step(theta, mu, shape=3 + 5 / 2):
    return stats.invgamma(shape, scale=4 + np.sum((theta - mu) ** 2) / 2)


def check(model, seed, **steps):
    return cf.verify(model, {k: cf.Conditional(f) for k, f in steps.items()}, seed=seed)


def slips(result):
    return [slip.kind for mistake in result.mistakes for slip in mistake.slips]


def test_a_whole_sampler_agrees_with_no_draws(seed):
    result = check(SCHOOLS, seed, theta=theta_step, mu=mu_step, var=var_step)
    assert (result.verdict, result.rests_on, result.health) == ("agrees", ("conditional",), None)
    assert min(own.compared for own in result.exact) >= 50
    assert result.resolution < 2e-6


def test_a_failure_names_the_step_the_state_and_the_right_parameters(seed):
    result = check(SCHOOLS, seed, mu=mu_step, var=lambda theta, mu: var_step(theta, mu, shape=8))
    [right, wrong], [mistake] = result.exact, result.mistakes
    assert (result.verdict, right.holds, wrong.claim) == ("disagrees", True, "var")
    expected = {"shape": 5.5, "scale": var_step(**wrong.state).kwds["scale"]}
    assert mistake.refitted.parameters == pytest.approx(expected)
    for part in ("conditional of `var` is not", "theta = [", "InverseGamma(shape 5.5", "shape 8"):
        assert part in str(result)


@pytest.mark.parametrize(
    ("steps", "slip"),
    [
        (dict(var=lambda theta: var_step(theta, 1.0)), "left_out"),
        (dict(mu=lambda theta, var: mu_step(theta, var, prior=0)), "prior_miscounted"),
        (
            dict(theta=lambda mu, var: stats.norm(*theta_step(mu, var).stats("mv"))),
            "variance_for_sd",
        ),
    ],
)
def test_the_mistake_is_named(steps, slip, seed):
    assert slips(check(SCHOOLS, seed, **steps)) == [slip]


def test_an_error_of_a_hundred_thousandth_is_seen(seed):
    def shifted(theta, var):
        right = mu_step(theta, var)
        return stats.norm(right.mean() + 1e-5 * right.std(), right.std())

    assert check(SCHOOLS, seed, mu=shifted).verdict == "disagrees"


def test_a_step_can_be_on_an_element_or_on_a_block_and_can_take_the_whole_state(seed):
    def one(j):
        return lambda mu, var: stats.norm(*(value[j] for value in theta_step(mu, var).args))

    def block(var):
        precision = np.diag(np.r_[1 / 25 + 5 / var, 1 / var + 1 / ERRORS**2])
        precision[0, 1:] = precision[1:, 0] = -1 / var
        cov = np.linalg.inv(precision)
        return stats.multivariate_normal(cov @ np.r_[1 / 25, EFFECTS / ERRORS**2], cov)

    steps = {
        "theta[2]": one(2),
        ("mu", "theta"): block,
        "var": lambda **state: var_step(state["theta"], state["mu"]),
    }
    cf.assert_agrees(SCHOOLS, {key: cf.Conditional(f) for key, f in steps.items()}, seed=seed)
    assert check(SCHOOLS, seed, **{"theta[2]": one(1)}).verdict == "disagrees"


def test_a_density_written_by_hand_needs_no_constant_and_no_rvs(seed):
    def step(power):
        def by_hand(theta, mu):
            scale = var_step(theta, mu).kwds["scale"]
            return SimpleNamespace(logpdf=lambda var: -power * np.log(var) - scale / var)

        return by_hand

    assert check(SCHOOLS, seed, var=step(6.5)).verdict == "agrees"
    assert check(SCHOOLS, seed, var=step(5.5)).verdict == "disagrees"


def test_a_wrong_support_is_seen_from_either_side(seed):
    def model(prior):
        with pm.Model() as model:
            pm.Normal("y", prior("x") + pm.Normal("other"), 1, observed=0.5)
        return model

    def free(other):
        return stats.norm(0.5 - other)

    def positive(other):
        return stats.truncnorm(other - 0.5, np.inf, 0.5 - other)

    verdicts = [
        check(model(prior), seed, x=step).verdict
        for prior in (pm.Flat, pm.HalfFlat)
        for step in (free, positive)
    ]
    assert verdicts == ["agrees", "disagrees", "disagrees", "agrees"]


def test_marginals_claim_that_the_elements_are_independent(seed):
    with pm.Model() as model:
        pm.MvNormal("x", np.zeros(2), [[1, 0.5], [0.5, 1]])
    assert check(model, seed, x=lambda: stats.norm(np.zeros(2))).verdict == "disagrees"


DATA = np.r_[np.linspace(-9, -7, 30), np.linspace(-1, 1, 30), np.linspace(7, 9, 30)]
with pm.Model() as MIXTURE:
    _z = pm.Categorical("z", pm.Dirichlet("w", [30.0, 20, 40]), shape=len(DATA))
    pm.Normal("y", pm.Normal("mu", 2, 100, shape=3)[_z], 1, observed=DATA)


def label_step(w, mu):
    chances = softmax(np.log(w) + stats.norm.logpdf(DATA[:, None], mu), axis=1)
    return SimpleNamespace(logpmf=lambda z: np.log(chances[np.arange(len(DATA)), z]))


def means_step(z, counted=lambda counts: counts):
    precision = counted(np.bincount(z, minlength=3)) + 1e-4
    return stats.norm((np.bincount(z, DATA, 3) + 2e-4) / precision, precision**-0.5)


def weights_step(z):
    return stats.dirichlet(np.bincount(z, minlength=3) + np.array([30, 20, 40]))


def test_a_mixture_s_sampler_agrees(seed):
    assert check(MIXTURE, seed, z=label_step, mu=means_step, w=weights_step).verdict == "agrees"


@pytest.mark.parametrize(
    "counted",
    [
        lambda counts: np.maximum(counts, 1),
        lambda counts: counts**2 / counts,
        lambda counts: np.where(counts == 1, 2, counts),
        lambda counts: counts + 0 * (1 // int(counts.min())),
    ],
    ids=["empty taken for one", "empty gives NaN", "one taken for two", "empty raises"],
)
def test_a_bug_in_a_corner_that_no_run_would_reach_is_found(counted, seed):
    result = check(MIXTURE, seed, z=label_step, mu=lambda z: means_step(z, counted))
    [_, wrong] = result.exact
    assert result.verdict == "disagrees"
    assert wrong.wrong < wrong.compared
    assert np.bincount(wrong.state["z"], minlength=3).min() <= 1


def test_wrong_labels_are_shown_as_chances(seed):
    result = check(MIXTURE, seed, z=lambda mu: label_step(np.ones(3), mu))
    assert (result.verdict, slips(result)) == ("disagrees", ["left_out"])
    assert "chance of" in str(result)


@pytest.mark.parametrize(("last", "verdict"), [(12, "agrees"), (11, "disagrees")])
def test_a_change_point_that_cannot_be_the_last_day_is_caught(last, verdict, seed):
    counts, days = np.array([4, 5, 4, 6, 3, 5, 4, 4, 2, 3, 1, 2]), np.arange(12)
    with pm.Model() as model:
        day, rate = pm.DiscreteUniform("day", 0, 12), pm.Gamma("rate", 2, 1, shape=2)
        pm.Poisson("y", pm.math.where(days < day, rate[0], rate[1]), observed=counts)

    def step(rate):
        values = np.arange(last + 1)
        heights = stats.poisson.logpmf(counts, np.where(days < values[:, None], *rate)).sum(axis=1)
        return stats.rv_discrete(values=(values, softmax(heights)))

    assert check(model, seed, day=step).verdict == verdict


def test_a_count_with_no_upper_end(seed):
    with pm.Model() as model:
        pm.Poisson("missed", pm.Gamma("rate", 20, 1) * 0.7)
        pm.Poisson("seen", model["rate"] * 0.3, observed=4)
    steps = dict(rate=lambda missed: stats.gamma(24 + missed, scale=1 / 2))
    assert check(model, seed, **steps, missed=lambda rate: stats.poisson(0.7 * rate)).as_expected
    assert not check(model, seed, missed=lambda rate: stats.poisson(0.7 * rate, loc=1)).as_expected


def test_a_wrong_step_fails_a_run_whose_other_claim_is_right(seed):
    with pm.Model() as model:
        pm.Normal("b", pm.Normal("a"))
    exact = {"a": stats.norm(), "b": cf.Conditional(lambda a: stats.norm(a, 2))}
    assert cf.verify(model, exact, seed=seed, sample=False).verdict == "disagrees"


@pytest.mark.parametrize(
    ("exact", "message"),
    [
        (
            {"mu": lambda tau: stats.norm()},
            "takes 'tau'; expected the model's other free variables",
        ),
        ({"mu": lambda mu: stats.norm()}, "takes 'mu'"),
        ({"y": lambda mu: stats.norm()}, "must be on free variables"),
        ({"mu": lambda var: 3.0}, "got float"),
        ({"mu": lambda var: cf.Moments(0, 1)}, "a density or a pmf"),
        ({"theta": lambda var: stats.norm(np.zeros(3))}, "shape"),
    ],
)
def test_a_step_that_cannot_be_judged_is_refused(exact, message, seed):
    with pytest.raises(ValueError, match=message):
        check(SCHOOLS, seed, **exact)


def test_a_conditional_takes_a_function_and_a_model():
    with pytest.raises(ValueError, match="takes a function"):
        cf.Conditional(stats.norm())
    with pytest.raises(ValueError, match="needs the model"):
        cf.compare({"mu": np.zeros((2, 9))}, {"mu": cf.Conditional(stats.norm().median)})


@pytest.mark.parametrize("total", [1, 10])
def test_a_block_of_counts_that_leaves_a_class_out_is_caught(total, seed):
    with pm.Model() as model:
        pm.Multinomial("z", total, pm.Dirichlet("w", np.ones(3)))
    assert check(model, seed, z=lambda w: stats.multinomial(total, w)).verdict == "agrees"
    for chances in (lambda w: [1, 0, 0], lambda w: w * [1, 1, 0] / w[:2].sum()):
        result = check(model, seed, z=lambda w, f=chances: stats.multinomial(total, f(w)))
        assert result.verdict == "disagrees"


def test_a_harmless_underflow_excuses_nothing(seed):
    x, y = np.linspace(0, 50, 600), np.random.default_rng(0).normal(size=600)
    with pm.Model() as model:
        b = pm.Normal("b", 0, tau=pm.Gamma("t", 2, 2))
        pm.Normal("y", b * np.exp(-((x - 10) ** 2)), 1, observed=y)

    def step(prior):
        def conditional(t):
            h = np.exp(-((x - 10) ** 2))
            return stats.norm(h @ y / (h @ h + prior(t)), (h @ h + prior(t)) ** -0.5)

        return conditional

    priors = (lambda t: t, lambda t: max(t, 1), lambda t: 1 + np.sqrt(t - 1) ** 2)
    verdicts = [check(model, seed, b=step(prior)).verdict for prior in priors]
    assert verdicts == ["agrees", "disagrees", "disagrees"]


@pytest.mark.parametrize(
    ("cut", "far", "verdict"),
    [
        (0, np.inf, "agrees"),
        (1e-3, np.inf, "disagrees"),
        (-1e-3, np.inf, "disagrees"),
        (0, 4, "disagrees"),
    ],
)
def test_the_latent_step_of_a_probit_must_be_cut_at_zero(cut, far, verdict, seed):
    x = np.linspace(-1, 1, 40)
    y = np.sin(7 * x) + x > 0
    with pm.Model() as model:
        z = pm.Normal("z", pm.Normal("b") * x, 1, initval=np.where(y, 1.0, -1.0))
        pm.Potential("y", pm.math.switch(pm.math.eq(z > 0, y), 0, -np.inf))

    def step(b):
        return stats.truncnorm(np.where(y, cut - b * x, -np.inf), np.where(y, far, -b * x), b * x)

    assert check(model, seed, z=step).verdict == verdict


@pytest.mark.parametrize("offset", range(6))
def test_labels_from_large_log_densities_raise_no_alarm(offset, seed):
    y = np.array([-1.3, -0.8, 0.4, 1.9, 2.6])
    with pm.Model() as model:
        z = pm.Bernoulli("z", pm.Beta("w", 2, 3), shape=5)
        mu, var = pm.Normal("mu", 0, 100, shape=2), pm.InverseGamma("var", 0.01, 0.01, shape=2)
        pm.Normal("y", mu[z], var[z] ** 0.5, observed=y)

    def step(w, mu, var):
        joint = np.log([1 - w, w]) + stats.norm.logpdf(y[:, None], mu, var**0.5)
        return stats.bernoulli(np.exp(joint[:, 1] - np.logaddexp(*joint.T)))

    assert check(model, seed + offset, z=step).verdict == "agrees"


def test_a_sparse_dirichlet_is_judged_though_its_draws_underflow(seed):
    counts = np.r_[5, 2, np.zeros(28, int)]
    with pm.Model() as model:
        pm.Multinomial("y", 7, pm.Dirichlet("w", np.full(30, 1e-3)), observed=counts)
    verdicts = [
        check(model, seed, w=lambda a=a: stats.dirichlet(counts + a)).verdict for a in (1e-3, 2e-3)
    ]
    assert verdicts == ["agrees", "disagrees"]


def test_rounding_in_an_ill_conditioned_step_is_no_disagreement(seed):
    design, y = np.vander(np.arange(1990, 2021.0), 3), np.sin(np.arange(31))
    with pm.Model() as model:
        pm.Normal(
            "y", design @ pm.Flat("b", shape=3), pm.InverseGamma("var", 3, 1) ** 0.5, observed=y
        )
    centre = np.linalg.lstsq(design, y)[0]

    def step(var):
        return stats.multivariate_normal(
            centre, stats.Covariance.from_precision(design.T @ design / var)
        )

    result = check(model, seed, b=step)
    assert result.verdict != "disagrees"
    assert result.resolution > 1e-4
