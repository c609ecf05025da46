"""The two stages of `verify`, on a stand-in for NUTS whose faults are known."""

from types import SimpleNamespace

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import closedform as cf
from closedform.draws.trace import Trace
from closedform.sampling import rounds as sampling
from closedform.sampling.modes import Survey
from closedform.verification.design import stage_rate

with pm.Model() as MODEL:
    pm.Potential("not known to be Gaussian", 0 * abs(pm.Normal("x")))
RIGHT = {"x": cf.Moments(0, 1)}


@pytest.fixture
def sampler(monkeypatch):
    """Independent draws. Those of run i have a mean of exactly `means[i]`, if that is given."""

    def install(means=(), repeats=1):
        def draw(target, run, starts, seed):
            values = np.random.default_rng(seed).normal(size=(1, len(starts), run.length))
            values = np.repeat(values, repeats, axis=2)[..., : run.length]
            if len(runs) < len(means):
                values = (values - values.mean()) / values.std() + means[len(runs)]
            runs.append(values)
            return Trace(target.layout, values), list(starts)

        runs = []
        monkeypatch.setitem(sampling.SAMPLERS, "nutpie", draw)
        monkeypatch.setattr(sampling, "survey", lambda *given: Survey((), np.empty((0, 1))))
        return runs

    return install


def verify(exact, seed, **options):
    """One run reaches the resolution, and a mean of 0.035 in it has a z of 5."""
    return cf.verify(MODEL, exact, seed=seed, **{"draws": 5000} | options)


def test_an_alarm_that_fresh_draws_do_not_confirm_is_no_disagreement(sampler, seed, tmp_path):
    runs = sampler([0.035, 0.0])
    result = verify(RIGHT, seed)
    assert result.verdict == "agrees"
    assert [check.statistic for check in result.first_alarms] == ["mean"]
    np.testing.assert_array_equal(result.trace.values, runs[1])
    assert "do not confirm" in str(result)
    assert result.resolution > 0.035  # that of the first stage, which any error must pass too
    cf.save(result, tmp_path / "saved.nc")
    assert cf.load(tmp_path / "saved.nc").first_alarms == result.first_alarms


def test_an_alarm_that_they_confirm_disagrees(sampler, seed):
    runs = sampler([0.035, 0.035])
    result = verify(RIGHT, seed)
    assert (result.verdict, len(runs)) == ("disagrees", 2)
    assert "fresh ones confirm" in str(result)


@pytest.mark.parametrize("claim", [stats.norm(1), cf.Moments(1), cf.Moments(0, 2)])
def test_a_gross_error_ends_the_run_at_once(claim, sampler, seed):
    runs = sampler()
    assert cf.verify(MODEL, {"x": claim}, seed=seed).verdict == "disagrees"
    assert len(runs) == 1


def test_a_short_run_does_not_refute_a_mean_that_a_rare_value_could_mend(sampler, seed):
    sampler()
    result = verify({"x": cf.Moments(0.2)}, seed, draws=1000)
    assert result.verdict == "disagrees"
    assert result.health.length > 1000


def test_a_reference_s_error_is_not_confirmed_by_meeting_it_twice(sampler, seed):
    sampler([0.0] * 9)
    claims = (cf.Moments(errors * 0.02, mean_se=0.02) for errors in (4.2, 6))
    assert [verify({"x": claim}, seed).verdict for claim in claims] == ["agrees", "disagrees"]


def test_the_draws_go_on_until_they_can_refute_rare_distant_mass(sampler, seed):
    sampler()
    distribution = stats.Mixture([stats.Normal(), stats.Normal(mu=100)], weights=[0.9995, 5e-4])
    with_no_density = SimpleNamespace(cdf=distribution.cdf, std=distribution.standard_deviation)
    assert verify({"x": with_no_density}, seed).verdict == "disagrees"


def test_our_own_sampler_cannot_refute_a_density_that_holds(sampler, seed):
    sampler([0.5] * 9)
    result = verify({"x": stats.norm()}, seed)
    assert (result.verdict, result.density.holds) == ("inconclusive", True)
    assert "the sampler has failed" in str(result)
    theirs = cf.compare(result.draws, {"x": stats.norm()}, model=MODEL)
    assert theirs.verdict == "disagrees"


def test_slow_chains_are_not_run_out_where_the_density_holds(sampler, seed):
    sampler(repeats=20)
    proven, unproven = (verify({"x": claim}, seed) for claim in (stats.norm(), cf.Moments(0)))
    assert proven.verdict == unproven.verdict == "agrees"
    assert 3 * proven.health.length < unproven.health.length


def test_each_stage_keeps_to_the_root_of_the_rate(sampler, seed):
    sampler()
    options = dict(false_alarm=0.04, resolution=0.2, draws=500)
    results = [verify(RIGHT, 1000 * seed + i, **options) for i in range(150)]
    alarms = sum(bool(result.first_alarms) for result in results)
    assert 0 < alarms <= stats.binom.isf(1e-6, 150, stage_rate(0.04))
    assert sum(r.verdict != "agrees" for r in results) <= stats.binom.isf(1e-6, 150, 0.04)
    assert results[0].false_alarm == 0.04
    assert verify(RIGHT, seed).false_alarm == 1e-6


def test_the_limit_on_memory_gets_advice_that_helps(sampler, monkeypatch, seed):
    sampler()
    for module in ("sampling.rounds", "verification.verdict"):
        monkeypatch.setattr(f"closedform.{module}.MAX_VALUES", 4000)
    result = verify(RIGHT, seed)
    assert result.verdict == "inconclusive"
    assert "at most 4,000 values" in str(result)
    assert "max_draws" not in str(result)
