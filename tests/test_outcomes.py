"""What holds of every kind of result."""

import inspect
import json
import subprocess
import sys
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from report_examples import Read, normal_draws, plain, tree
from scipy import stats

import closedform as cf
from closedform.exact.conjugate import Normal
from closedform.reporting.blocks import Page, Table
from closedform.reporting.outcome import Broken, exit_status
from closedform.reporting.provenance import Replay
from closedform.reporting.schema import stored
from closedform.series import fit, fit_all, read
from closedform.storage import netcdf

pytestmark = pytest.mark.xdist_group("outcomes")

Y = np.random.default_rng(0).standard_t(4, 80) + 0.3
DAYS = pd.date_range("2021-03-01", periods=80, tz="Europe/Zurich")


def poisson():
    with pm.Model() as model:
        pm.Poisson("y", pm.Gamma("rate", 2, 0.5), observed=[3, 1, 4, 1, 5])
    return model


def simulate(rng):
    mu = rng.normal()
    return {"mu": mu}, {"y": rng.normal(mu, 1, 3)}


NAMES = dict(
    cf=cf,
    fit=fit,
    fit_all=fit_all,
    Normal=Normal,
    model=poisson(),
    exact={"rate": stats.gamma(16, scale=5.5)},
    pair=cf.Pair(
        "p",
        exact=lambda: {"rate": stats.gamma(16, scale=1 / 5.5)},
        model=poisson,
        options={"resolution": 0.15},
    ),
    draws=tree(
        {"rate": stats.gamma.ppf(stats.norm.cdf(normal_draws()), 16, scale=1 / 5.5)},
        log_likelihood={"y": normal_draws(4, 500, 3) * 4},
    ),
    posterior=lambda y: stats.norm(y.sum() / 4, 0.5),
    simulate=simulate,
    y=Y,
    values=pd.Series(Y / 100, DAYS, name="a/b"),
    table=pd.DataFrame({"a": Y, "b": Y[::-1], "c": np.roll(Y, 7)}, DAYS) / 100,
)
CALLS = {
    "verify": "cf.verify(model, exact, seed=seed, chains=3, initvals={'rate': np.float64(2)})",
    "pair": "cf.verify(pair, seed=seed, tune=300)",
    "conditional": "cf.verify(model, exact, seed=seed)",
    "enumerated": "cf.verify(model, exact, seed=seed)",
    "estimated": "cf.verify(model, exact, seed=seed)",
    "generated": "cf.verify(pair, seed=seed)",
    "compare": "cf.compare(draws, exact, model=model, resolution=0.5)",
    "diagnose": "cf.diagnose(model, seed=seed, draws=700)",
    "draws": "cf.diagnose(draws)",
    "calibrate": "cf.calibrate(posterior, simulate=simulate, replicates=60, seed=seed)",
    "swap": "cf.swap_likelihood(y, 'laplace', prior=Normal(0, 2), discount=0.99, seed=seed)",
    "fit": "fit(values, prior_sd=0.01, likelihood='laplace', verify=True, seed=seed)",
    "fit_all": "fit_all(table, half_life=30)",
    "no forgetting": "fit(values, half_life=np.inf)",
}


def labelled(means):
    with pm.Model() as model:
        pm.Normal("y", means()[pm.Bernoulli("z", 0.3, shape=3)], observed=[0.2, 1.0, 3.0])
    return model


OWN_NAMES = {
    "conditional": dict(
        model=labelled(lambda: pm.Normal("mu", shape=2)),
        exact={"mu": cf.Conditional(lambda z: stats.norm(0, np.bincount(z, minlength=2)))},
    ),
    "enumerated": dict(
        model=labelled(lambda: pm.math.constant([0.0, 2.0])),
        exact={"z": stats.bernoulli(0.3), "y": cf.Evidence(-9.0, lower_bound=True)},
    ),
    "estimated": dict(
        exact={"y": cf.Evidence(-10.52), "y[0]": cf.Predictive(cf.Moments(16 / 5.5))}
    ),
    "generated": dict(
        pair=cf.Pair(
            "p",
            exact=lambda a: {"rate": stats.gamma(a, scale=1 / 5.5)},
            model=lambda a: poisson(),
            generate=lambda rng: {"a": rng.uniform(1, 9)},
        )
    ),
}


@cache
def made(kind, seed):
    return eval(CALLS[kind], NAMES | OWN_NAMES.get(kind, {}) | {"seed": seed, "np": np})


@pytest.fixture(params=CALLS)
def kind(request):
    return request.param


@pytest.fixture
def outcome(kind, seed):
    return made(kind, seed)


def test_it_is_an_exported_kind_with_a_status_and_strict_json(outcome):
    assert getattr(cf, type(outcome).__name__) is type(outcome)
    assert type(outcome).__module__.removeprefix("closedform.") in netcdf._RECORDS
    record = json.loads(json.dumps(outcome.to_dict(), allow_nan=False))
    assert record == outcome.to_dict()
    assert record["status"] == outcome.status
    assert outcome.exit_status == {"passed": 0, "failed": 1, "inconclusive": 3}[outcome.status]


def test_its_replay_line_makes_it_again(outcome, kind):
    assert eval(outcome.replay.call, NAMES | OWN_NAMES.get(kind, {})).to_dict() == outcome.to_dict()


def test_it_is_saved_whole(outcome, tmp_path):
    cf.save(outcome, tmp_path / "saved.nc")
    loaded = cf.load(tmp_path / "saved.nc")
    np.testing.assert_equal(plain(loaded), plain(outcome))
    assert (loaded.to_dict(), repr(loaded)) == (outcome.to_dict(), repr(outcome))


def test_every_renderer_takes_it(outcome, tmp_path):
    page = Read(cf.report(outcome, tmp_path / "page.html"))
    assert outcome.replay.call in page.text
    assert page.plots
    markdown = cf.report(outcome, tmp_path / "page.md").read_text()
    assert outcome.replay.call in markdown
    assert markdown.count("](figures/") == len(list(tmp_path.glob("figures/*"))) > 0
    assert outcome._repr_html_().startswith("<div")


def test_a_printed_result_names_the_options_that_were_passed(seed):
    hint = f"Replay with seed={seed}, chains=3, initvals={{'rate': 2.0}}."
    assert repr(made("verify", seed)).endswith(hint)
    assert made("swap", seed).to_dict()["options"]["prior"] == {"mean": 0, "sd": 2}
    assert made("pair", seed).options["resolution"] == 0.15


def test_a_fit_of_a_file_replays_how_it_was_read(tmp_path):
    pd.DataFrame({"a": Y, "b": -Y}).to_csv(path := tmp_path / "it's.csv", index=False)
    found = fit_all(read(path, columns=["b"], kind="percent"), overlap=2)
    assert eval(found.replay.call, NAMES | {"read": read}).to_dict() == found.to_dict()
    cf.save(found, tmp_path / "fit.nc")
    np.testing.assert_equal(plain(cf.load(tmp_path / "fit.nc")), plain(found))


def test_a_mistake_has_its_parameters_as_numbers(seed):
    [mistake] = made("verify", seed).mistakes
    assert mistake.refitted.family == "Gamma"
    assert mistake.refitted.parameters == pytest.approx({"shape": 16, "rate": 5.5})
    assert mistake.claimed.parameters["rate"] == pytest.approx(1 / 5.5)
    assert [(slip.kind, slip.parameters) for slip in mistake.slips] == [("inverted", ("rate",))]


def test_a_diagnosis_has_its_loo_without_a_report(seed):
    diagnosis = made("draws", seed)
    assert diagnosis.status == "passed"
    assert diagnosis.loo[0].unreliable == diagnosis.to_dict()["loo"][0]["unreliable"] == 3
    assert "LOO is unreliable" in repr(diagnosis)


def test_the_worst_outcome_sets_the_exit_status(seed):
    failed, passed = made("verify", seed), made("draws", seed)
    unsure, broken = cf.diagnose({"x": normal_draws(1, 50)}), Broken("b", "agrees", "oops")
    batch = [passed, unsure, broken, failed]
    assert [exit_status(batch[:size]) for size in range(5)] == [0, 0, 3, 2, 1]
    assert cf.PairResult("p", (*made("pair", seed).cases, broken)).verdict == "inconclusive"
    assert cf.PairResult("p", (broken, failed)).page().headline.startswith("Disagrees")


@stored("a test's tally", "heads=successes replay")
@dataclass(frozen=True, repr=False)
class CoinTally(cf.Outcome):
    successes: int
    replay: Replay

    @property
    def status(self):
        return "failed"

    def findings(self):
        return {"heads": self.successes}

    def describe(self):
        return Page("Coin", "It is biased.", [Table(["heads"], [[self.successes]])])


def test_a_new_kind_needs_one_record_and_one_description(tmp_path):
    cf.save(CoinTally(97, Replay.of("toss", "coin", {"n": 100}, {"seed": 3})), tmp_path / "c.nc")
    tally = cf.load(tmp_path / "c.nc")
    assert repr(tally).split() == ["heads", "97", "Replay", "with", "seed=3."]
    assert (tally.to_dict()["heads"], tally.exit_status) == (97, 1)
    assert "97" in tally._repr_html_()
    assert "| 97 |" in cf.report(tally, tmp_path / "c.md").read_text()
    page = Read(cf.report(tally, tmp_path / "c.html"))
    assert ["97"] in page.rows
    assert "toss(coin, seed=3, n=100)" in page.text


@pytest.mark.parametrize("name", ["verify", "calibrate", "diagnose", "swap_likelihood"])
def test_options_are_real_keywords(name):
    parameters = inspect.signature(getattr(cf, name)).parameters
    assert {"seed", "chains", "max_draws"} <= set(parameters)
    assert all(each.kind != each.VAR_KEYWORD for each in parameters.values())


def test_draws_are_compared_diagnosed_saved_and_reported_without_pymc(tmp_path):
    code = """
import sys, numpy as np, closedform as cf
from scipy import stats
draws = {"x": np.random.default_rng(0).normal(size=(4, 500))}
for result in cf.compare(draws, {"x": stats.norm(0, 2)}), cf.diagnose(draws):
    cf.save(result, "x.nc")
    cf.report(cf.load("x.nc"), "x.html")
    print(result)
assert not {"pymc", "pytensor", "nutpie"} & set(sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", code], cwd=tmp_path).returncode == 0
