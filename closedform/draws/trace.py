"""Draws from any source, as one array."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from arviz_stats.base import array_stats
from numpy.typing import NDArray

from closedform.draws.alignment import aligned
from closedform.draws.layout import Layout, Positions
from closedform.exact.inputs import Floats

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
_ORIGINAL_NAMES = "original_names"


@dataclass(frozen=True, eq=False)
class Trace:
    """`values[element, chain, draw]`, with sampler statistics as `stats[name][chain, draw]`.

    `integers` are the variables that came as integers or booleans.
    """

    layout: Layout
    values: Floats
    stats: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    integers: frozenset[str] = frozenset()

    @property
    def chains(self) -> int:
        return self.values.shape[1]

    @property
    def length(self) -> int:
        """Draws in each chain."""
        return self.values.shape[2]

    def __getitem__(self, label: str) -> Floats:
        return self.values[self.layout.labels.index(label)]

    def rows(self, positions: Positions) -> Floats:
        """The values of these elements, with no copy if they are a run."""
        if np.all(np.diff(positions) == 1):
            return self.values[positions[0] : positions[-1] + 1]
        return self.values[positions]

    def restricted_to(self, layout: Layout) -> "Trace":
        """Its variables, with their axes and labels in its order. Labels that it lacks are kept."""
        positions, dims, coords = [], dict(layout.dims), dict(layout.coords)
        for name, shape in layout.shapes.items():
            own = self.layout.positions.get(name)
            if own is not None and own.ndim == len(shape):
                own = self._aligned(name, layout)
            if own is None or own.shape != shape:
                found = self.layout.shapes.get(name)
                raise ValueError(f"expected draws of {name!r} with shape {shape}; got {found}")
            positions.append(own.ravel())
            if name not in dims and name in self.layout.dims:
                dims[name] = self.layout.dims[name]
        labelled = Layout(layout.shapes, dims, {**self.layout.coords, **coords})
        return replace(self, layout=labelled, values=self.values[np.concatenate(positions)])

    def _aligned(self, name: str, layout: Layout) -> NDArray[Any]:
        try:
            return aligned(self.layout.positions[name], self.layout.axes(name), layout.axes(name))
        except ValueError as error:
            raise ValueError(f"the draws of {name!r}: {error}") from error

    def to_datatree(self) -> xr.DataTree:
        variables = {}
        for name, shape in self.layout.shapes.items():
            dims = self.layout.dims.get(name) or [f"{name}_dim_{i}" for i in range(len(shape))]
            draws = np.moveaxis(self.values[self.layout.positions[name]], (-2, -1), (0, 1))
            draws = draws.astype(np.int64) if name in self.integers else draws
            variables[name] = ((*_SAMPLE_DIMS, *dims), draws)
        posterior = xr.Dataset(variables)
        coords = {
            dim: pd.Index(list(self.layout.coords.get(str(dim), range(size))), tupleize_cols=False)
            for dim, size in posterior.sizes.items()
        }
        groups = {"posterior": without_slashes(posterior.assign_coords(coords))}
        if self.stats:
            stats = {name: (_SAMPLE_DIMS, values) for name, values in self.stats.items()}
            groups["sample_stats"] = xr.Dataset(stats, {dim: coords[dim] for dim in _SAMPLE_DIMS})
        return xr.DataTree.from_dict(groups)


def without_slashes(posterior: xr.Dataset) -> xr.Dataset:
    """In a DataTree a slash parts groups, so names take a lookalike, which `as_trace` undoes."""
    names = map(str, {*posterior.variables, *posterior.dims})
    swaps = {name: name.replace("/", "\N{DIVISION SLASH}") for name in names if "/" in name}
    originals = json.dumps({new: old for old, new in sorted(swaps.items())})
    return (
        posterior.rename(swaps).assign_attrs({_ORIGINAL_NAMES: originals}) if swaps else posterior
    )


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
        return _from_mapping(draws)
    raise ValueError(
        "draws must be a DataTree, a Dataset or {name: array[chain, draw, ...]}; "
        f"got {type(draws).__name__}"
    )


def _ordered(name: object, values: Any) -> Any:
    if not set(_SAMPLE_DIMS) <= set(values.dims):
        raise ValueError(f"{name!r} needs the dims chain and draw; got {values.dims}")
    return values.transpose(*_SAMPLE_DIMS, ...)


def _from_mapping(draws: Mapping[Any, Any]) -> Trace:
    labelled = {str(k): v for k, v in draws.items() if isinstance(v, xr.DataArray)}
    coords: dict[str, list[Any]] = {}
    dims: dict[str, list[str]] = {}
    arrays = {str(name): values for name, values in draws.items()}
    for name, values in labelled.items():
        values = values.sortby("chain") if "chain" in values.indexes else values
        arrays[name], dims[name] = _ordered(name, values.variable), []
        for dim in arrays[name].dims[2:]:
            labels = list(values.get_index(dim))
            # Separate arrays may label one dim in different ways, and each keeps its own.
            own = str(dim) if coords.get(str(dim), labels) == labels else f"{name}_{dim}"
            coords[own] = labels
            dims[name].append(own)
    return _from_arrays(arrays, dims, coords, {})


def _from_dataset(posterior: xr.Dataset, stats: xr.Dataset) -> Trace:
    originals = json.loads(posterior.attrs.get(_ORIGINAL_NAMES, "{}"))
    held = {*posterior.variables, *posterior.dims}
    posterior = posterior.rename({new: old for new, old in originals.items() if new in held})
    # Bare variables: making a DataArray of each takes time that grows with their number.
    arrays = {str(name): _ordered(name, posterior.variables[name]) for name in posterior.data_vars}
    dims = {name: [str(dim) for dim in values.dims[2:]] for name, values in arrays.items()}
    coords = {str(dim): list(i) for dim, i in posterior.indexes.items() if dim not in _SAMPLE_DIMS}
    known = {
        name: _of_all_steps(name, _ordered(name, stats.variables[spelling]).values)
        for name, spellings in _STATISTICS.items()
        for spelling in spellings
        if spelling in stats
    }
    return _from_arrays(arrays, dims, coords, known)


def _of_all_steps(name: str, values: NDArray[Any]) -> NDArray[Any]:
    """A compound sampler has a statistic for each step: any step's fault, and the worst energy."""
    if values.ndim == 2:
        return values
    steps = np.moveaxis(values.reshape(*values.shape[:2], -1), 2, 0)
    if name != "energy":
        return steps.any(axis=0)
    with np.errstate(all="ignore"):
        bfmi = [np.min(array_stats.bfmi(energy)) for energy in steps]
    return steps[np.argmin(np.nan_to_num(bfmi, nan=np.inf))]


def _from_arrays(
    given: Mapping[str, Any],
    dims: Mapping[str, list[str]],
    coords: Mapping[str, list[Any]],
    stats: Mapping[str, NDArray[Any]],
) -> Trace:
    arrays = {name: np.asarray(values) for name, values in given.items()}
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
    joined = np.empty((sum(map(len, flat)), *size))
    integers = frozenset(name for name, values in arrays.items() if values.dtype.kind in "biu")
    return Trace(layout, np.concatenate(flat, out=joined, casting="unsafe"), stats, integers)
