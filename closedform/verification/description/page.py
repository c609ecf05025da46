"""The pages of a result and of a pair."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from closedform.draws.description.words import problems
from closedform.reporting.blocks import Page, Section
from closedform.reporting.outcome import Broken, known_failure, verdict_word
from closedform.reporting.text import format_number
from closedform.verification.description import exact, words

if TYPE_CHECKING:
    from closedform.verification.result import PairResult, Result


def describe_result(result: Result) -> Page:
    silent = result.verdict == "inconclusive" or words.by_exact_check(result)
    shown = [] if silent else words.shown_checks(result)
    table = [words.checks_table(shown)] if shown else []
    headline = words.headline(result)
    worst, health = words.worst_check(result), result.health
    numbers = [*exact.generated_blocks(result), *exact.failure_blocks(result), *table]
    figures = {
        "resolution": format_number(result.resolution, ".2g"),
        "worst z": format_number(worst.z if worst else None, ".1f"),
        "exact check": _exact_word(result),
        "ESS": format_number(health["ess_bulk"].value if health else None, ",.0f"),
    }
    return Page(
        result.name or "Verification",
        known_failure(result.verdict, result.expected) + headline,
        summary=[headline, *numbers, *words.explanation(result)],
        reasons=_reasons(result),
        sections=partial(_sections, [result]),
        verdict=verdict_word(result.verdict, result.expected),
        figures=figures,
        about=result.description,
    )


def _exact_word(result: Result) -> str:
    made = [check.holds for check in (*result.exact, result.density) if check]
    if not all(made):
        return "differs"
    return "–" if not made else "in part" if result.unchecked else "holds"


def describe_pair(pair: PairResult) -> Page:
    """The verdict of the worst case leads."""
    worst, size = words.worst_first(pair.cases)[0], len(pair.cases)
    lead, unexpected = worst.describe(), sum(case.status != "passed" for case in pair.cases)
    count = f"Not as expected in {unexpected} of" if unexpected else "As expected in all"
    tally = f"{count} {size} cases."
    if not unexpected and pair.verdict == "agrees":
        lead = replace(lead, headline=words.headline(_coarsest(pair.results)))
    else:
        tally += f" The verdict above is that of {worst.name}."
    return replace(
        lead,
        title=pair.name,
        summary=[_case(case) for case in pair.cases],
        reasons=[*[tally] * (size > 1), *lead.reasons],
        sections=partial(_sections, pair.cases, pair.name),
        figures={"cases": f"{size:,}", "resolution": format_number(pair.resolution, ".2g")},
    )


def _sections(cases: Sequence[Result | Broken], pair: str = "") -> list[Section]:
    from closedform.verification.description.sections import case_sections  # it draws

    return case_sections(cases, pair)


def _case(case: Result | Broken) -> Section:
    summary = case.describe().summary
    if isinstance(case, Broken) or case.status != "passed":
        return Section(case.name, summary)
    count = (
        f", in all {case.generated.count:,}" if case.generated and not case.generated.case else ""
    )
    title = f"{case.name}: {case.verdict}{count}, as expected (resolution {case.resolution:.2g})"
    return Section(title, summary, folded=True)


def _reasons(result: Result) -> Sequence[str]:
    if result.verdict != "inconclusive":
        return result.causes
    found = problems(result.health, result.funnel) if result.health else exact.explanation(result)
    return [*found, *result.doubts][:1]


def _coarsest(results: Sequence[Result]) -> Result:
    """What holds of every case."""
    return replace(
        max(results, key=lambda result: (result.tolerance, not result.settled, result.resolution)),
        resolution=max(result.resolution for result in results),
        sd_resolution=float(np.max([result.sd_resolution for result in results])),
        cdf_resolution=float(
            np.max([r.cdf_resolution for r in results if not r.settled] or np.nan)
        ),
        evidence_resolution=float(np.max([result.evidence_resolution for result in results])),
    )
