"""A closed form tied to the PyMC model that it claims to solve."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from numbers import Integral
from typing import Any, Literal

import numpy as np

from closedform.claims.claim import Claims

GENERATED = "generated"

_MOST_GENERATED = 100_000
_NOT_GIVEN: Mapping[str, Any] = {}


@dataclass(frozen=True, eq=False)
class Pair:
    """One claim, run over several cases.

    `exact` and `model` are both called with a case's values as keyword arguments. `exact` returns
    the claims and `model` the `pm.Model`. `description` says the claim in words and `maths` in
    LaTeX, a formula a line. `options` go to `verify`, for example `{"tolerance": 0.1}`.

    `generate(rng)` returns a random case. The `generated` ones get the exact checks alone.
    """

    name: str
    _: KW_ONLY
    exact: Callable[..., Claims]
    model: Callable[..., Any]
    cases: Mapping[str, Mapping[str, Any]] = field(default_factory=lambda: _NOT_GIVEN)
    expect: Literal["agrees", "disagrees"] = "agrees"
    description: str = ""
    maths: str = ""
    options: Mapping[str, Any] = field(default_factory=dict)
    generate: Callable[[np.random.Generator], Mapping[str, Any]] | None = None
    generated: int = 200

    @property
    def case_names(self) -> list[str]:
        """The random cases have one result between them."""
        return [*self.cases, *[GENERATED] * bool(self.generate)]

    def __post_init__(self) -> None:
        if self.cases is _NOT_GIVEN:
            object.__setattr__(self, "cases", {} if self.generate else {"default": {}})
        if self.expect not in ("agrees", "disagrees"):
            raise ValueError(f"expect must be 'agrees' or 'disagrees'; got {self.expect!r}")
        for side in ("exact", "model"):
            if not callable(getattr(self, side)):
                raise ValueError(f"{side} must be a function of a case's values")
        if not isinstance(self.cases, Mapping) or not self.case_names:
            raise ValueError(f"cases of {self.name!r} must map at least one name to its values")
        for case, values in self.cases.items():
            if not isinstance(values, Mapping):
                raise ValueError(f"case {case!r} must be a dict; got {type(values).__name__}")
        if self.generate is not None:
            self._check_generate()

    def _check_generate(self) -> None:
        if not callable(self.generate):
            raise ValueError(
                "generate must be a function of a random generator that returns a case"
            )
        if not isinstance(self.generated, Integral) or not 1 <= self.generated <= _MOST_GENERATED:
            wanted = f"a whole number from 1 to {_MOST_GENERATED:,}"
            raise ValueError(f"generated must be {wanted}; got {self.generated!r}")
        if GENERATED in self.cases:
            raise ValueError(f"the random cases are called {GENERATED!r}, so no other case can be")
