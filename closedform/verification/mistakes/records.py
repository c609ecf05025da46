"""A likely mistake, as data."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from closedform.exact.inputs import Floats
from closedform.reporting.schema import stored

type Parameters = dict[str, Any]  # numbers, or arrays of them
type SlipKind = Literal[
    "variance_for_sd",
    "rooted_sd",
    "precision_for_sd",
    "root_precision_for_sd",
    "inverted",
    "swapped",
    "swapped_with_scale",
    "permuted",
    "off_by_one",
    "rounded",
    "rescaled",
    "data_miscounted",
    "prior_miscounted",
    "left_out",
    "not_independent",
    "negated",
    "two_pi",
    "factorials",
    "covariance_for_inverse",
    "determinant_sign",
    "determinant_left_out",
    "determinant_not_halved",
]

_PRECISION = 1e-7


@stored("member", "family parameters error")
@dataclass(frozen=True, eq=False)
class Member:
    """One distribution of a family. `error` is how far a parameter may be from its value here."""

    family: str
    parameters: Parameters
    error: Parameters = field(default_factory=dict)

    def has(self, name: str, value: Floats) -> bool:
        own = self.parameters[name]
        error = self.error.get(name, _PRECISION * np.abs(own).max())
        return np.shape(value) == np.shape(own) and bool(np.all(np.abs(value - own) <= error))

    def differences(self, other: "Member") -> list[str]:
        """The parameters of `other` that this one does not have."""
        return [name for name, value in other.parameters.items() if not self.has(name, value)]


@stored("slip", "kind parameters factor times")
@dataclass(frozen=True)
class Slip:
    """`factor` is the right spread over the claimed one, and `times` how often a term counts."""

    kind: SlipKind
    parameters: tuple[str, ...] = ()
    factor: float | None = None
    times: int | None = None


@stored("mistake", "claim basis claimed refitted slips truncated element")
@dataclass(frozen=True, eq=False)
class Mistake:
    """What is wrong with one `claim`, judged from the model's density, the draws or their moments,
    from a conditional at one state, or from the gap in an evidence.

    `claimed` is the claim as a member of a known family, and `refitted` the posterior; each is None
    if no family fits. Any one of the `slips` would explain the difference. A `truncated` posterior
    is `refitted` only within the model's support. Where parameters are arrays with a value for each
    element, `element` has the label and the position of the one that is farthest off.
    """

    claim: str
    basis: Literal["density", "draws", "moments", "conditional", "evidence"]
    claimed: Member | None
    refitted: Member | None
    slips: tuple[Slip, ...] = ()
    truncated: bool = False
    element: tuple[str, int] | None = None
