"""A Normal claim beside the moments of a Gaussian model, which are known exactly."""

import numpy as np
from scipy.special import ndtr

from closedform.claims.claim import Claim
from closedform.claims.marginals import runs
from closedform.verification.exact.moments import Allowed, TrueMoments, stated
from closedform.verification.mistakes.families import MAX_ELEMENTS
from closedform.verification.mistakes.records import Member, Mistake
from closedform.verification.mistakes.slips import slips

_SCORES = np.array([[-2.0], [0.5], [1.0]])


def is_normal(claim: Claim) -> bool:
    """Whether its marginals are, or are only moments."""
    points = stated(claim, "mean") + stated(claim, "sd") * _SCORES
    parts = runs(claim.distribution.marginals or ())
    return all(
        np.isfinite(points).all() and np.allclose(part.at_most(points[:, run]), ndtr(_SCORES))
        for run, part in parts
        if part.at_most
    )


def refit(claim: Claim, true: TrueMoments, allowed: Allowed) -> Mistake | None:
    mean, sd, covariance = stated(claim, "mean"), stated(claim, "sd"), claim.distribution.covariance
    size, sd = len(mean), np.where(np.isnan(sd), true.sd, sd)
    error = {"mean": allowed.mean.max()}
    if covariance is not None and 1 < size <= MAX_ELEMENTS:
        family, element = "MultivariateNormal", None
        given = Member(family, {"mean": mean, "covariance": covariance})
        right = Member(family, {"mean": true.mean, "covariance": true.covariance}, error)
    else:
        off = np.fmax(np.abs(mean - true.mean) / allowed.mean, np.abs(sd - true.sd) / allowed.sd)
        element = (claim.labels[at := int(np.argmax(off))], at) if size > 1 else None
        given = Member("Normal", {"mean": np.squeeze(mean), "sd": np.squeeze(sd)})
        right = Member("Normal", {"mean": np.squeeze(true.mean), "sd": np.squeeze(true.sd)}, error)
    if not is_normal(claim):
        return Mistake(claim.name, "density", None, right, element=element)
    if not right.differences(given):
        return None
    return Mistake(claim.name, "density", given, right, slips(given, right), element=element)
