"""ArviZ's diagnostic plots, one element a figure, drawn on axes of ours.

ArviZ is handed thinned draws under a fixed name, so a plot costs the same for any trace and no
user's text reaches it.
"""

import warnings
from collections.abc import Callable
from itertools import compress
from typing import Any

import arviz_plots as azp
import numpy as np
import xarray as xr
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d

from closedform.draws.health import MIN_ESS
from closedform.draws.loo import Loo
from closedform.draws.predictive import Replication
from closedform.exact.inputs import Floats
from closedform.reporting.figures import (
    BLACK,
    BLUE,
    GREY,
    ORANGE,
    PALETTE,
    SKY,
    VERMILION,
    axis_label,
    label,
    new_figure,
)

type Flags = NDArray[np.bool_]

MOST_CHAINS = len(PALETTE)
_DIMS = ("chain", "draw")
_BY_CHAIN = {"color": ["chain"], "overlay": ["chain"]}


def draw_trace(name: str, draws: Floats, diverging: Flags) -> Figure:
    chains = _most_apart(draws)
    kept = _thinned(diverging[chains], 300)
    shown, is_indicator = draws[chains], np.isin(draws, (0, 1)).all()
    if is_indicator:  # its own line would fill the plot
        shown = uniform_filter1d(shown, window := max(shown.shape[1] // 40, 1))
    tree = _tree({"x": shown[:, kept]}, diverging[chains][:, kept], kept)
    figure, axes = _plot(
        azp.plot_trace, tree, aes=_BY_CHAIN, visuals={"trace": {"width": 0.6, "alpha": 0.8}}
    )
    axes.set(title=label(name), xlabel="draw")
    if is_indicator:
        axes.set(ylabel=f"mean of {window:,} draws")
    return figure


def draw_ranks(name: str, draws: Floats, ess: float) -> Figure:
    # ArviZ's test suits independent draws without ties, so thin to the ESS and break ties.
    length = draws.shape[1]
    stride = int(np.clip(np.ceil(draws.size / ess), -(-length // 150), max(length // 40, 1)))
    kept = draws[_most_apart(draws), ::stride]
    order = np.lexsort([np.random.default_rng(0).random(kept.size), kept.ravel()])
    figure, axes = _plot(
        azp.plot_rank,
        _tree({"x": np.argsort(order).reshape(kept.shape).astype(float)}),
        aes=_BY_CHAIN,
        envelope_prob=0.99,
        visuals={
            "remove_axis": False,
            "ecdf_lines": {"width": 1},
        },
    )
    axes.set(title=label(name), xlabel="fractional rank", ylabel="ECDF less uniform")
    return figure


def draw_ess(name: str, draws: Floats) -> Figure:
    tail = {"color": ORANGE, "linestyle": "--"}
    figure, axes = _plot(
        azp.plot_ess_evolution,
        _tree({"x": draws}),
        n_points=6,
        min_ess=MIN_ESS,
        visuals={"ess_bulk": False, "ess_tail": False, "ess_tail_line": dict(tail)},
    )
    axes.set(title=label(name), xlabel="draws", ylabel="ESS", ylim=(0, None))
    _legend(axes, bulk={"color": BLUE}, tail=tail)
    return figure


def draw_energy(energy: Floats) -> Figure:
    stats = xr.Dataset({"energy": (_DIMS, energy[:, -2000:])})
    facets = xr.Dataset(
        {"Energy": (("column", "energy"), np.zeros((1, 2)))},
        {"column": ["energy"], "energy": ["marginal", "transition"]},
    )
    figure, axes = _plot(
        azp.plot_energy,
        xr.DataTree.from_dict({"sample_stats": stats}),
        facets=facets,
        aes={"color": ["energy"]},
        show_bfmi=False,
        kind="kde",
        visuals={"legend": False},
    )
    axes.set(title="energy", xlabel="energy less its mean, or its change")
    _legend(axes, marginal={"color": BLUE}, transition={"color": ORANGE})
    return figure


def draw_pair(names: tuple[str, str], x: Floats, y: Floats, diverging: Flags) -> Figure:
    kept = _thinned(diverging, max(2000 // len(x), 1))
    x, y = (values[:, kept].reshape(1, -1) for values in (x, y))
    diverging = diverging[:, kept].reshape(1, -1)
    whole = [np.array_equal(values, values.round()) for values in (x, y)]
    # Whole numbers are spread a little, or their points would hide each other.
    jitter = np.random.default_rng(0).uniform(-0.3, 0.3, (2, *x.shape))
    x, y = x + whole[0] * jitter[0], y + whole[1] * jitter[1]
    crosses = {"color": VERMILION, "marker": "x"}
    figure, axes = _plot(
        azp.plot_pair_focus,
        _tree({"x": x, "y": y}, diverging),
        focus_var="y",
        var_names=["x"],
        visuals={
            "scatter": {"size": 5, "alpha": 0.3},
            "divergence": {"size": 14, "alpha": 0.9, "width": 0.9, "facecolor": VERMILION}
            | crosses,
        },
    )
    axes.set(xlabel=axis_label(names[0]), ylabel=axis_label(names[1]))
    for axis in compress("xy", whole):
        axes.locator_params(axis=axis, integer=True)
    if diverging.any():
        _legend(axes, divergence=crosses | {"linestyle": ""})
    return figure


def draw_replication(replication: Replication) -> Figure:
    observed, replicates = replication.observed, replication.replicates
    coords = {"chain": [0], "draw": np.arange(len(replicates))}
    predicted = xr.Dataset({"x": ((*_DIMS, "i"), replicates[None])}, coords)
    groups = {
        "posterior_predictive": predicted,
        "observed_data": xr.Dataset({"x": ("i", observed)}),
    }
    figure, axes = _plot(
        azp.plot_ppc_dist,
        xr.DataTree.from_dict(groups),
        facets=predicted.stack(sample=_DIMS),
        aes={"overlay_ppc": ["sample"]},
        kind="ecdf",
        num_samples=len(replicates),
        visuals={"predictive_dist": {"color": SKY, "width": 0.8}, "remove_axis": False},
    )
    axes.set(title="", xlabel=axis_label(replication.variable), ylabel="ECDF")
    _legend(axes, observed={"color": BLACK}, replicated={"color": SKY})
    return figure


def draw_pareto_k(loo: Loo) -> Figure:
    figure, axes = new_figure()
    index, good = np.arange(loo.pareto_k.size), loo.pareto_k <= loo.good_k
    axes.scatter(index[good], loo.pareto_k[good], s=10, color=BLUE)
    axes.scatter(index[~good], loo.pareto_k[~good], s=22, color=VERMILION, marker="x")
    axes.axhline(loo.good_k, color=GREY, linestyle="--")
    axes.set(title=label(loo.variable), xlabel="observation", ylabel="Pareto k")
    axes.locator_params(axis="x", integer=True)
    return figure


def _plot(
    plot: Callable[..., object],
    tree: xr.DataTree,
    *,
    facets: xr.Dataset | None = None,
    aes: dict[str, list[str]] | None = None,
    **options: Any,
) -> tuple[Figure, Any]:
    """Have ArviZ draw on a new figure. `facets` has the dims that `aes` maps to looks."""
    figure, axes = new_figure()
    canvas = xr.Dataset({"figure": np.array(figure, object), "plot": np.array(axes, object)})
    data = tree["posterior"].to_dataset()[["x"]] if facets is None else facets
    collection = azp.PlotCollection(data, xr.DataTree(canvas), aes=aes, backend="matplotlib")
    # What ArviZ warns of, such as short chains, is among the findings already.
    with warnings.catch_warnings(action="ignore"):
        plot(tree, plot_collection=collection, backend="matplotlib", sample_dims=_DIMS, **options)
    return figure, axes


def _tree(
    variables: dict[str, Floats], diverging: Flags | None = None, kept: Any = None
) -> xr.DataTree:
    chains, length = variables["x"].shape
    coords = {"chain": np.arange(chains), "draw": np.arange(length) if kept is None else kept}
    groups = {"posterior": xr.Dataset({k: (_DIMS, v) for k, v in variables.items()}, coords)}
    if diverging is not None:
        groups["sample_stats"] = xr.Dataset({"diverging": (_DIMS, diverging)}, coords)
    return xr.DataTree.from_dict(groups)


def _most_apart(draws: Floats) -> NDArray[np.intp]:
    """As many chains as there are colours, choosing those whose means lie furthest out."""
    means = draws.mean(axis=1)
    return np.sort(np.argsort(np.abs(means - np.median(means)))[-MOST_CHAINS:])


def _thinned(diverging: Flags, most: int) -> NDArray[np.intp]:
    """Up to `most` evenly spaced draws, and as many again of those with a divergence."""
    every, marked = np.arange(diverging.shape[1]), np.flatnonzero(diverging.any(axis=0))
    return np.union1d(*(own[:: max(-(-own.size // most), 1)] for own in (every, marked)))


def _legend(axes: Any, **looks: dict[str, str]) -> None:
    handles = [Line2D([], [], label=name, **look) for name, look in looks.items()]  # type: ignore[arg-type]
    axes.figure.legend(handles=handles, loc="outside lower center", ncols=len(handles))
