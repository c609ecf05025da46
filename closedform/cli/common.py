"""Options, notices and exit statuses that the commands share."""

import sys
from collections.abc import Sequence
from enum import IntEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from closedform.reporting.text import printable


class Status(IntEnum):
    AS_EXPECTED = 0
    DISAGREEMENT = 1
    BAD_INPUT = 2
    INCONCLUSIVE = 3


Seed = Annotated[
    int | None,
    typer.Option(min=0, help="Replay a run. By default a fresh seed is drawn and shown."),
]
Jobs = Annotated[int | None, typer.Option(min=1, help="Worker processes. By default, one a core.")]
Threads = Annotated[
    int | None, typer.Option(min=1, help="Threads. By default, all cores are used.")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON alone on standard output.")]
ReportDir = Annotated[
    Path | None, typer.Option(metavar="DIR", file_okay=False, help="Write an HTML report here.")
]
Names = Annotated[
    list[str] | None,
    typer.Argument(metavar="[NAME or FILE.py]...", help="A name, a part of names, or a file."),
]


def announce(path: Path) -> None:
    print(f"Wrote {printable(str(path))}", file=sys.stderr)


def exit_status(outcomes: Sequence[Any]) -> Status:
    """A wrong verdict outranks a broken case, which outranks an inconclusive one."""
    from closedform.result import Broken

    verdicts = {o.verdict for o in outcomes if not isinstance(o, Broken) and not o.as_expected}
    if verdicts - {"inconclusive"}:
        return Status.DISAGREEMENT
    if any(isinstance(outcome, Broken) for outcome in outcomes):
        return Status.BAD_INPUT
    return Status.INCONCLUSIVE if verdicts else Status.AS_EXPECTED
