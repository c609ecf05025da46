"""A von Mises distribution, on the real line."""

from dataclasses import dataclass
from typing import Any

from closedform.exact.inputs import Floats


@dataclass(frozen=True)
class Circular:
    """Its cdf gains 1 with each turn, so it serves for angles in any range of 2π."""

    dist: Any

    def cdf(self, angles: Floats) -> Floats:
        return self.dist.cdf(angles) % 1

    def logpdf(self, angles: Floats) -> Floats:
        return self.dist.logpdf(angles)
