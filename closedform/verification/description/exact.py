"""The exact checks in words."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from closedform.reporting.blocks import Badge, Block, Cell, Code, Number, Table
from closedform.reporting.text import counted, figures_for, format_beside
from closedform.verification.exact.records import ExactCheck, Gap, Obstacle

if TYPE_CHECKING:
    from closedform.verification.result import Result

_SOURCES = {
    "gaussian": "this Gaussian model's exact",
    "enumeration": "the enumerated",
    "density": "the exact",
}
_FOUND_BY = {
    "gaussian": "exactly, since the model is Gaussian",
    "enumeration": "exactly, by enumeration",
    "density": "exactly, from the density check",
}
_OBSTACLES: dict[Obstacle, str] = {
    "no_model": "that needs the model",
    "not_gaussian": "the model is not known to be Gaussian, its unknowns are not all discrete, and "
    "no one claim is the joint density of all its free variables",
    "not_affine": "the model is Gaussian, but this is not known to be affine in its free variables",
    "too_many_elements": "the Gaussian check stops at 4,000 elements",
    "too_many_states": "enumeration stops at 1,048,576 states, or fewer with many rows of data, "
    "and needs every range to have ends",
    "improper": "the posterior is improper, or too ill-conditioned to solve",
    "degenerate": "its elements are constant, or fixed by one another",
    "tolerance": "under a tolerance, a density that differs does not decide",
    "no_density": "it claims dependence and has no density",
    "not_normalised": "a hand-written density may leave out a constant",
    "no_points": "too few points were found at which the densities can be compared",
    "rounding": "rounding leaves it too coarse, as single precision can",
    "predictive": "only a Normal one of a Gaussian model, or the marginal distributions of an "
    "enumerated model, can be had exactly",
}
_TINY = 1e-3  # in sd, or in nats
_MOST_LISTED, _MOST_SHOWN, _MOST_ROWS = 4, 8, 200


def failures(result: Result) -> list[ExactCheck]:
    """The worst first. The errors of a conditional or an evidence are not in sd, so come last."""
    failed = (check for check in result.exact if not check.holds)
    return sorted(
        failed, key=lambda c: 0 if c.kind in ("conditional", "evidence") else -c.worst_error
    )


def first_failure(result: Result) -> ExactCheck | None:
    return next(iter(failures(result)), None)


def disagreement(check: ExactCheck) -> str:
    name = f"`{check.claim}`"
    if check.kind == "conditional":
        where = f"{check.wrong} of {counted(check.compared, 'state')}"
        return f"Disagrees: the conditional of {name} is not this model's, at {where}."
    if check.kind == "evidence":
        return evidence_disagreement(check.gaps[0])
    if check.method == "density" or not check.gaps:
        found = "Its density differs."
    else:
        found = f"It is off by {_sd(check)}" if np.isfinite(check.worst_error) else "It is off"
        found += f", in {check.wrong:,} of {check.compared:,}." if check.compared > 1 else "."
    return f"Disagrees: the closed form of {name} is not this model's {check.kind}. {found}"


def _sd(check: ExactCheck) -> str:
    return f"{'up to ' * (check.compared > 1)}{check.worst_error:.2g} sd"


def evidence_disagreement(gap: Gap) -> str:
    change = gap.claimed - gap.true
    if not np.isfinite(change):
        return f"Disagrees: the log evidence of `{gap.quantity}` that you gave is not finite."
    if gap.statistic == "lower bound":
        return f"Disagrees: the lower bound is {change:.3g} above the log evidence."
    side = "high" if change > 0 else "low"
    return f"Disagrees: the log evidence of `{gap.quantity}` is {abs(change):.4g} too {side}."


def failure_blocks(result: Result) -> list[Block]:
    """The state and the numbers of the checks that fail."""
    failed = failures(result)
    blocks: list[Block] = []
    gaps = [gap for c in failed[:_MOST_LISTED] if c.kind != "conditional" for gap in c.gaps]
    for check in (check for check in failed[:_MOST_LISTED] if check.kind == "conditional"):
        blocks += _at_state(check, leading=check is failed[0])
        blocks += [gaps_table(check.gaps)] if check.gaps else []
    blocks += [gaps_table(gaps)] if gaps else []
    if rest := [check.claim for check in failed[_MOST_LISTED:]]:
        blocks.append(f"These fail too: {_names(rest)}.")
    return blocks


def _at_state(check: ExactCheck, leading: bool) -> Iterator[Block]:
    if not leading:
        yield f"The conditional of `{check.claim}` fails too, at {check.wrong} of {check.compared}."
    if check.state:
        lacking = (
            f", in which no element of `{name}` is {' or '.join(map(str, labels))}"
            for name, labels in check.absent.items()
        )
        yield f"Here is the likeliest of those states{''.join(lacking)}:"
        yield Code("\n".join(f"{name} = {_short(value)}" for name, value in check.state.items()))
    if check.fault:
        yield f"There the function gives no distribution: {check.fault}."
    elif np.isinf(error := check.errors[check.past][0]):
        yield "One side has mass where the other has none: check the support."
    elif not check.gaps:
        yield f"The log densities differ by up to {error:.2g}, beyond a constant."


def _short(value: Any) -> str:
    return np.array2string(
        np.asarray(value),
        separator=", ",
        max_line_width=96,
        threshold=40,
        edgeitems=_MOST_SHOWN,
        formatter={"float_kind": "{:.6g}".format, "int_kind": str},
    )


def gaps_table(gaps: Sequence[Gap]) -> Table:
    def row(gap: Gap) -> list[Cell]:
        size = max(abs(gap.claimed), abs(gap.true))
        figures = figures_for(size, max(abs(gap.claimed - gap.true), gap.allowance), least=4)
        values = (Number.of(value, f".{figures}g") for value in (gap.claimed, gap.true))
        past = Badge("past", "bad") if gap.failed else ""
        return [gap.quantity, gap.statistic, *values, Number.of(gap.allowance, ".1g"), past]

    return Table(["", "", "claimed", "model's", "allowed", ""], list(map(row, gaps)))


def checks_table(result: Result) -> list[Block]:
    rows: list[list[Cell]] = [
        [
            check.claim,
            check.kind,
            check.method,
            check.compared,
            Number.of(check.worst_error, ".1g"),
            Number.of(check.resolution, ".1g"),
            Badge("holds", "good") if check.holds else Badge("differs", "bad"),
        ]
        for check in result.exact[:_MOST_ROWS]
    ]
    header = ["", "claim", "exact check", "compared", "worst error", "resolution", ""]
    caption = "An error is in sd, or in the log of a density or an evidence."
    return [Table(header, rows, caption)] if rows else []


def explanation(result: Result) -> Iterator[str]:
    """Which claims have an exact check, why the others have none, and the evidence if known."""
    held = [check for check in result.exact if check.holds]
    steps = [check for check in held if check.kind == "conditional"]
    if steps:
        least = min(check.compared for check in steps)
        yield (
            f"The conditional{'s' * (len(steps) > 1)} of {_names([c.claim for c in steps])} "
            f"match{'es' * (len(steps) == 1)} the model's density at {least} states"
            f"{' or more' * any(check.compared > least for check in steps)}."
        )
        if left_out := max(check.left_out for check in steps):
            yield f"At up to {left_out} more, floats overflow or underflow, so those are left out."
    for method, kind in dict.fromkeys((c.method, c.kind) for c in held if c not in steps):
        if kind != "evidence" and method != "density":
            names = [c.claim for c in held if (c.method, c.kind) == (method, kind)]
            yield f"{_names(names)} match{'es' * (len(names) == 1)} {_SOURCES[method]} {kind}."
    for kind, obstacle in dict.fromkeys((own.kind, own.obstacle) for own in result.unchecked):
        names = [
            own.claim for own in result.unchecked if (own.kind, own.obstacle) == (kind, obstacle)
        ]
        if obstacle != "no_model":
            yield f"The {kind} of {_names(names)} has no exact check: {_OBSTACLES[obstacle]}."
    testable = any(own.kind != "conditional" for own in result.unchecked)
    if testable and not result.health and result.verdict == "inconclusive":
        yield "The Monte Carlo check can judge it, in a named case or with sample=True."
    yield from _log_evidence(result)
    if (failure := first_failure(result)) and failure.gaps and failure.worst_error < _TINY:
        yield (
            "So small a gap can come of rounded figures, a large variance for a flat prior, or "
            "jitter on a covariance (PyMC's GPs add 1e-6). If it is meant, pass "
            f"tolerance={10 ** np.ceil(np.log10(2 * failure.worst_error)):g}."
        )


def _log_evidence(result: Result) -> Iterator[str]:
    if not (known := result.log_evidence):
        return
    if known.method == "bridge":
        value = f"{known.value:.{figures_for(abs(known.value), known.error, least=3)}g}"
        yield f"The log evidence is {value}, by bridge sampling, with an MCSE of {known.error:.2g}."
    else:
        value = format_beside(known.value, max(100 * known.error, 1e-3)).replace(",", "")
        yield f"The log evidence is {value}, {_FOUND_BY[known.method]}."


def generated_blocks(result: Result) -> list[Block]:
    if not (made := result.generated):
        return []
    if result.verdict == "agrees":
        return [f"That holds of all {made.count:,} generated cases. The rest is of the coarsest."]
    found = "fails" if result.verdict == "disagrees" else "has no verdict"
    return [f"The smallest generated case that {found}, to paste into `cases`:", Code(made.case)]


def _names(names: list[str]) -> str:
    shown = [f"`{name}`" for name in names[:_MOST_LISTED]]
    shown += [f"{len(names) - _MOST_LISTED} more"] * (len(names) > _MOST_LISTED)
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))
