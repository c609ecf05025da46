"""Claimed statistics beside the true ones, for many elements at once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from closedform.claims.claim import Claim
from closedform.exact.inputs import Floats
from closedform.verification.exact.records import ExactCheck, ExactMethod, Gap

FLOOR = 1e-6
"""In sd. Rounding in a user's own arithmetic, such as an ill-conditioned solve, stays under it."""

SINGLE_FLOOR = 1e-4
"""The same, where either side is in single precision."""

_SHOWN = 3

type Name = Callable[[int, int], tuple[str, str]]


@dataclass(frozen=True, eq=False)
class Statistic:
    """Arrays that broadcast to `[row, element]`. A claimed NaN is no claim.

    `unit` turns a gap into sd. `name` gives the quantity and the statistic of a row and an element.
    A `derived` one is shown only if no other fails, since it would only echo them.
    """

    name: Name
    claimed: Floats
    true: Floats
    allowance: Floats
    unit: Floats
    derived: bool = False

    def gaps(self) -> Floats:
        return np.nan_to_num(np.atleast_2d(np.abs(self.claimed - self.true)), posinf=np.inf)

    def severity(self) -> Floats:
        with np.errstate(all="ignore"):
            return np.nan_to_num(self.gaps() / self.allowance, posinf=np.inf)

    def worst_of(self, element: int) -> Gap:
        severity = self.severity()
        at = int(severity[:, element].argmax()), element
        values = (self.claimed, self.true, self.allowance)
        return Gap(
            *self.name(*at), *(float(np.broadcast_to(v, severity.shape)[at]) for v in values)
        )


def check_statistics(
    claim: Claim, method: ExactMethod, statistics: Sequence[Statistic], resolution: float
) -> ExactCheck:
    """The gaps shown are those of the first element that fails, and of the worst."""
    plain = [each for each in statistics if not each.derived]
    if failing := [each for each in statistics if (each.severity() > 1).any()]:
        statistics = failing[:1] if failing[0].derived else plain
    else:
        statistics = plain
    severity = np.vstack([each.severity() for each in statistics]).max(axis=0)
    with np.errstate(all="ignore"):
        scaled = [
            np.nan_to_num(each.gaps() / each.unit, posinf=np.inf).max(axis=0) for each in statistics
        ]
    wrong = np.flatnonzero(severity > 1)
    shown = sorted({*wrong[:1], *np.argsort(-severity)[: min(max(len(wrong), 1), _SHOWN - 1)]})
    gaps = (each.worst_of(element) for element in shown for each in statistics)
    named = {(gap.quantity, gap.statistic): gap for gap in gaps if not np.isnan(gap.claimed)}
    errors = np.max(scaled, axis=0)
    return ExactCheck(
        claim.name, claim.kind, method, resolution, errors, severity > 1, (*named.values(),)
    )
