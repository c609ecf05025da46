"""Everything that one set of draws says of each claim."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from closedform.claims.claim import Claim
from closedform.claims.marginals import Marginals, from_sample, runs
from closedform.claims.methods import is_scipy
from closedform.claims.precision import fit_single
from closedform.claims.reference import contradicts_itself, draw_reference
from closedform.draws.health import Drawn
from closedform.draws.mixing import FEWEST_DRAWS
from closedform.exact.inputs import Floats
from closedform.verification.checks import QUANTILE_LEVELS
from closedform.verification.design import Design
from closedform.verification.exact.density import covers_model
from closedform.verification.montecarlo.comparison import Comparison, Element
from closedform.verification.montecarlo.covariance import compare_covariance
from closedform.verification.montecarlo.dependence import compare_dependence
from closedform.verification.montecarlo.evidence import EstimatedEvidence
from closedform.verification.montecarlo.moments import (
    compare_moments,
    compare_still_label,
    kind_of,
    range_of_labels,
    rests_on_unseen_mass,
)
from closedform.verification.montecarlo.scores import NormalScores, compare_marginals
from closedform.verification.montecarlo.whitening import Whitening

_SHARE_FOR_PAIRS = 0.4  # of that for dependence; the rest is for the whitened coordinates
_NOT_SAMPLED = (
    "The claimed distribution of `{name}` could not be sampled from its logpdf. "
    "Check that it is finite at the draws and integrable, or give it an rvs."
)


@dataclass
class Gathered:
    """On one claim. `doubts` say what could not be compared.

    `unseen` are the elements whose claimed sd comes from mass that the draws do not show.
    """

    comparisons: list[Comparison] = field(default_factory=list)
    quantiles: dict[str, Floats] = field(default_factory=dict)
    doubts: list[str] = field(default_factory=list)
    unseen: list[str] = field(default_factory=list)


class Examiner:
    """Gathers comparisons. It draws from each claim once, so an independent test needs another."""

    def __init__(self, design: Design, rng: np.random.Generator) -> None:
        self.design, self.target, self.rng = design, design.agenda.target, rng
        self._references: dict[Claim, Floats | None] = {}
        self._inconsistent: dict[Claim, bool] = {}

    def gather(self, claim: Claim, elements: Sequence[Element], drawn: Drawn) -> Gathered:
        distribution, trusted = claim.distribution, drawn.health.trusted
        draws = drawn.trace.rows(claim.positions)
        points = draws.reshape(len(draws), -1).T
        if trusted and distribution.logpdf and not is_scipy(distribution.source):
            distribution.logpdf(points[:: len(points) // 7], strict=True)
        covered = self.target is not None and covers_model(claim, self.target)
        if not _measurable(claim, draws, trusted):
            doubts = [f"An element of `{claim.name}` never moved."] if trusted else []
            gathered = Gathered(doubts=doubts)
        elif distribution.marginals and distribution.marginals[0].cdf is None:
            gathered = self._on_moments(claim, elements, draws, distribution.marginals[0])
        else:
            gathered = self._on_distribution(claim, elements, draws, covered)
        if not covered and self._contradicts_itself(claim):
            gathered.doubts.append(
                f"The logpdf of `{claim.name}` is not the density of its own rvs or ppf. Mend the "
                "one that is wrong, or leave the rest out and claim the logpdf alone."
            )
        return gathered

    def estimate(self, drawn: Drawn) -> EstimatedEvidence | None:
        """The claimed evidence beside that of bridge sampling, if its error can be trusted."""
        from closedform.verification.montecarlo.bridge import log_evidence  # it loads PyMC

        design, claim = self.design, self.design.agenda.evidence
        assert claim is not None
        assert self.target is not None
        if (found := log_evidence(self.target, drawn.trace, self.rng)) is None:
            return None
        budget = design.beside(claim.stated.se)
        return EstimatedEvidence(claim.name, claim.stated, found, budget, design.rate, design.power)

    def _contradicts_itself(self, claim: Claim) -> bool:
        if claim not in self._inconsistent:
            self._inconsistent[claim] = contradicts_itself(
                claim.distribution, len(claim.labels), self.rng
            )
        return self._inconsistent[claim]

    def _on_distribution(
        self, claim: Claim, elements: Sequence[Element], draws: Floats, covered: bool
    ) -> Gathered:
        """Each marginal, and then any dependence. The density check has `covered` the logpdf."""
        reference, stated = None, claim.distribution.marginals or ()
        if self.design.reference_size(claim):
            if (reference := self._reference(claim, draws)) is None:
                return Gathered(doubts=[_NOT_SAMPLED.format(name=claim.name)])
            stated = stated or [from_sample(reference)]
        gathered, scores = Gathered(), []
        for run, marginals in runs(stated):
            scored = NormalScores.of(claim.name, draws[run], marginals, self.design.tolerance)
            self._add_marginals(elements[run], scored, gathered)
            scores.append(scored.scores)
        if claim.has_dependence:
            gathered.comparisons += self._pairs(claim, scores, stated, reference)
            budget = self.design.for_dependence.times(1 - _SHARE_FOR_PAIRS)
            whitening = Whitening(claim, reference, budget, self.rng)
            autocorr_time = max(element.autocorr_time for element in elements)
            gathered.comparisons += whitening.compare(draws, autocorr_time, density=not covered)
        return gathered

    def _add_marginals(
        self, elements: Sequence[Element], scored: NormalScores, gathered: Gathered
    ) -> None:
        marginals = scored.marginals
        gathered.comparisons += compare_marginals(elements, scored, self.design.for_an_element)
        for index, element in enumerate(elements):
            if rests_on_unseen_mass(element, marginals.moments(index), self.design.tolerance):
                gathered.unseen.append(element.label)
        if marginals.quantiles:
            curves = marginals.quantiles(QUANTILE_LEVELS).T
            gathered.quantiles |= {e.label: q for e, q in zip(elements, curves, strict=True)}

    def _pairs(
        self,
        claim: Claim,
        scores: list[Floats],
        stated: Sequence[Marginals],
        reference: Floats | None,
    ) -> Iterator[Comparison]:
        budget, known = self.design.for_dependence.times(_SHARE_FOR_PAIRS), None
        joined = scores[0] if len(scores) == 1 else np.concatenate(scores)
        if reference is not None:  # scored just as the draws are, so that ties are broken alike
            known = np.vstack([part.scores(reference[:, run]).T for run, part in runs(stated)])
        return compare_dependence(
            claim.labels, joined, claim.distribution.correlation, known, budget
        )

    def _on_moments(
        self, claim: Claim, elements: Sequence[Element], draws: Floats, stated: Marginals
    ) -> Gathered:
        gathered, kind, labels = Gathered(), kind_of(draws), range_of_labels(draws)
        for index, element in enumerate(elements):
            own = stated.moments(index)
            budget = self.design.beside(own.mean_se)
            found = list(compare_moments(element, own, budget, kind))
            if not found and labels:
                found = list(compare_still_label(element, own, budget, labels))
            gathered.comparisons += found
            if not found and not gathered.doubts:
                gathered.doubts.append(
                    f"`{element.label}` never moved from {element.draws[0, 0]:.6g}. Either the "
                    "claim is wrong, or it rests on an event too rare for these draws."
                )
        if claim.has_dependence and (covariance := claim.distribution.covariance) is not None:
            errors = np.max(stated.mean_se / stated.sd)
            budget = self.design.for_dependence.times(self.design.again(errors))
            gathered.comparisons += compare_covariance(
                claim.labels,
                draws,
                stated.mean,
                covariance,
                budget,
                errors**-2 if errors else np.inf,
            )
        return gathered

    def _reference(self, claim: Claim, draws: Floats) -> Floats | None:
        if self._references.get(claim) is None:
            points, size = draws.reshape(len(draws), -1).T, self.design.reference_size(claim)
            drawn = draw_reference(claim.distribution, points, size, self.rng)
            finite = drawn is not None and np.isfinite(drawn).all()
            if drawn is not None and fit_single(points):  # and so round as the draws have
                drawn = drawn.astype(np.float32).astype(float)
            self._references[claim] = drawn if finite else None
        return self._references[claim]


def _measurable(claim: Claim, draws: Floats, trusted: bool) -> bool:
    """A constant can be compared where it is not for want of moving, and stands alone."""
    low, high = draws.min(axis=(1, 2)), draws.max(axis=(1, 2))
    if draws.shape[2] < FEWEST_DRAWS or not np.isfinite([low, high]).all():
        return False
    alone = claim.distribution.marginals is not None and not claim.has_dependence
    return bool((high > low).all() or (trusted and alone))
