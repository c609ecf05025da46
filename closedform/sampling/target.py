"""A PyMC model with its data, ready to sample and to evaluate."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pymc.initial_point import convert_str_to_rv_dict, make_initial_point_expression
from pymc.model.core import BaseModel
from pymc.pytensorf import replace_rng_nodes

from closedform.claims.lattice import unbounded
from closedform.claims.precision import was_single
from closedform.draws.layout import Layout, Positions
from closedform.exact.inputs import Floats
from closedform.sampling import graphs
from closedform.sampling.blueprint import Blueprint
from closedform.sampling.density.support import is_whole
from closedform.sampling.graphs import Variable
from closedform.sampling.nutpie_api import Program
from closedform.sampling.structure import Function, Spelling, Structure

MODEL = BaseModel
"""The class of every PyMC model, frozen or not."""


@dataclass(frozen=True, eq=False)
class Target:
    """`layout` lists the free variables and then the Deterministics that are recorded."""

    model: BaseModel
    structure: Structure
    data: tuple[NDArray[Any], ...]
    start: tuple[NDArray[Any], ...]
    layout: Layout
    sources: Sequence[Variable]
    """The model's own `pm.Data`, which `data` are the values of."""

    @cached_property
    def free(self) -> Positions:
        return self.layout.elements(rv.name for rv in self.model.free_RVs)

    @cached_property
    def whole(self) -> NDArray[np.bool_]:
        """Which of the free elements are discrete."""
        sizes = [self.layout.positions[rv.name].size for rv in self.model.free_RVs]
        return np.repeat([is_whole(rv) for rv in self.model.free_RVs], sizes)

    @cached_property
    def support(self) -> Floats:
        """`[(least, greatest), free element]`, infinite but for discrete ones that have ends."""
        ends = unbounded(len(self.free))
        found = iter(self.structure.supports(*self.data) if self.whole.any() else ())
        for rv in filter(is_whole, self.model.free_RVs):
            for side in ends:
                side[self.layout.positions[rv.name]] = next(found)
        return ends

    @cached_property
    def whole_coordinates(self) -> NDArray[np.bool_]:
        """Which of the unconstrained coordinates are discrete."""
        whole = [is_whole(rv) for rv in self.model.free_RVs]
        return np.repeat(whole, [value.size for value in self.start])

    @cached_property
    def bounds(self) -> Floats:
        """The `support`, for each unconstrained coordinate."""
        ends = unbounded(len(self.whole_coordinates))
        ends[:, self.whole_coordinates] = self.support[:, self.whole]
        return ends

    @cached_property
    def integers(self) -> frozenset[str]:
        """The recorded variables that are integers or booleans."""
        pairs = zip(self.layout.shapes, self.structure.outputs, strict=True)
        return frozenset(name for name, output in pairs if is_whole(output))

    @property
    def flat_start(self) -> Floats:
        return _flat(self.start)

    @cached_property
    def start_point(self) -> Floats:
        """The start, as a point of the free elements."""
        return self.surface(self.flat_start[None])[1][0]

    @cached_property
    def has_single_inputs(self) -> bool:
        return self.structure.has_single_parts or any(map(was_single, self.data))

    @cached_property
    def observed(self) -> Floats:
        return _flat([np.empty(0), *self.structure.evaluate_observed(*self.data)])

    @cached_property
    def unconstrained(self) -> Layout:
        pairs = zip(self.model.value_vars, self.start, strict=True)
        return Layout({variable.name: value.shape for variable, value in pairs})

    def program(self, units: Floats | None = None) -> Program:
        shapes = tuple(self.unconstrained.shapes.values())
        return self.structure.program(shapes, tuple(self.layout.shapes.values()), self.data, units)

    def point(self, position: Floats) -> dict[str, NDArray[Any]]:
        """A flat unconstrained position as PyMC's dict of values."""
        parts = zip(self.unconstrained.positions.items(), self.start, strict=True)
        return {name: np.asarray(position[at], start.dtype) for (name, at), start in parts}

    def logp(self, position: Floats) -> float:
        """The sampler's log density at a flat unconstrained position."""
        return float(self.structure.evaluate_logp(*self.point(position).values(), *self.data)[0])

    def logp_far_out(self, position: Floats) -> float:
        """There a solver or a black box may raise anything, which NUTS too takes for no mass."""
        try:
            return self.logp(position)
        except Exception:
            return -np.inf

    def log_density(self, points: Floats) -> Floats:
        """At `points[point, free element]`, with no Jacobian. NaN is outside the support."""
        with np.errstate(invalid="ignore"):
            return self.log_terms(points).sum(axis=1)

    def log_terms(self, points: Floats) -> Floats:
        """`[point, term]`: each free variable's prior, each observed one, and each Potential."""
        # A whole number out of its range may be an index, which would raise.
        whole, (low, high) = points[:, self.whole], self.support[:, self.whole]
        inside = np.all((whole >= low) & (whole <= high) & (whole == whole.round()), axis=1)
        terms = np.full((len(points), len(self.structure.terms)), -np.inf)
        if inside.any():
            terms[inside] = _rows(self.structure.log_terms(self.rows(points[inside]), self.data))
        return terms

    def recorded(self, points: Floats) -> Floats:
        """Every element of the layout, at `points[point, free element]`."""
        return _rows(self.structure.recorded(self.rows(points), self.data))

    def rows(self, points: Floats) -> list[NDArray[Any]]:
        """`points[..., free element]`, as the values of each free variable."""
        positions = self.layout.positions
        return [np.asarray(points[..., positions[rv.name]], rv.dtype) for rv in self.model.free_RVs]

    def positions(self, points: Floats) -> Floats:
        """`points[point, free element]`, in the unconstrained space."""
        return _rows(self.structure.positions(self.rows(points), self.data))

    def surface(self, positions: Floats) -> tuple[Floats, Floats]:
        """The sampler's log density at `positions[point, coordinate]`, and their points."""
        logp, *free = self.structure.surface(self._values(positions), self.data)
        return logp, _rows(free)

    def recorded_at(self, positions: Floats) -> Floats:
        """Every element of the layout, at `positions[point, coordinate]`."""
        return _rows(self.structure.recorded_at(self._values(positions), self.data))

    def nearest_possible(self, positions: Floats) -> Floats:
        """`positions[..., coordinate]`, with discrete coordinates whole and in their support."""
        return np.where(self.whole_coordinates, positions.round().clip(*self.bounds), positions)

    def _values(self, positions: Floats) -> list[NDArray[Any]]:
        parts = zip(self.unconstrained.positions.values(), self.start, strict=True)
        return [positions[:, at].astype(start.dtype) for at, start in parts]


def _rows(arrays: Sequence[NDArray[Any]]) -> Floats:
    return np.hstack([array.reshape(len(array), -1) for array in arrays], dtype=np.float64)


def _flat(arrays: Sequence[NDArray[Any]]) -> Floats:
    return np.concatenate([array.ravel() for array in arrays], dtype=np.float64)


def variable_names(model: object) -> list[str]:
    """The names that a claim may use, once `model` is known to be one with unknowns."""
    if not isinstance(model, BaseModel):
        raise ValueError(f"expected a pm.Model; got {type(model).__name__}")
    if not model.free_RVs:
        raise ValueError("the model has no free variable to sample")
    return [variable.name for variable in (*model.free_RVs, *model.deterministics)]


def prepare(
    model: BaseModel,
    recorded: Collection[str],
    initvals: Mapping[Any, Any] | None = None,
    extra: Sequence[Variable] = (),
) -> Target:
    """Make a target that records the free variables, some Deterministics, and named `extra`s."""
    variables = [*model.free_RVs, *(d for d in model.deterministics if d.name in recorded), *extra]
    structure, sources, start = _recalled(model, variables, initvals or {})
    data = tuple(variable.get_value() for variable in sources)
    outputs = structure.evaluate_outputs(*start, *data)
    shapes = {v.name: output.shape for v, output in zip(variables, outputs, strict=True)}
    return Target(model, structure, data, start, layout_of(model, shapes), sources)


def layout_of(model: BaseModel, shapes: Mapping[str, tuple[int, ...]]) -> Layout:
    """Of some of a model's variables, with its dims and labels."""
    dims = {
        name: given
        for name, given in model.named_vars_to_dims.items()
        if name in shapes and None not in given and len(set(given)) == len(shapes[name])
    }
    coords = {dim: ticks for dim, ticks in model.coords.items() if ticks is not None}
    return Layout(shapes, dims, coords)


def _recalled(
    model: BaseModel, variables: Sequence[Variable], initvals: Mapping[Any, Any]
) -> tuple[Structure, list[Variable], tuple[NDArray[Any], ...]]:
    """The structure, its `pm.Data` and the start, at little cost if only the data are new."""
    own = None if initvals else Blueprint.of(model, variables)
    data = own.data if own else []
    if found := own and Structure.recalled(own):
        structure, start = found[0], found[1].start
        sources = [data[index] for index in found[1].sources]
    else:
        (structure, sources), start = Structure.of(model, variables), _start(model, initvals, data)
        if own and set(sources) <= set(data):
            structure.spellings.append(Spelling(own, [data.index(x) for x in sources], start))
    return structure, sources, tuple(map(np.array, start(*(leaf.get_value() for leaf in data))))


def _start(model: BaseModel, initvals: Mapping[Any, Any], data: Sequence[Variable]) -> Function:
    known = {name for rv in model.free_RVs for name in (rv.name, model.rvs_to_values[rv].name)}
    for key in initvals:
        if getattr(key, "name", key) not in known:
            raise ValueError(f"initvals names {key!r}; expected one of {sorted(known)}")
    given = model.rvs_to_initial_values | convert_str_to_rv_dict(model, dict(initvals))
    # Left to itself, PyMC draws an observed variable afresh where it is a prior's parameter.
    observed = {rv: model.rvs_to_values[rv] for rv in model.observed_RVs}
    free = dict(zip(graphs.substitute(model.free_RVs, observed), model.free_RVs, strict=True))
    values = make_initial_point_expression(
        free_rvs=list(free),
        rvs_to_transforms={copy: model.rvs_to_transforms[rv] for copy, rv in free.items()},
        initval_strategies={copy: given.get(rv) for copy, rv in free.items()},
        return_transformed=True,
    )
    # PyMC has cloned the data, and a clone would go on reading this model's values.
    originals = {id(own.container): own for own in data}
    clones = {x: originals.get(id(x.container), x) for x in graphs.data_of(values)}
    return graphs.interpreted(data, replace_rng_nodes(graphs.substitute(values, clones)))
