"""A claimed log evidence against an estimate from the draws."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from closedform.claims.statements import Evidence
from closedform.verification.exact.evidence import slack, stated_rounding, statistic_of
from closedform.verification.montecarlo.comparison import AlphaBudget, Comparison, Estimate
from closedform.verification.montecarlo.limits import z_limit


@dataclass(frozen=True)
class EstimatedEvidence:
    """`estimate` has our own error alone. A stage is held to `rate`, and aims at this `power`."""

    name: str
    stated: Evidence
    estimate: Estimate
    budget: AlphaBudget
    rate: float
    power: float

    @property
    def comparison(self) -> Comparison:
        stated, found = self.stated, self.estimate
        room = slack(stated, found.sampled, self.budget.tolerance) + stated_rounding(stated)
        both = replace(found, mcse=float(np.hypot(found.mcse, stated.se)), slack=found.slack + room)
        # NaN is past no limit, and is as wrong as a value can be.
        value = np.inf if np.isnan(stated.value) else stated.value
        name = statistic_of(stated)
        return Comparison(self.name, "log_evidence", value, both, self.budget.share, statistic=name)

    @property
    def resolution(self) -> float:
        """In nats, with the claim's own error."""
        return (
            self._seen(float(np.hypot(self.estimate.mcse, self.stated.se)))
            + self.stated.se**2 / 2
            + self.estimate.slack
            + stated_rounding(self.stated)
        )

    def shortfall(self, required: float) -> float:
        """The draws needed over those held. A vague claim, or a loose bound, needs few."""
        gap = self.estimate.sampled - self.stated.value if self.stated.lower_bound else 0.0
        enough = max(required, self._seen(self.stated.se / 2), gap)
        return (self._seen(self.estimate.mcse) / enough) ** 2

    def _seen(self, error: float) -> float:
        found = self.estimate
        limit = z_limit(self.budget.share * self.rate, found.moments, found.ess)
        return float((limit + ndtri(self.power)) * error)
