"""A calibration in words, and as a JSON record."""

from dataclasses import asdict
from typing import Any

from closedform.checks.calibration.outcome import MAX_FAILED, Calibration
from closedform.checks.calibration.ranks import RankCheck
from closedform.reporting.text import aligned, printable
from closedform.result import Broken

HEADER = ("quantity", "p-value", "95% interval covers", "the posterior is")
_MOST_ROWS = 8


def describe(outcome: Calibration) -> str:
    rows = [HEADER, *map(row, worst_first(outcome)[:_MOST_ROWS])]
    table = [f"  {line}" for line in aligned(rows, "<>><")] if outcome.checks else []
    return printable("\n".join([headline(outcome), *table, *explanation(outcome)]))


def worst_first(outcome: Calibration) -> list[RankCheck]:
    """Among those that fail, parameters come before the products that only echo them."""
    return sorted(outcome.checks, key=lambda check: 0.0 if check.failed else check.p_value)


def row(check: RankCheck) -> tuple[str, ...]:
    p_value = f"{check.p_value:.2g}" if check.p_value > 1e-300 else "<1e-300"
    return check.quantity, p_value, f"{check.coverage:.1%}", check.pattern or "calibrated"


def headline(outcome: Calibration) -> str:
    if outcome.verdict == "inconclusive":
        return (
            f"Inconclusive: {outcome.failed:,} of {outcome.replicates:,} fits failed, "
            f"which is over {MAX_FAILED:.0%}."
        )
    if outcome.verdict == "agrees":
        return (
            f"Agrees: the ranks of {len(outcome.checks):,} quantities are uniform over "
            f"{outcome.replicates:,} replicates. A bias of {outcome.resolution:.2g} posterior sd "
            "would be caught 95 times in 100."
        )
    worst = worst_first(outcome)[0]
    if " × " in worst.quantity:
        return f"Disagrees: the posterior does not follow its data, as `{worst.quantity}` shows."
    return (
        f"Disagrees: the posterior of `{worst.quantity}` is {worst.pattern}. Its 95% interval "
        f"covers {worst.coverage:.1%} of the true values."
    )


def explanation(outcome: Calibration) -> list[str]:
    lines = []
    if outcome.failures:
        causes = "; ".join(f"{n:,} by {cause}" for cause, n in list(outcome.failures.items())[:3])
        lines.append(f"Fits that failed, and have no rank: {causes}.")
    if outcome.verdict == "inconclusive":
        lines.append("Reparameterise the model, or narrow a prior that simulates extreme data.")
    if not outcome.independent:
        lines.append(
            "The data came from the model's own prior predictive, so only the computation was "
            "tested. To test the model too, give an independent `simulate`."
        )
    if outcome.expected == "disagrees":
        lines.append(
            f"This is a known failure, and was {'' if outcome.as_expected else 'NOT '}caught."
        )
    return [*lines, f"Replay with seed={outcome.seed}."]


def as_record(outcome: Calibration | Broken) -> dict[str, Any]:
    if isinstance(outcome, Broken):
        return asdict(outcome) | {
            "verdict": "inconclusive",
            "replicates": 0,
            "failed": 0,
            "checks": [],
        }
    plain = ("name", "verdict", "expected", "replicates", "failed", "failures", "resolution")
    record = {name: getattr(outcome, name) for name in (*plain, "seed", "independent")}
    return record | {"checks": [asdict(check) for check in outcome.checks]}
