"""Claims about something other than the posterior of a variable."""

import inspect
import math
from collections.abc import Callable, Collection
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class Conditional:
    """A Gibbs step: the distribution of a free variable, given all the others.

    The parameters of `function` name other free variables, and it returns any claim that has a
    density or a pmf. Marginals over a vector claim that its elements are independent given the
    rest. A variable that it leaves out must not matter.
    """

    function: Callable[..., Any]

    def __post_init__(self) -> None:
        if not callable(self.function) or hasattr(self.function, "rvs"):
            raise ValueError(
                "a Conditional takes a function of the other variables, such as "
                f"lambda mu: stats.norm(mu, 1); got {type(self.function).__name__}"
            )

    def given(self, others: Collection[str]) -> list[str]:
        """Which of the `others` the function takes: all, if it has a parameter like `**state`."""
        parameters = inspect.signature(self.function).parameters.values()
        named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
        for parameter in named:
            if parameter.default is parameter.empty and parameter.name not in others:
                raise ValueError(
                    f"its function takes {parameter.name!r}; expected the model's other free "
                    f"variables, of which it has {list(others) or 'none'}. Bind anything else, as "
                    "with a default value"
                )
        if any(parameter.kind == parameter.VAR_KEYWORD for parameter in parameters):
            return list(others)
        return [parameter.name for parameter in named if parameter.name in others]


@dataclass(frozen=True)
class Evidence:
    """The log marginal likelihood, log p(y). Its key names the observed variables and Potentials.

    `se` is the standard error of an estimate, such as a particle filter's. A `lower_bound`, such as
    an ELBO, claims only to be no higher than the evidence.
    """

    log_evidence: float
    _: KW_ONLY
    se: float = 0.0
    lower_bound: bool = False

    def __post_init__(self) -> None:
        for name in ("log_evidence", "se"):
            value = np.asarray(given := getattr(self, name))
            if value.size != 1 or not isinstance(value.item(), Real):
                raise ValueError(f"{name} must be one number; got {given!r}")
        if not 0 <= self.se < math.inf:
            raise ValueError(f"se must be finite and not negative; got {self.se!r}")

    @property
    def value(self) -> float:
        """A formula that gives NaN is wrong, and so gets a verdict."""
        return float(np.asarray(self.log_evidence).item())


@dataclass(frozen=True, eq=False)
class Predictive:
    """The distribution of a fresh copy of an observed variable. Parameters broadcast over it."""

    distribution: Any

    def __post_init__(self) -> None:
        if isinstance(self.distribution, Conditional | Evidence | Predictive):
            kind = type(self.distribution).__name__
            raise ValueError(f"a Predictive takes a distribution or Moments; got a {kind}")
