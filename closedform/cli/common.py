"""Options and exit statuses that the commands share."""

from enum import IntEnum
from pathlib import Path
from typing import Annotated

import typer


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
Json = Annotated[bool, typer.Option("--json", help="Print JSON alone on standard output.")]
ReportDir = Annotated[
    Path | None, typer.Option(metavar="DIR", file_okay=False, help="Write an HTML report here.")
]
