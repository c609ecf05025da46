"""A model on simulated data: its prior predictive, and refits that need no new compilation.

Both would be wrong for a model whose parameters reuse its observed data, so that is looked for.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.distributions.continuous import FlatRV, HalfFlatRV
from pymc.pytensorf import find_rng_nodes, replace_rng_nodes, reseed_rngs
from pytensor.compile import SharedVariable
from pytensor.graph import Constant
from pytensor.graph.traversal import graph_inputs, walk
from pytensor.tensor.shape import Shape, Shape_i
from pytensor.xtensor import as_xtensor

from closedform.sampling.graphs import Variable, data_of, interpreted, tensor
from closedform.sampling.samplers import program_of
from closedform.sampling.structure import log_joint
from closedform.sampling.target import Target, prepare

type ByName = Mapping[str, Any]

_ADVICE = "Pass simulate=..., a function of a random generator that returns (parameters, data)."
_LONGEST_LAG = 24
_SHORTEST_MATCH = 8


class CannotSimulate(ValueError):
    """A vague prior drew parameters too extreme for data to be drawn from."""


def prior_predictive(model: pm.Model) -> Callable[[np.random.Generator], tuple[ByName, ByName]]:
    """Draw the free and the observed variables, or raise a ValueError that says why not.

    What it returns is for one thread at a time.
    """
    if model.potentials:
        raise ValueError(
            f"the Potential {model.potentials[0].name!r} would be left out of the prior "
            f"predictive, so the simulated data would follow another model. {_ADVICE}"
        )
    for rv in model.free_RVs:
        if isinstance(rv.owner.op, FlatRV | HalfFlatRV):
            raise ValueError(f"{rv.name!r} has an improper prior, which has no draws. {_ADVICE}")
    if not model.observed_RVs:
        raise ValueError("the model has no observed variable, so there are no data to simulate")
    for observed, _ in _reused_data(model):
        raise ValueError(
            f"the observed data of {observed.name!r} also feed the model's parameters, as in an "
            f"autoregression, so the prior predictive would reuse the real values. {_ADVICE}"
        )
    variables = replace_rng_nodes([*model.free_RVs, *model.observed_RVs])
    generators, draw = find_rng_nodes(variables), pm.compile([], variables)
    free, data = ([rv.name for rv in rvs] for rvs in (model.free_RVs, model.observed_RVs))

    def simulate(rng: np.random.Generator) -> tuple[ByName, ByName]:
        reseed_rngs(generators, int(rng.integers(2**63)))
        try:
            values = iter(draw())
        except NotImplementedError as error:
            raise ValueError(f"a variable of the model has no draws. {_ADVICE}") from error
        except (ValueError, OverflowError) as error:
            raise CannotSimulate(str(error).splitlines()[0]) from error
        return {name: next(values) for name in free}, {name: next(values) for name in data}

    return simulate


class Refittable:
    """`target` records the variables in `recorded`, and last the joint log likelihood, if there is
    one and they include all the free variables. It is called `label`.

    `data` shows which arrays will be replaced; without it, they are the observed ones.
    """

    def __init__(
        self,
        model: pm.Model,
        recorded: Collection[str],
        data: ByName | None,
        initvals: Mapping[Any, Any] | None,
        label: str,
    ) -> None:
        observed = {rv.name: tensor(model.rvs_to_values[rv]) for rv in model.observed_RVs}
        data = data or {name: interpreted([], [value])()[0] for name, value in observed.items()}
        self._slots = _slots(model, data)
        self.indices = fixed_indices(model, set(self._slots.values()))
        self._free = [rv.name for rv in model.free_RVs]
        terms = [*model.observed_RVs, *model.potentials]
        whole = terms and all(name in recorded for name in self._free)
        with _observing(model, self._slots):
            extra = [log_joint(model, terms, jacobian=False).copy(label)] if whole else []
            self.target = prepare(model, recorded, initvals, extra)
        structure = self.target.structure
        self._likelihood = structure.of_free_variables(structure.outputs[-1:]) if whole else None
        program_of(self.target)

    def holding(self, data: ByName) -> Target:
        swapped = {slot: _cast(name, data[name], slot) for name, slot in self._slots.items()}
        pairs = zip(self.target.sources, self.target.data, strict=True)
        return replace(self.target, data=tuple(swapped.get(slot, old) for slot, old in pairs))

    def log_likelihood(self, values: ByName, target: Target) -> list[np.ndarray]:
        """At these `values` of the free variables, in a list that is empty if none is recorded."""
        if self._likelihood is None:
            return []
        point = np.concatenate([np.ravel(values[name]) for name in self._free])
        return self._likelihood(*target.rows(point), *target.data)


def _slots(model: pm.Model, data: ByName) -> dict[str, Variable]:
    """The shared variable that takes each simulated array; a new one for a constant `observed`."""
    containers = {variable.name: variable for variable in model.data_vars}
    observed = {rv.name: rv for rv in model.observed_RVs}
    reused = list(_reused_data(model))
    slots = {}
    for name, values in data.items():
        if name in containers:
            slots[name] = containers[name]
        elif name in observed:
            value = model.rvs_to_values[observed[name]]
            # Lags that are read from the observed `pm.Data` have to move with it.
            lagged = any(leaf is value for _, leaf in reused)
            slots[name] = value if lagged else _new_slot(name, values, value)
        else:
            raise ValueError(
                f"simulate gave the data {name!r}; expected an observed variable or a pm.Data, "
                f"one of {[*observed, *containers]}"
            )
    filled = set(slots.values())
    for name, rv in observed.items():
        if name not in slots and not filled.intersection(data_of([model.rvs_to_values[rv]])):
            raise ValueError(f"simulate gave no data for the observed variable {name!r}")
    for rv, leaf in reused:
        if leaf not in filled:
            raise ValueError(
                f"the model's parameters hold a copy of the data of {rv.name!r} that simulate does "
                "not replace. Put it in a pm.Data, and return that from simulate too."
            )
    return slots


def _new_slot(name: str, values: Any, like: Variable) -> Variable:
    kind = pt.tensor(dtype=like.dtype, shape=(None,) * like.ndim)
    return pytensor.shared(_cast(name, values, kind), shape=kind.type.shape)


@contextmanager
def _observing(model: pm.Model, slots: Mapping[str, Variable]) -> Iterator[None]:
    """Observe `slots` while graphs are built. `pm.observe` would refuse a model with initvals."""
    original = {rv: model.rvs_to_values[rv] for rv in model.observed_RVs if rv.name in slots}
    try:
        for rv in original:
            slot, dims = slots[rv.name], getattr(rv.type, "dims", None)
            model.rvs_to_values[rv] = slot if dims is None else as_xtensor(slot, dims=dims)
        yield
    finally:
        for rv, value in original.items():
            model.rvs_to_values[rv] = value


def _cast(name: str, values: Any, slot: Variable) -> np.ndarray:
    given = np.asarray(values)
    if given.ndim != slot.ndim:
        raise ValueError(f"simulate gave {name!r} with {given.ndim} axes; expected {slot.ndim}")
    cast = given.astype(slot.dtype)
    if cast.dtype.kind != "f" and not np.array_equal(cast, given):
        raise ValueError(f"simulate gave {name!r} values that its dtype, {slot.dtype}, cannot hold")
    return cast


def _reused_data(model: pm.Model) -> Iterator[tuple[Variable, Variable]]:
    """Each observed variable, with each input of the parameters that holds its data or lags."""
    inputs = list(_parameter_inputs([*model.basic_RVs, *model.potentials]))
    for observed in model.observed_RVs:
        held = list(_arrays(graph_inputs([model.rvs_to_values[observed]])))
        for leaf in inputs:
            same = isinstance(leaf, SharedVariable) and any(leaf is own for own in held)
            if same or any(_is_lagged(_value(leaf), _value(own)) for own in held):
                yield observed, leaf


def fixed_indices(model: pm.Model, replaced: Collection[Variable]) -> list[np.ndarray]:
    """The arrays of integers in a model that stay the same in every replicate."""
    leaves = _parameter_inputs([*model.observed_RVs, *model.potentials])
    values = (_value(leaf) for leaf in leaves if leaf not in replaced)
    return [value for value in values if value.dtype.kind in "iu" and value.size >= _SHORTEST_MATCH]


def _parameter_inputs(variables: list[Variable]) -> Iterator[Variable]:
    def values_only(variable: Variable) -> list[Variable] | None:
        node = variable.owner
        return None if node is None or isinstance(node.op, Shape | Shape_i) else node.inputs

    return _arrays(walk(variables, values_only))


def _arrays(variables: Iterable[Variable]) -> Iterator[Variable]:
    for variable in variables:
        if isinstance(variable, SharedVariable | Constant) and getattr(variable, "ndim", None):
            yield variable


def _value(leaf: Variable) -> np.ndarray:
    return np.asarray(leaf.get_value() if isinstance(leaf, SharedVariable) else leaf.data)


def _is_lagged(candidate: np.ndarray, data: np.ndarray) -> bool:
    """Whether a column of `candidate` is one of `data` moved along: `y[:-1]` beside `y[1:]`."""
    if min(candidate.size, data.size) < _SHORTEST_MATCH or candidate.dtype == object:
        return False
    columns, own = (a.reshape(len(a), -1)[:, :64].astype(float) for a in (candidate, data))
    for series in own.T:
        # Zeros or a count, standing in for data, would match an intercept or a time index.
        if len(series) < _SHORTEST_MATCH or np.allclose(np.diff(series, 2), 0, atol=0):
            continue
        for form in (series, series**2, np.abs(series)):
            for lag in range(_LONGEST_LAG + 1):
                if _same_start(columns[lag:], form) or _same_start(columns, form[lag:]):
                    return True
    return False


def _same_start(columns: np.ndarray, series: np.ndarray) -> bool:
    length = min(len(columns), len(series))
    # Few distinct values, as in yes-or-no data, could match by chance.
    if length * np.log2(max(len(np.unique(series[:length])), 1)) < 3 * _SHORTEST_MATCH:
        return False
    return bool((columns[:length] == series[:length, None]).all(axis=0).any())
