"""The `closedform` command. Each subcommand imports what is heavy only when it runs."""

import sys
from importlib import import_module

import typer

from closedform.cli.common import Status

COMMANDS = ("verify", "list", "study", "calibrate", "report", "fit")

app = typer.Typer(
    help="Check closed-form Bayesian results against NUTS.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _name in COMMANDS:
    app.command(_name)(import_module(f"closedform.cli.{_name}").command)


def main() -> None:
    from closedform.reporting.text import printable

    try:
        app()
    except (ValueError, OSError) as error:
        print(f"Error: {printable(str(error))}", file=sys.stderr)
        sys.exit(Status.BAD_INPUT)
