"""A verdict in words: the finding, the numbers and what to try."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter
from typing import TYPE_CHECKING

import numpy as np

from closedform.draws.description.words import finding, problems, vitals
from closedform.draws.health import Health
from closedform.reporting.blocks import Badge, Cell, Number, Table
from closedform.reporting.outcome import Outcome
from closedform.reporting.text import figures_for
from closedform.verification.checks import Check, DensityCheck
from closedform.verification.description import exact
from closedform.verification.exact.records import Gap

if TYPE_CHECKING:
    from closedform.verification.result import Result

_MOST_QUANTITIES = 2
_EXACT = 1e-3  # any coarser check is not called so
_OF_LOCATION_OR_SCALE = ("mean", "counted_mean", "mean_score", "mean_squared_score")


def worst_first[T: Outcome](outcomes: Iterable[T]) -> list[T]:
    return sorted(outcomes, key=lambda outcome: (not outcome.exit_status, outcome.exit_status))


def headline(result: Result) -> str:
    """The verdict and its main reason."""
    if result.verdict == "agrees":
        return _agreement(result)
    if result.verdict == "disagrees":
        return _disagreement(result)
    if result.health is None:
        why = "a claim has no exact check" if result.unchecked else "the exact checks are too blunt"
        return f"Inconclusive: {why}."
    if not result.health.trusted:
        return "Inconclusive: the draws cannot be trusted."
    why = "the draws are healthy, but cannot settle this claim" if result.doubts else "see below"
    return f"Inconclusive: {why}."


def _agreement(result: Result) -> str:
    in_nats, bound = not math.isnan(result.evidence_resolution), _bound(result)
    if bound and len(result.claims) == 1:
        return f"Agrees. {bound}"
    errors = [] if in_nats and len(result.claims) == 1 else _errors(result)
    errors += [f"{result.evidence_resolution:.2g} in the log evidence"] * (in_nats and not bound)
    error = " or ".join(filter(None, [", ".join(errors[:-1]), errors[-1]]))
    if result.tolerance:
        how = f"within {result.tolerance:g} sd"
    elif not result.settled:
        how = "within Monte Carlo error"
    else:
        sharp = max(check.resolution for check in result.exact) < _EXACT
        how = "exactly" if sharp else "with the exact answer"
    caught = "caught" if result.settled else "caught 95 times in 100"
    if result.reference_error:
        caught += f", but for the reference's own error of {result.reference_error:.2g} sd"
    return f"Agrees {how}. An error of {error} would be {caught}. {bound}".rstrip()


def _errors(result: Result) -> list[str]:
    if result.settled:
        return [f"{result.resolution:.2g} sd"]
    errors = [f"{result.resolution:.2g} sd in a mean"]
    if not math.isnan(result.sd_resolution):
        errors.append(f"{result.sd_resolution:.1%} in an sd")
    if not math.isnan(result.cdf_resolution):
        errors.append(f"{result.cdf_resolution:.2g} in a cdf")
    return errors


def _bound(result: Result) -> str:
    """A lower bound is only held to being one."""
    stated = [(gap.statistic, gap.claimed) for check in result.exact for gap in check.gaps]
    stated += [
        (check.statistic, check.exact) for check in result.checks if check.kind == "log_evidence"
    ]
    bounds = [value for statistic, value in stated if statistic == "lower bound"]
    if not (bounds and result.log_evidence):
        return ""
    below = max(result.log_evidence.value - bounds[0], 0)
    return f"The lower bound holds, {below:.3g} under the log evidence."


def by_exact_check(result: Result) -> bool:
    """Whether the exact checks tell the story. Of a density that differs, draws tell it better."""
    if (failure := exact.first_failure(result)) and result.health:
        return failure.method != "density" or failure.kind == "evidence"
    return result.settled or not result.health


def _disagreement(result: Result) -> str:
    worst, failure = worst_check(result), exact.first_failure(result)
    if result.generated and result.generated.fault:
        return f"Disagrees: the closed form gives no distribution: {result.generated.fault}."
    if failure and by_exact_check(result):
        return exact.disagreement(failure)
    if worst and worst.failed and result.health and result.health.trusted:
        if worst.kind == "log_evidence":
            gap = Gap(worst.quantity, worst.statistic, worst.exact, worst.sampled, worst.mcse)
            return exact.evidence_disagreement(gap)
        subject, found = worst.quantity, _gap(result, worst.quantity)
    else:
        subject = ", ".join(result.density.quantities[:3] if result.density else ())
        found = "Only the density check shows it."
    if result.sampler is None and result.exact and not failure:
        return f"Disagrees: the draws of `{subject}` do not follow the closed form. {found}"
    had_model = result.sampler or result.density
    kinds = (own.kind for own in result.unchecked if subject.startswith(own.claim))
    truth = f"this model's {next(kinds, 'posterior')}"
    truth = truth if had_model else "the distribution of these draws"
    return f"Disagrees: the closed form of `{subject}` is not {truth}. {found}"


def explanation(result: Result) -> list[str]:
    """What follows the numbers, a sentence or two on each point."""
    lines = list(_sampler(result, result.health)) if result.health else []
    if result.first_alarms:
        lines.append(_second_stage(result))
    if result.density:
        lines.append(_density(result, result.density))
    elif (
        result.verdict == "disagrees"
        and result.exact
        and not result.unchecked
        and not exact.first_failure(result)
    ):
        lines.append("The closed form is right, so suspect the draws and the code that made them.")
    lines.extend(exact.explanation(result))
    lines.extend([*result.doubts, *result.causes] if result.verdict != "agrees" else [])
    if result.expected == "disagrees":
        caught = "caught" if result.as_expected else "NOT caught"
        lines.append(f"This claim is a known failure, and was {caught}.")
    return lines


def worst_check(result: Result) -> Check | None:
    deciding = [check for check in result.checks if check.limit]
    return max(deciding, key=attrgetter("severity"), default=None)


def shown_checks(result: Result) -> list[Check]:
    """All checks of the quantities that came nearest to their limits, or went farthest past."""
    ranked = sorted(result.checks, key=attrgetter("severity"), reverse=True)
    alone = [check.quantity for check in ranked if check.kind != "cross_moment"]
    quantities = list(dict.fromkeys(alone))[:_MOST_QUANTITIES]
    crossed = [c for c in ranked if c.kind == "cross_moment" and c.failed][:3]
    return [c for name in quantities for c in result.checks if c.quantity == name] + crossed


def checks_table(checks: Sequence[Check], caption: str = "") -> Table:
    rows: list[list[Cell]] = [
        [
            check.quantity,
            check.statistic,
            *map(Number, _values(check)),
            Number.of(check.mcse, ".2g"),
            Number.of(check.z, ".1f"),
            Number("" if check.limit is None else f"{check.limit:.1f}"),
            Badge("past", "bad") if check.failed else "",
        ]
        for check in checks
    ]
    return Table(["", "", "exact", "sampled", "MCSE", "z", "limit", ""], rows, caption)


def _values(check: Check) -> list[str]:
    """The exact value and the sampled one, with the figures that the MCSE makes meaningful."""
    figures = figures_for(max(abs(check.exact), abs(check.sampled)), check.mcse, least=3)
    return [f"{value:.{figures}g}" for value in (check.exact, check.sampled)]


def _gap(result: Result, quantity: str) -> str:
    checks = [check for check in result.checks if check.quantity == quantity]
    own = {check.kind: check for check in checks}
    if "cross_moment" in own:
        return "The draws depend on each other in another way."
    mean, sd = own.get("mean"), own.get("sd")
    moved = mean is not None and abs(mean.z) > 3
    worst = max(checks, key=attrgetter("severity"))
    plainer = any(check.failed and check.kind in _OF_LOCATION_OR_SCALE for check in checks)
    if worst.kind == "share" and not plainer:
        return f"The draws' {worst.statistic} is {_values(worst)[1]}, not {_values(worst)[0]}."
    if mean and sd:
        shift, ratio = (mean.sampled - mean.exact) / sd.exact, sd.sampled / sd.exact
        if abs(shift) >= abs(math.log(ratio)) and moved:
            return f"The draws lie {abs(shift):.2g} sd {'above' if shift > 0 else 'below'} it."
        if abs(sd.z) > 3:
            return f"The draws are {ratio:.3g} times as wide."
        return "The draws have another shape."
    if mean and moved:
        return f"The mean of the draws is {_values(mean)[1]}, not {_values(mean)[0]}."
    if (square := own.get("mean_squared_score")) is worst and abs(own["mean_score"].z) < 3:
        return f"The draws are {'wider' if square.z > 0 else 'narrower'}."
    return "The draws fall elsewhere."


def _sampler(result: Result, health: Health) -> Iterator[str]:
    if not health.trusted and result.sampler and by_exact_check(result):
        yield "A short run gave no draws that can be trusted, and this verdict needs none."
        return
    if not health.trusted:
        yield from problems(health, result.funnel)
        return
    if result.settled and result.verdict == "agrees":
        yield f"A short run of the sampler concurs ({vitals(health)})."
        return
    futile = ", so more draws will not help" if result.verdict == "disagrees" else ""
    yield f"The sampler is healthy ({vitals(health)}){futile}."
    # A stuck element is among the problems, and one that is merely constant is named here.
    constant = (d for d in health.diagnostics if d.kind == "constant" and d.value)
    yield from (finding(diagnostic, health).text for diagnostic in constant)


def _second_stage(result: Result) -> str:
    first = max(result.first_alarms, key=attrgetter("severity"))
    alarm = f"A first set of draws raised an alarm on `{first.quantity}` (z {first.z:.1f})"
    if not (result.health and result.health.trusted):
        return f"{alarm}, and these were taken afresh to test it."
    confirmed = any(check.failed for check in result.checks)
    return f"{alarm}, which these fresh ones {'confirm' if confirmed else 'do not confirm'}."


def _density(result: Result, density: DensityCheck) -> str:
    if (
        density.holds
        and result.verdict == "disagrees"
        and not (result.sampler or result.unchecked or exact.first_failure(result))
    ):
        return (
            "The claimed density does match the model's, so suspect the draws (a transform's "
            "Jacobian, a missed mode), not this formula."
        )
    if density.holds:
        return f"The density matches the model's to rounding, at {len(density.points)} points."
    off = density.residual[np.abs(density.residual) > density.allowance]
    aside = " With a tolerance, that does not decide." if result.tolerance else ""
    if np.any(off == -np.inf):
        return f"The claim has mass where the model has none: check the support.{aside}"
    if np.any(off == np.inf):
        return f"The model has mass where the claim has none: check the support.{aside}"
    return f"The log densities differ by up to {np.abs(off).max():.2g}, beyond a constant.{aside}"
