"""Models with only discrete unknowns."""

from itertools import product
from types import SimpleNamespace

import numpy as np
import pymc as pm
import pytest
from scipy import stats
from scipy.special import logsumexp, softmax

import closedform as cf
from closedform.sampling.density import enumeration

Y, EFFECTS, PRIOR = np.array([1.3, 2.1]), np.array([0.5, 1.0, 1.5]), np.array([0.2, 0.5, 0.7])
STATES = np.array(list(product((0, 1), repeat=3)))
TOTALS = STATES @ EFFECTS
HEIGHTS = stats.bernoulli.logpmf(STATES, PRIOR).sum(1) + stats.norm.logpdf(Y, TOTALS[:, None]).sum(
    1
)
CHANCES = softmax(HEIGHTS)
MEAN, COV = CHANCES @ STATES, np.cov(STATES.T, aweights=CHANCES, ddof=0)
with pm.Model() as MODEL:
    _z = pm.Bernoulli("z", PRIOR)
    pm.Deterministic("count", _z.sum())
    pm.Normal("y", pm.Deterministic("total", _z @ EFFECTS), observed=Y)


def joint(chances):
    return SimpleNamespace(logpmf=lambda z: np.log(chances[np.ravel_multi_index(z, (2, 2, 2))]))


def claims(chances):
    counts = np.bincount(STATES.sum(axis=1), chances)
    mean, cov = chances @ STATES, np.cov(STATES.T, aweights=chances, ddof=0)
    mixture = stats.Mixture([stats.Normal(mu=total) for total in TOTALS], weights=chances)
    return {
        "marginals": {"z": stats.bernoulli(mean)},
        "one element": {"z[-1]": stats.bernoulli(mean[-1])},
        "joint": {"z": joint(chances)},
        "covariance": {"z": cf.Moments(mean, cov=cov)},
        "a count": {"count": stats.rv_discrete(values=(range(4), counts))},
        "atoms": {"total": SimpleNamespace(cdf=lambda x: (x[..., None] >= TOTALS) @ chances)},
        "a mean": {"total": cf.Moments(chances @ TOTALS)},
        "predictive": {"y": cf.Predictive(mixture)},
    }


@pytest.mark.parametrize("kind", claims(CHANCES))
def test_any_claim_is_checked_exactly_and_needs_no_draws(kind, seed):
    result = cf.assert_agrees(MODEL, claims(CHANCES)[kind], seed=seed)
    assert (result.rests_on, result.health) == (("enumeration",), None)
    assert result.resolution < 2e-6
    assert result.log_evidence.value == pytest.approx(logsumexp(HEIGHTS), abs=1e-12)
    wrong = claims(softmax(HEIGHTS + 1e-4 * STATES[:, 2]))[kind]
    assert cf.verify(MODEL, wrong, seed=seed).verdict == "disagrees"


@pytest.mark.parametrize(
    "wrong",
    [
        {"z": joint(np.prod(np.where(STATES, MEAN, 1 - MEAN), axis=1))},
        {"z": cf.Moments(MEAN, cov=np.diag(np.diag(COV)))},
        {"z": stats.norm(MEAN, np.sqrt(np.diag(COV)))},
        {"z[0]": stats.rv_discrete(values=([0, 1, 2], [1 - MEAN[0], MEAN[0] - 1e-5, 1e-5]))},
    ],
    ids=["independence", "no covariance", "continuous", "mass outside"],
)
def test_right_means_are_not_enough(wrong, seed):
    assert cf.verify(MODEL, wrong, seed=seed).verdict == "disagrees"


def test_a_tolerance_admits_a_normal_approximation_and_no_more():
    with pm.Model() as model:
        pm.Binomial("k", 400, 0.3)

    def verdict(shift):
        claim = stats.norm(120 + shift * 84**0.5, 84**0.5)
        return cf.verify(model, {"k": claim}, tolerance=0.1).verdict

    assert (verdict(0), verdict(0.3)) == ("agrees", "disagrees")


def test_what_is_all_but_certain_raises_no_alarm():
    with pm.Model() as model:
        pm.Normal("y", pm.Deterministic("level", 1e-9 * pm.Bernoulli("z", 0.5)), 3e-11, observed=0)
    chance = np.exp(-((1e-9 / 3e-11) ** 2) / 2)
    cf.assert_agrees(model, {"z": stats.bernoulli(0.0), "level": cf.Moments(1e-9 * chance)})
    assert cf.verify(model, {"level": cf.Moments(1e-15)}).verdict == "disagrees"


def test_a_range_that_depends_on_another_variable():
    with pm.Model() as model:
        pm.Binomial("k", pm.DiscreteUniform("n", 1, 2), 0.5)
    cf.assert_agrees(model, {"k": stats.rv_discrete(values=(range(3), [3 / 8, 1 / 2, 1 / 8]))})


def test_past_the_limit_the_monte_carlo_check_takes_over(monkeypatch, seed):
    monkeypatch.setattr(enumeration, "MAX_STATES", 7)
    right, wrong = ({"z": stats.bernoulli(mean)} for mean in (MEAN, MEAN + 0.05))
    assert cf.verify(MODEL, right, sample=False).verdict == "inconclusive"
    result = cf.assert_agrees(MODEL, right, seed=seed)
    assert result.rests_on == ("monte_carlo",)
    assert "enumeration stops at" in str(result)
    assert cf.verify(MODEL, wrong, seed=seed).verdict == "disagrees"


def test_a_range_with_no_end_is_not_cut_short():
    with pm.Model() as model:
        pm.Poisson("k", 3)
    result = cf.verify(model, {"k": stats.poisson(3)}, sample=False)
    assert (result.verdict, result.unchecked[0].obstacle) == ("inconclusive", "too_many_states")


@pytest.mark.parametrize(
    "form", [stats.binom, lambda n, p: stats.Binomial(n=n, p=p), pm.Binomial.dist]
)
def test_a_pmf_from_any_library(form):
    with pm.Model() as model:
        pm.Binomial("k", 3, 0.3)
    verdicts = [cf.verify(model, {"k": form(3, p)}).verdict for p in (0.3, 0.30001)]
    assert verdicts == ["agrees", "disagrees"]


def test_the_worst_of_many_wrong_claims_leads_and_none_goes_unnamed():
    with pm.Model() as model:
        names = [pm.Bernoulli(f"z{i}", 0.5).name for i in range(6)]
    chances = [0.51, 0.6, 0.6, 0.6, 0.99, 0.5]
    text = str(cf.verify(model, dict(zip(names, map(stats.bernoulli, chances), strict=True))))
    assert text.startswith("Disagrees: the closed form of `z4`")
    assert "These fail too: `z0`" in text
