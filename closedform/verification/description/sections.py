"""The evidence on one claim, for a report: a single result, or the cases of a pair."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from closedform.draws.description.sections import plot_sections, summary_blocks
from closedform.draws.description.words import diagnostics_table, health_findings
from closedform.draws.health import Health
from closedform.reporting.blocks import Block, Code, Finding, Formula, Plot, Section
from closedform.reporting.index import Entry, entry_table
from closedform.reporting.outcome import Broken
from closedform.verification.description import exact, words
from closedform.verification.description.panels import draw_panels, panels

if TYPE_CHECKING:
    from closedform.verification.result import Result

MOST_DRAWN = 8
_MOST_CHECKS = 200
_MOST_FORMULAS = 20


def case_sections(cases: Sequence[Result | Broken], pair: str) -> list[Section]:
    """The worst case comes first. It, and any other that did not pass, gets the sampler's plots."""
    ranked = words.worst_first(cases)
    results = [case for case in ranked if not isinstance(case, Broken)]
    sections = [Section("The claim", claim)] if results and (claim := _claim(results)) else []
    if len(ranked) == 1:
        return sections + _case(ranked[0], drawn=True, with_chains=True)
    pages = [case.page() for case in ranked]
    entries = [Entry.of(page.title.removeprefix(f"{pair}/"), page) for page in pages]
    sections.append(Section("Cases", [entry_table(entries, "case", about=False)]))
    for rank, (case, page) in enumerate(zip(ranked, pages, strict=True)):
        leading = rank == 0 or case.status != "passed"
        parts = _case(case, drawn=rank < MOST_DRAWN, with_chains=leading)
        lead = Finding(case.tone, page.headline)
        sections.append(Section(case.name, [lead, *parts], folded=not leading))
    return sections


def _claim(results: Sequence[Result]) -> list[Block]:
    blocks: list[Block] = []
    for description, maths in dict.fromkeys((r.description, r.maths) for r in results):
        lines = [line.strip() for line in maths.splitlines() if line.strip()]
        blocks += [description] if description else []
        blocks += map(Formula, lines[:_MOST_FORMULAS])
        blocks += [Code("\n".join(lines[_MOST_FORMULAS:]))] if lines[_MOST_FORMULAS:] else []
    if claimed := list(dict.fromkeys(name for r in results if r.rests_on for name in r.claims)):
        names = ", ".join(f"`{name}`" for name in claimed[:12]) + ", …" * (len(claimed) > 12)
        blocks.append(f"Checked: the closed form of {names}.")
    if not blocks and all(result.health and not result.checks for result in results):
        return ["The draws allowed no comparison with the closed form."]
    return blocks


def _case(outcome: Result | Broken, *, drawn: bool, with_chains: bool) -> list[Section]:
    if isinstance(outcome, Broken):
        return list(outcome.describe().body())
    evidence = [*exact.generated_blocks(outcome), *exact.failure_blocks(outcome)]
    evidence.append(" ".join([*words.explanation(outcome), *_terms(outcome)]))
    if drawn:
        evidence += [Plot(partial(draw_panels, panel), panel.caption) for panel in panels(outcome)]
    sections = [Section("Evidence", [*evidence, *exact.checks_table(outcome), *_checks(outcome)])]
    if outcome.health:
        sections.append(
            Section("Sampler", _sampler(outcome, outcome.health, drawn and with_chains))
        )
    return sections


def _terms(result: Result) -> list[str]:
    if "monte_carlo" not in result.rests_on:
        return []
    lines = [f"The chance of a false alarm is {result.false_alarm:g}."]
    if result.verdict != "agrees" and 0 < result.resolution < float("inf"):
        lines.append(f"The resolution is {result.resolution:.2g} sd.")
    if (
        not result.sampler
        and not (result.exact or result.density)
        and all(own.obstacle == "no_model" for own in result.unchecked)
    ):
        lines.append("No exact check was made, since they need the model.")
    return lines


def _checks(result: Result) -> list[Block]:
    if not result.checks:
        return ["The Monte Carlo check was not made."]
    shown = words.shown_checks(result)
    caption = "The quantities nearest to their limits. A row without a limit only informs."
    blocks: list[Block] = [words.checks_table(shown, caption)]
    if rest := [check for check in result.checks if check not in shown]:
        rest.sort(key=lambda check: -check.severity)
        caption = f"Nearest to their limits first: {len(rest[:_MOST_CHECKS])} of {len(rest):,}."
        table = words.checks_table(rest[:_MOST_CHECKS], caption)
        blocks.append(Section("Other comparisons", [table], folded=True))
    return blocks


def _sampler(result: Result, health: Health, with_chains: bool) -> list[Block]:
    trace, funnel = result.trace, result.funnel
    blocks: list[Block] = [f"Chains: {health.chains}. Draws in each: {health.length:,}."]
    blocks += [*health_findings(health, funnel), diagnostics_table(health)]
    if trace is None:
        return [*blocks, "The draws were not kept, so they are not summarised or drawn."]
    blocks += summary_blocks(trace, health, most=10)
    if with_chains:
        blocks += plot_sections(trace, health, funnel, most=1 if health.trusted else 3)
    return blocks
