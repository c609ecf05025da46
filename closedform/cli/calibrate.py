"""`closedform calibrate`"""

import contextlib
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from closedform.cli.common import Json, Names, ReportDir, Seed, Threads, announce, exit_status

if TYPE_CHECKING:
    from closedform.checks.calibration.outcome import Calibration
    from closedform.experiment import Experiment
    from closedform.result import Broken


def command(
    names: Names = None,
    replicates: Annotated[int, typer.Option(help="Data sets to simulate and fit.")] = 1000,
    seed: Seed = None,
    jobs: Threads = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler.")
    ] = None,
    json: Json = False,
    report: ReportDir = None,
) -> None:
    """Simulation-based calibration of a model. An interrupted run resumes when repeated."""
    from closedform.catalogue import find_experiments
    from closedform.reporting import calibration
    from closedform.reporting.json import document
    from closedform.reporting.text import printable
    from closedform.result import Broken

    options = {"replicates": replicates, "jobs": jobs, "scheduler": scheduler}
    outcomes: list[Calibration | Broken] = []
    with contextlib.redirect_stdout(sys.stderr):
        experiments = find_experiments(names or [])
        for path, experiment in experiments:
            outcomes.append(outcome := _outcome(path, experiment, options | {"seed": seed}))
            if isinstance(outcome, Broken) and len(experiments) == 1:
                raise ValueError(outcome.error)
            seed = getattr(outcome, "seed", seed)
    if report:
        _write_pages(outcomes, names or [], report)
    if json:
        print(document(seed, results=[calibration.as_record(outcome) for outcome in outcomes]))
    else:
        texts = (f"{o.name}\n{o.error if isinstance(o, Broken) else o}" for o in outcomes)
        print(printable("\n\n".join(texts)))
    raise typer.Exit(exit_status(outcomes))


def _outcome(
    path: str | None, experiment: "Experiment", options: dict[str, Any]
) -> "Calibration | Broken":
    from closedform.catalogue import explain
    from closedform.checks.calibration.calibrate import calibrate
    from closedform.checks.calibration.tally import StaleCheckpoint
    from closedform.reporting.page import file_name
    from closedform.result import Broken

    # Each request has its own file, so a quick trial does not overwrite a long run's progress.
    request = f"{experiment.name}-{options['replicates']}-{options['seed']}"
    checkpoint = Path(f".closedform-{file_name(request, '.npz')}")
    if checkpoint.exists():
        print(f"Resuming from {checkpoint}", file=sys.stderr)
    try:
        try:
            outcome = calibrate(experiment, checkpoint=checkpoint, **options)
        except StaleCheckpoint:
            print("The model has changed since then, so the run starts again.", file=sys.stderr)
            checkpoint.unlink()
            outcome = calibrate(experiment, checkpoint=checkpoint, **options)
    except Exception as error:
        return Broken(experiment.name, experiment.expect, explain(error, path))
    checkpoint.unlink(missing_ok=True)
    return outcome


def _write_pages(outcomes: "list[Calibration | Broken]", names: list[str], directory: Path) -> None:
    from closedform.reporting.calibration_page import write_calibrations

    given = ["closedform", "calibrate", *names]
    announce(write_calibrations(outcomes, shlex.join(given), directory))
