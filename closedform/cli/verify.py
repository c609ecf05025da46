"""`closedform verify`"""

import contextlib
import sys
from pathlib import Path
from typing import Annotated

import typer

from closedform.cli.common import (
    Jobs,
    Json,
    Names,
    ReportDir,
    Seed,
    announce,
    broken_catalogues,
    show,
    show_json,
)
from closedform.reporting.outcome import exit_status
from closedform.reporting.provenance import Replay, given_options, resolve_seed


def command(
    names: Names = None,
    seed: Seed = None,
    jobs: Jobs = None,
    json: Json = False,
    sampler: Annotated[
        str | None, typer.Option(help="nutpie (the default), or pymc for a second opinion.")
    ] = None,
    max_draws: Annotated[int | None, typer.Option(help="The limit on a case's draws.")] = None,
    sample: Annotated[
        bool | None,
        typer.Option(help="With --no-sample, make the exact checks alone.", show_default=False),
    ] = None,
    report: ReportDir = None,
    save: Annotated[
        Path | None,
        typer.Option(metavar="DIR", file_okay=False, help="Save draws and results here as netCDF."),
    ] = None,
    markdown: Annotated[
        Path | None,
        typer.Option(metavar="DIR", file_okay=False, help="Write the table here as README.md."),
    ] = None,
    figure: Annotated[
        list[str] | None,
        typer.Option(metavar="PAIR", help="Draw this pair in the Markdown report. Repeatable."),
    ] = None,
) -> None:
    """Check closed forms against their models: the catalogue, some of its pairs, or your own."""
    from closedform.cli.batch import verify_batch
    from closedform.cli.outputs import Outputs
    from closedform.reporting.terminal import track
    from closedform.sampling.options import SamplerOptions
    from closedform.verification.description.runs import run_summary
    from closedform.verification.discovery import locate
    from closedform.verification.pair import Pair
    from closedform.verification.result import PairResult

    options = given_options(locals(), ("sampler", "max_draws"))
    SamplerOptions(**options)  # refuses bad options before any work
    options |= given_options(locals(), ["sample"])
    seed = resolve_seed(seed)
    with contextlib.redirect_stdout(sys.stderr):
        pairs, missing = locate(names or [], Pair), broken_catalogues(names)
    outputs = Outputs(seed, options, names or [], report, save, markdown, figure or [])
    outputs.prepare(pairs)
    running = verify_batch(pairs, seed, options, jobs, outputs)
    done = {found.name: found for found in track(running, len(pairs), "Verifying")}
    results = [done[pair.name] for _, pair in pairs]
    results += [PairResult(broken.name, (broken,)) for broken in missing]
    if json:
        show_json({"seed": seed, "results": [case for each in results for case in each.cases]})
    else:
        replay = Replay.of("", "", {}, {"seed": seed} | options)
        show([*run_summary(results), replay.hint])
    for path in outputs.finish(results):
        announce(path)
    raise typer.Exit(exit_status(results))
