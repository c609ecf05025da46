"""What it takes to reproduce a run: its seed and the library versions."""

import secrets
from functools import cache
from importlib.metadata import version
from numbers import Integral

FORMAT = 1
_LIBRARIES = ("closedform", "pymc", "pytensor", "nutpie", "arviz", "arviz-stats", "numpy", "scipy")


@cache
def versions() -> dict[str, str]:
    return {name: version(name) for name in _LIBRARIES}


def resolve_seed(seed: int | None) -> int:
    """The given seed, or a fresh one that is short enough to retype."""
    if seed is None:
        return secrets.randbelow(2**31)
    if not isinstance(seed, Integral) or seed < 0:
        raise ValueError(f"seed must be a whole number, 0 or more; got {seed!r}")
    return int(seed)
