"""The sequential test of `verify`, which is fixed in advance.

The first stage samples to the required resolution. An alarm there counts only if a second stage,
on fresh draws, raises one too. The two are independent, so each may be held to about the root of
the false-alarm rate. A gross alarm needs no second stage, and ends either of them early.
"""

from dataclasses import replace

import numpy as np
from scipy.special import ndtr

from closedform.claims.claim import Claim
from closedform.draws.health import Drawn
from closedform.draws.trace import Trace
from closedform.exact.inputs import Floats
from closedform.reporting.provenance import Replay
from closedform.sampling.options import SamplerOptions
from closedform.sampling.rounds import Chains
from closedform.verification.design import SHARE_FOR_GROSS, Design
from closedform.verification.exact.proofs import Proofs
from closedform.verification.examiner import Examiner
from closedform.verification.montecarlo.resolution import Resolution
from closedform.verification.result import Result
from closedform.verification.verdict import Look

# Each round adds a tenth or more to the draws, so a test has far fewer looks than this.
_MOST_LOOKS = 1000
_SECOND_STAGE_GROWTH = _GROWTH_FOR_UNSEEN = 3
_HINTS = 100
_WORTH_A_LOOK = 1.5  # nearer its end than this, a run costs less to finish than to test
_SECOND_OPINION = 5  # first rounds: all that a claim gets which an exact check has settled
_MOST_FOR_A_BRIDGE = 400_000  # draws, past which bridge sampling leaves the rest unused


def run_test(
    proofs: Proofs, options: SamplerOptions, stream: np.random.SeedSequence, replay: Replay
) -> Result:
    design, target = proofs.design, proofs.design.agenda.target
    assert target is not None
    for_sampler, *others = stream.spawn(4)
    for_hints, *for_stages = map(np.random.default_rng, others)
    first, second = (Examiner(design, rng) for rng in for_stages)

    def hints(trace: Trace) -> Floats:
        return _claimed_points(design, trace.values[target.free, 0, -1], for_hints)

    if design.suffice and proofs.settled:
        most = min(options.max_draws, _SECOND_OPINION * options.chains * options.draws)
        options = replace(options, max_draws=most)
    chains = Chains(target, options, for_sampler, design.positions, hints)
    look = _run_stage(first, proofs, chains)
    if not look.alarms or _settles(look):
        return look.result(replay, look.resolution)
    alarms, reached, length = look.alarms, look.resolution, look.drawn.trace.length
    del look  # its draws may be half of the memory
    look = _run_stage(second, proofs, chains, _SECOND_STAGE_GROWTH * length)
    result = look.result(replay, Resolution.coarsest([reached, look.resolution]))
    return replace(result, first_alarms=alarms)


def _run_stage(
    examiner: Examiner, proofs: Proofs, chains: Chains, length: int | None = None
) -> Look:
    """Take fresh draws until the stopping rule is met, and return the last look at them."""
    last: Look | None = None

    def growth(drawn: Drawn) -> float:
        nonlocal last
        # An earlier one would keep its draws in memory.
        look, last = Look(examiner, proofs, drawn), None
        if not (needed := _growth(look)):
            last = look
        return needed

    drawn = chains.draw(growth, length)
    return last if last and last.sampled is drawn else Look(examiner, proofs, drawn)


def _growth(look: Look) -> float:
    """The stopping rule: the draws needed over those held, or 0 to stop."""
    shortfall = _shortfall(look)
    # The chains look for missed mass only once they are healthy, and nothing is settled before.
    early = look.sampled.probes is not None and shortfall > _WORTH_A_LOOK
    if shortfall > 1 and not (early and _settles(look)):
        return shortfall
    if look.drawn.health.trusted and look.unseen and not (look.alarms or look.proofs.refuted):
        return _GROWTH_FOR_UNSEEN
    return 0.0


def _settles(look: Look) -> bool:
    """Whether the claim is wrong beyond any need for more draws."""
    if look.proofs.refuted:
        return True
    rate = look.design.false_alarm * SHARE_FOR_GROSS / _MOST_LOOKS
    early = (comparison for comparison in look.comparisons if comparison.early)
    gross = bool(look.alarms) and any(comparison.check(rate).failed for comparison in early)
    return gross and not look.sampler_at_fault


def _shortfall(look: Look) -> float:
    """The draws needed to reach the required resolution, over those held."""
    required, for_evidence = look.design.required, 0.0
    if look.estimates and look.drawn.health.size < _MOST_FOR_A_BRIDGE:
        for_evidence = look.estimated.shortfall(required) if look.estimated else _GROWTH_FOR_UNSEEN
    # Limits tighten as draws grow, so a power of 2 would overshoot from a short run.
    return max(float(look.resolution.own / required) ** 1.6, for_evidence)


def _claimed_points(design: Design, point: Floats, rng: np.random.Generator) -> Floats:
    """Copies of a `point` of the free variables, with draws of the claims put in where they can."""
    points = np.tile(point, (_HINTS, 1))
    for claim in design.claims:
        free = claim.positions < len(point)
        if free.any() and (drawn := _draws_of(claim, rng)) is not None:
            points[:, claim.positions[free]] = drawn[:, free]
    return points[np.isfinite(points).all(axis=1) & (points != point).any(axis=1)]


def _draws_of(claim: Claim, rng: np.random.Generator) -> Floats | None:
    """`[draw, element]`, with the tails well represented."""
    rvs, stated = claim.distribution.rvs, claim.distribution.marginals
    if rvs and (claim.has_dependence or not stated or not stated[0].quantiles):
        return rvs(_HINTS, rng)
    if not stated:
        return None
    scores, columns = np.linspace(-3.3, 3.3, _HINTS), []
    for marginals in stated:
        if marginals.quantiles:
            columns.append(marginals.quantiles(ndtr(scores)))
        else:
            columns.append(marginals.mean + np.nan_to_num(marginals.sd) * scores[:, None])
    return rng.permuted(np.hstack(columns), axis=0)
