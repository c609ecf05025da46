"""Claims on the marginal likelihood, and on a fresh copy of the data."""

from types import SimpleNamespace

import numpy as np
import pymc as pm
import pytest
from scipy import stats
from scipy.special import gammaln

import closedform as cf

pytestmark = pytest.mark.xdist_group("evidence")
COUNTS = np.array([3, 1, 4, 1, 5])
POSTERIOR = stats.gamma(16, scale=1 / 5.5)
EVIDENCE = gammaln(16) + 2 * np.log(0.5) - 16 * np.log(5.5) - gammaln(COUNTS + 1).sum()
FRESH = stats.nbinom(16, 5.5 / 6.5)


def counts_model(counts=COUNTS):
    with pm.Model() as model:
        pm.Poisson("y", pm.Gamma("rate", 2, 0.5), observed=pm.Data("counts", counts))
    return model


def beside_the_posterior(*value, **options):
    exact = {"rate": POSTERIOR, "y": cf.Evidence(*value, **options)}
    return cf.verify(counts_model(), exact, sample=False)


def slips(result):
    return [(s.kind, *s.parameters, s.times) for m in result.mistakes for s in m.slips]


def test_it_is_exact_where_the_posterior_is_and_is_printed_unasked():
    assert beside_the_posterior(EVIDENCE).rests_on == ("density",)
    assert beside_the_posterior(EVIDENCE).verdict == "agrees"
    assert beside_the_posterior(EVIDENCE + 1e-5).verdict == "disagrees"
    assert "-10.5203" in str(cf.verify(counts_model(), {"rate": POSTERIOR}, sample=False))


@pytest.mark.parametrize(
    ("value", "options", "verdict"),
    [
        (-10.52, {}, "agrees"),
        (-10.5203, {}, "agrees"),
        (-10.521, {}, "disagrees"),
        (-10.5, {}, "disagrees"),
        (np.float32(EVIDENCE), {}, "agrees"),
        (np.nan, {}, "disagrees"),
        (-np.inf, {}, "disagrees"),
        (EVIDENCE + 0.12, {"se": 0.03}, "agrees"),
        (EVIDENCE + 0.18, {"se": 0.03}, "disagrees"),
        (EVIDENCE, {"se": 30}, "inconclusive"),
        (EVIDENCE, {"lower_bound": True}, "agrees"),
        (EVIDENCE - 50, {"lower_bound": True}, "agrees"),
        (EVIDENCE + 1e-5, {"lower_bound": True}, "disagrees"),
        (EVIDENCE + 0.05, {"lower_bound": True, "se": 0.03}, "agrees"),
        (np.nan, {"lower_bound": True}, "disagrees"),
        (-np.inf, {"lower_bound": True}, "disagrees"),
    ],
)
def test_what_each_kind_of_value_is_held_to(value, options, verdict):
    result = beside_the_posterior(value, **options)
    assert result.verdict == verdict
    assert str(result).lower().startswith(verdict)


def test_a_hand_written_density_does_not_vouch_for_its_own_constant():
    by_hand = SimpleNamespace(logpdf=lambda rate: POSTERIOR.logpdf(rate) - 1)
    exact = {"rate": by_hand, "y": cf.Evidence(EVIDENCE + 1)}
    result = cf.verify(counts_model(), exact, sample=False)
    assert (result.verdict, result.log_evidence) == ("inconclusive", None)
    assert cf.verify(counts_model(), exact, seed=1).verdict == "disagrees"


def test_slips_in_the_evidence_of_counts():
    dropped = EVIDENCE + gammaln(COUNTS + 1).sum()
    assert slips(beside_the_posterior(dropped)) == [("factorials", None)]
    assert slips(beside_the_posterior(-EVIDENCE)) == [("negated", None)]
    assert not slips(beside_the_posterior(EVIDENCE + 0.3))


def test_slips_in_the_evidence_of_a_gaussian_model():
    rng = np.random.default_rng(0)
    design, y = rng.normal(size=(8, 2)), rng.normal(size=8)
    with pm.Model() as model:
        pm.Normal("y", design @ pm.Normal("beta", 0, 3, shape=2), 0.6, observed=y)
    cov = 9 * design @ design.T + 0.36 * np.eye(8)
    right, volume = stats.multivariate_normal(cov=cov).logpdf(y), np.linalg.slogdet(cov)[1]
    precision = np.linalg.slogdet(design.T @ design / 0.36 + np.eye(2) / 9)[1]
    changes = {
        ("two_pi", 8): 4 * np.log(2 * np.pi),
        ("determinant_sign", "data's", None): volume,
        ("determinant_sign", "posterior", None): precision,
        ("determinant_left_out", "prior", None): np.log(9),
        ("determinant_not_halved", "noise", None): -4 * np.log(0.36),
        ("covariance_for_inverse", None): y @ (np.linalg.inv(cov) - cov) @ y / 2,
    }
    assert cf.assert_agrees(model, {"y": cf.Evidence(right)}).health is None
    for slip, change in changes.items():
        assert slips(cf.verify(model, {"y": cf.Evidence(right + change)})) == [slip]


def test_otherwise_it_is_estimated_to_the_resolution(seed):
    result = cf.assert_agrees(counts_model(), {"y": cf.Evidence(EVIDENCE)}, seed=seed)
    known = result.log_evidence
    assert (known.method, result.rests_on) == ("bridge", ("monte_carlo",))
    assert abs(known.value - EVIDENCE) < 5 * known.error
    assert result.evidence_resolution <= 0.051
    for wrong in (cf.Evidence(EVIDENCE - 0.1), cf.Evidence(EVIDENCE + 0.1, lower_bound=True)):
        assert cf.verify(counts_model(), {"y": wrong}, seed=seed).verdict == "disagrees"
    for right in (cf.Evidence(EVIDENCE - 2, lower_bound=True), cf.Evidence(EVIDENCE - 0.3, se=0.2)):
        cf.assert_agrees(counts_model(), {"y": right}, seed=seed)
    dropped = cf.Evidence(EVIDENCE + gammaln(COUNTS + 1).sum())
    assert slips(cf.verify(counts_model(), {"y": dropped}, seed=seed)) == [("factorials", None)]
    assert cf.verify(counts_model(), {"y": cf.Evidence(np.nan)}, seed=seed).verdict == "disagrees"


def test_with_too_few_draws_there_is_no_estimate_and_no_verdict(seed):
    exact = {"y": cf.Evidence(EVIDENCE)}
    result = cf.verify(counts_model(), exact, seed=seed, max_draws=4000, resolution=1e-3)
    assert result.verdict == "inconclusive"


def test_the_key_must_name_all_the_data():
    with counts_model() as model:
        pm.Potential("more", -model["rate"])
    with pytest.raises(ValueError, match=r"expected \('y', 'more'\); got 'y'"):
        cf.verify(model, {"y": cf.Evidence(-1.0)})
    for bad in (dict(log_evidence=[1.0, 2.0]), dict(log_evidence="1"), dict(log_evidence=1, se=-1)):
        with pytest.raises(ValueError, match="must be"):
            cf.Evidence(**bad)


def test_a_predictive_is_of_a_fresh_copy_and_not_of_the_plug_in(seed):
    result = cf.assert_agrees(counts_model(), {"y": cf.Predictive(FRESH)}, seed=seed)
    assert result.resolution <= 0.05
    plug_in = cf.verify(counts_model(), {"y": cf.Predictive(stats.poisson(16 / 5.5))}, seed=seed)
    assert "not this model's predictive" in str(plug_in)


def test_each_row_is_held_to_its_own_parameters(seed):
    right, wrong = (stats.nbinom([16, 16, 16, 16, last], 5.5 / 6.5) for last in (16, 18))
    cf.assert_agrees(counts_model(), {"y": cf.Predictive(right)}, seed=seed)
    result = cf.verify(counts_model(), {"y": cf.Predictive(wrong)}, seed=seed)
    assert {check.quantity for check in result.checks if check.failed} == {"y[4]"}


def test_identical_rows_are_checked_once(seed):
    counts = np.tile(COUNTS, 4000)
    right = stats.nbinom(2 + counts.sum(), (0.5 + counts.size) / (1.5 + counts.size))
    result = cf.assert_agrees(counts_model(counts), {"y": cf.Predictive(right)}, seed=seed)
    assert len(result.trace.values) == 2


def test_one_distribution_for_rows_that_differ_disagrees():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu"), [1, 1, 1, 1, 1.001], observed=np.zeros(5))
    variance = 1 / (5 + 1 / 1.001**2)
    claim = cf.Predictive(stats.norm(0, np.sqrt(1 + variance)))
    assert cf.verify(model, {"y[:4]": claim}, sample=False).verdict == "agrees"
    assert cf.verify(model, {"y": claim}, sample=False).verdict == "disagrees"


def test_a_joint_predictive_has_the_dependence_that_the_parameter_gives():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu"), observed=[1.0, 2.0])
    for cov, verdict in [(np.eye(2) + 1 / 3, "agrees"), (np.eye(2) * 4 / 3, "disagrees")]:
        claim = cf.Predictive(stats.multivariate_normal([1, 1], cov))
        assert cf.verify(model, {"y": claim}, sample=False).verdict == verdict


def test_both_work_on_a_user_s_draws(seed):
    draws = {"rate": POSTERIOR.rvs((4, 5000), random_state=seed)}
    for right, wrong in [
        (cf.Predictive(FRESH), cf.Predictive(stats.poisson(16 / 5.5))),
        (cf.Evidence(EVIDENCE), cf.Evidence(EVIDENCE + 0.1)),
    ]:
        verdicts = [
            cf.compare(draws, {"y": c}, model=counts_model()).verdict for c in (right, wrong)
        ]
        assert verdicts == ["agrees", "disagrees"]


def test_a_predictive_must_be_on_an_observed_variable():
    with pytest.raises(ValueError, match="'rate' is not an observed variable"):
        cf.verify(counts_model(), {"rate": cf.Predictive(FRESH)})


def test_a_loose_bound_is_not_called_exact_in_the_evidence():
    headline = beside_the_posterior(-1000.0, lower_bound=True).page().headline
    assert headline.endswith(
        "sd would be caught. The lower bound holds, 989 under the log evidence."
    )


def test_single_precision_does_not_pass_a_wrong_evidence():
    design = np.c_[np.ones(31), np.arange(1990, 2021.0)]
    y = np.random.default_rng(0).normal(3, 0.3, 31).astype("float32")
    with pm.Model() as model:
        pm.Normal("y", design @ pm.Normal("b", 0, 100, shape=2), 0.3, observed=y)
    right = cf.verify(model, {"b[0]": cf.Moments(0.0)}, sample=False).log_evidence.value
    for error in (0.06, 0.919):
        assert cf.verify(model, {"y": cf.Evidence(right + error)}, sample=False).verdict != "agrees"
