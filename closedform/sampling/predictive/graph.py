"""The graph of a fresh copy, and the functions that are made from it."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.typing import NDArray
from pytensor.graph import rewrite_graph
from pytensor.graph.basic import equal_computations
from pytensor.tensor.elemwise import DimShuffle
from pytensor.tensor.random.basic import MvNormalRV, NormalRV

from closedform.exact.inputs import Floats
from closedform.sampling import graphs
from closedform.sampling.density.batches import Batched, Inputs, inlined, lowered
from closedform.sampling.density.support import is_whole, support_of
from closedform.sampling.graphs import Variable
from closedform.sampling.predictive.picking import Picker
from closedform.sampling.predictive.recipes import independent_axes, recipe_of, unshuffled
from closedform.sampling.predictive.stacking import Stacker, descendants, generators_of
from closedform.sampling.structure import Function, Structure
from closedform.sampling.target import Target

_VALUES_AT_ONCE = 2_000_000


_MOST_SUMMED = 10_000  # values of a discrete variable that has no logcdf


_made: WeakKeyDictionary[Structure, deque["CopyGraph"]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class CopyGraph:
    """A `variable` and its `observed` value, as graphs of stand-ins. It keeps what is compiled.

    Its functions take the free variables and then the `fixed` inputs.
    """

    variable: Variable
    observed: Variable
    free: list[Variable]
    data: list[Variable]
    fingerprint: bytes | None
    sources: list[Variable]
    """What `free` and `data` stand for, in the structure."""

    @classmethod
    def of(cls, target: Target, rv: Variable) -> "CopyGraph":
        """Equal log densities do not make equal copies, so the graphs themselves are compared."""
        model = target.model
        others = {own: model.rvs_to_values[own] for own in model.observed_RVs if own is not rv}
        plain = {own: graphs.tensor(own).type() for own in (*model.free_RVs, *target.sources)}
        swaps = {own: own.type.filter_variable(new) for own, new in plain.items()}
        pairs = zip(others, graphs.substitute(list(others.values()), swaps), strict=True)
        swaps |= {own: own.type.filter_variable(value) for own, value in pairs}
        graph = graphs.substitute([rv, model.rvs_to_values[rv]], swaps)
        # The generators and the lengths of dims belong to this model, and stay with it.
        swaps = {own: own.type.make_constant(own.get_value()) for own in graphs.data_of(graph)}
        graph = graphs.substitute(graph, swaps | {own: own.type() for own in generators_of(graph)})
        inputs, count = list(plain.values()), len(model.free_RVs)
        sources = [*target.structure.outputs[:count], *target.structure.data]
        own = cls(
            graph[0], graph[1], inputs[:count], inputs[count:], graphs.fingerprint(graph), sources
        )
        known = _made.setdefault(target.structure, deque(maxlen=16))
        if earlier := next(filter(own._equals, list(known)), None):
            return earlier
        if own.fingerprint:
            known.append(own)
        return own

    @cached_property
    def normal(self) -> tuple[Variable, Variable] | None:
        """The flat mean and variance of a Normal or an MvNormal, as graphs of the `sources`."""
        if (found := _normal(self.whole)) is None:
            return None
        pairs = zip([*self.free, *self.data], self.sources, strict=True)
        swaps = {own: own.type.filter_variable(graphs.tensor(new)) for own, new in pairs}
        flat = graphs.without_random_shapes([part.ravel().astype("float64") for part in found])
        mean, variance = graphs.substitute(flat, swaps)
        return mean, variance

    def _equals(self, other: "CopyGraph") -> bool:
        graph, others = ([each.variable, each.observed] for each in (self, other))
        leaves = [
            [*each.free, *each.data, *generators_of([each.variable])] for each in (self, other)
        ]
        return (
            self.fingerprint == other.fingerprint == graphs.fingerprint(others)
            and [leaf.type for leaf in leaves[0]] == [leaf.type for leaf in leaves[1]]
            and equal_computations(graph, others, *leaves)
        )

    @cached_property
    def whole(self) -> Variable:
        return lowered([self.variable])[0]

    @cached_property
    def axes(self) -> int:
        """How many leading axes are known to index independent rows."""
        return independent_axes(self.whole)

    @cached_property
    def fixed(self) -> list[Variable]:
        """The data, and then the wanted rows' indices along each of those axes."""
        return [*self.data, *(pt.lvector() for _ in range(max(self.axes, 1)))]

    @cached_property
    def _picked(self) -> tuple[Variable, list[Variable]]:
        if not self.axes:
            return self.whole[None], []
        picks = dict(enumerate(self.fixed[len(self.data) :]))
        picker = Picker(descendants([self.whole], self.free), picks[0].shape[0])
        return picker.pick(self.whole, picks), picker.marks

    @cached_property
    def piece(self) -> Variable:
        """The wanted rows, `[row, ...]`. Without independent axes, the variable is one row."""
        return self._picked[0]

    @cached_property
    def marks(self) -> Function:
        """All that tells one row's parameters from another's."""
        return partial(
            _drawing([*self.free, *self.fixed], self._picked[1]), np.random.default_rng(0)
        )

    @cached_property
    def shapes(self) -> Function:
        """Those of the observed value and of a draw, from the free variables and the data."""
        shapes = [own.shape for own in (*lowered([self.observed]), self.whole)]
        return partial(_drawing([*self.free, *self.data], shapes), np.random.default_rng(0))

    def draws(self, rows: Inputs, fixed: Inputs, rng: np.random.Generator) -> Iterator[Floats]:
        """A `piece` for each point, `[point, row, ...]`, a few points at a time."""
        if self._stacked is None:
            for point in zip(*rows, strict=True):
                yield self._singly(rng, *point, *fixed)[0][None]
            return
        parameters, stacked = self._stacked
        done, step = 0, 1
        while done < len(rows[0]):
            some = [values[done : done + step] for values in rows]
            given = parameters(some, fixed) if parameters else []
            [drawn] = stacked(rng, len(some[0]), *given, *(own[0] for own in some), *fixed)
            yield drawn
            done += len(drawn)
            step = max(_VALUES_AT_ONCE // sum(own[0].size for own in (drawn, *given)), 1)

    @cached_property
    def _stacked(self) -> tuple[Batched | None, Function] | None:
        [piece] = inlined([self.piece], recipe_of)
        stacker = Stacker(self.free)
        try:
            drawn = stacker.stack(piece)
        except NotImplementedError:
            return None
        varying = stacker.parameters
        inputs = [stacker.count, *varying.values(), *self.free, *self.fixed]
        parameters = Batched(self.free, self.fixed, list(varying)) if varying else None
        return parameters, _drawing(inputs, [drawn])

    @cached_property
    def _singly(self) -> Function:
        return _drawing([*self.free, *self.fixed], [self.piece])

    @cached_property
    def logcdf(self) -> Batched | None:
        return self._elementwise(pm.logcdf)

    @cached_property
    def logpmf(self) -> Batched | None:
        return self._elementwise(pm.logp) if is_whole(self.piece) else None

    def _elementwise(self, density: Callable[..., Variable]) -> Batched | None:
        """It also takes a value of the `piece`, and the flat places that are wanted in that."""
        value, places = pt.tensor(shape=(None,) * self.piece.ndim, dtype="float64"), pt.lvector()
        rv, own = (self.piece, value) if self.axes else (self.whole, value[0])
        try:
            found = density(rv, own.astype("int64") if is_whole(rv) else own, warn_rvs=False)
        # Some logcdfs refuse all but a scalar, with a TypeError.
        except (NotImplementedError, TypeError):
            return None
        [found] = graphs.without_random_shapes([inlined([found], recipe_of)[0]])
        if found.ndim != rv.ndim or generators_of([found]):
            return None
        return Batched(self.free, [*self.fixed, value, places], [found.ravel()[places]])

    def support(self, rows: Inputs, fixed: Inputs) -> range | None:
        """Whole numbers that hold all the mass of the wanted rows, if they are few."""
        low, high = self._ends(rows, fixed)
        few = high.max() - low.min() < _MOST_SUMMED
        return range(int(low.min()), int(high.max()) + 1) if few else None

    @cached_property
    def _ends(self) -> Batched:
        return Batched(self.free, self.fixed, support_of(unshuffled(self.piece), {}))


def _drawing(inputs: Sequence[Variable], outputs: Sequence[Variable]) -> Function:
    """A function of one generator, which seeds all of the graph's own, and then of `inputs`."""
    # A truncation by rejection would else keep room for the draws of all its 10,000 attempts.
    lean = ("inline_ofg_expansion", "ShapeOpt", "canonicalize", "scan_save_mem")
    with graphs.COMPILING:
        outputs = rewrite_graph(graphs.without_random_shapes(outputs), include=lean)
    generators = generators_of(outputs)
    function = graphs.interpreted([*generators, *inputs], outputs)

    def call(rng: np.random.Generator, *values: Any) -> list[NDArray[Any]]:
        seeds = rng.integers(2**63, size=len(generators))
        return function(*map(np.random.default_rng, seeds), *values)

    return call


def _normal(variable: Variable) -> tuple[Variable, Variable] | None:
    """The mean and the variance of each element, in the variable's own shape."""
    node = variable.owner
    if isinstance(node.op, DimShuffle):
        found = _normal(node.inputs[0])
        return found and (node.op(found[0]), node.op(found[1]))
    if type(node.op) not in (NormalRV, MvNormalRV):
        return None
    mean, spread = node.op.dist_params(node)
    spread = spread.astype("float64")
    variance = pt.diagonal(spread, axis1=-2, axis2=-1) if node.op.ndim_supp else spread**2
    return pt.broadcast_to(mean, variable.shape), pt.broadcast_to(variance, variable.shape)
