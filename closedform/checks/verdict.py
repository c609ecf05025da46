"""From claims and final draws to a verdict."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from closedform.checks.claims import Claim
from closedform.checks.density import CLAIM_DRAWS, check_density, covers_model, model_density
from closedform.checks.dependence import check_dependence, count_cross_moments
from closedform.checks.health import Health
from closedform.checks.laws import is_scipy
from closedform.checks.layout import Floats
from closedform.checks.limits import require_rate
from closedform.checks.marginals import from_sample, runs
from closedform.checks.mistakes.causes import find_causes
from closedform.checks.mixing import FEWEST_DRAWS
from closedform.checks.montecarlo import SCORE_STATISTICS, Standard, check_marginals
from closedform.checks.reference import contradicts_itself, draw_reference, reference_size
from closedform.checks.resolution import Resolution, resolution
from closedform.checks.target import Target
from closedform.checks.trace import Trace
from closedform.result import QUANTILE_LEVELS, Check, DensityCheck, Result, Verdict

_SHARE_FOR_DEPENDENCE = 0.25


@dataclass(frozen=True, eq=False)
class Trial:
    """Claims, and what they are held to. `required` is a resolution that the draws must reach."""

    claims: Sequence[Claim]
    false_alarm: float
    tolerance: float
    required: float = np.inf

    def __post_init__(self) -> None:
        require_rate(self.false_alarm)
        if not 0 <= self.tolerance < np.inf:
            raise ValueError(f"tolerance must be finite and not negative; got {self.tolerance!r}")
        if not self.required > 0:
            raise ValueError(f"resolution must be positive; got {self.required!r}")

    @property
    def positions(self) -> np.ndarray:
        return np.concatenate([claim.positions for claim in self.claims])

    def standards(self) -> tuple[Standard, Standard]:
        """The budget shared out by Bonferroni's rule: for an element alone, and for a pair."""
        alone = sum(map(_count_alone, self.claims))
        crossed = sum(count_cross_moments(len(c.positions)) for c in self.claims if c.law.joint)
        share = _SHARE_FOR_DEPENDENCE if crossed else 0.0
        return (
            Standard(self.false_alarm * (1 - share) / alone, self.tolerance),
            Standard(self.false_alarm * share / max(crossed, 1), self.tolerance),
        )

    def resolution(self, trace: Trace, health: Health) -> Resolution:
        return resolution(self.claims, trace, health, self.standards()[0].false_alarm)

    def shortfall(self, trace: Trace, health: Health) -> float:
        """The draws needed to reach the required resolution, over those in `trace`."""
        reached = self.resolution(trace, health)
        # Limits tighten as draws grow, so the square law would overshoot from a short run.
        return float(max(reached.mean, reached.sd) / self.required) ** 1.6


def _count_alone(claim: Claim) -> int:
    marginals = claim.law.marginals
    if marginals and marginals[0].cdf is None:
        return int(np.isfinite([marginals[0].mean, marginals[0].sd]).sum())
    return len(SCORE_STATISTICS) * len(claim.positions)


@dataclass
class _Evidence:
    checks: list[Check] = field(default_factory=list)
    quantiles: dict[str, Floats] = field(default_factory=dict)
    doubts: list[str] = field(default_factory=list)
    densities: list[DensityCheck] = field(default_factory=list)


def decide(
    trial: Trial,
    trace: Trace,
    health: Health,
    target: Target | None,
    seed: int,
    rng: np.random.Generator,
) -> Result:
    """Test once, on the final draws."""
    evidence = _Evidence()
    for claim in trial.claims:
        draws = trace.values[claim.positions]
        points = draws.reshape(len(draws), -1).T
        reference = None
        if health.trusted and claim.law.logpdf and not is_scipy(claim.law.source):
            claim.law.logpdf(points[:: len(points) // 7], strict=True)
        if _measurable(draws):
            reference = _monte_carlo(claim, draws, trial, evidence, rng)
        if target and covers_model(claim, target):
            if reference is None and claim.law.rvs:
                reference = claim.law.rvs(CLAIM_DRAWS, rng)
            model = model_density(claim, target)
            if density := check_density(claim, model, points, reference, health.trusted, rng):
                evidence.densities.append(density)
        elif contradicts_itself(claim.law, len(draws), rng):
            evidence.doubts.append(
                f"The logpdf of `{claim.name}` is not the law of its own rvs or ppf. Mend the one "
                "that is wrong, or leave the rest out and claim the logpdf alone."
            )
    density = min(evidence.densities, key=lambda found: found.holds, default=None)
    reached = trial.resolution(trace, health)
    if health.trusted:
        evidence.doubts.extend(_doubts(reached, trial.required))
    result = Result(
        verdict=_verdict(evidence, health, None if trial.tolerance else density),
        resolution=reached.mean + trial.tolerance,
        sd_resolution=reached.sd + trial.tolerance if reached.sd else np.nan,
        checks=tuple(evidence.checks),
        density=density,
        health=health,
        seed=seed,
        false_alarm=trial.false_alarm,
        tolerance=trial.tolerance,
        quantiles=evidence.quantiles,
        reference_error=_reference_error(trial.claims, trace),
        doubts=tuple(evidence.doubts),
        trace=trace,
    )
    return replace(result, causes=find_causes(result, trial.claims, target, rng))


def _verdict(evidence: _Evidence, health: Health, density: DensityCheck | None) -> Verdict:
    if density and not density.holds:
        return "disagrees"
    if not health.trusted:
        return "inconclusive"
    if any(check.failed for check in evidence.checks):
        return "disagrees"
    sound = all(np.isfinite(c.z + c.limit) for c in evidence.checks if c.limit is not None)
    return "agrees" if sound and evidence.checks and not evidence.doubts else "inconclusive"


def _reference_error(claims: Sequence[Claim], trace: Trace) -> float:
    with np.errstate(all="ignore"):
        errors = [
            np.max(part.mean_se / trace.values[claim.positions].std(axis=(1, 2)))
            for claim in claims
            for part in claim.law.marginals or ()
            if part.mean_se.any()
        ]
    return float(max(errors, default=0.0))


def _measurable(draws: Floats) -> bool:
    enough = draws.shape[2] >= FEWEST_DRAWS and np.isfinite(draws).all()
    return bool(enough and np.ptp(draws, axis=(1, 2)).all())


def _monte_carlo(
    claim: Claim, draws: Floats, trial: Trial, evidence: _Evidence, rng: np.random.Generator
) -> Floats | None:
    """Add one claim's checks to the evidence. Returns the draws of the claim, if it took any."""
    law, size = claim.law, len(draws)
    points, reference = draws.reshape(size, -1).T, None
    if wanted := int(reference_size(law, size)):
        reference = draw_reference(law, points, wanted, rng)
        if reference is None or not np.isfinite(reference).all():
            evidence.doubts.append(
                f"The claimed law of `{claim.name}` could not be sampled from its logpdf. "
                "Check that it is finite at the draws and integrable, or give it an rvs."
            )
            return None
    alone, crossed = trial.standards()
    parts = list(runs(law.marginals or [from_sample(reference)]))  # type: ignore[arg-type]
    for run, marginals in parts:
        evidence.checks.extend(check_marginals(claim.labels[run], draws[run], marginals, alone))
        if marginals.quantiles:
            curves = marginals.quantiles(QUANTILE_LEVELS).T
            evidence.quantiles.update(zip(claim.labels[run], curves, strict=True))
    if law.joint and size > 1:
        scores = np.vstack([m.scores(points[:, run]).T for run, m in parts]).reshape(draws.shape)
        evidence.checks.extend(
            check_dependence(claim.labels, scores, law.correlation, reference, crossed)
        )
    return reference


def _doubts(reached: Resolution, required: float) -> Iterator[str]:
    worst = max(reached.mean, reached.sd)
    if worst == np.inf:
        yield (
            "The tails are too heavy for the error of a claimed moment to be estimated. Claim a "
            "distribution, the mean alone, or the moments of a tamer quantity such as a log."
        )
    elif worst > required:
        yield (
            f"The limit on the draws came first: they resolve {worst:.2g} sd, not {required:g}. "
            "Raise max_draws, or ask for a coarser resolution."
        )
