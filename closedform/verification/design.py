"""Claims, and what they are held to."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

import numpy as np

from closedform.claims.claim import Claim
from closedform.claims.marginals import runs
from closedform.claims.reference import ample_reference, reference_size
from closedform.draws.health import Drawn
from closedform.draws.layout import Positions
from closedform.verification.agenda import Agenda
from closedform.verification.montecarlo import resolution
from closedform.verification.montecarlo.comparison import AlphaBudget, Element
from closedform.verification.montecarlo.limits import require_rate
from closedform.verification.montecarlo.moments import is_rare_event
from closedform.verification.montecarlo.resolution import PowerTarget, Resolution

SHARE_FOR_GROSS = 0.01
"""Of the false alarms of a sequential test, for those that need no second stage."""

_SHARE_FOR_DEPENDENCE = 0.25
# The first stage has this power at the stated resolution, and the second next to no misses there.
_POWER, _STAGE_POWER = 0.95, 0.975


def stage_rate(false_alarm: float) -> float:
    """How often one stage may raise an alarm on a right claim."""
    return float(np.sqrt((1 - SHARE_FOR_GROSS) * false_alarm))


@dataclass(frozen=True, eq=False)
class Design:
    """`required` is the resolution to reach.

    A `sequential` test takes its own draws, in two stages. Any other looks once at the user's.
    Where exact checks `suffice`, the draws are only a second opinion on a claim that they settle.
    """

    agenda: Agenda
    false_alarm: float
    tolerance: float
    required: float
    sequential: bool = False
    suffice: bool = False

    def __post_init__(self) -> None:
        require_rate(self.false_alarm)
        if not 0 <= self.tolerance < np.inf:
            raise ValueError(f"tolerance must be finite and not negative; got {self.tolerance!r}")
        if not self.required > 0:
            raise ValueError(f"resolution must be positive; got {self.required!r}")

    @property
    def claims(self) -> Sequence[Claim]:
        return self.agenda.claims

    @property
    def power(self) -> float:
        return _STAGE_POWER if self.sequential else _POWER

    @property
    def rate(self) -> float:
        """The false-alarm rate of one stage."""
        return stage_rate(self.false_alarm) if self.sequential else self.false_alarm

    @cached_property
    def positions(self) -> Positions:
        """The claimed elements of the posterior."""
        own = (claim.positions for claim in self.claims if claim.kind == "posterior")
        return np.concatenate([np.empty(0, np.intp), *own])

    @cached_property
    def discrete(self) -> set[int]:
        """The elements that are claimed to have a pmf."""
        joint = (claim.positions for claim in self.claims if claim.distribution.discrete)
        return set(chain(*joint)) | {
            position
            for claim in self.claims
            for run, marginals in runs(claim.distribution.marginals or ())
            for position in claim.positions[run]
            if marginals.discrete
        }

    @cached_property
    def for_an_element(self) -> AlphaBudget:
        """The false alarms are shared out by Bonferroni's rule, equally among the elements."""
        rest = 1 - _SHARE_FOR_DEPENDENCE * any(claim.has_dependence for claim in self.claims)
        count = sum(len(claim.positions) for claim in self.claims) + bool(self.agenda.evidence)
        return AlphaBudget(rest / max(count, 1), self.tolerance)

    @property
    def for_a_reference(self) -> AlphaBudget:
        """An element's false alarms themselves, for an exact check of a claim that has an error."""
        return self.for_an_element.times(self.false_alarm)

    def beside(self, error: float) -> AlphaBudget:
        """For an element that is claimed with this standard error."""
        return self.for_an_element.times(self.again(error))

    def again(self, error: float) -> float:
        """Every stage meets the same error in a reference, so each is held to the whole rate."""
        return self.false_alarm / self.rate if error else 1.0

    @cached_property
    def for_dependence(self) -> AlphaBudget:
        """For each claim that has any."""
        joint = sum(claim.has_dependence for claim in self.claims)
        return AlphaBudget(_SHARE_FOR_DEPENDENCE / joint, self.tolerance)

    def elements(self, claim: Claim, drawn: Drawn) -> list[Element]:
        trace, health, elements = drawn.trace, drawn.health, []
        is_free = np.isin(claim.positions, self.agenda.target.free if self.agenda.target else ())
        for label, position, free in zip(claim.labels, claim.positions, is_free, strict=True):
            draws, known_as = trace.values[position], trace.layout.labels[position]
            # A handful of events says nothing of how they cluster.
            unknown = is_rare_event(draws) and np.count_nonzero(np.diff(draws)) < 40
            autocorr_time = health.autocorr_time(None if unknown else known_as)
            elements.append(Element(label, draws, autocorr_time, bool(free)))
        return elements

    def reference_size(self, claim: Claim) -> int:
        return reference_size(claim.distribution, len(claim.positions), self.required)

    def resolutions(
        self, claim: Claim, elements: Sequence[Element], drawn: Drawn
    ) -> Iterator[Resolution]:
        aim = PowerTarget(self.rate * self.for_an_element.share, self.power, drawn.health.copies)
        marginals = claim.distribution.marginals
        sizes = (self.reference_size(claim), ample_reference(self.required))
        reference = (np.inf, np.inf) if marginals else sizes
        for index, (element, position) in enumerate(zip(elements, claim.positions, strict=True)):
            mixing = drawn.health.elements.get(drawn.trace.layout.labels[position])
            if mixing and np.isnan(mixing.ess_bulk):
                yield resolution.NONE
            elif marginals and marginals[0].cdf is None:
                stated = marginals[0].moments(index)
                share = self.beside(stated.mean_se).share / self.for_an_element.share
                own = replace(aim, false_alarm=aim.false_alarm * share)
                yield resolution.of_moments(element, stated, own)
            else:
                discrete = position in self.discrete
                yield resolution.of_distribution(element, mixing, discrete, reference, aim)
