"""Every pair is sampled once, and its draws then serve for wrong twins and planted faults too."""

import re
from dataclasses import replace

import numpy as np
import pytest
from planted_faults import FAULTS

import closedform as cf
from closedform.catalogue import find_pairs
from closedform.claims.claim import resolve
from closedform.sampling.target import prepare
from closedform.verification.exact.density import (
    Precision,
    check_density,
    choose,
    covers_model,
    model_density,
)

PAIRS = {pair.name: pair for pair in find_pairs()}
NUMBER = re.compile(r"-?\d+\.?\d*(?:e[+-]?\d+)?")
PARAMETERS = ("mean", "sd", "cov", "count", "df", "shape", "rate", "scale", "alpha", "beta")


def on_one_worker(name):
    """Pairs from one file mostly share their compiled models."""
    exact = getattr(PAIRS[name].exact, "func", PAIRS[name].exact)
    return pytest.param(name, marks=pytest.mark.xdist_group(exact.__module__.rpartition(".")[2]))


@pytest.mark.parametrize("name", [on_one_worker(name) for name in PAIRS])
def test_pair(name, seed):
    pair = PAIRS[name]
    results = cf.assert_agrees(pair, seed=seed).results
    for result in (result for result in results if result.verdict == "agrees"):
        assert result.resolution <= 0.05
        assert not result.sd_resolution > 0.05
        assert not result.cdf_resolution > 0.035
    cases, rng = list(pair.cases.values()), np.random.default_rng(seed)
    if pair.expect == "agrees":
        chosen = rng.integers(len(cases))
        assert_wrong_twins_are_caught(pair, cases[chosen], results[chosen], rng)
    for fault in (fault for fault in FAULTS if fault.pair == name):
        assert_fault_is_named(fault, pair, cases[fault.case], results[fault.case])


def assert_wrong_twins_are_caught(pair, case, result, rng):
    exact, trace = pair.exact(**case), result.trace
    claim = resolve(exact, trace.layout, rng)[0]
    position = rng.choice(claim.positions)
    own = trace.values[position]
    twins = [own + 0.1 * own.std()]
    if not np.isnan(result.sd_resolution):
        twins.append(own.mean() + (own - own.mean()) / 1.1)
    for twin in twins:
        values = trace.values.copy()
        values[position] = twin
        assert cf.compare(replace(trace, values=values), exact).verdict == "disagrees"

    target = prepare(pair.model(**case), trace.layout.shapes)
    assert covers_model(claim, target) == (result.density is not None)
    if result.density:
        # On a simplex or a symmetric matrix, a shift towards another draw keeps to the support.
        points = trace.values[claim.positions].reshape(len(claim.positions), -1).T
        step = points[np.argmax(points[:, 0])] - points.mean(axis=0)
        step *= 1e-4 / np.max(np.abs(step) / points.std(axis=0))
        shifted = replace(
            claim.distribution, logpdf=lambda at: claim.distribution.logpdf(at - step)
        )
        model = model_density(claim, target)
        wrong, precision = replace(claim, distribution=shifted), Precision.of(claim, target)
        assert not check_density(wrong, model, choose(points), precision, rng).holds


def assert_fault_is_named(fault, pair, case, result):
    key, right = next(iter(pair.exact(**case).items()))
    found = cf.compare(result.trace, {key: fault.wrong(right, case)}, model=pair.model(**case))
    told = f"{fault.name}: {found}"
    assert found.verdict == "disagrees", told
    causes = [line for line in found.causes if line.startswith("This would explain it")]
    assert len(causes) == (fault.cause is not None), told
    if causes:
        assert all(fault.cause in cause for cause in causes[0].split("; or ")), told
    if fault.refitted:
        assert shows_parameters(found.causes[0], right), told


def shows_parameters(sentence, right):
    if element := re.match(r".* `\w+\[(\d+)\]` (?:follow about|is) Normal\((.*)\)", sentence):
        index = int(element[1]) if np.ndim(right.mean) else ()
        mean, sd = np.asarray(right.mean)[index], np.asarray(right.sd)[index]
        return np.allclose([*map(float, NUMBER.findall(element[2]))], [mean, sd], 0, 0.06 * sd)
    shown = np.array([*map(float, NUMBER.findall(sentence.partition("; you gave")[0]))])
    values = [
        getattr(right, name)
        for name in PARAMETERS
        if name in repr(right).replace("=", " ").replace("(", " ").split()
    ]
    values = np.concatenate([np.ravel(value) for value in values])
    return all(np.isclose(shown, value, rtol=1e-3, atol=0).any() for value in values)


@pytest.mark.parametrize("name", PAIRS)
def test_pair_keeps_the_contract(name):
    pair = PAIRS[name]
    assert len(pair.cases) >= 3
    assert pair.description.endswith(".")
    assert pair.maths
    assert re.fullmatch(r"[a-z]+(-[a-z]+)*", name)


def test_every_planted_fault_has_its_pair():
    assert len(FAULTS) >= 40
    assert {fault.pair for fault in FAULTS} <= set(PAIRS)


@pytest.mark.xdist_group("conjugate_mixture")
def test_the_sampler_is_unbiased_well_below_the_usual_resolution(seed):
    pair = PAIRS["normal-mixture"]
    case = pair.cases["thousands-weighted"]
    options = dict(seed=seed, resolution=0.015, sample="full")
    result = cf.assert_agrees(pair.model(**case), pair.exact(**case), **options)
    assert result.sd_resolution <= 0.015
