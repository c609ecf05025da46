"""`closedform list`"""

import contextlib
import sys

from closedform.cli.common import Json, Names


def command(names: Names = None, json: Json = False) -> None:
    """Show the pairs, with a line on each."""
    from closedform.catalogue import find_pairs
    from closedform.reporting.json import document
    from closedform.reporting.text import printable

    with contextlib.redirect_stdout(sys.stderr):
        pairs = find_pairs(names or [])
    if json:
        records = [
            {
                "name": p.name,
                "expected": p.expect,
                "cases": [*p.cases],
                "description": p.description,
            }
            for p in pairs
        ]
        print(document(None, pairs=records))
        return
    width = max(len(pair.name) for pair in pairs)
    for pair in pairs:
        known = " [known failure]" if pair.expect == "disagrees" else ""
        print(printable(f"{pair.name:{width}}  {pair.description}{known}".rstrip()))
