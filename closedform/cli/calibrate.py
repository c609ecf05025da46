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
    replicates: Annotated[
        int | None, typer.Option(help="Data sets to fit; 1000 by default.")
    ] = None,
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
    from closedform.reporting.page import file_name
    from closedform.reporting.text import printable
    from closedform.result import Broken

    given = {"replicates": replicates, "jobs": jobs, "scheduler": scheduler}
    options = {name: value for name, value in given.items() if value is not None}
    finished = []
    outcomes: list[Calibration | Broken] = []
    with contextlib.redirect_stdout(sys.stderr):
        experiments = find_experiments(names or [])
        for path, experiment in experiments:
            # Each request has its own file, so a trial does not overwrite a long run's progress.
            request = f"{experiment.name}-{replicates}-{seed}"
            checkpoint = Path(f".closedform-{file_name(request, '.npz')}")
            outcome = _outcome(path, experiment, checkpoint, options | {"seed": seed})
            outcomes.append(outcome)
            if not isinstance(outcome, Broken):
                seed = outcome.seed
                finished.append(checkpoint)
            elif len(experiments) == 1:
                raise ValueError(outcome.error)
    # Only now: a batch that is resumed finds its seed in the first of them.
    for checkpoint in finished:
        checkpoint.unlink(missing_ok=True)
    if report:
        _write_pages(outcomes, names or [], report)
    if json:
        print(document(seed, results=[calibration.as_record(outcome) for outcome in outcomes]))
    else:
        texts = (f"{o.name}\n{o.error if isinstance(o, Broken) else o}" for o in outcomes)
        print(printable("\n\n".join(texts)))
    raise typer.Exit(exit_status(outcomes))


def _outcome(
    path: str | None, experiment: "Experiment", checkpoint: Path, options: dict[str, Any]
) -> "Calibration | Broken":
    from closedform.catalogue import explain
    from closedform.checks.calibration.calibrate import calibrate
    from closedform.checks.calibration.tally import StaleCheckpoint
    from closedform.result import Broken

    if checkpoint.exists():
        print(f"Resuming from {checkpoint}", file=sys.stderr)
    try:
        try:
            return calibrate(experiment, checkpoint=checkpoint, **options)
        except StaleCheckpoint:
            print("The model has changed since then, so the run starts again.", file=sys.stderr)
            checkpoint.unlink()
            return calibrate(experiment, checkpoint=checkpoint, **options)
    except KeyboardInterrupt:
        if checkpoint.exists():
            print("Progress is saved: run the same command to resume.", file=sys.stderr)
        raise
    except Exception as error:
        return Broken(experiment.name, experiment.expect, explain(error, path))


def _write_pages(outcomes: "list[Calibration | Broken]", names: list[str], directory: Path) -> None:
    from closedform.reporting.calibration_page import write_calibrations

    given = ["closedform", "calibrate", *names]
    announce(write_calibrations(outcomes, shlex.join(given), directory))
