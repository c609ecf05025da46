"""A belief about an edge, and the closed forms that give it when the edge is constant."""

import math
from dataclasses import dataclass

from numpy.typing import ArrayLike
from scipy.special import stdtr, stdtrit

from closedform.exact.conjugate import Normal, NormalInverseGamma, UnknownNoise
from closedform.exact.inputs import Floats

UPPER_LEVEL = 0.975
# The shape of the prior on the noise, when only the mean is meant to have one.
_VAGUE = 1e-3


@dataclass(frozen=True)
class Edge:
    """The mean, sd, central 95% interval and P(edge > 0) of a Student t belief on `df` degrees."""

    mean: float
    sd: float
    interval: tuple[float, float]
    prob_positive: float
    df: float = math.inf

    @classmethod
    def student(cls, mean: float, scale: float, df: float = math.inf) -> "Edge":
        mean, half = float(mean), float(scale * stdtrit(df, UPPER_LEVEL))
        sd, chance = scale / math.sqrt(1 - 2 / df), stdtr(df, mean / scale)
        return cls(mean, float(sd), (mean - half, mean + half), float(chance), float(df))

    @classmethod
    def marginal(cls, joint: NormalInverseGamma) -> "Edge":
        # Not `joint.marginals()`: importing scipy.stats would double the time of a small fit.
        scale = math.sqrt(joint.scale / (joint.shape * joint.count))
        return cls.student(joint.mean, scale, 2 * joint.shape)

    @property
    def width(self) -> float:
        return self.interval[1] - self.interval[0]

    def times(self, factor: float) -> "Edge":
        low, high = self.interval
        interval = (low * factor, high * factor)
        return Edge(self.mean * factor, self.sd * factor, interval, self.prob_positive, self.df)

    def density(self, x: ArrayLike) -> Floats:
        from scipy import stats

        return stats.t.pdf(x, self.df, self.mean, self.sd * math.sqrt(1 - 2 / self.df))


def joint_prior(prior: Normal | None, noise_variance: float) -> NormalInverseGamma | None:
    """The conjugate prior whose mean has `prior`'s sd at the noise that the data show."""
    if prior is None:
        return None
    count = noise_variance / prior.sd**2
    return NormalInverseGamma(prior.mean, count, _VAGUE, _VAGUE * noise_variance)


def power_posterior(
    values: Floats, weight: float, prior: NormalInverseGamma | None
) -> NormalInverseGamma:
    """The belief about mean and variance, with each row's likelihood raised to `weight`.

    With no prior it is from p(θ, σ²) ∝ 1/σ², and at weight 1 gives the usual t interval.
    """
    if prior is not None:
        return prior.update(UnknownNoise(), values, weights=weight)
    size = weight * values.size
    return NormalInverseGamma(values.mean(), size, (size - 1) / 2, size * values.var() / 2)
