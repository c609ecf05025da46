"""What the exact checks find, as data."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from closedform.claims.claim import ClaimKind
from closedform.exact.inputs import Floats
from closedform.reporting.json import attributes
from closedform.reporting.schema import stored
from closedform.verification.checks import DensityCheck
from closedform.verification.mistakes.records import Mistake

type ExactMethod = Literal["density", "gaussian", "enumeration", "conditional"]
type Obstacle = Literal[
    "no_model",
    "not_gaussian",
    "not_affine",
    "too_many_elements",
    "too_many_states",
    "improper",
    "degenerate",
    "tolerance",
    "no_density",
    "not_normalised",
    "no_points",
    "predictive",
    "rounding",
]


@stored("gap", "quantity statistic claimed true allowance")
@dataclass(frozen=True)
class Gap:
    """A claimed value beside the model's own. Rounding or a tolerance explains `allowance`."""

    quantity: str
    statistic: str
    claimed: float
    true: float
    allowance: float

    @property
    def failed(self) -> bool:
        return not abs(self.claimed - self.true) <= self.allowance


@stored("exact_check", "claim kind method resolution errors past gaps state absent fault left_out")
@dataclass(frozen=True, eq=False)
class ExactCheck:
    """One claim against the model's density.

    `resolution` is the smallest error that rounding lets it see: in sd, or in an evidence in nats.
    `errors` has the worst error of each thing compared (an element, a point or a state), and
    `past` marks those over their allowance. `gaps` are the worst comparisons.

    A conditional that fails has the most probable `state` at which it does. `absent` are the
    labels that a vector lacks in that state, and `fault` is what the function raised there.
    `left_out` counts the states at which it could not be judged.
    """

    claim: str
    kind: ClaimKind
    method: ExactMethod
    resolution: float
    errors: Floats
    past: NDArray[np.bool_]
    gaps: tuple[Gap, ...] = ()
    state: dict[str, Any] = field(default_factory=dict)
    absent: dict[str, list[int]] = field(default_factory=dict)
    fault: str = ""
    left_out: int = 0

    @property
    def wrong(self) -> int:
        return int(self.past.sum())

    @property
    def holds(self) -> bool:
        return not self.wrong

    @property
    def compared(self) -> int:
        return len(self.errors)

    @property
    def worst_error(self) -> float:
        return float(np.max(self.errors))

    def to_dict(self) -> dict[str, Any]:
        shown = "claim kind method holds resolution compared wrong worst_error gaps state fault "
        return attributes(self, shown + "left_out")


@stored("unchecked", "claim kind obstacle")
@dataclass(frozen=True)
class Unchecked:
    """Why a claim has no exact check."""

    claim: str
    kind: ClaimKind
    obstacle: Obstacle


@stored("log_evidence", "value error method")
@dataclass(frozen=True)
class LogEvidence:
    """The log of the integral of the model's density. `error` bounds rounding, or is an MCSE."""

    value: float
    error: float
    method: Literal["density", "gaussian", "enumeration", "bridge"]


@stored("generated", "count case fault")
@dataclass(frozen=True)
class Generated:
    """Of `count` random cases, the smallest `case` that did not agree, as Python.

    `fault` is why the closed form gave no distribution there.
    """

    count: int
    case: str = ""
    fault: str = ""


@dataclass(frozen=True, eq=False)
class Proof:
    """A check, and the way to find the `mistake` behind it, which takes longer."""

    check: ExactCheck
    mistake: Callable[[], Mistake | None] = lambda: None
    density: DensityCheck | None = None
