"""The verdict of the exact checks alone."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from closedform.reporting.provenance import Replay
from closedform.verification.design import Design
from closedform.verification.exact.proofs import MOST_SE, Proofs
from closedform.verification.mistakes.records import Mistake
from closedform.verification.mistakes.wording import causes
from closedform.verification.result import Result

VAGUE = f"An evidence with an se over {MOST_SE:g} settles nothing. Give a more precise estimate."


def exact_result(proofs: Proofs, replay: Replay) -> Result:
    tolerance = proofs.design.tolerance
    in_sd = [check.resolution for check in proofs.checks if check.kind != "evidence"]
    resolution = max(in_sd, default=proofs.evidence_resolution) + tolerance
    failed = (proof for proof in proofs.made if not proof.check.holds)
    result = Result(
        verdict="disagrees" if proofs.refuted else "agrees" if proofs.settled else "inconclusive",
        resolution=resolution,
        sd_resolution=resolution if in_sd and _claims_spread(proofs.design) else np.nan,
        checks=(),
        density=proofs.density,
        health=None,
        replay=replay,
        claims=proofs.design.agenda.names,
        doubts=tuple(_too_blunt(proofs)),
        exact=proofs.checks,
        unchecked=proofs.unchecked,
        settled=proofs.settled,
        log_evidence=proofs.log_evidence,
        evidence_resolution=proofs.evidence_resolution + tolerance,
    )
    return with_mistakes(result, [proof.mistake() for proof in failed])


def _too_blunt(proofs: Proofs) -> Iterator[str]:
    for check in proofs.blunt:
        yield (
            f"The exact check of `{check.claim}` resolves only {check.resolution:.2g} sd, not "
            f"{proofs.design.required:g}, for rounding or for the claim's own error."
        )
    if proofs.evidence_is_vague:
        yield VAGUE


def _claims_spread(design: Design) -> bool:
    stated = [claim.distribution.marginals for claim in design.claims]
    only_means = (own and own[0].cdf is None and np.isnan(own[0].sd).all() for own in stated)
    return bool(design.agenda.steps) or not all(only_means)


def with_mistakes(result: Result, found: Sequence[Mistake | None]) -> Result:
    mistakes = (*result.mistakes, *filter(None, found))
    return replace(result, mistakes=mistakes, causes=causes(mistakes, len(result.claims) > 1))
