"""The exact check of Gaussian models, and above all which models are taken for Gaussian."""

from types import SimpleNamespace

import numpy as np
import pymc as pm
import pymc.dims as pmd
import pytensor
import pytensor.tensor as pt
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pymc.distributions.dist_math import check_parameters
from scipy import stats

import closedform as cf
from closedform.exact import kalman
from closedform.exact.conjugate import Normal
from closedform.sampling.density import gaussian
from closedform.sampling.density.batches import Batched
from closedform.sampling.density.degree import degrees

Y = np.array([0.3, -1.2, 0.8, 2.5, 1.9, 2.2])
STEPS = len(Y)
PATH = kalman.smoothed(Y, noise_sd=0.7, drift_sd=0.5, prior=Normal(0.0, 1e-12))
PRIOR = 0.25 * np.minimum.outer(*[np.arange(1.0, STEPS + 1)] * 2)
COV = np.linalg.inv(np.linalg.inv(PRIOR) + np.eye(STEPS) / 0.49)
MEAN, SD = COV @ Y / 0.49, np.sqrt(np.diag(COV))


def exactly(model, exact, **options):
    return cf.verify(model, exact, sample=False, **options)


def by_scan():
    def step(shock, level):
        return level + 0.5 * shock

    shocks, start = pm.Normal("shocks", shape=STEPS), pt.zeros((), "float64")
    return pytensor.scan(step, [shocks], [start], return_updates=False)


def by_loop():
    levels = [0.0]
    for t in range(STEPS):
        levels.append(pm.Normal(f"x{t}", levels[-1], 0.5))
    return pt.stack(levels[1:])


def by_potential():
    level = pm.Flat("x", shape=STEPS)
    pm.Potential("walk", -pt.sqr(pt.diff(pt.concatenate([[0.0], level]))).sum() / 0.5)
    return level


FIRST = {"init_dist": pm.Normal.dist(0, 0.5), "shape": STEPS}
WALKS = {
    "centred": lambda: pm.GaussianRandomWalk("x", sigma=0.5, **FIRST),
    "autoregression": lambda: pm.AR("x", rho=[1.0], sigma=0.5, **FIRST),
    "non-centred": lambda: 0.5 * pm.Normal("shocks", shape=STEPS).cumsum(),
    "covariance": lambda: pm.MvNormal("x", np.zeros(STEPS), PRIOR),
    "precision": lambda: pm.MvNormal("x", np.zeros(STEPS), tau=np.linalg.inv(PRIOR)),
    "rotated": lambda: np.linalg.cholesky(PRIOR) @ pm.Normal("z", shape=STEPS),
    "dims": lambda: (0.5 * pmd.Normal("shocks", dims="t").cumsum("t")).values,
    "scan": by_scan,
    "loop": by_loop,
    "potential": by_potential,
}


def walk(way="non-centred"):
    with pm.Model(coords={"t": range(STEPS)}) as model:
        pm.Normal("y", pm.Deterministic("level", WALKS[way]()), 0.7, observed=Y)
    return model


@pytest.mark.parametrize("way", WALKS)
def test_a_walk_is_checked_to_a_millionth_however_it_is_written(way):
    model, result = walk(way), exactly(walk(way), {"level": PATH})
    assert (result.verdict, result.rests_on) == ("agrees", ("gaussian",))
    assert result.resolution < 1.01e-6
    nudge = 2e-6 * (np.arange(STEPS) == 3)
    for wrong in (stats.norm(MEAN + nudge * SD, SD), stats.norm(MEAN, SD * (1 - nudge))):
        [check] = exactly(model, {"level": wrong}).exact
        assert (check.wrong, check.gaps[0].quantity) == (1, "level[3]")


NEARLY = {
    "t with 200 degrees": lambda x: pm.StudentT("y", 200, mu=x[0], observed=0.0),
    "t with 1e12 degrees": lambda x: pm.StudentT("y", 1e12, mu=x[0], observed=0.0),
    "wall at 4 sd": lambda x: pm.Potential("wall", pt.switch(x[0] > 4, -np.inf, 0)),
    "wall at 1e9 sd": lambda x: pm.Potential("wall", pt.switch(x[0] > 1e9, -np.inf, 0)),
    "distant spike": lambda x: pm.Potential("spike", 1e9 * pt.exp(-((x[0] - 1e4) ** 2))),
    "faint cube": lambda x: pm.Potential("cube", -1e-15 * (x[0] * x[1] * x[0])),
    "faint fourth power": lambda x: pm.Potential("power", -1e-15 * x[0] ** 4),
    "product in the mean": lambda x: pm.Normal("y", x[0] * x[1], 1e4, observed=0.0),
    "unknown scale": lambda x: pm.Normal("y", 0, 1e4 + x[0], observed=0.0),
    "clipped mean": lambda x: pm.Normal("y", x[0].clip(-50, 50), 1, observed=0.0),
    "rounded mean": lambda x: pm.Normal("y", x[0].astype("int64"), 1e4, observed=0.0),
    "truncated data": lambda x: pm.TruncatedNormal("y", x[0], lower=-30, observed=0.0),
    "censored data": lambda x: pm.Censored("y", pm.Normal.dist(x[0]), None, 9, observed=9.0),
    "a check that can fail": lambda x: pm.Potential("check", check_parameters(0 * x[0], x[0] < 40)),
    "another variable that is bounded": lambda x: pm.Uniform("other", -1e9, 1e9),
    "another that is ordered": lambda x: pm.Normal(
        "other", [-99, 99], transform=pm.distributions.transforms.ordered
    ),
    "another that is discrete": lambda x: pm.Bernoulli("other", 0.5),
    "a product in a scan": lambda x: pm.Potential(
        "scan",
        -1e-12
        * pytensor.scan(
            lambda level, by: level * by,
            outputs_info=[pt.ones((), "float64")],
            non_sequences=[x[0]],
            n_steps=4,
            return_updates=False,
        )[-1],
    ),
    "a black box": lambda x: pm.Potential(
        "box", pytensor.wrap_py([pt.dvector], [pt.dscalar])(lambda x: np.zeros(()))(x)
    ),
}


@pytest.mark.parametrize("name", NEARLY)
def test_a_model_that_is_nearly_gaussian_is_not_taken_for_one(name):
    with pm.Model() as model:
        NEARLY[name](pm.Normal("x", shape=2))
    result = exactly(model, {"x[1]": stats.norm()})
    assert result.verdict == "inconclusive"
    assert [own.obstacle for own in result.unchecked] == ["not_gaussian"]


@pytest.mark.parametrize(
    "bend",
    [
        lambda x: x + 1e-12 * x**2,
        lambda x: 1e6 * pt.tanh(x / 1e6),
        lambda x: pt.maximum(x, -40),
        lambda x: pt.switch(x, x, 0),
        lambda x: x / (1 + 1e-14 * x),
        lambda x: x.astype("float32"),
    ],
)
def test_a_deterministic_that_is_nearly_affine_is_not_taken_for_one(bend):
    with pm.Model() as model:
        pm.Deterministic("bent", bend(pm.Normal("x")))
    result = exactly(model, {"bent": stats.norm()})
    assert (result.verdict, result.unchecked[0].obstacle) == ("inconclusive", "not_affine")


OPERATIONS = [
    lambda a, b: a + b,
    lambda a, b: a * b,
    lambda a, b: a / b,
    lambda a, b: a**2,
    lambda a, b: abs(a),
    lambda a, b: a[::-1].cumsum() - b,
    lambda a, b: a.cumprod(),
    lambda a, b: pt.outer(a, b).sum(axis=0),
    lambda a, b: pt.set_subtensor(a[1], b[0]),
    lambda a, b: pt.switch(a > 1, a, b),
    lambda a, b: pt.linalg.solve(pt.diag(a) + 9 * pt.eye(3), b),
    lambda a, b: pt.sort(a),
    lambda a, b: b[pt.argsort(a)],
]


@given(st.lists(st.tuples(st.sampled_from(OPERATIONS), st.integers(0), st.integers(0)), max_size=4))
def test_a_degree_is_never_too_low(program):
    values = [x := pt.dvector(), pt.constant([1.5, -2.0, 0.25], dtype="float64")]
    for operation, first, second in program:
        values.append(operation(values[first % len(values)], values[second % len(values)]))
    [degree] = degrees(values[-1:], {x: 1})
    if degree < np.inf:
        function = Batched([x], [], values[-1:])
        line = np.array([0.4, -1.1, 2.3]) + np.arange(-4, 5)[:, None] * [1.3, 0.7, -0.9]
        [heights] = function([line], [])
        assert np.diff(heights, degree + 1, axis=0) == pytest.approx(0, abs=1e-7)


def with_a_ridge(width):
    with pm.Model() as model:
        first = pm.Normal("first")
        pm.Deterministic("both", pt.stack([first, first + width * pm.Normal("step")]))
        pm.Normal("other")
    return model


def by_hand(dist):
    return SimpleNamespace(logpdf=lambda x: dist.logpdf(x) + 3)


@pytest.mark.parametrize(
    "claim",
    [
        stats.multivariate_normal,
        lambda mean, cov: cf.Moments(mean, cov=cov),
        lambda mean, cov: by_hand(stats.multivariate_normal(mean, cov)),
    ],
)
def test_an_error_across_a_thin_ridge_is_seen(claim):
    def verdict(mean, width):
        exact = {"both": claim(mean, np.ones((2, 2)) + np.diag([0, width**2]))}
        return exactly(with_a_ridge(1e-4), exact).verdict

    assert verdict([0, 0], 1e-4) == "agrees"
    assert verdict([0, 0], 1.01e-4) == verdict([0, 5e-7], 1e-4) == "disagrees"


@pytest.mark.parametrize(
    "wrong",
    [
        stats.t(1e5, MEAN[2], SD[2] * (1 - 1e-5)),
        stats.truncnorm(-4.5, 4.5, MEAN[2], SD[2]),
        SimpleNamespace(cdf=stats.logistic(MEAN[2], SD[2] * 3**0.5 / np.pi).cdf),
        by_hand(stats.truncnorm(-2, 9, MEAN[2], SD[2])),
        stats.poisson(1),
    ],
)
def test_a_claim_of_another_shape_disagrees(wrong):
    assert exactly(walk(), {"level[2]": wrong}).verdict == "disagrees"


def test_a_tolerance_is_judged_exactly():
    def verdict(claim):
        return exactly(walk(), {"level": claim}, tolerance=0.1).verdict

    assert verdict(stats.norm(MEAN + 0.099 * SD, 1.099 * SD)) == "agrees"
    assert verdict(stats.t(30, MEAN, SD)) == "agrees"
    assert verdict(stats.norm(MEAN + 0.101 * SD, SD)) == "disagrees"
    assert verdict(stats.norm(MEAN, 0.899 * SD)) == "disagrees"
    assert verdict(cf.Moments(MEAN, cov=np.diag(SD**2))) == "disagrees"


def test_a_reference_is_allowed_its_own_error_and_the_resolution_says_so():
    near, far = (cf.Moments(MEAN + z * 1e-3, mean_se=1e-3) for z in (4, 7))
    assert exactly(walk(), {"level": far}).verdict == "disagrees"
    result = exactly(walk(), {"level": near})
    assert result.verdict == "agrees"
    assert result.resolution > 7e-3 / SD.min()
    assert exactly(walk(), {"level": cf.Moments(MEAN, mean_se=0.1)}).verdict == "inconclusive"


def test_single_precision_blunts_the_check_and_the_resolution_says_so():
    result = exactly(walk(), {"level": stats.norm(MEAN.astype("f4"), SD.astype("f4"))})
    assert result.verdict == "agrees"
    assert 1e-4 < result.resolution < 1e-3


def test_where_rounding_is_coarser_than_the_resolution_there_is_no_verdict():
    with pm.Model() as model:
        pm.Normal("x", 1e15, 1.0, shape=2)
    result = exactly(model, {"x": stats.norm(1e15 + 1, 1.0)})
    assert result.verdict == "inconclusive"
    assert "resolves only" in str(result)


def test_the_jitter_of_pymc_s_gaussian_process_is_named():
    x, kernel = np.arange(3.0), np.exp(-(np.subtract.outer(*[np.arange(3.0)] * 2) ** 2) / 2)
    with pm.Model() as model:
        f = pm.gp.Latent(cov_func=pm.gp.cov.ExpQuad(1, 1.0)).prior("f", x[:, None])
        pm.Normal("y", f[:2], 0.1, observed=[1.0, -9.0])

    def exact(kernel):
        gain = np.linalg.solve(kernel[:2, :2] + 0.01 * np.eye(2), kernel[:2]).T
        return {"f": stats.multivariate_normal(gain @ [1, -9], kernel - gain @ kernel[:2])}

    assert exactly(model, exact(kernel + 1e-6 * np.eye(3))).verdict == "agrees"
    assert "jitter" in str(exactly(model, exact(kernel)))
    assert exactly(model, exact(kernel), tolerance=1e-3).verdict == "agrees"


def test_an_improper_posterior_has_no_exact_check():
    with pm.Model() as model:
        pm.Normal("y", pm.Flat("x", shape=2) @ np.array([0.1, 0.7]), observed=Y)
    assert exactly(model, {"x[0]": stats.norm()}).verdict == "inconclusive"


def test_past_the_limit_the_monte_carlo_check_takes_over(monkeypatch, seed):
    monkeypatch.setattr(gaussian, "MAX_ELEMENTS", STEPS - 1)
    result = cf.assert_agrees(walk(), {"level": PATH}, seed=seed)
    assert result.rests_on == ("monte_carlo",)
    assert "the Gaussian check stops at" in str(result)


def test_a_settled_claim_gets_a_short_run_unless_a_full_one_is_asked_for(seed):
    short = cf.assert_agrees(walk(), {"level": PATH}, seed=seed)
    full = cf.assert_agrees(walk(), {"level": PATH}, seed=seed, sample="full")
    assert (short.rests_on, full.rests_on) == (("gaussian",), ("gaussian", "monte_carlo"))
    assert 3 * short.health.size < full.health.size
    starved = cf.assert_agrees(walk(), {"level": PATH}, seed=seed, max_draws=80)
    assert not starved.health.trusted


def test_a_user_s_draws_that_contradict_a_settled_claim_are_blamed(seed):
    rng = np.random.default_rng(seed)
    level = rng.multivariate_normal(MEAN, 1.5 * COV, (4, 1000))
    draws = {"level": level, "shocks": np.diff(level, prepend=0) / 0.5}
    result = cf.compare(draws, {"level": PATH}, model=walk())
    assert result.verdict == "disagrees"
    assert "suspect the draws" in str(result)


def test_under_a_tolerance_the_density_still_informs():
    with pm.Model() as model:
        pm.Normal("x")
    near, far = (exactly(model, {"x": stats.norm(shift)}, tolerance=0.1) for shift in (0.09, 0.11))
    assert (near.verdict, far.verdict, near.density.holds) == ("agrees", "disagrees", False)


@pytest.mark.parametrize(
    ("added", "verdict"), [(0, "agrees"), (1e-2, "disagrees"), (-100, "disagrees")]
)
def test_a_quadratic_in_calendar_years_is_checked_across_its_ridge(added, verdict):
    design = np.vander(np.arange(1990, 2021.0), 3)
    with pm.Model() as model:
        pm.Normal("y", design @ pm.Flat("b", shape=3), 0.3, observed=np.zeros(31))
    root = 0.3 * np.linalg.inv(np.linalg.qr(design)[1])
    result = exactly(
        model, {"b": cf.Moments(np.zeros(3), cov=root @ root.T + np.diag([0, 0, added]))}
    )
    assert result.verdict == verdict
    assert result.resolution > 1e-4
