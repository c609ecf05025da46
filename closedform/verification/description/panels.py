"""Which plots show a verdict's evidence, with their captions."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from closedform.draws.trace import Trace
from closedform.exact.inputs import Floats
from closedform.reporting.figures import SMALL, new_figure
from closedform.verification.checks import Check
from closedform.verification.description import plots
from closedform.verification.description.words import shown_checks

if TYPE_CHECKING:
    from closedform.verification.result import Result

_SHORTEST_PATH, _MOST_STEPS, _MOST_PATHS = 10, 300, 2
_MOST_EXACT = 3
_BAND = (0.025, 0.5, 0.975)
_TIGHT = {"columnspacing": 1, "handlelength": 1.3, "handletextpad": 0.4, "borderaxespad": 0}


@dataclass(frozen=True)
class Panel:
    plot: Callable[[Axes], None]
    caption: str


def panels(result: Result) -> list[Panel]:
    """Paths, the quantities nearest to their limits, every z, and the density residual."""
    found: list[Panel] = []
    if result.trace and result.health:
        found += [*_paths(result, result.trace)][:_MOST_PATHS]
        nearest = list(dict.fromkeys(check.quantity for check in shown_checks(result)))
        for name in nearest[:1] if found else nearest:
            if (label := _element(result.trace, name)) in result.health.elements:
                found += _marginal(result, name, result.trace[label])
    if deciding := [c for c in result.checks if c.limit and math.isfinite(c.z + c.limit)]:
        caption = "Every z that decides, against its limit."
        found.append(Panel(partial(plots.plot_z, deciding), caption))
    several = (c for c in result.exact if c.compared > 1 and c.method != "density")
    for check in sorted(several, key=lambda check: check.holds)[:_MOST_EXACT]:
        caption = f"How far `{check.claim}` is from the model's own, beside the resolution."
        if not np.isfinite(check.errors).all():
            caption += " Crosses at the top are infinite, or states with no distribution."
        found.append(Panel(partial(plots.plot_errors, check), caption))
    if result.density:
        caption = "The model's log density less the claimed one should be constant, shown as 0."
        if not np.isfinite(result.density.residual).all():
            caption += " Crosses at an edge are infinite."
        found.append(Panel(partial(plots.plot_residual, result.density), caption))
    return found


def draw_panels(*row: Panel) -> Figure:
    figure, grid = new_figure(1, len(row), size=(SMALL[0] * len(row), SMALL[1]), squeeze=False)
    for panel, axes in zip(row, grid[0], strict=True):
        panel.plot(axes)
        axes.legend(loc="lower right", bbox_to_anchor=(1, 1.06), ncols=3, **_TIGHT)
    return figure


def _element(trace: Trace, quantity: str) -> str:
    """The trace's own label for one such as `level[-1]`, and none for a derived quantity."""
    try:
        return trace.layout.labels[trace.layout.select(quantity).item()]
    except ValueError:
        return ""


def _marginal(result: Result, name: str, draws: Floats) -> list[Panel]:
    quantiles = result.quantiles.get(name)
    if quantiles is not None and np.isfinite(quantiles).all():
        density = f"The exact distribution of `{name}` over the draws."
        ecdf = "If the closed form is right, the whole curve should keep within the band."
        return [
            Panel(partial(plots.plot_density, name, draws, quantiles), density),
            Panel(partial(plots.plot_ecdf, name, draws, quantiles), ecdf),
        ]
    means = [check for check in result.checks if (check.quantity, check.kind) == (name, "mean")]
    caption = f"The mean of `{name}` as the draws add up."
    return [Panel(partial(plots.plot_running_mean, name, draws, mean), caption) for mean in means]


def _paths(result: Result, trace: Trace) -> Iterator[Panel]:
    labels = trace.layout.labels
    checks = {(check.quantity, check.kind): check for check in result.checks}
    means = {quantity for quantity, kind in checks if kind == "mean"}
    for variable, positions in trace.layout.positions.items():
        names = [labels[position] for position in positions] if positions.ndim == 1 else []
        if len(steps := _steps(names, set(result.quantiles))) >= _SHORTEST_PATH:
            exact = [plots.exact_quantiles(result.quantiles[names[i]], _BAND) for i in steps]
            sampled = [np.quantile(trace.values[positions[i]], _BAND) for i in steps]
            what = "median and 95% band"
        elif len(steps := _steps(names, means)) >= _SHORTEST_PATH:
            bands = [
                _moments(checks[names[i], "mean"], checks.get((names[i], "sd"))) for i in steps
            ]
            exact, sampled = [band[0] for band in bands], [band[1] for band in bands]
            what = "mean, and band of two sd where one is claimed,"
        else:
            continue
        plot = partial(plots.plot_band, variable, steps, np.array(exact), np.array(sampled))
        yield Panel(plot, f"The exact {what} of `{variable}` over the sampled ones.")


def _steps(names: list[str], claimed: set[str]) -> list[int]:
    steps = [i for i, name in enumerate(names) if name in claimed]
    return steps[:: max(-(-len(steps) // _MOST_STEPS), 1)]


def _moments(mean: Check, sd: Check | None) -> Floats:
    """`[(exact, sampled), (low, centre, high)]`"""
    sds = (sd.exact, sd.sampled) if sd else (np.nan, np.nan)
    return np.array([[mean.exact], [mean.sampled]]) + np.array([[-2 * s, 0, 2 * s] for s in sds])
