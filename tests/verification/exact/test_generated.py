"""`sample=False`, and a pair's random cases."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import nutpie
import pandas as pd
import pymc as pm
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from random_pairs import PAIRS
from scipy import stats

import closedform as cf
from closedform.verification.generated import as_source


@pytest.fixture(autouse=True, scope="module")
def nothing_is_compiled():
    with pytest.MonkeyPatch.context() as patch:
        patch.delattr(nutpie, "compile_pymc_model")
        yield


def model(y, a=2.0):
    with pm.Model() as model:
        pm.Poisson("y", pm.Gamma("rate", pm.Data("a", a), 0.5), observed=pm.Data("counts", y))
    return model


def exact(y, a=2.0, rows=len):
    return {"rate": stats.gamma(a + y.sum(), scale=1 / (0.5 + rows(y)))}


def generate(rng):
    return dict(y=rng.poisson(1, rng.integers(1, 40)), a=rng.uniform(0.5, 4))


def pair(exact, **options):
    return cf.Pair(
        "p", exact=exact, model=model, **{"generate": generate, "generated": 30} | options
    )


@pytest.mark.parametrize("name", PAIRS)
def test_right_formulas_raise_no_alarm_in_any_units(name, seed):
    [result] = cf.assert_agrees(replace(PAIRS[name], generated=6), seed=seed).results
    assert (result.generated.count, result.health) == (6, None)


def test_the_smallest_failing_case_is_ready_to_paste(seed):
    def without_zeros(y, a):
        return exact(y, a, rows=np.count_nonzero)

    [result] = cf.verify(pair(without_zeros), seed=seed).results
    case = eval(result.generated.case, {"np": np})
    assert (result.verdict, case["y"].tolist()) == ("disagrees", [0])
    assert result.generated.case in str(result)
    pasted = pair(without_zeros, generate=None, cases={"found": case})
    assert cf.verify(pasted, sample=False).verdict == "disagrees"
    assert cf.verify(pair(without_zeros), seed=seed).results[0].generated == result.generated


def test_a_formula_that_breaks_in_a_corner_disagrees_there(seed):
    def dividing(y, a):
        return exact(y, a, rows=lambda y: len(y) * (len(y) // 9) / (len(y) // 9))

    [result] = cf.verify(pair(dividing, generated=100), seed=seed).results
    assert result.verdict == "disagrees"
    assert "ZeroDivisionError" in str(result)


def test_any_other_error_comes_with_its_case(seed):
    with pytest.raises(ValueError, match=r"KeyError.*The generated case was \{'y': np.array"):
        cf.verify(pair(lambda y, a: {}["rate"]), seed=seed)


def test_a_claim_with_no_exact_check_is_never_passed(seed):
    result = cf.verify(pair(lambda y, a: {"rate": cf.Moments(-1.0)}, generated=3), seed=seed)
    assert (result.verdict, result.status) == ("inconclusive", "inconclusive")


def test_named_cases_come_first(seed):
    both = pair(exact, cases={"typical": dict(y=np.array([3, 1]))}, options={"sample": False})
    assert [r.name for r in cf.assert_agrees(both, seed=seed).results] == [
        "p/typical",
        "p/generated",
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (dict(generate=3), "generate must be a function"),
        (dict(generated=0), "from 1 to 100,000"),
        (dict(generated=10**9), "from 1 to 100,000"),
        (dict(cases={"generated": {}}), "no other case"),
        (dict(generate=lambda rng: [1]), "must return a case"),
        (dict(options={"sample": "no"}, cases={"a": dict(y=np.ones(1))}), "sample must be"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        cf.verify(pair(exact, **options))


@given(st.lists(st.integers(0, 10**6), min_size=1, max_size=20), st.floats(1e-2, 1e3))
def test_inside_hypothesis(y, a):
    cf.assert_agrees(model(np.array(y), a), exact(np.array(y), a), sample=False, seed=1)


@given(
    arrays(st.sampled_from(["f8", "f4", "i8", "i4", "?"]), st.sampled_from([(), (0, 2), (2, 3)]))
)
def test_source_gives_the_value_back(array):
    case = {"a": array, "b": [array.sum() * 0, (1,), None, "it's"]}
    with np.errstate(all="ignore"):
        again = eval(as_source(case), {"np": np})
    np.testing.assert_equal(again, case)
    assert (again["a"].dtype, again["a"].shape) == (array.dtype, array.shape)


def test_source_gives_pandas_back():
    table = pd.DataFrame({"a": [0.1, 1 / 3]}, pd.to_datetime(["2020-01-01", "2020-01-03"]))
    again = eval(as_source([table, table["a"]]), {"np": np, "pd": pd})
    assert again[0].equals(table)
    assert again[1].equals(table["a"])


def with_prior(prior):
    with pm.Model() as model:
        prior("x")
    return model


def by_hand(dist):
    return SimpleNamespace(logpdf=dist.logpdf)


@pytest.mark.parametrize("form", [lambda dist: dist, by_hand], ids=["SciPy", "a logpdf alone"])
@pytest.mark.parametrize(
    ("prior", "wrong"),
    [
        (pm.HalfNormal, stats.norm()),
        (pm.Normal, stats.halfnorm()),
        (pm.Normal, stats.truncnorm(-3.5, 9)),
        (
            lambda x: pm.Potential("wall", pm.math.switch(pm.Normal(x, initval=1) > 0, 0, -np.inf)),
            stats.truncnorm(0.03, np.inf),
        ),
        (lambda x: pm.TruncatedNormal(x, lower=-2.0), stats.norm()),
        (lambda x: pm.NormalMixture(x, [0.9, 0.1], [0, 60], [1, 1], initval=0), stats.norm()),
        (lambda x: pm.Normal(x, 1e9, 1e-3), stats.norm(1e9, 1.01e-3)),
    ],
)
def test_with_no_draws_a_wrong_support_or_a_missed_mode_is_still_seen(prior, wrong, form, seed):
    result = cf.verify(with_prior(prior), {"x": form(wrong)}, sample=False, seed=seed)
    assert result.verdict == "disagrees"


@pytest.mark.parametrize(("centre", "sd"), [(0, 1e-9), (1e9, 1e3), (-5, 1e9)])
def test_a_logpdf_alone_is_found_in_any_units(centre, sd, seed):
    with pm.Model() as far:
        pm.StudentT("y", 4, mu=pm.Flat("x"), sigma=sd, observed=float(centre))
    cf.assert_agrees(far, {"x": by_hand(stats.t(4, centre, sd))}, sample=False, seed=seed)
    wrong = {"x": by_hand(stats.t(4, centre + 1e-3 * sd, sd))}
    assert cf.verify(far, wrong, sample=False, seed=seed).verdict == "disagrees"
