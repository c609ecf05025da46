"""`closedform verify`"""

import contextlib
import sys
from typing import Annotated

import typer

from closedform.cli.common import Jobs, Json, Names, Seed, exit_status, progress


def command(
    names: Names = None,
    seed: Seed = None,
    jobs: Jobs = None,
    json: Json = False,
    sampler: Annotated[
        str | None, typer.Option(help="nutpie (the default), or pymc for a second opinion.")
    ] = None,
    max_draws: Annotated[int | None, typer.Option(help="The limit on a case's draws.")] = None,
) -> None:
    """Check closed forms against NUTS: the catalogue, some of its pairs, or your own."""
    from closedform.catalogue import locate
    from closedform.checks.batch import verify_batch
    from closedform.checks.sampling import Sampling
    from closedform.pair import Pair
    from closedform.provenance import resolve_seed
    from closedform.reporting import table
    from closedform.reporting.json import document

    given = {"sampler": sampler, "max_draws": max_draws}
    options = {name: value for name, value in given.items() if value is not None}
    Sampling(**options)  # type: ignore[arg-type]  # refuses bad options before any work
    seed = resolve_seed(seed)
    with contextlib.redirect_stdout(sys.stderr):
        pairs = locate(names or [], Pair)
    order = [f"{pair.name}/{case}" for _, pair in pairs for case in pair.cases]
    running = progress(verify_batch(pairs, seed, options, jobs), len(order), "Verifying")
    outcomes = sorted(running, key=lambda outcome: order.index(outcome.name))
    if json:
        print(document(seed, results=[table.as_record(outcome) for outcome in outcomes]))
    else:
        print(table.as_text(outcomes, seed))
    raise typer.Exit(exit_status(outcomes))
