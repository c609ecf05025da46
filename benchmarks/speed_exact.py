"""The exact checks: a generated case beside a sampled one, and a Gaussian model beside NUTS."""

import resource
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from harness import Row, seconds
from scipy import stats

import closedform as cf
from closedform.exact import kalman
from closedform.exact.conjugate import Normal

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from random_pairs import PAIRS

FORMULAS = ("gamma rate", "mean and variance", "regression, in parts", "smoother, non-centred")
SAMPLED, GENERATED = 8, 100


def tame_cases(pair: cf.Pair) -> dict[str, dict]:
    """Random cases that NUTS finds easy, so that no time goes on its cures."""
    rng, cases = np.random.default_rng(0), {}
    while len(cases) < SAMPLED:
        case = pair.generate(rng)
        result = cf.verify(pair.model(**case), pair.exact(**case), max_draws=4000, seed=0)
        if result.health.trusted and result.health["ess_bulk"].value > 1000:
            cases[str(len(cases))] = case
    return cases


def generated_rows(name: str) -> Iterator[Row]:
    pair = replace(PAIRS[name], generated=GENERATED)
    named = replace(pair, generate=None, cases=tame_cases(pair))
    ours = seconds(lambda: cf.assert_agrees(pair)) / GENERATED
    for sample, peer in (("full", "a case sampled in full"), (True, "one with a short run")):
        theirs = seconds(lambda sample=sample: cf.verify(named, sample=sample)) / SAMPLED
        yield Row(f"a generated case: {name}", f"{peer}, compiled already", ours, theirs, 10)


def walk(way: str, size: int) -> tuple[pm.Model, dict]:
    y = np.random.default_rng(0).normal(size=size).cumsum()
    with pm.Model() as model:
        if way == "centred":
            pm.GaussianRandomWalk("level", sigma=1, init_dist=pm.Normal.dist(0, 1), shape=size)
        elif way == "non-centred":
            pm.Deterministic("level", pm.Normal("shocks", shape=size).cumsum())
        elif way == "by a scan":
            shocks, start = pm.Normal("shocks", shape=size), pt.zeros((), "float64")
            pm.Deterministic(
                "level", pytensor.scan(pt.add, [shocks], [start], return_updates=False)
            )
        else:
            pm.MvNormal("level", np.zeros(size), np.minimum.outer(*[np.arange(1.0, size + 1)] * 2))
        pm.Normal("y", model["level"], 2.0, observed=y)
    path = kalman.smoothed(y, noise_sd=2.0, drift_sd=1.0, prior=Normal(0.0, 1e-12))
    return model, {"level": stats.norm(path.mean, path.sd)}


def checked(way: str, size: int) -> tuple[float, float]:
    """The seconds, and the process's peak memory in GB."""
    model, exact = walk(way, size)
    time = seconds(lambda: cf.assert_agrees(model, exact, sample=False))
    return time, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def sampled(way: str, size: int) -> float:
    model, _ = walk(way, size)
    options = dict(quiet=True, compute_convergence_checks=False)
    options |= dict(tune=20, draws=20) if way == "by a scan" else {}
    return seconds(lambda: pm.sample(model=model, **options))


def afresh[T](work: Callable[..., T], *arguments: object) -> T:
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(work, *arguments).result()


def rows() -> Iterator[Row]:
    ways = ("centred", "non-centred", "by a scan", "by a dense covariance")
    for way, size in [*((way, 1000) for way in ways), ("centred", 100), ("centred", 4000)]:
        (ours, memory), theirs = afresh(checked, way, size), afresh(sampled, way, size)
        work = f"a Gaussian walk of {size:,} steps, {way}"
        # The whole run of a scan takes many minutes, so its first draws stand for it.
        peer = "40 draws of `pm.sample`" if way == "by a scan" else "`pm.sample`, with its defaults"
        yield Row(work, peer, ours, theirs, 1, f"{memory:.2f} GB")
    for name in FORMULAS:  # last, since a child process would inherit their peak of memory
        yield from generated_rows(name)
