"""A claimed log evidence against one that is known exactly."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from scipy.special import ndtri

from closedform.claims.precision import SINGLE
from closedform.claims.statements import Evidence
from closedform.verification.exact.gaps import FLOOR
from closedform.verification.exact.records import ExactCheck, Gap, LogEvidence
from closedform.verification.montecarlo.comparison import AlphaBudget

if TYPE_CHECKING:
    from closedform.verification.agenda import ClaimedEvidence

_MOST_TYPED_DECIMALS = 6
_LEAST_TYPED_FIGURES = 4
_POWER = 0.95


def check_evidence(claim: ClaimedEvidence, known: LogEvidence, budget: AlphaBudget) -> ExactCheck:
    """The share of the `budget` is the claim's false alarms, which only an estimate needs."""
    assert known.method != "bridge"
    stated, limit = claim.stated, -ndtri(budget.share / 2)
    rounding = FLOOR + known.error + stated_rounding(stated)
    allowance = rounding + limit * stated.se + slack(stated, known.value, budget.tolerance)
    gap = Gap(claim.name, statistic_of(stated), stated.value, known.value, allowance)
    resolution = rounding + (limit + ndtri(_POWER)) * stated.se + stated.se**2 / 2
    errors = np.array([abs(stated.value - known.value)])
    return ExactCheck(
        claim.name, "evidence", known.method, resolution, errors, np.array([gap.failed]), (gap,)
    )


def statistic_of(stated: Evidence) -> str:
    return "lower bound" if stated.lower_bound else "log evidence"


def stated_rounding(stated: Evidence) -> float:
    """A figure that was typed, such as -10.642, is held to its last decimal."""
    value = stated.value
    if np.asarray(stated.log_evidence).dtype == np.float32:
        return 64 * SINGLE * (1 + abs(value))
    decimals = next((n for n in range(_MOST_TYPED_DECIMALS + 1) if round(value, n) == value), 0)
    typed = decimals > 1 and abs(value) * 10**decimals >= 10 ** (_LEAST_TYPED_FIGURES - 1)
    return 0.5 * 10.0**-decimals if typed else 0.0


def slack(stated: Evidence, true: float, tolerance: float) -> float:
    """How far the claim may be on the side that it is on, besides any error.

    The log of an unbiased estimate, as a particle filter's is, runs low by half its variance.
    """
    if not -np.inf < stated.value < true:
        return tolerance
    return tolerance + stated.se**2 / 2 + (true - stated.value if stated.lower_bound else 0.0)
