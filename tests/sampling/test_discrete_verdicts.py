"""Verdicts on models with discrete unknowns, against enumeration and forward-backward passes."""

import discrete_examples as examples
import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from pytensor.compile.ops import wrap_py
from scipy import stats

import closedform as cf
from closedform.sampling import structure
from closedform.sampling.density import enumeration

pytestmark = [
    pytest.mark.xdist_group("discrete"),  # the steps are compiled once
    pytest.mark.filterwarnings("ignore::pymc.exceptions.ImputationWarning"),
    pytest.mark.filterwarnings("ignore:Numba will use object mode"),
]
COARSE = dict(resolution=0.1)
EXAMPLES = {
    "change point": examples.change_point,
    "sticky states in a loop": lambda: examples.hidden_markov(20, loop=True),
    "indicators": lambda: examples.spike_and_slab(6, slab=30.0),
    "population": examples.population,
    "imputed": examples.imputed,
}


@pytest.fixture(autouse=True)
def nothing_is_enumerated(monkeypatch):
    monkeypatch.setattr(enumeration, "MAX_STATES", 0)


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_right_claim_agrees(name, seed):
    cf.assert_agrees(*EXAMPLES[name](), seed=seed, **COARSE)


def test_a_change_point_that_is_off_by_one_is_caught(seed):
    model, exact = examples.change_point()
    years = np.arange(111)
    late = examples.pmf(years + 1, exact["switch"].logpmf(years))
    assert cf.verify(model, {"switch": late}, seed=seed).verdict == "disagrees"


def test_indicators_under_the_wrong_slab_are_caught(seed):
    model, _ = examples.spike_and_slab(6, slab=30.0)
    _, wrong = examples.spike_and_slab(6, slab=10.0)
    assert cf.verify(model, wrong, seed=seed).verdict == "disagrees"


def test_other_data_share_the_compiled_code(seed, monkeypatch):
    model, exact = examples.change_point()
    cf.verify(model, {"switch": exact["switch"]}, seed=seed, **COARSE)
    monkeypatch.setattr(structure, "compile_model", None)
    model, exact = examples.change_point(rates=(1.0, 2.0), data_seed=5)
    assert cf.verify(model, {"switch": exact["switch"]}, seed=seed, **COARSE).verdict == "agrees"


def test_draws_are_integers_that_repeat_and_are_reported(seed, tmp_path):
    model, _ = examples.change_point()
    first, again = (cf.diagnose(model, seed=seed, initvals={"switch": 90}) for _ in range(2))
    drawn = first.draws.posterior
    assert first.trusted
    assert [drawn[name].dtype.kind for name in ("switch", "year", "early")] == ["i", "i", "f"]
    assert (drawn["year"] == drawn["switch"] + 1851).all()
    assert drawn.equals(again.draws.posterior)
    cf.report(first, tmp_path / "report.html")
    cf.save(first, tmp_path / "saved.nc")
    assert cf.load(tmp_path / "saved.nc").draws.posterior["switch"].dtype.kind == "i"


def test_a_black_box_needs_no_gradient(seed):
    @wrap_py(itypes=[pt.lscalar], otypes=[pt.dscalar])
    def penalty(count):
        return np.array(-0.3 * count)

    with pm.Model() as model:
        pm.Potential("penalty", penalty(pm.DiscreteUniform("count", 0, 5)))
        pm.Normal("x", 1, 2)
    exact = {"count": examples.pmf(np.arange(6), -0.3 * np.arange(6)), "x": stats.norm(1, 2)}
    cf.assert_agrees(model, exact, seed=seed, resolution=0.2)


def switches(prior, observed):
    """Each switch is seen through noise, and has the same code whatever the data."""
    with pm.Model() as model:
        on = pm.Bernoulli("on", pm.Data("prior", prior), shape=12)
        equal = pm.math.sum(pm.math.eq(on, on[0])) >= pm.Data("least_alike", observed is None) * 12
        pm.Potential("alike", pm.math.switch(equal, 0, -np.inf))
        seen = pm.Data("seen", np.full(12, 5.0) if observed is None else observed)
        pm.Normal("y", 10 * on, 1, observed=seen)
    return model, stats.bernoulli(1 / (1 + (1 - prior) / prior * np.exp(50 - 10 * seen.eval())))


@pytest.mark.parametrize("doubtful", [0, 3])
def test_what_is_certain_may_stand_still(doubtful, seed):
    model, exact = switches(0.5, np.r_[[5.1] * doubtful, [0.0] * 6, [10.0] * (6 - doubtful)])
    assert cf.verify(model, {"on": exact}, seed=seed, **COARSE).verdict == "agrees"
    wrong = stats.bernoulli(exact.mean().clip(0.05, 1))
    assert cf.verify(model, {"on": wrong}, seed=seed, **COARSE).verdict == "disagrees"


def test_elements_that_lock_each_other_are_not_taken_for_certain(seed):
    model, _ = switches(0.48, None)  # all are off, or with a chance of 0.28 all are on
    result = cf.verify(model, {"on": stats.bernoulli(1e-9)}, seed=seed)
    assert result.verdict == "inconclusive"
    assert "`on[" in str(result)


def test_labels_that_can_be_swapped_are_not_trusted(seed):
    y = np.random.default_rng(0).normal(np.repeat([-5, 5], 10))
    with pm.Model() as model:
        mu = pm.Normal("mu", 0, 5, shape=2)
        pm.Normal("y", mu[pm.Bernoulli("z", 0.5, shape=20)], 1, observed=y)
    diagnosis = cf.diagnose(model, seed=seed, max_draws=12_000)
    assert not diagnosis.trusted
    assert "the discrete `z[" in str(diagnosis)
    assert "by an ordering" in str(diagnosis)


def test_data_that_no_value_explains_are_refused(seed):
    with pytest.raises(ValueError, match="no values of the discrete variables"):
        cf.diagnose(switches(0.5, np.full(12, np.inf))[0], seed=seed)


def test_pymc_s_own_steps_give_a_second_opinion(seed):
    model, exact = switches(0.3, np.linspace(4.9, 5.3, 12))
    options = dict(sampler="pymc", resolution=0.3, draws=500, tune=10, seed=seed)
    result = cf.verify(model, {"on": exact}, **options)
    assert result.verdict == "agrees"
    assert result.draws.posterior["on"].dtype.kind == "i"


def test_the_mean_of_a_label_that_never_moves_is_judged_as_a_count(seed):
    chances = np.array([[0.3, 0.3, 0.4], [1e-7, 1 - 2e-7, 1e-7]])
    with pm.Model() as model:
        pm.Categorical("z", chances)
    means = chances @ np.arange(3)
    cf.assert_agrees(model, {"z": cf.Moments(means)}, seed=seed, **COARSE)
    wrong = {"z": cf.Moments(means + np.array([0, 0.05]))}
    assert cf.verify(model, wrong, seed=seed, **COARSE).verdict == "disagrees"
