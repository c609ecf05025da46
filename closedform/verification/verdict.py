"""From the checks to a verdict."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

import numpy as np

from closedform.claims.claim import Claim
from closedform.draws.funnel import find_funnel
from closedform.draws.health import Drawn
from closedform.reporting.outcome import Verdict
from closedform.reporting.provenance import Replay
from closedform.sampling.options import MAX_VALUES
from closedform.verification.checks import Check
from closedform.verification.design import Design
from closedform.verification.exact.proofs import Proofs
from closedform.verification.exact.records import LogEvidence
from closedform.verification.exact.verdict import VAGUE, exact_result, with_mistakes
from closedform.verification.examiner import Examiner, Gathered
from closedform.verification.mistakes import from_draws
from closedform.verification.mistakes.records import Mistake
from closedform.verification.montecarlo.comparison import Comparison, Element
from closedform.verification.montecarlo.evidence import EstimatedEvidence
from closedform.verification.montecarlo.resolution import Resolution
from closedform.verification.result import Result

COARSEST = 0.2
"""The resolution that `compare` asks for, and that `verify` does with a reference's own error."""

_MOST_REFITTED = 2  # claims, from their draws


@dataclass(frozen=True, eq=False)
class Look:
    """One look at the claims: an interim analysis of a sequential test, or the only one.

    `before` is what the exact checks found without the draws that were `sampled`.
    """

    examiner: Examiner
    before: Proofs
    sampled: Drawn

    @property
    def design(self) -> Design:
        return self.examiner.design

    @cached_property
    def drawn(self) -> Drawn:
        return self.design.agenda.predictions.added_to(self.sampled, self.examiner.rng)

    @cached_property
    def proofs(self) -> Proofs:
        return self.before.given(self.sampled)

    @cached_property
    def _elements(self) -> dict[Claim, list[Element]]:
        return {claim: self.design.elements(claim, self.drawn) for claim in self.design.claims}

    @cached_property
    def _open(self) -> list[Claim]:
        """The claims that rest on the draws. Lost chains are not worth a fresh density check."""
        if not self.design.suffice:
            return list(self.design.claims)
        proofs = self.proofs if self.sampled.health.trusted else self.before
        return [claim for claim in self.design.claims if not proofs.settles(claim)]

    @cached_property
    def resolution(self) -> Resolution:
        """That of the worst element that rests on the draws."""
        each = (self.design.resolutions(c, self._elements[c], self.drawn) for c in self._open)
        return Resolution.coarsest(chain.from_iterable(each))

    @cached_property
    def gathered(self) -> dict[Claim, Gathered]:
        return {c: self.examiner.gather(c, own, self.drawn) for c, own in self._elements.items()}

    @property
    def estimates(self) -> bool:
        """Whether a claimed evidence is to be estimated from these draws."""
        if not (self.design.agenda.evidence and self.sampled.health.trusted):
            return False
        return self.proofs.evidence_is_open or (self.design.sequential and not self.design.suffice)

    @cached_property
    def estimated(self) -> EstimatedEvidence | None:
        return self.examiner.estimate(self.sampled) if self.estimates else None

    @cached_property
    def _compared(self) -> list[tuple[bool, list[Comparison]]]:
        """Whether an exact check has settled each claim, and its comparisons."""
        each = [(self.proofs.settles(c), own.comparisons) for c, own in self.gathered.items()]
        if self.estimated:
            each.append((not self.proofs.evidence_is_open, [self.estimated.comparison]))
        return each

    @property
    def comparisons(self) -> Iterator[Comparison]:
        return chain.from_iterable(own for _, own in self._compared)

    @cached_property
    def checks(self) -> tuple[Check, ...]:
        rate, copies = self.design.rate, self.drawn.health.copies
        return tuple(check for _, own in self._compared for check in _listed(own, rate, copies))

    @property
    def alarms(self) -> tuple[Check, ...]:
        return tuple(check for check in self.checks if check.failed and self.drawn.health.trusted)

    @property
    def unseen(self) -> str | None:
        """An element with claimed mass that is too rare to refute, and too far out to ignore."""
        doubted = (own for claim, own in self.gathered.items() if not self.proofs.settles(claim))
        return next((label for own in doubted for label in own.unseen), None)

    @property
    def sampler_at_fault(self) -> bool:
        """Our own draws contradict a claim that an exact check has shown to be right."""
        if not (self.design.sequential and self.drawn.health.trusted):
            return False
        proven = chain.from_iterable(own for settled, own in self._compared if settled)
        return any(comparison.check(self.design.rate).failed for comparison in proven)

    def result(self, replay: Replay, reached: Resolution) -> Result:
        """`reached` is the resolution to state."""
        exact = exact_result(self.proofs, replay)
        settled = self.design.suffice and self.proofs.settled
        doubts = [] if settled else [d for c in self._open for d in self.gathered[c].doubts]
        doubts += self._doubts(reached) if self.drawn.health.trusted else ()
        result = replace(
            exact if settled else self._resolving(exact, reached),
            verdict=self._verdict(settled, bool(doubts)),
            settled=settled,
            checks=self.checks,
            health=self.drawn.health,
            quantiles={k: v for own in self.gathered.values() for k, v in own.quantiles.items()},
            doubts=tuple(doubts),
            trace=self.drawn.trace,
            funnel=find_funnel(self.sampled.trace, self.sampled.health),
        )
        if result.verdict != "disagrees" or not self.drawn.health.trusted:
            return result
        return with_mistakes(result, list(self._mistakes(result)))

    def _resolving(self, exact: Result, reached: Resolution) -> Result:
        """With the resolution of the draws, where any claim rests on them."""
        tolerance = self.design.tolerance
        if self.estimated and self.proofs.evidence_is_open:
            found, nats = self.estimated.estimate, self.estimated.resolution + tolerance
            known = LogEvidence(found.sampled, found.mcse, "bridge")
            exact = replace(exact, log_evidence=known, evidence_resolution=nats)
            if not (self.design.claims or self.design.agenda.steps):
                exact = replace(exact, resolution=nats)
        if not self._open:
            return exact
        # The density check sees any error of scale, however little it changes the draws.
        sd = min(reached.sd, reached.overall) if exact.density and not tolerance else reached.sd
        return replace(
            exact,
            resolution=reached.mean + tolerance,
            sd_resolution=sd + tolerance if sd else exact.sd_resolution,
            cdf_resolution=reached.cdf if reached.cdf and not tolerance else np.nan,
        )

    def _mistakes(self, result: Result) -> Iterator[Mistake | None]:
        """Refit to the draws each wrong claim that no exact check has judged."""
        failed = {check.quantity for check in self.alarms}
        judged = {check.claim for check in result.exact}
        wrong = [c for c in self.design.claims if failed & {*c.labels} and c.name not in judged]
        for claim in wrong[:_MOST_REFITTED]:
            draws = self.drawn.trace.rows(claim.positions)
            yield from_draws.refit(claim, result, draws, self.examiner.rng)
        claimed, target = self.design.agenda.evidence, self.design.agenda.target
        if claimed and target and self.estimated and claimed.name in failed - judged:
            from closedform.verification.mistakes.from_evidence import refit  # it loads PyMC

            found = self.estimated.comparison.estimate
            yield refit(claimed, target, found.sampled, 4 * found.mcse)

    def _verdict(self, settled: bool, doubted: bool) -> Verdict:
        if self.proofs.refuted or (self.alarms and not self.sampler_at_fault):
            return "disagrees"
        if doubted or not (settled or self.drawn.health.trusted):
            return "inconclusive"
        deciding = [check.z + check.limit for check in self.checks if check.limit is not None]
        sound = settled or ((deciding or not self._open) and np.isfinite(deciding).all())
        return "agrees" if sound and self.proofs.settles_steps else "inconclusive"

    def _doubts(self, reached: Resolution) -> Iterator[str]:
        required = self.design.required
        if self.sampler_at_fault:
            yield (
                "The claim matches the model's density, and yet the draws do not follow it. "
                "Either the sampler has failed, or the claim's cdf or rvs is not its logpdf's."
            )
        elif self.proofs.refuted or self.alarms:
            return
        elif self.unseen:
            yield (
                f"Much of the claimed sd of `{self.unseen}` comes from rare, distant mass that the "
                "draws do not show. More draws would tell whether it is there."
            )
        elif reached.own == np.inf:
            yield (
                "The tails are too heavy for the error of a claimed moment to be estimated. Claim "
                "a distribution, the mean alone, or the moments of a tamer quantity such as a log."
            )
        elif reached.own > required:
            yield f"The draws resolve {reached.own:.3g} sd, not {required:g}. {self._way_on}"
        elif reached.overall > max(required, COARSEST if self.design.sequential else 0):
            yield (
                f"With the reference's own error, the resolution is only {reached.overall:.2g} sd. "
                "Give a more precise reference, or ask for a coarser resolution."
            )
        else:
            yield from self._doubts_of_evidence()

    def _doubts_of_evidence(self) -> Iterator[str]:
        required, found = self.design.required, self.estimated
        if self.proofs.evidence_is_vague:
            yield VAGUE
        elif self.estimates and not found:
            yield (
                "Bridge sampling cannot estimate this model's evidence with an error that can be "
                "trusted. Check a smaller model, or write a hierarchy in its non-centred form."
            )
        elif found and (found.shortfall(required) > 1 or found.estimate.slack > required):
            yield (
                f"The draws resolve {found.resolution:.3g} nats of the evidence, not {required:g}. "
                "Ask for a coarser resolution."
            )

    @property
    def _way_on(self) -> str:
        if not self.design.sequential:
            return "Take more of them, or ask for a coarser resolution."
        if self.drawn.trace.values.size > 0.98 * MAX_VALUES:
            return (
                f"A run holds at most {MAX_VALUES:,} values, so check a smaller model, or ask for "
                "a coarser resolution."
            )
        return "Raise max_draws, or ask for a coarser resolution."


def _listed(comparisons: Sequence[Comparison], rate: float, copies: float) -> list[Check]:
    """A fault that shows in the elements themselves is only echoed by what is derived from them."""
    checks = [(each.role, each.check(rate, copies)) for each in comparisons]
    plain = [
        check for role, check in checks if role == "main" or (role == "spare" and check.failed)
    ]
    if any(check.failed for check in plain):
        return plain
    derived = sorted((c for role, c in checks if role == "derived"), key=lambda c: -c.severity)
    if not derived or not derived[0].failed:
        return plain
    # Two ways of picking a direction can pick the same one.
    worst = {c.statistic: c for c in reversed(derived) if c.quantity == derived[0].quantity}
    return plain + [check for _, check in checks if worst.get(check.statistic) is check]
