"""`closedform list`"""

import contextlib
import sys

from closedform.cli.common import Json, Names, show, show_json
from closedform.reporting.blocks import Table


def command(names: Names = None, json: Json = False) -> None:
    """Show the pairs, with a line on each."""
    from closedform.catalogue import find_pairs

    with contextlib.redirect_stdout(sys.stderr):
        pairs = find_pairs(names or [])
    if json:
        records = [
            {
                "name": p.name,
                "expected": p.expect,
                "cases": p.case_names,
                "description": p.description,
            }
            for p in pairs
        ]
        show_json({"pairs": records})
        return
    known = {"agrees": "", "disagrees": " [known failure]"}
    show([Table(["pair", "claim"], [(p.name, p.description + known[p.expect]) for p in pairs])])
