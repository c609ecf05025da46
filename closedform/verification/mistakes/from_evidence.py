"""The usual slips in a log evidence. One is named only if it alone accounts for the gap."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
from scipy.special import gammaln

from closedform.sampling.density.gaussian import Gaussian
from closedform.sampling.predictive.copy import FreshCopy
from closedform.sampling.target import Target
from closedform.verification.agenda import ClaimedEvidence
from closedform.verification.mistakes.records import Mistake, Slip

_HALF_LOG_TWO_PI = np.log(2 * np.pi) / 2
_COARSEST = 0.1  # in nats; at any coarser resolution a match could be chance

type Candidates = Iterator[tuple[Slip, float]]


def refit(claim: ClaimedEvidence, target: Target, true: float, within: float) -> Mistake | None:
    """`within` is how closely the claimed value and the `true` one are known."""
    gap = claim.stated.value - true
    if within > _COARSEST:
        return None
    candidates = [(Slip("negated"), -2 * true), *_constants(target), *_of_gaussian(target, true)]
    found = [slip for slip, change in candidates if abs(gap - change) <= within]
    found = list(dict.fromkeys(found))
    return Mistake(claim.name, "evidence", None, None, tuple(found)) if found else None


def _constants(target: Target) -> Candidates:
    observed = target.observed
    rows, unknowns = int(np.isfinite(observed).sum()), len(target.free)
    counts = {1, rows, unknowns, rows + unknowns, abs(rows - unknowns), rows - 1, 2 * rows}
    for count in sorted(counts - {0, -1}):
        for times in (count, -count):
            yield Slip("two_pi", times=times), times * _HALF_LOG_TWO_PI
    if observed.size and np.all((observed >= 0) & (observed == observed.round())):
        yield Slip("factorials"), float(gammaln(observed + 1).sum())


def _of_gaussian(target: Target, true: float) -> Candidates:
    """For y = A x + noise, whose evidence is a Normal density with covariance A P Aᵀ + R."""
    model = target.model
    if model.potentials or len(model.observed_RVs) != 1:
        return
    posterior, prior = Gaussian.of(target), Gaussian.of(target, priors=True)
    if isinstance(posterior, str):
        return
    determinants = {"posterior": posterior.log_determinant}
    if not isinstance(prior, str):
        determinants["prior"] = prior.log_determinant
        with suppress(ValueError):  # the variable has no draws
            copy = FreshCopy.of(target, model.observed_RVs[0].name)
            graphs = copy.normal() if copy.elementwise else None
            mean, noise = graphs and prior.affine(graphs[0]), graphs and prior.value_of(graphs[1])
            if mean and noise is not None:
                determinants["noise"] = float(np.log(noise).sum())
                whole = determinants["noise"] + prior.log_determinant - posterior.log_determinant
                determinants["data's"] = whole
                residual = target.observed - mean.centre
                right = -2 * true - whole - 2 * len(residual) * _HALF_LOG_TWO_PI
                wrong = noise @ residual**2 + np.sum((residual @ mean.slopes @ prior.root) ** 2)
                yield Slip("covariance_for_inverse"), (right - wrong) / 2
    for name, value in determinants.items():
        # The posterior's enters the evidence with a plus sign, and the others with a minus.
        half = value / 2 * (-1 if name == "posterior" else 1)
        yield Slip("determinant_sign", (name,)), 2 * half
        yield Slip("determinant_left_out", (name,)), half
        yield Slip("determinant_not_halved", (name,)), -half
