"""A distribution close to some draws, with a known density and draws of its own.

A bridge sampler is right with any such proposal. A closer one only makes it sharper.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import fdtri, gammaln, ndtr

from closedform.exact.inputs import Floats

# The shapes that are tried for each coordinate, and the Normal scores at which they are judged.
_SKEWS, _TAILS = np.linspace(-1.2, 1.2, 49), 2 ** np.linspace(-2, 1, 22)
_SCORES = np.linspace(-2.5, 2.5, 21)
_ANCHORS = [7, 13]  # the scores, near the quartiles, that every shape is made to fit
_DEGREES = (1, 2, 3, 5, 8, 15, 30, 60, 150, 500, 2000, 1e5)
_PULLED_IN = 0.1  # the share of the draws that counts as no further out than the others


@dataclass(frozen=True, eq=False)
class _Bend:
    """For each coordinate, the sinh-arcsinh map to Normal scores (Jones and Pewsey, 2009)."""

    centre: Floats
    scale: Floats
    skew: Floats
    tail: Floats

    @classmethod
    def of(cls, quantiles: Floats) -> "_Bend":
        """The best for `quantiles[score, coordinate]`, each weighted by how well it is known."""
        weights = np.exp(-(_SCORES**2)) / (ndtr(_SCORES) * ndtr(-_SCORES))
        misfits = []
        for tail in _TAILS:
            bends = cls._anchored(quantiles, _SKEWS[:, None, None], np.array(tail))
            misfits.append(weights @ (bends.forward(quantiles)[0] - _SCORES[:, None]) ** 2)
        row, column = np.divmod(np.concatenate(misfits).argmin(axis=0), len(_SKEWS))
        return cls._anchored(quantiles, _SKEWS[column], _TAILS[row])

    @classmethod
    def _anchored(cls, quantiles: Floats, skew: Floats, tail: Floats) -> "_Bend":
        unit = cls(np.zeros(()), np.ones(()), skew, tail)
        low, high = (unit.backward(score)[0] for score in _SCORES[_ANCHORS])
        least, most = quantiles[_ANCHORS]
        scale = (most - least) / (high - low)
        return cls(least - scale * low, scale, skew, tail)

    def forward(self, values: Floats) -> tuple[Floats, Floats]:
        """The scores, and the log of the volume that a unit of them stands for."""
        standard = (values - self.centre) / self.scale
        scores = np.sinh(self.tail * np.arcsinh(standard) - self.skew)
        return scores, self._log_volume(standard, scores)

    def backward(self, scores: Floats) -> tuple[Floats, Floats]:
        standard = np.sinh((np.arcsinh(scores) + self.skew) / self.tail)
        return self.centre + self.scale * standard, self._log_volume(standard, scores)

    def _log_volume(self, standard: Floats, scores: Floats) -> Floats:
        slopes = self.scale / self.tail * np.sqrt((1 + standard**2) / (1 + scores**2))
        return np.log(slopes).sum(axis=-1)


@dataclass(frozen=True, eq=False)
class Warp:
    """A map of the draws to nearly a spherical Student t with these `degrees` of freedom.

    It may `bend` each coordinate. Less `centre` and over `scale`, they are then turned to their
    principal `axes[coordinate, axis]` and divided by the `widths` of those.
    """

    bend: _Bend | None
    centre: Floats
    scale: Floats
    axes: Floats
    widths: Floats
    degrees: float = _DEGREES[-1]

    @classmethod
    def of(cls, early: Floats, late: Floats) -> "Warp | None":
        """From two sets of `[draw, coordinate]`. None if they do not fill their space."""
        quantiles = np.quantile(early, ndtr(_SCORES), axis=0)
        low, high = quantiles[_ANCHORS]
        if not np.all(high > low):
            return None
        # Bending suits skewed coordinates, but makes a curve of a thin straight ridge.
        straight = cls._turned(None, early, late, (low + high) / 2, high - low)
        bend = _Bend.of(quantiles)
        first, second = (bend.forward(own)[0] for own in (early, late))
        bent = cls._turned(bend, first, second, np.zeros_like(low), np.ones_like(low))
        fits = [warp._with_tails(late) for warp in (straight, bent) if np.all(warp.widths > 0)]
        return max(fits, key=lambda fit: fit[0])[1] if fits else None

    @classmethod
    def _turned(
        cls, bend: _Bend | None, early: Floats, late: Floats, middle: Floats, scale: Floats
    ) -> "Warp":
        """The axes come from some draws and their widths from others (C. Lam, 2016).

        With few draws for the dimension this evens out the widths, as shrinkage would, and yet it
        leaves a ridge as thin as it is.
        """
        offsets = (np.vstack([early, late]) - middle) / scale
        radius = np.linalg.norm(offsets, axis=1)
        far = np.quantile(radius, 1 - _PULLED_IN)
        weights = far / np.maximum(radius, far)
        shift = weights**2 @ offsets / np.sum(weights**2)
        offsets -= shift
        offsets *= weights[:, None]
        first, second = offsets[: len(early)], offsets[len(early) :]
        axes = np.linalg.eigh(first.T @ first)[1]
        widths = np.sqrt(np.mean((second @ axes) ** 2, axis=0))
        return cls(bend, middle + scale * shift, scale, axes, widths)

    def _with_tails(self, draws: Floats) -> tuple[float, "Warp"]:
        """With the likeliest degrees of freedom, after the mean log density that it gives."""
        warped, log_volume = self.forward(draws)
        squares, size = np.sum(warped**2, axis=1), len(self.widths)
        fits = []
        for degrees in _DEGREES:
            variance = np.median(squares) / (size * fdtri(size, degrees, 0.5))
            heights = _log_student(squares / variance, size, degrees) - size / 2 * np.log(variance)
            fits.append((float(np.mean(heights - log_volume)), degrees, variance))
        score, degrees, variance = max(fits)
        return score, replace(self, widths=self.widths * np.sqrt(variance), degrees=degrees)

    def forward(self, values: Floats) -> tuple[Floats, Floats]:
        """The warped `values[draw, coordinate]`, and the log volume that a unit stands for."""
        bent, log_volume = self.bend.forward(values) if self.bend else (values, 0.0)
        warped = (bent - self.centre) / self.scale @ self.axes / self.widths
        return warped, log_volume + self._log_volume

    def backward(self, warped: Floats) -> tuple[Floats, Floats]:
        bent = self.centre + self.scale * (warped * self.widths @ self.axes.T)
        values, log_volume = self.bend.backward(bent) if self.bend else (bent, 0.0)
        return values, log_volume + self._log_volume

    @property
    def _log_volume(self) -> Floats:
        return np.log(self.scale).sum() + np.log(self.widths).sum()

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        """In the warped space."""
        spread = np.sqrt(self.degrees / rng.chisquare(self.degrees, (count, 1)))
        return spread * rng.standard_normal((count, len(self.widths)))

    def log_density(self, warped: Floats) -> Floats:
        return _log_student(np.sum(warped**2, axis=1), len(self.widths), self.degrees)


def _log_student(squares: Floats, size: int, degrees: float) -> Floats:
    """By the squared radius. SciPy's would factor a matrix, and multiply each draw by it."""
    half = (degrees + size) / 2
    constant = gammaln(half) - gammaln(degrees / 2) - size / 2 * np.log(degrees * np.pi)
    return constant - half * np.log1p(squares / degrees)


@dataclass(frozen=True, eq=False)
class Frequencies:
    """Independent discrete coordinates, each with the `values` that were seen, in their `shares`.

    A bridge needs no mass at the others.
    """

    values: list[Floats]
    shares: list[Floats]

    @classmethod
    def of(cls, draws: Floats) -> "Frequencies":
        found = [np.unique(column, return_counts=True) for column in draws.T]
        return cls([values for values, _ in found], [counts / len(draws) for _, counts in found])

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        pairs = zip(self.values, self.shares, strict=True)
        return np.reshape(
            [rng.choice(own, count, p=shares) for own, shares in pairs], (-1, count)
        ).T

    def log_density(self, draws: Floats) -> Floats:
        total = np.zeros(len(draws))
        for column, values, shares in zip(draws.T, self.values, self.shares, strict=True):
            at = np.searchsorted(values, column).clip(max=len(values) - 1)
            total += np.where(values[at] == column, np.log(shares)[at], -np.inf)
        return total
