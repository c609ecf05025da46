"""A fresh copy of an observed variable, given the free variables.

PyMC draws one whole copy a call. Here its graph is rebuilt twice: for the wanted rows alone
(`_Picker`), and then for many points at once (`_Stacker`).
"""

import math
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from numpy.typing import NDArray
from pymc.distributions.censored import CensoredRV
from pymc.distributions.custom import CustomDistRV, CustomSymbolicDistRV
from pymc.distributions.distribution import PartialObservedRV, SymbolicRandomVariable
from pymc.distributions.mixture import _BaseMixtureRV
from pymc.distributions.multivariate import MvStudentTRV
from pymc.distributions.simulator import SimulatorRV
from pymc.distributions.timeseries import GARCH11RV, AutoRegressiveRV
from pymc.distributions.truncated import TruncatedRV
from pytensor.compile.builders import OpFromGraph
from pytensor.compile.rewriting import inline_ofg_node
from pytensor.graph import node_rewriter, rewrite_graph, vectorize_graph
from pytensor.graph.basic import equal_computations
from pytensor.graph.rewriting.basic import EquilibriumGraphRewriter
from pytensor.graph.traversal import graph_inputs, toposort
from pytensor.tensor.elemwise import DimShuffle, Elemwise
from pytensor.tensor.math import Dot, Sum
from pytensor.tensor.random.basic import MvNormalRV, NormalRV
from pytensor.tensor.random.op import RandomVariable
from pytensor.tensor.random.type import RandomType
from pytensor.tensor.shape import Shape, Shape_i
from pytensor.tensor.subtensor import AdvancedSubtensor

from closedform.draws.layout import Positions
from closedform.exact.inputs import Floats
from closedform.sampling import graphs
from closedform.sampling.density.batches import Batched, Inputs, lowered
from closedform.sampling.density.support import is_whole, support_of
from closedform.sampling.graphs import Variable
from closedform.sampling.structure import Function, Structure
from closedform.sampling.target import Target

type _Picks = Mapping[int, Variable]
"""For some axes of an array, a vector of indices each, all of one length."""

_VALUES_AT_ONCE = 2_000_000
_MOST_SUMMED = 10_000  # values of a discrete variable that has no logcdf
_DEEPEST = 40  # a loop that was unrolled in Python is deeper than Python recurses
_made: WeakKeyDictionary[Structure, deque["_CopyGraph"]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class FreshCopy:
    """`points` are `[point, free element]`, and `elements` are flat indices into `shape`."""

    target: Target
    shape: tuple[int, ...]
    _graph: "_CopyGraph"

    @classmethod
    def of(cls, target: Target, name: str) -> "FreshCopy":
        observed = {rv.name: rv for rv in target.model.observed_RVs}
        if name not in observed:
            raise ValueError(
                f"{name!r} is not an observed variable; the model has {list(observed) or 'none'}"
            )
        if isinstance(observed[name].owner.op, PartialObservedRV):
            raise ValueError(f"{name!r} has no draws given its missing values, which it depends on")
        graph = _CopyGraph.of(target, observed[name])
        start = target.structure.evaluate_outputs(*target.start, *target.data)[: len(graph.free)]
        shape, own = (tuple(each.tolist()) for each in graph.shapes(*start, *target.data))
        if own != shape:
            raise ValueError(f"{name!r} has draws of shape {own}, and data of shape {shape}")
        copy = cls(target, shape, graph)
        try:
            # The starting point may be too extreme to draw at, which says nothing of the others.
            with suppress(ValueError, ArithmeticError):
                point = np.concatenate([value.ravel() for value in start], dtype=np.float64)
                copy.draw(point[None], np.arange(1), np.random.default_rng(0))
        except NotImplementedError as error:
            raise ValueError(f"{name!r} has no draws: its distribution has no `random`") from error
        return copy

    def draw(self, points: Floats, elements: Positions, rng: np.random.Generator) -> Floats:
        """`[point, element]`, of one independent copy for each point."""
        fixed, places = self._located(elements)
        drawn, rows = np.empty((len(points), len(places))), self.target.rows(points)
        if drawn.size:
            done = 0
            for part in self._graph.draws(rows, fixed, rng):
                drawn[done : done + len(part)] = part.reshape(len(part), -1)[:, places]
                done += len(part)
        return drawn

    @property
    def elementwise(self) -> bool:
        return self._graph.axes == len(self.shape)

    def kinds(self) -> Positions:
        """For each element a number, shared only by elements that have the same distribution.

        Their parameters must be made in the same way from equal data. To be equal at a few
        `points` is not enough: so are most of the rates on either side of a change point.
        """
        size = math.prod(self.shape)
        fixed, places = self._located(np.arange(size))
        rows = len(fixed[-1])
        marks = self._graph.marks(
            *self.target.structure.evaluate_outputs(*self.target.start, *self.target.data)[
                : len(self._graph.free)
            ],
            *fixed,
        )
        columns = [mark.reshape(rows, -1) for mark in marks if len(mark) == rows]
        kinds = np.zeros(rows, np.intp)
        for own in columns:  # one by one, since a common dtype could round integers together
            pairs = np.column_stack([kinds, np.unique(own, axis=0, return_inverse=True)[1]])
            kinds = np.unique(pairs @ [rows, 1], return_inverse=True)[1]
        row, place = np.divmod(places, size // rows)
        return kinds[row] * (size // rows) + place

    def at_most(self, points: Floats, values: Floats, elements: Positions) -> Floats | None:
        """The cdf `[point, level, element]` at `values[level, element]`, or None if it has none."""
        if len(np.unique(elements)) < len(elements):
            raise ValueError("elements must not repeat")
        graph, rows = self._graph, self.target.rows(points)
        fixed, places = self._located(elements)
        # Elements that come along with the wanted ones are evaluated at 0, and dropped.
        filled = np.zeros(len(fixed[-1]) * math.prod(self.shape[graph.axes :]))

        def at(function: Batched, level: Floats) -> Floats:
            filled[places] = level
            given = filled.reshape(-1, *self.shape[graph.axes :])
            return np.exp(function(rows, [*fixed, given, places])[0])

        values = np.floor(values) if is_whole(graph.piece) else np.asarray(values, float)
        if graph.logcdf:
            finite = np.where(np.isinf(values), 0, values)
            cdf = np.stack([at(graph.logcdf, level) for level in finite], axis=1)
        elif graph.logpmf and (support := graph.support(rows, fixed)):
            cdf = np.zeros((len(points), *values.shape))
            for value in support:
                cdf += at(graph.logpmf, np.array(value))[:, None] * (value <= values)
        else:
            return None
        return np.where(np.isinf(values), values > 0, cdf).clip(0, 1)

    def normal(self) -> tuple[Variable, Variable] | None:
        """The flat mean and noise variance of a Normal or an MvNormal.

        They are graphs of the `values` and the `data` of the target's structure.
        """
        graph, structure = self._graph, self.target.structure
        if (found := _normal(graph.whole)) is None:
            return None
        sources = [*structure.outputs[: len(graph.free)], *structure.data]
        pairs = zip([*graph.free, *graph.data], sources, strict=True)
        swaps = {own: own.type.filter_variable(graphs.tensor(new)) for own, new in pairs}
        flat = graphs.without_random_shapes([part.ravel().astype("float64") for part in found])
        mean, variance = graphs.substitute(flat, swaps)
        return mean, variance

    def _located(self, elements: Positions) -> tuple[list[NDArray[Any]], Positions]:
        """The data with the indices of the rows that hold `elements`, and their places in those."""
        axes = self._graph.axes
        width = math.prod(self.shape[axes:])
        row, place = np.divmod(np.asarray(elements, np.intp), width)
        rows, which = np.unique(row, return_inverse=True)
        picks = np.unravel_index(rows, self.shape[:axes] or (1,))
        return [*self.target.data, *picks], which * width + place


@dataclass(frozen=True, eq=False)
class _CopyGraph:
    """A `variable` and its `observed` value, as graphs of stand-ins. It keeps what is compiled.

    Its functions take the free variables and then the `fixed` inputs.
    """

    variable: Variable
    observed: Variable
    free: list[Variable]
    data: list[Variable]
    fingerprint: bytes | None

    @classmethod
    def of(cls, target: Target, rv: Variable) -> "_CopyGraph":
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
        graph = graphs.substitute(graph, swaps | {own: own.type() for own in _generators(graph)})
        inputs, count = list(plain.values()), len(model.free_RVs)
        own = cls(graph[0], graph[1], inputs[:count], inputs[count:], graphs.fingerprint(graph))
        known = _made.setdefault(target.structure, deque(maxlen=16))
        if earlier := next(filter(own._equals, list(known)), None):
            return earlier
        if own.fingerprint:
            known.append(own)
        return own

    def _equals(self, other: "_CopyGraph") -> bool:
        graph, others = ([each.variable, each.observed] for each in (self, other))
        leaves = [[*each.free, *each.data, *_generators([each.variable])] for each in (self, other)]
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
        return _independent_axes(self.whole)

    @cached_property
    def fixed(self) -> list[Variable]:
        """The data, and then the wanted rows' indices along each of those axes."""
        return [*self.data, *(pt.lvector() for _ in range(max(self.axes, 1)))]

    @cached_property
    def _picked(self) -> tuple[Variable, list[Variable]]:
        if not self.axes:
            return self.whole[None], []
        picks = dict(enumerate(self.fixed[len(self.data) :]))
        picker = _Picker(_descendants([self.whole], self.free), picks[0].shape[0])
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
        piece = _inlined(self.piece)
        stacker = _Stacker(self.free)
        try:
            drawn = stacker.stack(piece)
        except NotImplementedError:
            return None
        varying = stacker.parameters
        inputs = [stacker.count, *varying.values(), *self.free, *self.fixed]
        with _no_compiler():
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
        [found] = graphs.without_random_shapes([_inlined(found)])
        if found.ndim != rv.ndim or _generators([found]):
            return None
        with _no_compiler():
            return Batched(self.free, [*self.fixed, value, places], [found.ravel()[places]])

    def support(self, rows: Inputs, fixed: Inputs) -> range | None:
        """Whole numbers that hold all the mass of the wanted rows, if they are few."""
        low, high = self._ends(rows, fixed)
        few = high.max() - low.min() < _MOST_SUMMED
        return range(int(low.min()), int(high.max()) + 1) if few else None

    @cached_property
    def _ends(self) -> Batched:
        return Batched(self.free, self.fixed, support_of(_unshuffled(self.piece), {}))


@contextmanager
def _no_compiler() -> Iterator[None]:
    """A scan or a logsumexp would build its inner graph in C, even in an interpreted function."""
    with graphs.COMPILING, pytensor.config.change_flags(cxx=""):
        yield


def _drawing(inputs: Sequence[Variable], outputs: Sequence[Variable]) -> Function:
    """A function of one generator, which seeds all of the graph's own, and then of `inputs`."""
    # A truncation by rejection would else keep room for the draws of all its 10,000 attempts.
    lean = ("inline_ofg_expansion", "ShapeOpt", "canonicalize", "scan_save_mem")
    with _no_compiler():
        outputs = rewrite_graph(graphs.without_random_shapes(outputs), include=lean)
        generators = _generators(outputs)
        function = graphs.interpreted([*generators, *inputs], outputs)

    def call(rng: np.random.Generator, *values: Any) -> list[NDArray[Any]]:
        seeds = rng.integers(2**63, size=len(generators))
        return function(*map(np.random.default_rng, seeds), *values)

    return call


def _generators(outputs: Sequence[Variable]) -> list[Variable]:
    return [leaf for leaf in graph_inputs(outputs) if isinstance(leaf.type, RandomType)]


def _descendants(outputs: Sequence[Variable], sources: Sequence[Variable]) -> set[Variable]:
    """What depends on the values of `sources`, and not on their shapes alone."""
    found = set(sources)
    for node in toposort(outputs):
        if found.intersection(node.inputs) and not isinstance(node.op, Shape | Shape_i):
            found.update(node.outputs)
    return found


@dataclass(frozen=True, eq=False)
class _Recipe:
    """How to `make` a distribution again, in another size and from other `parameters`.

    Those have `axes` leading axes of independent rows, and may be distributions themselves.
    """

    parameters: list[Variable]
    axes: int
    make: Callable[..., Variable]


def _recipe(rv: Variable) -> _Recipe | None:
    """None also where a user's code draws, which need not treat leading axes as rows."""
    node = rv.owner
    op = node and node.op
    code = getattr(op, "rng_fn", None) or getattr(op, "rv_op", None)
    known = getattr(code, "__module__", "").startswith(("pymc.", "pytensor."))
    if not known or isinstance(op, CustomDistRV | CustomSymbolicDistRV | SimulatorRV):
        return None
    if isinstance(op, TruncatedRV):
        base = op.base_rv_op.make_node(*node.inputs[:-2]).default_output()
        given, cores = [base, *node.inputs[-2:]], [0, 0, 0]
        make = partial(op.rv_op, max_n_steps=op.max_n_steps)
    elif isinstance(op, RandomVariable):
        given, cores, make = op.dist_params(node), op.ndims_params, partial(_plain, op)
    elif isinstance(op, AutoRegressiveRV):
        given, cores = node.inputs[:3], [1, 0, 1]
        options = dict(ar_order=op.ar_order, constant_term=op.constant_term)
        make = partial(op.rv_op, steps=node.inputs[3], **options)
    elif isinstance(op, GARCH11RV):
        given, cores, make = node.inputs[:5], [0] * 5, partial(op.rv_op, steps=node.inputs[5])
    elif isinstance(op, CensoredRV | _BaseMixtureRV | MvStudentTRV) or _has_size(node):
        given, cores, make = op.dist_params(node), op.ndims_params, op.rebuild_rv
    else:
        return None
    nested = isinstance(op, SymbolicRandomVariable) and filter(graphs.is_random, given)
    axes = rv.ndim - op.ndim_supp
    if nested and not all(map(_recipe, nested)):
        return None
    pairs = zip(given, cores, strict=True)
    return _Recipe([pt.atleast_Nd(own, n=axes + core) for own, core in pairs], axes, make)


def _plain(op: RandomVariable, *parameters: Variable, size: Any) -> Variable:
    return op.make_node(pt.random.shared_rng(seed=0), size, *parameters).default_output()


def _has_size(node: Any) -> bool:
    """Whether it is a univariate symbolic distribution, made of a size and parameters alone."""
    op = node.op
    signed = isinstance(op, SymbolicRandomVariable) and op.extended_signature
    return bool(signed) and not op.ndim_supp and op.size_param(node) is not None


def _unshuffled(variable: Variable) -> Variable:
    while variable.owner and isinstance(variable.owner.op, DimShuffle):
        variable = variable.owner.inputs[0]
    return variable


def _independent_axes(variable: Variable) -> int:
    rv = _unshuffled(variable)
    axes = recipe.axes if (recipe := _recipe(rv)) else 0
    if rv is variable:
        return axes
    return variable.ndim if recipe and 0 < axes == rv.ndim == variable.ndim else 0


class _Picker:
    """Moves an index towards the leaves of a graph, so that no other row is computed.

    `marks` collects what is indexed in the end: data by its values, and else the index itself.
    """

    def __init__(self, varying: set[Variable], count: Variable) -> None:
        self.marks: list[Variable] = []
        self._varying, self._count = varying, count
        self._done: dict[Any, Variable] = {}

    def pick(self, variable: Variable, picks: _Picks, depth: int = 0) -> Variable:
        """`[pick, other axes...]`, with a first axis of 1 where all the picks are the same."""
        key = variable, *picks.items()
        if key not in self._done:
            self._done[key] = self._picked(variable, picks, depth + 1)
        return self._done[key]

    def _picked(self, variable: Variable, picks: _Picks, depth: int) -> Variable:
        if recipe := _recipe(variable):
            parameters = [self.pick(own, picks) for own in recipe.parameters]
            others = tuple(variable.shape)[len(picks) : recipe.axes]
            return recipe.make(*parameters, size=(self._count, *others))
        random = graphs.is_random(_unshuffled(variable))
        if not random and all(variable.broadcastable[axis] for axis in picks):
            return variable.squeeze(tuple(picks))[None]
        varies = variable in self._varying
        if random or (varies and variable.owner and depth < _DEEPEST):
            inner = partial(self.pick, depth=depth)
            if (found := _through(variable.owner, picks, inner)) is not None:
                return found
        index = [0 * own if variable.broadcastable[axis] else own for axis, own in picks.items()]
        found = pt.moveaxis(variable, tuple(picks), tuple(range(len(picks))))[tuple(index)]
        self.marks += index if varies else [found]
        return found


def _through(node: Any, picks: _Picks, pick: Callable[..., Variable]) -> Variable | None:
    """The picks of a node's output, from those of its inputs, where they are known to follow."""
    op, first = node.op, node.inputs[0]
    if isinstance(op, Elemwise) and len(node.outputs) == 1:
        return Elemwise(op.scalar_op)(*(pick(own, picks) for own in node.inputs))
    if isinstance(op, DimShuffle):
        order = op.new_order
        inner = dict(
            sorted((order[axis], own) for axis, own in picks.items() if order[axis] != "x")
        )
        left = [axis for axis in range(first.ndim) if axis not in inner]
        others = (own for axis, own in enumerate(order) if axis not in picks)
        return pick(first, inner).dimshuffle(
            0, *(x if x == "x" else 1 + left.index(x) for x in others)
        )
    if list(picks) != [0]:
        return None
    if isinstance(getattr(op, "core_op", op), Dot) and first.ndim == node.inputs[1].ndim == 2:
        return pick(first, picks) @ node.inputs[1]
    if isinstance(op, Sum) and min(op.axis or (0,)) > 0:
        return pick(first, picks).sum(op.axis)
    if isinstance(op, AdvancedSubtensor) and tuple(op.idx_list) == (0,):
        index = node.inputs[1]
        return first[pick(index, picks)] if index.ndim and index.dtype != "bool" else None
    return None


@node_rewriter([OpFromGraph])
def _inline(graph: Any, node: Any) -> list[Variable] | None:
    [output, *_] = (own for own in node.outputs if not isinstance(own.type, RandomType))
    return None if _recipe(output) else inline_ofg_node(node)


def _inlined(variable: Variable) -> Variable:
    """With no Op that hides a graph, which would run point by point, unless it has a recipe."""
    inline = EquilibriumGraphRewriter([_inline], max_use_ratio=100)
    with graphs.COMPILING:
        return lowered([rewrite_graph(variable, include=(), custom_rewrite=inline, clone=True)])[0]


class _Stacker:
    """Gives what is random a leading axis of `count` independent copies.

    Its `parameters` that vary become inputs with such an axis. Shapes are those at one point.
    """

    def __init__(self, free: Sequence[Variable]) -> None:
        self.count = pt.lscalar()
        self.parameters: dict[Variable, Variable] = {}
        self._free = free
        self._done: dict[Variable, Variable] = {}

    def stack(self, variable: Variable) -> Variable:
        """Raises NotImplementedError at a loop or a user's function that draws."""
        if variable not in self._done:
            self._done[variable] = self._stacked(variable)
        return self._done[variable]

    def _stacked(self, variable: Variable) -> Variable:
        if recipe := _recipe(variable):
            stacked = ((own, self.stack(own)) for own in recipe.parameters)
            parameters = [own[None] if many is own else many for own, many in stacked]
            size = self.count, *tuple(variable.shape)[: recipe.axes]
            return recipe.make(*parameters, size=size)
        if variable in _descendants([variable], _generators([variable])):
            node = variable.owner
            if any(isinstance(own.type, RandomType) for own in node.inputs):
                raise NotImplementedError
            swaps = {own: many for own in node.inputs if (many := self.stack(own)) is not own}
            return vectorize_graph(variable, swaps)
        if variable in _descendants([variable], self._free):
            many = pt.tensor(dtype=variable.dtype, shape=(None, *variable.type.shape))
            return self.parameters.setdefault(variable, many)
        return variable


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
