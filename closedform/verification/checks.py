"""What each check finds, as data."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import ndtr

from closedform.exact.inputs import Floats
from closedform.reporting.schema import stored

type CheckKind = Literal[
    "mean",
    "sd",
    "quantile",
    "mean_score",
    "mean_squared_score",
    "farthest_score",
    "share",
    "counted_mean",
    "cross_moment",
    "log_evidence",
]

# Where each claimed marginal's quantiles are kept, for figures: evenly spaced normal scores.
QUANTILE_LEVELS = ndtr(np.linspace(-3.6, 3.6, 73))


@stored("check", "quantity statistic exact sampled mcse z limit kind")
@dataclass(frozen=True)
class Check:
    """One comparison. It fails if |z| is over `limit`; with no limit it only informs.

    `statistic` is for people, and `kind` for programs.
    """

    quantity: str
    statistic: str
    exact: float
    sampled: float
    mcse: float
    z: float
    limit: float | None
    kind: CheckKind

    @property
    def failed(self) -> bool:
        return self.limit is not None and abs(self.z) > self.limit

    @property
    def severity(self) -> float:
        """Over 1 is past the limit, and -1 is a check with none."""
        return abs(self.z) / self.limit if self.limit else -1.0


@stored("density", "quantities points residual allowance constant")
@dataclass(frozen=True, eq=False)
class DensityCheck:
    """The model's log density minus the claimed one, at `points[point, quantity]`.

    `residual` is that difference less `constant`, its median: -inf where only the claim has mass,
    and +inf where only the model has. `allowance` is what rounding can explain at each point.
    With normalised priors and no weights, `constant` is the log marginal likelihood (the evidence).
    """

    quantities: tuple[str, ...]
    points: Floats
    residual: Floats
    allowance: Floats
    constant: float

    @property
    def holds(self) -> bool:
        return bool(np.all(np.abs(self.residual) <= self.allowance))

    def to_dict(self) -> dict[str, object]:
        return {"holds": self.holds, "constant": self.constant}
