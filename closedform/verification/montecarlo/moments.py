"""The Monte Carlo check of a claimed mean and sd. Those of a rare event are judged as a count."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

import numpy as np

from closedform.claims.marginals import ClaimedMoments
from closedform.draws.health import is_constant
from closedform.draws.mixing import ess
from closedform.exact.inputs import Floats
from closedform.verification.checks import CheckKind
from closedform.verification.montecarlo.comparison import (
    AlphaBudget,
    Comparison,
    Element,
    Estimate,
    mean_and_error,
)
from closedform.verification.montecarlo.counts import RARE_CLUSTERING, count
from closedform.verification.montecarlo.limits import HigherMoments

type ValueKind = Literal["indicators", "probabilities", "other"]

# A short run may have missed a rare, large value that would mend a moment. It ends early only on
# a gap of this many sd in something that cannot hide one, or with an ESS like a full run's.
_PLAIN_GAP = 0.25
_AMPLE_ESS = 12_000
_ROUNDING = 1e-9
_LIGHT_TAILS = 12  # a kurtosis; an exponential has 9


def kind_of(draws: Floats) -> ValueKind:
    """Probabilities reach the upper half of their range, as a quantity in small units does not."""
    if draws.min() < 0 or draws.max() > 1:
        return "other"
    if np.all((draws == 0) | (draws == 1)):
        return "indicators"
    return "probabilities" if draws.max() > 0.5 else "other"


def moment_series(draws: Floats) -> dict[CheckKind, Floats]:
    """Series whose means err as the mean and the sd do, in sd; the second by the delta method."""
    # ArviZ takes a series that spans under 1e-15 for a constant, so it gets standardised draws.
    scaled = (draws - draws.mean()) / draws.std(ddof=1)
    return {"mean": scaled, "sd": scaled**2 / 2}


def is_rare_event(draws: Floats) -> bool:
    """Whether they take two values at most, one of them too seldom for an MCSE."""
    low, high = draws.min(), draws.max()
    if is_constant(draws):
        return True
    if not np.all((draws == low) | (draws == high)):
        return False
    events = 1.0 * (draws == high)
    return HigherMoments.of(events).too_heavy("mean", min(float(ess(events)), events.size))


def show_moments(element: Element, stated: ClaimedMoments) -> Iterator[Comparison]:
    """The claimed mean and sd beside those of the draws, only to inform."""
    if is_constant(element.draws):
        return
    sd = element.draws.std(ddof=1)
    sampled = {"mean": element.draws.mean(), "sd": sd}
    for name, series in moment_series(element.draws).items():
        if not np.isnan(exact := getattr(stated, name)):
            _, mcse, size = mean_and_error(series)
            mcse = max(np.hypot(sd * mcse, stated.mean_se * series.std()), np.spacing(sd))
            estimate = Estimate(sampled[name], mcse, size, HigherMoments.of(series))
            yield Comparison(element.label, name, exact, estimate)


def rests_on_unseen_mass(element: Element, stated: ClaimedMoments, tolerance: float) -> bool:
    """Whether a claim is far wider than draws whose own tails are too light to make that up."""
    draws = element.draws
    wider = stated.sd > (1 + _PLAIN_GAP + 2 * tolerance) * draws.std() > 0
    return bool(wider and HigherMoments.of(draws).kurtosis < _LIGHT_TAILS)


def compare_moments(
    element: Element, stated: ClaimedMoments, budget: AlphaBudget, kind: ValueKind
) -> Iterator[Comparison]:
    """Each decides only if its tails allow. `kind` is that of all the draws of its claim."""
    each = budget.times(1 if np.isnan(stated.sd) else 0.5)
    if is_rare_event(element.draws):
        yield from _rare_event(element, stated, each, kind)
        return
    sd = element.draws.std(ddof=1)
    for shown in show_moments(element, stated):
        found = shown.estimate
        probability = shown.kind == "mean" and kind != "other"
        if not found.moments.too_heavy(shown.kind, found.ess):
            early = found.ess >= _AMPLE_ESS or _hides_nothing(shown, element, stated, probability)
            found = replace(found, slack=each.tolerance * sd)
            yield replace(shown, estimate=found, share=each.share, early=early)
            continue
        yield shown
        # A probability varies no more than its event does, which bounds any tail that is unseen.
        if probability and 0 <= stated.mean <= 1:
            found = _counted(element, (0.0, 1.0), stated.mean, stated, each)
            counted = Comparison(element.label, "counted_mean", stated.mean, found, each.share)
            yield replace(counted, role="spare", statistic="mean, as a chance")


def range_of_labels(draws: Floats) -> tuple[float, float] | None:
    """That of all the draws of a claim, if they are whole numbers and not all the same."""
    whole = np.ptp(draws) > 0 and np.array_equal(draws, draws.round())
    return (float(draws.min()), float(draws.max())) if whole else None


def compare_still_label(
    element: Element, stated: ClaimedMoments, each: AlphaBudget, labels: tuple[float, float]
) -> Iterator[Comparison]:
    """A label that never moved, as a count of the farthest other one, which needs the fewest."""
    at = float(element.draws[0, 0])
    ends = (at, labels[1]) if stated.mean > at else (labels[0], at)
    if is_constant(element.draws) and np.isnan(stated.sd) and ends[0] < ends[1]:
        found = _counted(element, ends, stated.mean, stated, each)
        yield Comparison(element.label, "mean", stated.mean, found, each.share)


def _hides_nothing(
    shown: Comparison, element: Element, stated: ClaimedMoments, bounded: bool
) -> bool:
    gap, sd = shown.estimate.sampled - shown.exact, element.draws.std()
    if element.free:
        return bool(abs(gap) > _PLAIN_GAP * sd)
    if shown.kind == "sd":
        return bool(gap > _PLAIN_GAP * sd)  # what is unseen could only widen the draws
    # What is unseen moves the mean by under the root of its chance, in the sd that is claimed.
    return bool(abs(gap) > _PLAIN_GAP * np.fmin(stated.sd, 0.5 if bounded else np.inf))


def _rare_event(
    element: Element, stated: ClaimedMoments, each: AlphaBudget, kind: ValueKind
) -> Iterator[Comparison]:
    """Nothing, if the element never moved and there is no telling where else it could be."""
    low, high = ends = float(element.draws.min()), float(element.draws.max())
    if is_constant(element.draws):
        if kind != "indicators":
            if np.isnan(stated.sd) and abs(stated.mean - low) <= _ROUNDING * abs(low):
                found = Estimate(low, _ROUNDING * (abs(low) or 1.0))
                yield Comparison(element.label, "mean", stated.mean, found, each.share)
            return
        low, high = ends = 0.0, 1.0
    found = _counted(element, ends, stated.mean, stated, each)
    yield Comparison(element.label, "mean", stated.mean, found, each.share)
    if not np.isnan(stated.sd):
        # The sd of two values says how rare one is, and so implies a mean.
        rarer = 0.5 - np.sqrt(max(0.25 - (stated.sd / (high - low)) ** 2, 0.0))
        mostly_low = found.sampled < (low + high) / 2
        implied = low + (high - low) * (rarer if mostly_low else 1 - rarer)
        found = _counted(element, ends, implied, stated, each)
        name = "mean that the sd implies"
        yield Comparison(element.label, "counted_mean", implied, found, each.share, statistic=name)


def _counted(
    element: Element,
    ends: tuple[float, float],
    mean: float,
    stated: ClaimedMoments,
    each: AlphaBudget,
) -> Estimate:
    """The mean of draws that lie between `ends`, with the error of a count."""
    low, span = ends[0], ends[1] - ends[0]
    chance, autocorr_time = (mean - low) / span, RARE_CLUSTERING * element.autocorr_time
    events = (element.draws - low) / span
    possible = float(np.clip(chance, 0, 1))
    found = count(events, possible, autocorr_time)
    if abs(chance - possible) > _ROUNDING:  # no count has such a chance
        least = 3 * autocorr_time / events.size
        found = Estimate(found.sampled, np.sqrt(events.var() * least + least**2))
    tolerated = each.tolerance * np.sqrt(max(events.var(), possible * (1 - possible)))
    return replace(
        found,
        sampled=low + span * found.sampled,
        mcse=float(np.hypot(span * found.mcse, stated.mean_se)),
        slack=span * (found.slack + tolerated),
    )
