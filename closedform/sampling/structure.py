"""A model apart from its data: all that is compiled, shared by models that differ only in data."""

import gc
import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from numpy.typing import NDArray
from pymc.model.core import BaseModel
from pytensor.graph.basic import Constant, equal_computations
from pytensor.graph.traversal import ancestors

from closedform.claims.precision import was_single
from closedform.exact.inputs import Floats
from closedform.sampling import graphs
from closedform.sampling.blueprint import Blueprint
from closedform.sampling.density.batches import Batched
from closedform.sampling.density.support import is_whole, support_of
from closedform.sampling.graphs import Variable
from closedform.sampling.nutpie_api import DATA, OUTPUTS, POSITION, Program, compile_model

type Shapes = tuple[tuple[int, ...], ...]
type Function = Callable[..., list[NDArray[Any]]]

# nutpie panics at a gradient of exactly 0, which a Laplace likelihood has between two rows.
_TILT = 1e-100
_recent: deque["Structure"] = deque(maxlen=32)


@dataclass(frozen=True, eq=False)
class Spelling:
    """A model that has a structure. `sources` index its data, and `start` is a function of all."""

    blueprint: Blueprint
    sources: Sequence[int]
    start: Function


@dataclass(frozen=True, eq=False)
class Structure:
    """`logp` and `outputs` as graphs of the unconstrained `values` and the `data`.

    It keeps no reference to the model, which its owner may go on to edit. `terms` are the log
    densities of the free variables, the observed ones and the Potentials, with no Jacobians.
    """

    transforms: dict[Variable, Any]
    observed: dict[Variable, Variable]
    values: list[Variable]
    data: list[Variable]
    logp: Variable
    outputs: list[Variable]
    fingerprint: bytes | None
    check_bounds: bool
    terms: Sequence[Variable] = ()
    spellings: deque[Spelling] = field(default_factory=lambda: deque(maxlen=4), init=False)
    _programs: dict[tuple[Shapes, Shapes, bool], Any] = field(default_factory=dict, init=False)

    @classmethod
    def of(
        cls, model: BaseModel, variables: Sequence[Variable]
    ) -> tuple["Structure", list[Variable]]:
        """An equal structure from before if there is one, and this model's own `pm.Data`."""
        logp = log_joint(model)
        outputs = [graphs.tensor(output) for output in model.replace_rvs_by_values(variables)]
        graph = [logp, *outputs]
        transforms = {rv: model.rvs_to_transforms[rv] for rv in model.free_RVs}
        observed = {rv: model.rvs_to_values[rv] for rv in model.observed_RVs}
        data, mark = graphs.data_of(graph), graphs.fingerprint(graph)
        own = cls(
            transforms, observed, model.value_vars, data, logp, outputs, mark, model.check_bounds
        )
        for earlier in list(_recent) if mark else ():
            if own._equals(earlier):
                return earlier, data
        terms = [graphs.tensor(term).sum() for term in log_joint(model, jacobian=False, sum=False)]
        own = replace(own, terms=terms)
        if mark:
            _recent.append(own)
        return own, data

    @staticmethod
    def recalled(blueprint: Blueprint) -> tuple["Structure", Spelling] | None:
        """That of an earlier model which was written in the same way."""
        known = ((earlier, own) for earlier in list(_recent) for own in list(earlier.spellings))
        alike = (each for each in known if blueprint.matches(each[1].blueprint))
        return next((each for each in alike if each[0].is_intact), None)

    def _equals(self, other: "Structure") -> bool:
        own, others = [*self.values, *self.data], [*other.values, *other.data]
        graph = [other.logp, *other.outputs]
        return (
            self._outline == other._outline
            and [variable.type for variable in own] == [variable.type for variable in others]
            and equal_computations([self.logp, *self.outputs], graph, own, others)
            and other.is_intact
        )

    @property
    def is_intact(self) -> bool:
        """What it has yet to compile would read its constants as they are now."""
        mark = graphs.fingerprint([self.logp, *self.outputs])
        return mark is not None and mark == self.fingerprint

    @cached_property
    def _outline(self) -> tuple[Any, ...]:
        return self.fingerprint, len(self.values), len(self.outputs), self.check_bounds

    @cached_property
    def has_single_parts(self) -> bool:
        """A float32 constant says nothing alone: PyTensor makes one of a literal such as 0.5."""
        return any(
            was_single(part.data) if isinstance(part, Constant) else part.dtype == "float32"
            for part in ancestors([self.logp])
            if hasattr(part, "dtype")
        )

    @cached_property
    def evaluate_outputs(self) -> Function:
        """The outputs, from the unconstrained values and then the data."""
        return graphs.interpreted([*self.values, *self.data], self.outputs)

    @cached_property
    def output_shapes(self) -> Function:
        """Those of the outputs, from the unconstrained values and then the data."""
        shapes = graphs.without_random_shapes([output.shape for output in self.outputs])
        return graphs.interpreted([*self.values, *self.data], shapes)

    @cached_property
    def evaluate_observed(self) -> Function:
        """The observed values, from the data."""
        return graphs.interpreted(self.data, [graphs.tensor(v) for v in self.observed.values()])

    @cached_property
    def evaluate_logp(self) -> Function:
        """What the sampler sees, from the unconstrained values and then the data."""
        return graphs.interpreted([*self.values, *self.data], [self.logp])

    @cached_property
    def log_terms(self) -> Batched:
        """The `terms`, at rows of the free variables."""
        return self.at_free_variables(self.terms)

    @cached_property
    def recorded(self) -> Batched:
        """The outputs, at rows of the free variables."""
        return self.at_free_variables(self.outputs)

    @cached_property
    def recorded_at(self) -> Batched:
        """The outputs, at rows of the unconstrained values."""
        return Batched(self.values, self.data, self.outputs)

    @cached_property
    def positions(self) -> Batched:
        """The unconstrained values, at rows of the free variables."""
        return self.at_free_variables(self.values)

    @cached_property
    def surface(self) -> Batched:
        """`logp` and then the free variables, at rows of the unconstrained values."""
        return Batched(self.values, self.data, [self.logp, *self.outputs[: len(self.values)]])

    @cached_property
    def supports(self) -> Function:
        """The least and the greatest value of each discrete variable, from the data."""
        whole = filter(is_whole, self.transforms)
        ends = [end for rv in whole for end in support_of(rv, self.observed)]
        return graphs.interpreted(self.data, ends)

    def at_free_variables(self, outputs: Sequence[Variable]) -> Batched:
        """`of_free_variables`, for many points at once."""
        return Batched(self._forward[0], self.data, self._through_transforms(outputs))

    def of_free_variables(self, outputs: Sequence[Variable]) -> Function:
        """Graphs of the unconstrained values, as a function of the free variables and the data.

        It goes through the transforms, because one such as `ordered` narrows the support.
        """
        inputs = [*self._forward[0], *self.data]
        return graphs.interpreted(inputs, self._through_transforms(outputs))

    def _through_transforms(self, outputs: Sequence[Variable]) -> list[Variable]:
        return graphs.substitute(outputs, dict(zip(self.values, self._forward[1], strict=True)))

    @cached_property
    def _forward(self) -> tuple[list[Variable], list[Variable]]:
        """Stand-ins for the free variables, and the unconstrained values as graphs of them."""
        natural = {rv: rv.type() for rv in self.transforms}
        forward = [graphs.forward(rv, self.transforms[rv], value) for rv, value in natural.items()]
        forward = graphs.substitute(forward, natural | self.observed)
        typed = [v.type.filter_variable(f) for v, f in zip(self.values, forward, strict=True)]
        return list(natural.values()), typed

    @cached_property
    def _parts(self) -> list[Variable]:
        return graphs.data_only_parts([self.logp, *self.outputs])

    @cached_property
    def _evaluate_parts(self) -> Function:
        return graphs.interpreted(self.data, self._parts)

    def program(
        self, shapes: Shapes, output_shapes: Shapes, data: Sequence[Any], units: Floats | None
    ) -> Program:
        """The compiled model with these `data`, and with its position measured in `units`."""
        arrays = self._evaluate_parts(*data) if self._parts else []
        packed = graphs.pack(arrays if units is None else [*arrays, units])
        key = shapes, output_shapes, units is not None
        if key not in self._programs:
            # With fast math, fresh code and code from the cache round differently, and the same
            # seed gives other draws.
            flags = pytensor.config.change_flags(numba__fastmath=False, floatX="float64")
            with graphs.COMPILING, _no_garbage_collection(), flags:
                if key not in self._programs:  # another thread may have just compiled it
                    self._programs[key] = compile_model(self._flat_model(*key, packed))
        return Program(self._programs[key], packed, units)

    def _flat_model(
        self, shapes: Shapes, output_shapes: Shapes, rescaled: bool, packed: Floats
    ) -> pm.Model:
        ends = np.cumsum([0, *map(math.prod, shapes)]).tolist()
        with pm.Model(model=None, check_bounds=self.check_bounds) as flat:
            position = pm.Flat(POSITION, shape=(ends[-1],))
            like = [*self._parts, position] if rescaled else self._parts
            # `pm.Data` refuses NaN, which is harmless where the model does not use it.
            unpacked = graphs.unpack(pm.Data(DATA, np.nan_to_num(packed)), like)
            if rescaled:
                position = position * unpacked.pop()
            swaps = dict(zip(self._parts, unpacked, strict=True))
            for value, shape, span in zip(self.values, shapes, pairwise(ends), strict=True):
                own = position[slice(*span)].reshape(shape).astype(value.dtype)
                swaps[value] = value.type.filter_variable(own)
            logp, *outputs = graphs.substitute([self.logp, *self.outputs], swaps)
            pm.Potential("logp", logp + _TILT * flat[POSITION].sum())
            joined = pt.concatenate([output.ravel().astype("float64") for output in outputs])
            size = sum(map(math.prod, output_shapes))
            pm.Deterministic(OUTPUTS, pt.specify_shape(joined, (size,)))
        return flat


def log_joint(model: BaseModel, *variables: Any, **options: Any) -> Any:
    """`model.logp`, built afresh: a frozen model would recall one made for other observed data."""
    return BaseModel.logp(model, *variables, **options)


@contextmanager
def _no_garbage_collection() -> Iterator[None]:
    """Numba allocates millions of long-lived objects, which the collector would scan in vain."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()
