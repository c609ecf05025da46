"""The exact answer beside the sampled one. Each function draws on the axes it is given."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray
from scipy import stats
from scipy.special import ndtri

from closedform.draws.mixing import ess
from closedform.exact.inputs import Floats
from closedform.reporting.figures import BLACK, BLUE, GREY, SKY, VERMILION, axis_label, label
from closedform.verification.checks import QUANTILE_LEVELS, Check, DensityCheck
from closedform.verification.exact.records import ExactCheck

_SCORES = ndtri(QUANTILE_LEVELS)
_SHADE = "#dcdfe3"
_BAND = 0.99


def exact_quantiles(quantiles: Floats, levels: Sequence[float]) -> Floats:
    return np.interp(ndtri(levels), _SCORES, quantiles)


def ecdf_difference(draws: Floats, quantiles: Floats) -> tuple[Floats, Floats, Floats]:
    """The ECDF of `draws[chain, draw]` less the claimed cdf, and the low and high ends of a band.

    Under a right claim it stays in the band at all `QUANTILE_LEVELS` at once, with a chance of
    about `_BAND` or more. It decides nothing.
    """
    ordered, levels = np.sort(draws, axis=None), QUANTILE_LEVELS
    below = np.searchsorted(ordered, quantiles, side="left") / ordered.size
    up_to = np.searchsorted(ordered, quantiles, side="right") / ordered.size
    # Where a discrete distribution jumps, any level within the jump is met.
    difference = np.clip(levels, below, up_to) - levels
    cuts = np.quantile(ordered, (0.01, 0.1, 0.5, 0.9, 0.99))
    size = max(int(ess((draws <= cuts[:, None, None]).astype(float)).min()), 1)
    low, high = stats.binom.interval(1 - (1 - _BAND) / levels.size, size, levels)
    return difference, low / size - levels, high / size - levels


def plot_density(name: str, draws: Floats, quantiles: Floats, axes: Axes) -> None:
    """The exact density over a histogram; for a discrete claim, the two cdfs."""
    levels = (0.001, 0.25, 0.75, 0.999)
    spans = [_span(np.quantile(draws, levels)), _span(exact_quantiles(quantiles, levels))]
    low, high = np.min(spans), np.max(spans)
    central = np.abs(_SCORES) <= 1
    if np.mean(np.diff(quantiles[central]) > 0) < 1:
        sampled = np.quantile(draws, QUANTILE_LEVELS)
        axes.plot(sampled, QUANTILE_LEVELS, color=SKY, lw=4, label="draws")
        axes.plot(quantiles, QUANTILE_LEVELS, color=BLACK, label="closed form")
        axes.set(xlabel=axis_label(name), ylabel="cdf")
        return
    counts, edges = np.histogram(draws, np.linspace(*spans[0], 51))
    with np.errstate(divide="ignore", invalid="ignore"):
        heights = counts / draws.size / np.diff(edges)
        density = stats.norm.pdf(_SCORES) / np.gradient(quantiles, _SCORES)
    axes.stairs(heights, edges, fill=True, color=SKY, label="draws")
    axes.plot(quantiles, density, color=BLACK, label="closed form")
    # A density with a pole would flatten everything else.
    tallest = heights[np.isfinite(heights)].max(initial=0)
    top = 1.1 * max(tallest, min(density[central].max(), 2 * density[len(density) // 2]))
    margin = (high - low) / 30
    axes.set(xlim=(low - margin, high + margin), ylim=(0, top), yticks=[])
    axes.set(xlabel=axis_label(name), ylabel="density")


def plot_ecdf(name: str, draws: Floats, quantiles: Floats, axes: Axes) -> None:
    difference, low, high = ecdf_difference(draws, quantiles)
    axes.fill_between(QUANTILE_LEVELS, low, high, color=_SHADE, label=f"{_BAND:.0%} band")
    axes.plot(QUANTILE_LEVELS, difference, color=BLUE, label="draws")
    axes.set(xlabel=f"exact cdf of {label(name, longest=24)}", ylabel="ECDF less exact cdf")


def plot_running_mean(name: str, draws: Floats, mean: Check, axes: Axes) -> None:
    """For a claim about moments alone, which has no density to draw."""
    seen = np.arange(1, draws.shape[1] + 1)
    kept = np.unique(np.linspace(seen.size // 20, seen.size - 1, 100).astype(int))
    running = (np.cumsum(draws.mean(axis=0)) / seen)[kept]
    reach = 2 * mean.mcse * np.sqrt(seen.size / seen[kept])
    total = seen[kept] * len(draws)
    axes.fill_between(total, mean.exact - reach, mean.exact + reach, color=_SHADE, label="±2 MCSE")
    axes.axhline(mean.exact, color=BLACK, label="closed form")
    axes.plot(total, running, color=BLUE, label="draws")
    axes.set(xlabel="draws", ylabel=f"mean of {label(name, longest=16)}")


def plot_band(name: str, steps: Sequence[int], exact: Floats, sampled: Floats, axes: Axes) -> None:
    """Both bands are `[step, (low, centre, high)]`."""
    axes.fill_between(steps, sampled[:, 0], sampled[:, 2], color=SKY, alpha=0.45, lw=0)
    axes.plot(steps, sampled[:, 1], color=SKY, lw=3.5, label="draws")
    axes.plot(steps, exact[:, 1], color=BLACK, lw=1, label="closed form")
    axes.plot(steps, exact[:, ::2], color=BLACK, lw=0.8, linestyle="--")
    axes.set(xlabel="position", ylabel=axis_label(name))
    axes.locator_params(axis="x", integer=True)


def plot_z(checks: Sequence[Check], axes: Axes) -> None:
    """Every check that decides."""
    z, limit = np.array([(check.z, check.limit) for check in checks]).T
    edges = np.arange(z.size + 1) + 0.5
    axes.stairs(limit, edges, baseline=-limit, fill=True, color=_SHADE, label="limit")
    _marks(axes, np.arange(1.0, z.size + 1), z, np.abs(z) > limit)
    if np.abs(z).max() > 8 * limit.max():
        axes.set_yscale("symlog", linthresh=10, linscale=np.log10(np.abs(z).max()) / 2)
        end = 10 ** np.ceil(np.log10(np.abs(z).max()))
        ticks = [-end, -10, 0, 10, end]
        axes.set_yticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.use_sticky_edges = False
    axes.set(xlabel="comparison", ylabel="z")
    axes.locator_params(axis="x", integer=True, min_n_ticks=1)


def plot_residual(density: DensityCheck, axes: Axes) -> None:
    """Against the quantity that it follows most closely. An infinite residual sits at the edge."""
    column = _most_telling(density.points, density.residual)
    order = np.argsort(density.points[:, column])
    x, residual = density.points[order, column], density.residual[order]
    allowance, finite = density.allowance[order], np.isfinite(residual)
    least = np.median(allowance) if finite.all() else 1.0
    low, high = residual[finite].min(initial=-least), residual[finite].max(initial=least)
    margin = (high - low) / 12
    off, band = np.abs(residual) > allowance, np.minimum(allowance, high - low)
    axes.fill_between(x, -band, band, color=_SHADE, label="rounding")
    axes.axhline(0, color=GREY, lw=0.6)
    _marks(axes, x, np.clip(residual, low - margin, high + margin), off)
    axes.set(xlabel=axis_label(density.quantities[column]), ylabel="log density residual")
    axes.set_ylim(low - 1.5 * margin, high + 1.5 * margin)


def plot_errors(check: ExactCheck, axes: Axes) -> None:
    """On a log scale, with an error of none at its foot and an infinite one at its head."""
    finite = check.errors[np.isfinite(check.errors)]
    low, high = 1e-17, 100 * max(finite.max(initial=0), 1.0)
    axes.axhline(check.resolution, color=GREY, lw=1, linestyle="--", label="resolution")
    _marks(axes, np.arange(1.0 * check.compared), check.errors.clip(low, high), check.past)
    by_state = check.kind == "conditional"
    name = label(check.claim, longest=16)
    axes.set(yscale="log", ylim=(low / 10, high * 10))
    axes.set(xlabel="state, likeliest first" if by_state else f"position in {name}")
    axes.set(ylabel=f"log density error, {name}" if by_state else "error, in sd")
    axes.locator_params(axis="x", integer=True)


def _marks(axes: Axes, x: Floats, y: Floats, past: NDArray[np.bool_]) -> None:
    size = 12 if x.size < 100 else 4
    if not past.all():
        axes.scatter(x[~past], y[~past], s=size, color=BLUE, zorder=2, label="within")
    if past.any():
        axes.scatter(x[past], y[past], s=18, lw=1, color=VERMILION, marker="x", label="past")


def _most_telling(points: Floats, residual: Floats) -> int:
    """The column whose ranks, or their squares, go most with those of the residual."""
    x = stats.rankdata(points, axis=0) / (len(points) + 1) - 0.5
    y = stats.rankdata(residual) / (len(points) + 1) - 0.5
    return int(np.argmax(np.maximum(np.abs(y @ x), 2 * np.abs(y @ np.abs(x)))))


def _span(quantiles: Floats) -> tuple[float, float]:
    """From the first to the last of four quantiles, leaving out the far reach of a heavy tail."""
    low, first, third, high = quantiles
    reach = 4 * (third - first) or np.inf
    return max(low, first - reach), min(high, third + reach)
