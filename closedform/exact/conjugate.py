"""Conjugate beliefs."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, eq=False)
class Normal:
    """A belief about a Normal mean."""

    mean: Any
    sd: Any

    @property
    def dist(self) -> Any:
        from scipy import stats

        return stats.norm(self.mean, self.sd)


@dataclass(frozen=True, eq=False)
class NormalInverseGamma:
    """variance ~ InverseGamma(shape, scale); the mean given it ~ N(mean, variance / count)."""

    mean: Any
    count: Any
    shape: Any
    scale: Any

    @property
    def dist(self) -> Any:
        from scipy import stats

        return stats.normal_inverse_gamma(self.mean, self.count, self.shape, self.scale)
