"""The checker's public functions."""

import copy
import zlib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, overload

import numpy as np
import pymc as pm

from closedform.checks.claims import claimed_variables, resolve
from closedform.checks.health import examine
from closedform.checks.limits import FALSE_ALARM
from closedform.checks.sampling import Sampling, sample
from closedform.checks.target import prepare, variable_names
from closedform.checks.trace import as_trace
from closedform.checks.verdict import Trial, decide
from closedform.hooks import hooks
from closedform.pair import Claims, Pair
from closedform.provenance import resolve_seed
from closedform.result import Diagnosis, PairResult, Result

RESOLUTION = 0.05


@overload
def verify(model: Pair, *, seed: int | None = None, **options: Any) -> PairResult: ...
@overload
def verify(
    model: pm.Model, exact: Claims, *, seed: int | None = None, **options: Any
) -> Result: ...
def verify(
    model: pm.Model | Pair, exact: Claims | None = None, *, seed: int | None = None, **options: Any
) -> Result | PairResult:
    """Sample `model` by NUTS and say whether `exact` is its posterior, or run a pair's cases.

    `exact` maps names in the model to claims. With no `seed`, a fresh one is drawn and reported.

    Options
    -------
    false_alarm : 1e-4
        The chance that a right claim "disagrees", shared over all comparisons.
    tolerance : 0
        For an approximation: how far off it may be, in posterior sd.
    resolution : 0.05
        Sample until a shift of this many sd, and this relative error in an sd, would be caught.
    sampler, chains, draws, tune, target_accept, initvals, max_draws
        See `closedform.checks.sampling.Sampling`.
    """
    seed = resolve_seed(seed)
    if not isinstance(model, Pair):
        return _verify(model, exact, seed, np.random.SeedSequence(seed), **options)
    if exact is not None:
        raise ValueError("a pair carries its own claims, so exact must be left out")
    results = tuple(verify_case(model, case, seed, options) for case in model.cases)
    return PairResult(model.name, results)


def verify_case(pair: Pair, case: str, seed: int, options: Mapping[str, Any]) -> Result:
    """One case, whose draws depend on the seed and its name and not on what else is run."""
    name, values = f"{pair.name}/{case}", pair.cases[case]
    stream = np.random.SeedSequence([seed, zlib.crc32(name.encode())])
    # Each side gets its own copy, so that neither can reach the other by changing an array.
    exact, model = (side(**copy.deepcopy(dict(values))) for side in (pair.exact, pair.model))
    result = _verify(model, exact, seed, stream, **{**pair.options, **options})
    return replace(
        result, name=name, expected=pair.expect, description=pair.description, maths=pair.maths
    )


def _verify(
    model: pm.Model,
    exact: object,
    seed: int,
    stream: np.random.SeedSequence,
    *,
    false_alarm: float = FALSE_ALARM,
    tolerance: float = 0.0,
    resolution: float = RESOLUTION,
    **sampling: Any,
) -> Result:
    options = Sampling.of(sampling)
    recorded = claimed_variables(exact, variable_names(model))
    target = prepare(model, recorded, options.initvals)
    for_sampler, for_checks = stream.spawn(2)
    rng = np.random.default_rng(for_checks)
    trial = Trial(resolve(exact, target.layout, rng), false_alarm, tolerance, resolution)
    trace, health = sample(target, options, for_sampler, trial.positions, trial.shortfall)
    return replace(decide(trial, trace, health, target, seed, rng), sampler=options.sampler)


def compare(
    draws: object,
    exact: Claims,
    *,
    model: pm.Model | None = None,
    seed: int = 0,
    false_alarm: float = FALSE_ALARM,
    tolerance: float = 0.0,
) -> Result:
    """Say whether draws made anywhere follow `exact`, at whatever resolution they allow.

    `draws` is a DataTree, a Dataset or `{name: array[chain, draw, ...]}`. Given the `model`, the
    density check is made too. `seed` is for any draws that have to be taken from a claim.
    """
    trace, target = as_trace(draws), None
    seed = resolve_seed(seed)
    # A stream of its own: draws that a user made from the same seed must not be repeated.
    rng = np.random.default_rng([seed, zlib.crc32(b"compare")])
    if model is not None:
        target = prepare(model, claimed_variables(exact, variable_names(model)))
        trace = trace.restricted_to(target.layout)
    trial = Trial(resolve(exact, trace.layout, rng), false_alarm, tolerance)
    return decide(trial, trace, examine(trace, trial.positions), target, seed, rng)


def assert_agrees(
    model: pm.Model | Pair, exact: Claims | None = None, *, seed: int | None = None, **options: Any
) -> Result | PairResult:
    """`verify`, raising an AssertionError unless every verdict is the expected one."""
    __tracebackhide__ = True
    seed = seed if hooks.seed is None else hooks.seed
    outcome = verify(model, exact, seed=seed, **options)  # type: ignore[arg-type]
    for result in outcome.results if isinstance(outcome, PairResult) else [outcome]:
        for observer in hooks.observers:
            observer(result)
    if not outcome.as_expected:
        raise AssertionError(str(outcome))
    return outcome


def diagnose(model_or_draws: object, *, seed: int | None = None, **sampling: Any) -> Diagnosis:
    """Say whether draws can be trusted. A model is sampled first, with the cures of `verify`."""
    if not isinstance(model_or_draws, pm.Model):
        if sampling:
            raise ValueError(f"draws are not sampled again, so {', '.join(sampling)} cannot apply")
        return Diagnosis.of(model_or_draws)
    options, seed = Sampling.of(sampling), resolve_seed(seed)
    target = prepare(model_or_draws, variable_names(model_or_draws), options.initvals)
    trace, health = sample(target, options, np.random.SeedSequence(seed))
    return Diagnosis(health, trace.to_datatree(), seed)
