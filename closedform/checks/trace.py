"""Draws from any source, as one array."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from closedform.checks.layout import Floats, Layout

# Samplers spell these differently; the first spelling of each is ArviZ's.
_STATISTICS = {
    "diverging": ("diverging", "divergent__", "divergent"),
    "energy": ("energy", "energy__"),
    "reached_max_treedepth": (
        "reached_max_treedepth",
        "reached_max_tree_depth",
        "maxdepth_reached",
    ),
}
_SAMPLE_DIMS = ("chain", "draw")


@dataclass(frozen=True, eq=False)
class Trace:
    """`values[element, chain, draw]`, with sampler statistics as `stats[name][chain, draw]`."""

    layout: Layout
    values: Floats
    stats: Mapping[str, NDArray[Any]] = field(default_factory=dict)

    @property
    def chains(self) -> int:
        return self.values.shape[1]

    @property
    def length(self) -> int:
        """Draws in each chain."""
        return self.values.shape[2]

    def followed_by(self, later: "Trace") -> "Trace":
        stats = {name: np.hstack([own, later.stats[name]]) for name, own in self.stats.items()}
        return Trace(self.layout, np.concatenate([self.values, later.values], axis=2), stats)

    def restricted_to(self, layout: Layout) -> "Trace":
        for name, shape in layout.shapes.items():
            if (found := self.layout.shapes.get(name)) != shape:
                raise ValueError(f"expected draws of {name!r} with shape {shape}; got {found}")
        return Trace(layout, self.values[self.layout.elements(layout.shapes)], self.stats)

    def to_datatree(self) -> xr.DataTree:
        variables = {}
        for name, shape in self.layout.shapes.items():
            dims = self.layout.dims.get(name) or [f"{name}_dim_{i}" for i in range(len(shape))]
            draws = np.moveaxis(self.values[self.layout.positions[name]], (-2, -1), (0, 1))
            variables[name] = ((*_SAMPLE_DIMS, *dims), draws)
        posterior = xr.Dataset(variables)
        coords = {
            dim: list(self.layout.coords.get(str(dim), range(size)))
            for dim, size in posterior.sizes.items()
        }
        groups = {"posterior": posterior.assign_coords(coords)}
        if self.stats:
            stats = {name: (_SAMPLE_DIMS, values) for name, values in self.stats.items()}
            groups["sample_stats"] = xr.Dataset(stats, {dim: coords[dim] for dim in _SAMPLE_DIMS})
        return xr.DataTree.from_dict(groups)


def as_trace(draws: object) -> Trace:
    """Read a DataTree, a Dataset or `{name: array[chain, draw, ...]}`."""
    if isinstance(draws, Trace):
        return draws
    if isinstance(draws, xr.DataTree):
        if "posterior" not in draws.children and not draws.data_vars:
            raise ValueError(f"the draws have no posterior group, only {list(draws.children)}")
        posterior = draws.children.get("posterior", draws)
        # `idata.posterior` is itself a tree, and its divergences are one step up.
        stats = (posterior.parent or draws).children.get("sample_stats", xr.DataTree())
        return _from_dataset(posterior.to_dataset(), stats.to_dataset())
    if isinstance(draws, xr.Dataset):
        return _from_dataset(draws, xr.Dataset())
    if isinstance(draws, Mapping):
        arrays = {
            str(name): _ordered(name, values.variable)
            if isinstance(values, xr.DataArray)
            else values
            for name, values in draws.items()
        }
        return _from_arrays(arrays, {}, {}, {})
    raise ValueError(
        "draws must be a DataTree, a Dataset or {name: array[chain, draw, ...]}; "
        f"got {type(draws).__name__}"
    )


def _ordered(name: object, values: Any) -> Any:
    if not set(_SAMPLE_DIMS) <= set(values.dims):
        raise ValueError(f"{name!r} needs the dims chain and draw; got {values.dims}")
    return values.transpose(*_SAMPLE_DIMS, ...)


def _from_dataset(posterior: xr.Dataset, stats: xr.Dataset) -> Trace:
    # Bare variables: making a DataArray of each takes time that grows with their number.
    arrays = {str(name): _ordered(name, posterior.variables[name]) for name in posterior.data_vars}
    dims = {name: [str(dim) for dim in values.dims[2:]] for name, values in arrays.items()}
    coords = {str(dim): list(i) for dim, i in posterior.indexes.items() if dim not in _SAMPLE_DIMS}
    known = {
        name: _ordered(name, stats.variables[spelling]).values
        for name, spellings in _STATISTICS.items()
        for spelling in spellings
        if spelling in stats
    }
    return _from_arrays(arrays, dims, coords, known)


def _from_arrays(
    given: Mapping[str, Any],
    dims: Mapping[str, list[str]],
    coords: Mapping[str, list[Any]],
    stats: Mapping[str, NDArray[Any]],
) -> Trace:
    arrays = {name: np.asarray(values, dtype=float) for name, values in given.items()}
    if not arrays:
        raise ValueError("the draws hold no variable")
    size = next(iter(arrays.values())).shape[:2]
    for name, values in arrays.items():
        if values.ndim < 2 or values.shape[:2] != size or not all(size):
            raise ValueError(
                f"every variable needs the same leading axes, (chain, draw), neither of them "
                f"empty; {name!r} has shape {values.shape}"
            )
    layout = Layout({name: values.shape[2:] for name, values in arrays.items()}, dims, coords)
    flat = [np.moveaxis(values.reshape(*size, -1), 2, 0) for values in arrays.values()]
    return Trace(layout, np.ascontiguousarray(np.concatenate(flat)), stats)
