"""`verify` on models as users write them."""

from collections import deque

import numpy as np
import nutpie
import pymc as pm
import pytensor
import pytest
from scipy import stats

import closedform as cf
from closedform.sampling import rounds as sampling
from closedform.sampling import structure

pytestmark = [pytest.mark.xdist_group("verify"), pytest.mark.usefixtures("in_full")]
COUNTS = np.array([3, 1, 4, 1, 5])
RIGHT = {"rate": stats.gamma(16, scale=1 / 5.5)}


def poisson_model(counts=COUNTS, a=2.0, b=0.5):
    with pm.Model() as model:
        rate = pm.Gamma("rate", pm.Data("a", a), pm.Data("b", b))
        pm.Poisson("y", rate, observed=pm.Data("counts", counts))
    return model


def poisson_exact(counts, a, b):
    return {"rate": stats.gamma(a + counts.sum(), scale=1 / (b + counts.size))}


def normal_model(y, noise_sd):
    with pm.Model() as model:
        pm.Normal("y", pm.Flat("mu"), pm.Data("noise_sd", noise_sd), observed=pm.Data("rows", y))
    return model


@pytest.fixture
def compilations(monkeypatch):
    compiled, compile_model = [], nutpie.compile_pymc_model

    def counting(model, **options):
        compiled.append(model)
        return compile_model(model, **options)

    monkeypatch.setattr(nutpie, "compile_pymc_model", counting)
    return compiled


def test_a_right_formula_agrees_and_gives_the_evidence(seed):
    result = cf.assert_agrees(poisson_model(), RIGHT, seed=seed)
    prior, likelihood = stats.gamma(2, scale=2).logpdf(3), stats.poisson(3).logpmf(COUNTS).sum()
    assert result.density.constant == pytest.approx(prior + likelihood - RIGHT["rate"].logpdf(3))
    assert max(result.resolution, result.sd_resolution) <= 0.05
    assert result.draws["posterior"]["rate"].shape == (4, result.health.length)


def test_a_failure_gives_the_finding_the_numbers_the_cause_and_the_seed(seed):
    with pytest.raises(AssertionError) as failure:
        cf.assert_agrees(poisson_model(), {"rate": stats.gamma(16, scale=5.5)}, seed=seed)
    for part in ("Disagrees: the closed form of `rate`", "MCSE", "rate 5.5", f"seed={seed}"):
        assert part in str(failure.value)


def test_the_seed_settles_the_draws_and_a_wrong_claim_only_ends_them_sooner(seed):
    right, wrong, other = (
        cf.verify(poisson_model(), exact, seed=own).trace.values
        for exact, own in [(RIGHT, seed), ({"rate": stats.gamma(3)}, seed), (RIGHT, seed + 1)]
    )
    np.testing.assert_array_equal(right[..., :1000], wrong)
    assert not np.isin(other, right).any()
    # Neither a chain nor a round may repeat another.
    assert np.unique(right).size == np.count_nonzero(np.diff(right.ravel())) + 1


def test_cases_share_a_compilation_only_where_that_is_safe(compilations, seed):
    cases = {
        "typical": dict(counts=COUNTS, a=2.0, b=0.5),
        "shorter": dict(counts=np.array([0]), a=1.5, b=9.0),
    }
    cf.verify(poisson_model(), RIGHT, seed=seed)
    compilations.clear()
    cf.assert_agrees(cf.Pair("p", exact=poisson_exact, model=poisson_model, cases=cases), seed=seed)
    assert not compilations
    # Whole numbers make integer data, into which 0.5 must not be squeezed.
    cases = {"whole": dict(counts=COUNTS, a=2, b=1)} | cases
    cf.assert_agrees(cf.Pair("p", exact=poisson_exact, model=poisson_model, cases=cases), seed=seed)


def test_a_constant_that_changes_in_place_is_compiled_anew(seed):
    y = np.array([1.0, 2.0, 6.0])
    for _ in range(2):
        with pm.Model() as model:
            pm.Normal("y", pm.Flat("mu"), 3, observed=y)
        cf.assert_agrees(model, {"mu": stats.norm(y.mean(), 3**0.5)}, seed=seed)
        y += 5


def test_editing_a_model_afterwards_does_not_reach_the_cache(monkeypatch, seed):
    monkeypatch.setattr(structure, "_recent", deque())
    draws = {"rate": RIGHT["rate"].rvs((4, 500), random_state=seed)}
    with poisson_model() as edited:
        cf.compare(draws, {"rate": cf.Moments(3)}, model=edited)
        pm.Poisson("more", edited["rate"], observed=[40])
    assert cf.compare(draws, RIGHT, model=poisson_model()).verdict == "agrees"


def test_a_scan_over_data_and_a_plateau_are_sampled(seed):
    with pm.Model() as model:
        centre, rows = pm.Flat("centre"), pm.Data("rows", np.array([-2.0, 3.0]))
        distances = pytensor.scan(
            lambda row, total, centre: total + abs(row - centre),
            sequences=[rows],
            outputs_info=[pm.Data("first", 0.0)],
            non_sequences=[centre],
            return_updates=False,
        )
        pm.Potential("laplace", -distances[-1])
    cf.assert_agrees(model, {"centre": cf.Moments(0.5)}, seed=seed)


def test_set_data_is_followed(seed):
    model = poisson_model()
    cf.assert_agrees(model, RIGHT, seed=seed)
    model.set_data("counts", np.array([40, 50]))
    cf.assert_agrees(model, poisson_exact(np.array([40, 50]), 2, 0.5), seed=seed)


@pytest.mark.parametrize(("offset", "unit"), [(1e8, 1.0), (0, 1e-9), (0, 1e-19), (1e16, 1e15)])
def test_any_units_agree_and_a_tiny_shift_does_not(offset, unit, seed):
    y = offset + unit * np.random.default_rng(seed).normal(size=100)
    model, sd = normal_model(y, unit), unit / 10
    result = cf.assert_agrees(model, {"mu": stats.norm(y.mean(), sd)}, seed=seed)
    shifted = {"mu": stats.norm(y.mean() + 1e-4 * sd, sd)}
    assert cf.compare(result.draws, shifted).verdict == "agrees"
    assert cf.compare(result.draws, shifted, model=model).verdict == "disagrees"


def test_the_density_check_tells_n_from_n_minus_one_at_100_000(seed):
    y = np.random.default_rng(seed).normal(size=100_000)
    model, right = normal_model(y, 1.0), stats.norm(y.mean(), len(y) ** -0.5)
    draws = {"mu": right.rvs((4, 1000), random_state=seed)}
    assert cf.compare(draws, {"mu": right}, model=model).verdict == "agrees"
    wrong = {"mu": stats.norm(y.mean(), (len(y) - 1) ** -0.5)}
    assert cf.compare(draws, wrong, model=model).verdict == "disagrees"
    assert cf.compare(draws, wrong, model=model, tolerance=0.01).verdict == "agrees"


def test_cancellation_inside_the_model_is_no_mismatch(seed):
    counts = np.random.default_rng(seed).poisson(1e9, 200)
    exact = poisson_exact(counts, 2.0, 0.5)
    draws = {"rate": exact["rate"].rvs((4, 1000), random_state=seed)}
    assert cf.compare(draws, exact, model=poisson_model(counts)).verdict == "agrees"


def test_a_wrong_support_is_seen_though_the_draws_hide_it(seed):
    with pm.Model() as model:
        pm.Normal("y", pm.HalfFlat("mu"), 1, observed=[2.8])
    truncated = stats.truncnorm(-2.8, np.inf, 2.8)
    draws = {"mu": truncated.rvs((4, 500), random_state=seed)}
    assert cf.compare(draws, {"mu": truncated}, model=model).verdict == "agrees"
    result = cf.compare(draws, {"mu": stats.norm(2.8)}, model=model)
    assert result.verdict == "disagrees"
    assert "check the support" in str(result)


def test_a_mismatch_disagrees_whatever_the_draws_and_a_match_points_at_them(seed):
    stuck = {"rate": np.full((4, 500), 2.0)}
    assert cf.compare(stuck, RIGHT, model=poisson_model()).verdict == "inconclusive"
    assert cf.compare(stuck, {"rate": stats.gamma(3)}, model=poisson_model()).verdict == "disagrees"
    biased = {"rate": stats.gamma(15, scale=1 / 5.5).rvs((4, 2000), random_state=seed)}
    result = cf.compare(biased, RIGHT, model=poisson_model())
    assert result.verdict == "disagrees"
    assert "suspect the draws" in str(result)


def test_dims_transforms_potentials_deterministics_and_heavy_tails(seed):
    with pm.Model(coords={"fund": ["a", "b"]}) as model:
        means = pm.Normal("means", [0, 5], 2, dims="fund", initval=np.ones(2))
        pm.Potential("pull", -0.5 * means[0] ** 2)
        pm.Deterministic("gap", means[1] - means[0])
        pm.Uniform("share", -1, 3)
        pm.InverseGamma("heavy", 1.5, 1)
    exact = {
        "means": stats.norm([0, 5], [0.8**0.5, 2]),
        "gap": cf.Moments(5, 4.8**0.5),
        "share": stats.uniform(-1, 4),
        "heavy": stats.invgamma(1.5),
    }
    result = cf.assert_agrees(model, exact, seed=seed)
    assert result.density is None
    assert list(result.draws["posterior"]["fund"]) == ["a", "b"]


def test_divergences_are_cured(seed):
    case = dict(counts=np.array([0]), a=1.5, b=1.0)
    cf.assert_agrees(poisson_model(**case), poisson_exact(**case), seed=seed, target_accept=0.5)


def test_a_mode_once_found_is_not_lost(seed):
    with pm.Model() as model:
        x = pm.Flat("x")
        pm.Potential("two wells", -0.5 * ((abs(x) - 30) ** 2))
    result = cf.verify(model, {"x": cf.Moments(30, 1)}, seed=seed, chains=24, draws=100)
    assert result.verdict == "inconclusive"


def test_running_out_of_draws_is_inconclusive(seed):
    result = cf.verify(poisson_model(), RIGHT, seed=seed, max_draws=4000)
    assert (result.verdict, result.health.length) == ("inconclusive", 1000)
    assert "max_draws" in str(result)
    cf.assert_agrees(poisson_model(), RIGHT, seed=seed, max_draws=4000, resolution=0.2)


def test_a_known_failure_passes_only_if_it_is_caught(seed):
    def pair(exact):
        return cf.Pair("p", exact=lambda: exact, model=poisson_model, expect="disagrees")

    assert cf.assert_agrees(pair({"rate": stats.gamma(3)}), seed=seed).verdict == "disagrees"
    with pytest.raises(AssertionError, match="NOT caught"):
        cf.assert_agrees(pair(RIGHT), seed=seed)


def test_pymc_s_own_sampler_gives_the_same_verdicts(seed):
    result = cf.assert_agrees(poisson_model(), RIGHT, seed=seed, sampler="pymc", resolution=0.2)
    assert cf.compare(result.draws, {"rate": stats.gamma(14, scale=1 / 5.5)}).verdict == "disagrees"


def test_diagnose_samples_a_model(seed):
    found = cf.diagnose(poisson_model(), seed=seed)
    assert found.trusted
    assert cf.diagnose(found.draws).trusted
    assert not cf.diagnose(found.draws.isel(chain=[0])).trusted


@pytest.mark.parametrize(
    ("model", "exact", "options", "message"),
    [
        (dict, RIGHT, {}, "expected a pm.Model; got dict"),
        (poisson_model, {"y": stats.norm()}, {}, "'y' is observed"),
        (poisson_model, {"rate": stats.gamma([1, 2])}, {}, r"shape \(\)"),
        (poisson_model, None, {}, "must map"),
        (poisson_model, RIGHT, {"sampler": "stan"}, "sampler must be"),
        (poisson_model, RIGHT, {"chains": 1}, "chains must be"),
        (poisson_model, RIGHT, {"initvals": {"rat": 1}}, "initvals names 'rat'"),
    ],
)
def test_bad_input_is_refused_before_any_sampling(model, exact, options, message, monkeypatch):
    monkeypatch.setitem(sampling.SAMPLERS, "nutpie", pytest.fail)
    with pytest.raises(ValueError, match=message):
        cf.verify(model(), exact, **options)


def test_a_misspelt_option_is_named():
    with pytest.raises(TypeError, match="tolerence"):
        cf.assert_agrees(poisson_model(), RIGHT, tolerence=1)
    with pytest.raises(ValueError, match="unknown option 'tolerence'"):
        cf.verify(cf.Pair("p", exact=lambda: RIGHT, model=poisson_model, options={"tolerence": 1}))


def test_impossible_data_are_named_as_the_likely_cause():
    with pytest.raises(ValueError, match="check the data"):
        cf.verify(poisson_model(np.array([-1])), RIGHT)
