"""Models with several modes, in single precision, or with more to them than their graphs show."""

import numpy as np
import pymc as pm
import pymc.dims as pmd
import pytensor
import pytensor.tensor as pt
import pytest
from pymc.model.transform.optimization import freeze_model
from scipy import stats

import closedform as cf
from closedform.sampling.graphs import fingerprint
from closedform.sampling.probes import Probes
from closedform.sampling.target import prepare

pytestmark = [pytest.mark.xdist_group("hard models"), pytest.mark.usefixtures("in_full")]


@pytest.fixture
def rng(seed):
    return np.random.default_rng(seed)


def two_modes(weight, place, width, others=0):
    with pm.Model() as model:
        weights = pm.Data("weights", np.array([1 - weight, weight]))
        means, sds = pm.Data("means", np.r_[0.0, place]), pm.Data("sds", np.r_[1.0, width])
        pm.NormalMixture("x", w=weights, mu=means, sigma=sds, initval=0.0)
        if others:
            pm.Normal("others", shape=others)
    parts = [stats.Normal(), stats.Normal(mu=place, sigma=width)]
    return model, stats.Mixture(parts, weights=[1 - weight, weight])


@pytest.mark.parametrize("mode", [(0.2, 25, 1), (0.1, -300, 0.1)])
def test_a_mode_in_the_prior_is_found(mode, rng, seed):
    model, right = two_modes(*mode)
    assert cf.verify(model, {"x": stats.norm()}, seed=seed).verdict == "disagrees"
    draws = {"x": rng.normal(size=(4, 1000))}
    assert cf.compare(draws, {"x": stats.norm()}, model=model).verdict == "disagrees"
    result = cf.verify(model, {"x": right}, seed=seed)
    assert (result.verdict, result.density.holds) == ("inconclusive", True)


def test_with_no_density_check_another_mode_bars_any_verdict(seed):
    model, right = two_modes(0.2, 25, 1, others=5)
    for claim in (stats.norm(), right):
        result = cf.verify(model, {"x": claim}, seed=seed)
        assert result.verdict == "inconclusive"
        assert "another mode near `x = 2" in str(result)
    diagnosis = cf.diagnose(model, seed=seed)
    assert not diagnosis.trusted
    assert (diagnosis.draws["posterior"]["x"] > 20).any()


def test_a_mode_that_only_the_claim_points_to_is_visited(seed):
    model, right = two_modes(1e-9, 1e6, 1, others=5)
    assert cf.verify(model, {"x": stats.norm()}, seed=seed, resolution=0.2).verdict == "agrees"
    with model:  # the data now favour what the prior all but ruled out
        pm.Potential("pull", pt.switch(model["x"] > 1e5, np.log(1e9), 0))
    right = stats.Mixture(right.components, weights=[0.5, 0.5])
    assert cf.verify(model, {"x": right}, seed=seed).verdict == "inconclusive"


def test_a_mode_that_the_likelihood_makes_is_found(seed):
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("x", 4, 10, shape=2).sum() ** 2, 0.5, observed=25.0)
    assert not cf.diagnose(model, seed=seed).trusted


def test_a_mode_at_the_data_is_found(rng):
    with pm.Model() as model:
        x = pm.Normal("x")
        pm.NormalMixture("y", w=[0.99, 0.01], mu=[x, 0], sigma=[0.01, 100], observed=4.5)
    draws = {"x": rng.normal(size=(4, 1000))}
    assert cf.compare(draws, {"x": stats.norm()}, model=model).verdict == "disagrees"


def test_no_probe_goes_where_a_scale_underflows(rng):
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu"), pm.Gamma("sd", 0.001, 0.001), observed=[1.0, 2.0])
    probes = Probes.of(prepare(model, []), np.array([0.0, 1.0]), np.zeros(2), np.ones(2), rng)
    mu, log_sd = np.abs(np.vstack([probes.priors, probes.nearby])).max(axis=0)
    assert (mu > 100, log_sd) == (True, 20)


def test_mass_too_small_to_matter_refutes_nothing(rng):
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", 0, 100), 1, observed=40.0)
    precision = 1 + 1e-4
    cut = stats.truncnorm(-30, np.inf, 40 / precision, precision**-0.5)
    draws = {"mu": cut.rvs((4, 1000), random_state=rng)}
    assert cf.compare(draws, {"mu": cut}, model=model).verdict == "agrees"


def on_own_draws(model, name, right, claims, rng):
    draws = {name: right.rvs((4, 1000), random_state=rng)}
    return [cf.compare(draws, {name: claim}, model=model).verdict for claim in claims]


@pytest.mark.parametrize(("rows", "level"), [(50, 3), (10_000, 0), (10_000, 1000)])
def test_single_precision_data_still_show_a_count_that_is_off_by_one(rows, level, rng):
    y = rng.normal(level, 1, rows).astype("float32")
    with pm.Model() as model:
        pm.Normal("y", pm.Flat("mu"), 1, observed=y)
    right, wrong = (stats.norm(float(y.mean()), n**-0.5) for n in (rows, rows - 1))
    assert on_own_draws(model, "mu", right, [right, wrong], rng) == ["agrees", "disagrees"]


def test_a_regression_solved_in_single_precision(rng):
    design = np.c_[np.ones(200), rng.normal(5, 1, (200, 2))].astype("float32")
    y = (design @ [1, -2, 0.01] + rng.normal(size=200)).astype("float32")
    with pm.Model() as model:
        pm.Normal("y", design @ pm.Normal("b", shape=3), 1, observed=y)
    covs = (np.linalg.inv(design.T @ design + k * np.eye(3, dtype="float32")) for k in (1, 2))
    right, wrong = (stats.multivariate_normal(cov @ design.T @ y, cov) for cov in covs)
    assert on_own_draws(model, "b", right, [right, wrong], rng) == ["agrees", "disagrees"]


def test_single_precision_in_a_parameter_of_either_side(rng):
    right, wrong = (stats.gamma(shape, scale=1 / 7) for shape in (50_000, 50_001))
    with pm.Model() as model:
        pm.Gamma("x", np.float32(50_000), np.float32(7))
    assert on_own_draws(model, "x", right, [right, wrong], rng) == ["agrees", "disagrees"]
    with pm.Model() as model:
        pm.Gamma("x", 50_000, 7)
    claims = [stats.gamma(50_000, scale=scale) for scale in (np.float32(1 / 7), 1 / 7 + 4e-9)]
    assert on_own_draws(model, "x", right, claims, rng) == ["agrees", "disagrees"]


def test_a_model_wholly_in_single_precision(seed):
    with pytensor.config.change_flags(floatX="float32"):
        with pm.Model() as model:
            pm.Poisson("counts", pm.Gamma("rate", 2, 0.5), observed=[3, 1, 4, 1, 5])
        claims = ({"rate": stats.gamma(shape, scale=1 / 5.5)} for shape in (16, 16.01))
        verdicts = [cf.verify(model, claim, seed=seed).verdict for claim in claims]
    assert verdicts == ["agrees", "disagrees"]


def test_an_observed_variable_keeps_its_value_as_a_bound(rng):
    with pm.Model() as model:
        part = pm.Uniform("part", 0, pm.Gamma("total", 5, 1, observed=400.0))
        pm.Normal("y", part, 1, observed=399.5)
    right, wrong = (stats.truncnorm(-mu, 400 - mu, mu) for mu in (399.5, 399.501))
    assert on_own_draws(model, "part", right, [right, wrong], rng) == ["agrees", "disagrees"]
    target = prepare(model, [], {"part": 390.0})
    assert target.surface(target.start[0][None, None])[1][0] == pytest.approx([390])


def test_sums_of_many_terms(rng):
    with pm.Model() as model:
        mu = pm.Normal("mu")
        for i in range(35):
            pm.Normal(f"y{i}", mu, 1, observed=1.0)
        pm.Potential("many", pt.add(*(-((mu - 1) ** 2) / 2 for _ in range(64))))
    right, wrong = stats.norm(0.99, 0.1), stats.norm(0.991, 0.1)
    assert on_own_draws(model, "mu", right, [right, wrong], rng) == ["agrees", "disagrees"]


class Remembering(pytensor.graph.Op):
    __props__ = ()
    itypes, otypes = [pt.dscalar], [pt.dscalar]

    def __init__(self, centre):
        self.centre = centre

    def perform(self, node, inputs, outputs):
        outputs[0][0] = np.asarray(-((inputs[0] - self.centre) ** 2) / 2)


def test_a_black_box_is_never_taken_for_another(rng):
    centre = [0.0]
    wrapped = pytensor.wrap_py([pt.dscalar], [pt.dscalar])(
        lambda x: np.asarray(-((x - centre[0]) ** 2) / 2)
    )
    assert fingerprint([wrapped(pt.dscalar())]) is None
    for centre[0] in (0.0, 5.0):
        with pm.Model() as model:
            pm.Potential("box", Remembering(centre[0])(pm.Flat("mu")))
        right = stats.norm(centre[0])
        assert on_own_draws(model, "mu", right, [right], rng) == ["agrees"]


def test_a_black_box_that_fails_far_out_costs_no_verdict(rng):
    @pytensor.wrap_py([pt.dscalar], [pt.dscalar])
    def solver(x):
        if abs(x) > 20:
            raise RuntimeError("did not converge")
        return np.asarray(-(x**2) / 2)

    with pm.Model() as model:
        pm.Potential("box", solver(pm.Flat("mu")))
    claims = [stats.norm(), stats.norm(0.001)]
    assert on_own_draws(model, "mu", claims[0], claims, rng) == ["agrees", "disagrees"]


def test_a_constant_inside_a_scan_is_part_of_the_model():
    weights, prints = np.ones(3), []
    for weights[0] in (1, 2, 1):
        sums = pytensor.scan(
            lambda row: (row * weights).sum(), sequences=[pt.matrix()], return_updates=False
        )
        prints.append(fingerprint([sums]))
    assert prints[0] == prints[2] != prints[1]


def test_a_frozen_model_is_verified_and_calibrated(seed):
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu"), 1, observed=[2.0])
    frozen = freeze_model(model)
    cf.assert_agrees(frozen, {"mu": stats.norm(1, 0.5**0.5)}, seed=seed, resolution=0.2)
    assert cf.calibrate(frozen, replicates=200, seed=seed).verdict == "agrees"


def test_data_with_dims_are_swapped_in_a_calibration(seed):
    def simulate(rng):
        slope, x = rng.normal(), rng.normal(0, 3, 5)
        return {"slope": slope}, {"x": x, "y": rng.normal(slope * x)}

    with pm.Model(coords={"row": range(5)}) as model:
        x, y = (pmd.Data(name, np.arange(5.0), dims=("row",)) for name in ("x", "rows"))
        pmd.Normal("y", pmd.Normal("slope") * x, 1, observed=y, dims=("row",))
    assert cf.calibrate(model, simulate=simulate, replicates=200, seed=seed).verdict == "agrees"
