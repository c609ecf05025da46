"""`verify` and `assert_agrees`."""

from __future__ import annotations

import copy
import zlib
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack, overload

import numpy as np

from closedform.claims.claim import Claims
from closedform.reporting.outcome import Broken
from closedform.reporting.provenance import Replay, given_options, resolve_seed
from closedform.sampling.options import SAMPLER_DEFAULTS, SamplerOptions
from closedform.verification.agenda import Agenda, target_for
from closedform.verification.design import Design
from closedform.verification.exact.proofs import Proofs
from closedform.verification.exact.verdict import exact_result
from closedform.verification.generated import verify_generated
from closedform.verification.hooks import hooks
from closedform.verification.pair import Pair
from closedform.verification.result import PairResult, Result
from closedform.verification.sequential import run_test

if TYPE_CHECKING:
    from pymc.model.core import BaseModel

DEFAULTS = {
    "false_alarm": 1e-6,
    "tolerance": 0.0,
    "resolution": 0.05,
    "sample": True,
    **SAMPLER_DEFAULTS,
}


class VerifyOptions(TypedDict, total=False):
    """The keywords of `verify`."""

    seed: int | None
    false_alarm: float | None
    tolerance: float | None
    resolution: float | None
    sample: bool | Literal["full"] | None
    sampler: str | None
    chains: int | None
    draws: int | None
    tune: int | None
    target_accept: float | None
    initvals: Mapping[Any, Any] | None
    max_draws: int | None


@overload
def verify(model: Pair, **options: Unpack[VerifyOptions]) -> PairResult: ...
@overload
def verify(model: BaseModel, exact: Claims, **options: Unpack[VerifyOptions]) -> Result: ...
def verify(
    model: BaseModel | Pair,
    exact: Claims | None = None,
    *,
    seed: int | None = None,
    false_alarm: float | None = None,
    tolerance: float | None = None,
    resolution: float | None = None,
    sample: bool | Literal["full"] | None = None,
    sampler: str | None = None,
    chains: int | None = None,
    draws: int | None = None,
    tune: int | None = None,
    target_accept: float | None = None,
    initvals: Mapping[Any, Any] | None = None,
    max_draws: int | None = None,
) -> Result | PairResult:
    """Say whether `exact` is true of `model`, by its density and its draws, or run a pair's cases.

    `exact` maps names in the model to claims. With no `seed`, a fresh one is drawn and reported.
    An option that is left out is the pair's own, or else the default below.

    Options
    -------
    false_alarm : 1e-6
        The chance that a right claim "disagrees", shared over all comparisons.
    tolerance : 0
        For an approximation: how far off it may be, in posterior sd.
    resolution : 0.05
        Sample until a shift of this many sd, this relative error in an sd, and 0.7 times it
        anywhere in a cdf would be caught.
    sample : True
        Make the exact checks and then sample: briefly, if they settle every claim. False makes
        them alone, and "full" samples to the resolution whatever they find.
    sampler, chains, draws, tune, target_accept, initvals : "nutpie", 4, 1000, 400, 0.9, none
        Of the first round, as in `pm.sample`. Later rounds add what is needed.
    max_draws : 1,000,000
        Over all chains and rounds of one stage, tuning aside.
    """
    given, seed = given_options(locals(), DEFAULTS), resolve_seed(seed)
    if not isinstance(model, Pair):
        options = {**DEFAULTS, **given}
        replay = Replay.of("cf.verify", "model, exact", DEFAULTS, {"seed": seed} | given)
        return _verify(model, exact, options, np.random.SeedSequence(seed), replay)
    if exact is not None:
        raise ValueError("a pair carries its own claims, so exact must be left out")
    results = tuple(verify_case(model, case, seed, given) for case in model.case_names)
    return PairResult(model.name, results)


def verify_case(pair: Pair, case: str, seed: int, given: Mapping[str, Any]) -> Result:
    """One case, whose draws depend on the seed and its name and not on what else is run."""
    if unknown := [keyword for keyword in pair.options if keyword not in DEFAULTS]:
        raise ValueError(f"unknown option {unknown[0]!r}; a pair's are {', '.join(DEFAULTS)}")
    name = f"{pair.name}/{case}"
    stream = np.random.SeedSequence([seed, zlib.crc32(name.encode())])
    defaults = {**DEFAULTS, **pair.options}
    options = {**defaults, **given}
    replay = Replay.of("cf.verify", "pair", defaults, {"seed": seed, **given})

    def sides(values: Mapping[str, Any]) -> tuple[BaseModel, object]:
        # Each side gets its own copy, so that neither can reach the other by changing an array.
        exact, model = (side(**copy.deepcopy(dict(values))) for side in (pair.exact, pair.model))
        return model, exact

    def prove(values: Mapping[str, Any], own: np.random.SeedSequence) -> Proofs:
        return _prove(*sides(values), options | {"sample": False}, own, brief=True)

    if case in pair.cases:
        result = _verify(*sides(pair.cases[case]), options, stream, replay)
    else:
        result = verify_generated(pair, prove, stream, replay)
    return replace(
        result, name=name, expected=pair.expect, description=pair.description, maths=pair.maths
    )


def _verify(
    model: BaseModel,
    exact: object,
    options: Mapping[str, Any],
    stream: np.random.SeedSequence,
    replay: Replay,
) -> Result:
    sampling = SamplerOptions(**{keyword: options[keyword] for keyword in SAMPLER_DEFAULTS})
    for_claims, for_test = stream.spawn(2)
    proofs = _prove(model, exact, options, for_claims)
    if options["sample"] and _draws_would_tell(proofs):
        return run_test(proofs, sampling, for_test, replay)
    return exact_result(proofs, replay)


def _prove(
    model: BaseModel,
    exact: object,
    options: Mapping[str, Any],
    stream: np.random.SeedSequence,
    brief: bool = False,
) -> Proofs:
    if (sample := options["sample"]) not in (True, False, "full"):
        raise ValueError(f"sample must be True, False or 'full'; got {sample!r}")
    rng, target = np.random.default_rng(stream), target_for(exact, model, options["initvals"])
    agenda = Agenda.of_target(exact, target, target.layout, rng)
    limits = options["false_alarm"], options["tolerance"], options["resolution"]
    design = Design(agenda, *limits, sequential=True, suffice=sample != "full")
    return Proofs.of(design, rng, alone=not sample, brief=brief)


def _draws_would_tell(proofs: Proofs) -> bool:
    """They say nothing of a conditional, and add nothing to an enumeration."""
    agenda, decided = proofs.design.agenda, proofs.settled or proofs.refuted
    assert agenda.target is not None
    if not proofs.design.suffice:
        return bool(agenda.claims or agenda.evidence)
    if agenda.claims:
        return bool(proofs.joint) or not (decided and agenda.target.whole.all())
    return proofs.evidence_is_open and not proofs.refuted


def assert_agrees(
    model: BaseModel | Pair, exact: Claims | None = None, **options: Unpack[VerifyOptions]
) -> Result | PairResult:
    """`verify`, raising an AssertionError unless every verdict is the expected one."""
    __tracebackhide__ = True
    if hooks.seed is not None:
        options["seed"] = hooks.seed
    try:
        outcome = verify(model, exact, **options)  # type: ignore[arg-type]
    except Exception as error:
        hooks.notify(
            Broken(getattr(model, "name", ""), "agrees", f"{type(error).__name__}: {error}")
        )
        raise
    for result in outcome.results if isinstance(outcome, PairResult) else [outcome]:
        hooks.notify(result)
    if outcome.status != "passed":
        raise AssertionError(str(outcome))
    return outcome
